"""From scikit-learn's arguments to the options of `proxfast.fit`."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils import check_scalar

from proxfast._inputs import _arrays, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._options._options import Options, Start
from proxfast.regression._results import Model

DEFAULTS = Options()
# Users of scikit-learn write tol=0 or 1e-16 for "as exact as can be", and rounding
# allows no certificate of that.
LEAST_TOL = 1e-12


def accuracy(tol: float, max_iter: int | None) -> dict[str, Any]:
    """Return `tol` and `max_iter`, neither of them looser than the default."""
    steps = 0 if max_iter is None else _scalars.count(max_iter, "max_iter", minimum=0)
    return {
        "tol": min(max(_scalars.number(tol, "tol"), LEAST_TOL), DEFAULTS.tol),
        "max_iter": max(steps, DEFAULTS.max_iter),
    }


def bounds(positive: bool) -> tuple[float, None] | None:
    """Return the bounds that `positive` stands for."""
    return (0.0, None) if _scalars.switch(positive, "positive") else None


def grid(alphas: Any, eps: float, l1_ratio: float) -> dict[str, Any]:
    """Return the arguments for a count of alphas, or for their values."""
    if np.ndim(alphas) > 0:
        for index, alpha in enumerate(alphas):
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0)
        return {"alphas": alphas}
    if _scalars.number(eps, "eps", positive=True) > 1:
        raise ValueError(f"eps must be at most 1, not {eps}")
    # A grid must descend, so for eps=1 it does so by no more than rounding.
    ratio = min(float(eps), np.nextafter(1, 0))
    count = 100 if alphas is None else alphas
    # A ridge has no largest alpha for eps to be a share of, and spans its spectrum.
    return {"alphas": count, "alpha_min_ratio": ratio if l1_ratio else None}


def start(coef: ArrayLike, intercept: Any = 0.0) -> Start:
    """Return coefficients to start from."""
    coef = np.asarray(coef, float)
    return Start(coef, np.broadcast_to(np.squeeze(intercept), coef.shape[:-1]))


def dual_gap(model: Model) -> float:
    """Return the gap in scikit-learn's units, which are those of the objective."""
    assert model.gap_scale is not None
    return model.gap * model.gap_scale


def threads(n_jobs: int | None) -> int | None:
    """Return the number of threads, where −1 is one for each core."""
    return None if n_jobs is None else int(effective_n_jobs(n_jobs))


def weights(sample_weight: Any, n: int) -> Array | None:
    """Return checked weights, of which a number gives each row the same."""
    if sample_weight is None:
        return None
    if np.ndim(sample_weight) == 0:
        sample_weight = np.full(n, _scalars.number(sample_weight, "sample_weight"))
    vector = _rows.per_row(sample_weight, "sample_weight", n)
    if not vector.any():
        raise ValueError("sample_weight must not be all zero")
    # Unscaled, since their sum bears on ridge's alpha and on C.
    return _arrays.non_negative_array(vector, "sample_weight")


def total_weight(options: dict[str, Any], n: int) -> float:
    """Return the ratio of a sum over the rows to the mean that `fit` minimises."""
    given = options["sample_weight"]
    total = float(n if given is None else given.sum())
    if total == 0:
        raise ValueError("the weights of the rows to fit must not be all zero")
    return total


def is_unset(value: Any) -> bool:
    """Return whether it is None, or scikit-learn's mark of a default due to change."""
    return value is None or (isinstance(value, str) and value == "warn")


def csr(coef: Any) -> Any:
    """Return the kind of CSR matrix that scikit-learn is configured to give."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if as_array else sp.csr_matrix)(coef)
