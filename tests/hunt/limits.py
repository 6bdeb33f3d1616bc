"""The manual's limits of the certificate, at which a fit may warn that it missed tol.

They never excuse a false certificate or a wrong answer.
"""

import numpy as np

from hunt.objective import EPS, Objective
from hunt.penalties import Fused, Sorted

OUTCOME = "at a limit"


@np.errstate(all="ignore")
def limit_of(problem, model, tol):
    """Return the limit that accounts for a model's gap, or None."""
    f = Objective(problem)
    if has_rounded_twins(problem, model):
        return "condition number"
    if problem.family == "gaussian" and model.gap <= intercept_share(f, model):
        return "intercept"
    if problem.family == "gaussian" and cancelling_share(f, model) > tol:
        return "cancelling terms"
    is_sensitive = problem.family == "huber" or isinstance(f.penalty, Fused | Sorted)
    if is_sensitive and model.alpha > 0 and model.gap <= penalty_share(f, model):
        return "faint penalty"
    # The share has a margin of ten, so here the penalty is wholly below rounding.
    if "bounds" in problem.options and model.alpha > 0 and penalty_share(f, model) > 10:
        return "faint penalty"
    return None


def is_ill_conditioned(X):
    """Return whether columns are nearly dependent, by more than their rounding."""
    X = X[:, X.any(axis=0)]
    sizes = np.linalg.svd(X / np.linalg.norm(X, axis=0), compute_uv=False)
    return ((sizes > 1e-14 * sizes[:1]) & (sizes < 1e-7 * sizes[:1])).any()


def has_rounded_twins(problem, model):
    """Return whether the columns in play pass the documented condition number.

    Only float32 is excused, since rounding to it leaves dependent columns 1e-8 apart.
    """
    if problem.X.dtype != np.float32:
        return False
    factors = problem.options.get("penalty_factor", np.ones(problem.X.shape[1]))
    groups = problem.options.get("feature_groups", np.arange(len(factors)))
    free = model.alpha * (factors[np.unique(groups, return_inverse=True)[1]] > 0) == 0
    X = problem.X[problem.weights > 0].astype(float)
    return is_ill_conditioned(X[:, free | np.atleast_2d(model.coef).any(axis=0)])


def intercept_share(f, model):
    """Return what half a unit in the intercept's last place costs, as a gap."""
    cost = np.sum((np.spacing(model.intercept) / 2) ** 2) / 2
    return cost / max(model.gap_scale, 1e-300)


def cancelling_share(f, model):
    """Return what the last digits of the coefficients cost, as a gap."""
    errors = EPS / 2 * abs(f.Z) @ abs(f.point(model))
    return (f.w @ errors**2).sum() / 2 / max(model.objective, f.floor(), 1e-300)


def penalty_share(f, model):
    """Return the rounding of a correlation, as a share of the least penalty on one."""
    h, scale = f.penalty, f.scale[:-1, 0]
    if isinstance(h, Sorted):
        weights = h.weights[0] * h.factor[:-1, 0]
    elif isinstance(h, Fused):
        weights = np.zeros(len(scale))
        weights[h.chain] = h.weights if h.weights.any() else h.edge / len(scale)
    else:
        weights = np.maximum(h.lasso, h.within)[h.block[:-1, 0]]
        weights = np.where(weights > 0, weights, h.ridge[h.block[:-1, 0]])
    limits = model.alpha * weights * scale
    columns = np.sqrt(f.w @ f.Z[:, :-1] ** 2)[limits > 0] / limits[limits > 0]
    terms = abs(f.Z) @ abs(f.point(model)) + abs(f.offset)
    if hasattr(f.loss, "variance"):  # A residual moves by the curvature times η's move.
        terms = terms * np.maximum(f.loss.variance(f.eta(f.point(model))), 1)
    return 10 * EPS * terms.max() * columns.max(initial=0)
