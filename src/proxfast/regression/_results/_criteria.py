"""Information criteria along a path."""

from typing import TYPE_CHECKING

import numpy as np

from proxfast._errors import GridEdgeWarning, warn
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array

if TYPE_CHECKING:
    from proxfast.regression._results._sequences import Path

# Families whose likelihood has a dispersion, which each model estimates for itself.
DISPERSED = ("gaussian", "gamma", "tweedie", "quantile")
# With this many features for each row, some model comes near to fitting every row.
CROWDED = 0.75


def values(path: "Path", name: str, n: float | None, ebic_gamma: float) -> Array:
    """Return a criterion at each alpha."""
    _scalars.one_of(name, "criterion", ("aic", "bic", "ebic"))
    ebic_gamma = _scalars.number(ebic_gamma, "ebic_gamma")
    if path.family in ("cox", "huber") or path.intercept.ndim > 1:
        what = "multitask" if path.family == "gaussian" else f'family="{path.family}"'
        raise ValueError(f"there is no {name} for {what}; choose alpha with fit_cv")
    if path.degrees_of_freedom is None or path.deviance is None:
        if path.family == "quantile":  # It has no leave-one-out to count them.
            raise ValueError(
                f"{name} needs degrees of freedom, which a quantile's path knows only "
                "for the lasso; choose alpha with fit_cv"
            )
        raise ValueError(
            f"{name} needs degrees of freedom, which this path does not know. fit_path "
            "counts a lasso's. With l1_ratio below 1 or feature_groups they depend on "
            'X: use fit_cv(X, y, cv="loo", ...).path. A fit with penalty= has none'
        )
    if n is None and path.n_observations is None:
        cause = "X was on Dask" if path.n_rows is None else "the weights are not whole"
        raise ValueError(
            f"{name} needs the number of observations, but {cause}; pass it as n. For "
            "weights that are precisions, that is the number of rows"
        )
    n = _scalars.number(path.n_observations if n is None else n, "n", positive=True)
    cost = 2.0 if name == "aic" else np.log(n)
    if name == "ebic":
        cost += 2 * ebic_gamma * np.log(path.coef.shape[1])
    with np.errstate(divide="ignore"):
        misfit = np.log(path.deviance) if path.family in DISPERSED else path.deviance
    if path.family == "quantile":
        misfit = 2 * misfit  # Its deviance estimates a scale, where others a variance.
    return np.asarray(n * misfit + cost * path.degrees_of_freedom)


def choose(path: "Path", name: str, n: float | None, ebic_gamma: float) -> int:
    """Return the index of the least criterion, but never that of a saturated model."""
    criteria = values(path, name, n, ebic_gamma)
    best, rows = int(criteria.argmin()), path.n_rows or n
    assert rows is not None
    assert path.degrees_of_freedom is not None
    is_large = path.degrees_of_freedom > rows / 2
    is_crowded = path.family in DISPERSED and path.coef.shape[1] + 1 > CROWDED * rows
    if is_crowded and is_large[best]:
        cause = (
            f"{name} falls without limit as a model comes to fit all {rows:g} rows, so "
            f"it can compare only those with at most {rows / 2:g} degrees of freedom"
        )
        if is_large.all():
            raise ValueError(f"{cause}, and the path has none; give larger alphas")
        warn(f"{cause}. This is the best of those; fit_cv can judge the others too")
        return int(np.where(is_large, np.inf, criteria).argmin())
    if best == len(path) - 1 and path.alphas[best] > 0:
        warn(
            f"the least {name} is at the edge, the path's smallest alpha; extend it",
            GridEdgeWarning,
        )
    return best
