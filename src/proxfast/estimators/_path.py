"""The path functions, which return arrays laid out as scikit-learn's are."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_X_y

from proxfast._help import forwards, keywords
from proxfast.estimators import _gate, _translate
from proxfast.estimators._base import SPARSE
from proxfast.regression._fit import fit_path

IGNORED = frozenset(
    {
        "precompute",
        "Xy",
        "copy_X",
        "verbose",
        "check_input",
        "random_state",
        "selection",
        "do_screening",
    }
)


def enet_path(
    X: Any,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: int | ArrayLike | None = None,
    coef_init: ArrayLike | None = None,
    return_n_iter: bool = False,
    positive: bool = False,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    **ignored: Any,
) -> tuple[Any, ...]:
    """Fit `ElasticNet` without an intercept at many alphas, as scikit-learn does.

    Parameters
    ----------
    X : array_like or sparse matrix, shape (n, p)
    y : array_like, shape (n,) or (n, tasks)
        Tasks share one support.
    alphas, eps
        As in `ElasticNetCV`. Without `alphas`, there are `n_alphas` of them.
    coef_init : array_like, optional
        Coefficients to start from.
    return_n_iter : bool, default False
        Whether to return the steps at each alpha too.
    l1_ratio, positive, sample_weight, tol, max_iter
        As in `ElasticNet`.
    **ignored
        What only steers scikit-learn's solver, such as `precompute` and `Xy`.

    Returns
    -------
    alphas : ndarray, descending
    coefs : ndarray, shape (p, alphas) or (tasks, p, alphas)
    dual_gaps : ndarray
    n_iters : list of int
        Only with `return_n_iter`.
    """
    if unknown := ignored.keys() - IGNORED:
        raise ValueError(f"unexpected parameters {sorted(unknown)}")
    X, y, sample_weight = _gate.rows(X, y, sample_weight)
    if (mixed := _gate.mixed(X)) is None:
        X, target = check_X_y(X, y, SPARSE, multi_output=True, y_numeric=True)
    else:
        X, target = mixed, check_array(y, ensure_2d=False, input_name="y")
    options: dict[str, Any] = _translate.accuracy(tol, max_iter) | {
        "l1_ratio": l1_ratio,
        "fit_intercept": False,
        "multitask": target.ndim == 2,
        "bounds": _translate.bounds(positive),
        "sample_weight": _translate.weights(sample_weight, len(target)),
        "start": None if coef_init is None else _translate.start(coef_init),
    }
    grid = _translate.grid(n_alphas if alphas is None else alphas, eps, l1_ratio)
    path = fit_path(X, target, **grid, **options)
    coefs = path.coef.toarray().T.reshape(*target.shape[1:], X.shape[1], len(path))
    gaps = np.array([_translate.dual_gap(model) for model in path])
    result = path.alphas, coefs, gaps
    return (*result, path.n_iter.tolist()) if return_n_iter else result


@forwards({k: v for k, v in keywords(enet_path).items() if k != "l1_ratio"})
def lasso_path(X: Any, y: ArrayLike, **parameters: Any) -> tuple[Any, ...]:
    """Fit `Lasso` without an intercept at many alphas, as scikit-learn does.

    The parameters and results are those of `enet_path`, without `l1_ratio`.

    Examples
    --------
    >>> alphas, coefs, gaps = lasso_path([[1], [-1]], [2, -2], alphas=[0.5, 1.5])
    >>> alphas, coefs
    (array([1.5, 0.5]), array([[0.5, 1.5]]))
    """
    return enet_path(X, y, l1_ratio=1.0, **parameters)
