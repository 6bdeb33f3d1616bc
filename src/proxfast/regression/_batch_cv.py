"""Many fits at once, each at the alpha that its own cross-validation chooses."""

from collections.abc import Iterator
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._batch._choice import Search
from proxfast._errors import GridEdgeWarning, warn
from proxfast._help import forwards
from proxfast._inputs import _arrays, _scalars
from proxfast._options._abilities import require_built
from proxfast._options._options import DEFAULTS, OptionArguments
from proxfast._problem._grid import Grid
from proxfast.regression._batch import as_batch, fit_batch
from proxfast.regression._cv import fit_cv
from proxfast.regression._results import Batch
from proxfast.regression._sources import solve_batch
from proxfast.regression._warnings import warn_unconverged

# What `fit_cv` takes, and a batch does not.
UNBATCHED = ("relax", "adaptive", "repeats", "keep_predictions", "max_features")


@forwards(DEFAULTS, fit_batch, fit_cv)
def fit_batch_cv(
    X: Any,
    Y: Any,
    alphas: int | ArrayLike = 100,
    *,
    cv: Any = 10,
    rule: Literal["min", "1se"] = "min",
    groups: ArrayLike | None = None,
    alpha_min_ratio: float | None = None,
    scoring: str | None = "deviance",
    random_state: Any = 0,
    **options: Unpack[OptionArguments],
) -> Batch:
    """Fit many responses, each at the alpha that cross-validation chooses for it.

    Problem i gets the model of ``fit_cv(X, Y[:, i], ...).model(rule)``, and every fit
    in every fold is certified. Least-squares problems on one X share each fold's Gram
    matrix, or for a ridge its eigendecomposition.

    Parameters
    ----------
    alphas : int or array_like, default 100
        The values, or how many. Given a count, each problem has its own grid, as
        `fit_path` would make it.
    cv : int, array_like, splitter or iterable, default 10
        A number of folds, a fold label for each row, a scikit-learn splitter, or pairs
        of (train, test) row indices. Least-squares problems that share X and the
        weights ask a splitter once, without y.
    rule : {"min", "1se"}, default "min"
        Take the alpha with the least error, or the largest whose error is within one
        standard error of that.

    Returns
    -------
    Batch
        With each problem's choice in `alphas`, and its `mean_error` and
        `standard_error` there.

    Warns
    -----
    GridEdgeWarning
        If a problem's least error is at its last alpha, or the first of given ones.
    """
    _require_batched(cv, groups, options)
    search = Search(
        Grid(alphas, alpha_min_ratio),
        list(cv) if isinstance(cv, Iterator) else cv,
        groups,
        "deviance" if scoring is None else scoring,
        _scalars.one_of(rule, "rule", ("min", "1se")),
        np.random.default_rng(random_state),
    )
    require_built(options, search.grid.traits)
    found = solve_batch(X, Y, search, options)
    batch, choices = as_batch(found), found.choices
    assert choices is not None
    warn_unconverged(choices.gaps, found.options, "problems, in some fold,")
    if at_edge := np.count_nonzero(choices.at_edge):
        warn(
            f"the least cross-validated error of {at_edge} of {len(batch)} problems, "
            f"such as problem {choices.at_edge.argmax()}, is at the edge of the grid; "
            "extend it with alpha_min_ratio or alphas",
            GridEdgeWarning,
        )
    batch.mean_error = choices.mean_errors
    batch.standard_error = choices.standard_errors
    batch.scoring = search.scoring
    return batch


def _require_batched(cv: Any, groups: Any, options: Any) -> None:
    """Refuse, by name, what only `fit_cv` does."""
    if cv is None:
        raise TypeError("cv must be a count, fold labels or a splitter, not None")
    if _arrays.is_lazy(cv) or _arrays.is_lazy(groups):
        raise TypeError("fit_batch_cv takes cv and groups in memory; compute them")
    asked = [name for name in UNBATCHED if name in options]
    if isinstance(cv, str) and cv == "loo":
        asked.append('cv="loo"')
    if np.ndim(options.get("l1_ratio", 1)):
        asked.append("a list of l1_ratio")
    if asked:
        raise TypeError(
            f"fit_batch_cv does not take {asked[0]}; call fit_cv for each response"
        )
