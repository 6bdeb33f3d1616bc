"""Huber's delta, from the residuals of a pilot fit. docs/families.md defines it."""

from statistics import NormalDist

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._options._options import Options
from proxfast._problem._problem import Problem
from proxfast._problem._running import Running
from proxfast._runtime._team import Team
from proxfast.families import Family, Huber

# In standard deviations. On normal errors the fit is then 95% efficient.
DELTA = 1.345
# The pilot's penalty would let in this share of n features by chance, up to a limit.
CHANCE_SHARE, MOST_BY_CHANCE = 0.1, 100
# The pilots end once the scale moves by less than this share, or after so many.
SETTLED, MAX_PILOTS = 0.01, 30
# An exact fit leaves no scale, so it stops at this share of that of y.
LEAST_SCALE = 1e-6


def varies_by_problem(family: Family) -> bool:
    """Return whether each problem of a batch needs a family of its own."""
    return type(family) is Huber and not isinstance(family.delta, float)


def require_one_delta(family: Family) -> None:
    """Refuse a delta that Dask's data would have to supply."""
    if varies_by_problem(family):
        raise ValueError(
            'family="huber" needs one delta for data on Dask: pass '
            "family=proxfast.families.Huber(delta). A fit to a sample in memory finds "
            "one, and keeps it in family_parameters"
        )


def with_family(options: Options, family: Family) -> Options:
    """Return the options with another family, for the same form of y."""
    return options._replace(target=options.target._replace(family=family))


def of_problem(options: Options, index: int) -> Options:
    """Return the options of one problem in a batch."""
    family = options.target.family
    own = family.of_problem(index)
    return options if own is family else with_family(options, own)


def with_delta(problem: Problem) -> Problem:
    """Return a lone problem, with a delta if its family lacks one."""
    options, family = problem.options, problem.options.target.family
    if not varies_by_problem(family):
        return problem
    if family != Huber():
        raise ValueError("delta must be one number; only a batch takes several")
    with Running(
        problem.X, options._replace(progress=False), 1, problem.X.pass_cost
    ) as team:
        family = Huber(pilot_delta(problem, team))
    return problem._replace(options=with_family(options, family))


def require_delta_for_each(family: Family, count: int) -> None:
    """Refuse a list of deltas that does not match a batch."""
    delta = family.delta if isinstance(family, Huber) else None
    if isinstance(delta, tuple) and len(delta) != count:
        raise ValueError(
            f"delta must be a number or have one entry for each of the {count} "
            f"problems, but has {len(delta)}"
        )


def pilot_delta(problem: Problem, team: Team) -> float:
    """Alternate between a Huber lasso and the robust scale of its residuals.

    Its alpha is in proportion to the scale, as in Sun and Zhang's scaled lasso (2012).
    """
    X, response, _, given, _ = problem
    p, weights = X.shape[1], problem.row_weights()
    rows = np.flatnonzero(weights)
    y, weights = response[0, rows], weights[rows]
    misses = np.abs(y - weighted_median(y, weights) * given.fit_intercept)
    if not misses.any():  # Every delta gives the same fit.
        return 1.0
    # More than half of y may be tied.
    scale = _scale(misses, weights) or _scale(misses[misses > 0], weights[misses > 0])
    least, factor = LEAST_SCALE * scale, given.penalty_factor
    if factor is not None:
        factor = np.where(np.isinf(factor), np.inf, 1.0)
    options = Options(
        given.target,
        fit_intercept=given.fit_intercept,
        standardize=True,
        penalty_factor=factor,
        tol=1e-4,
    )
    level = _chance_level(weights, p if factor is None else np.isfinite(factor).sum())
    design, start = problem._replace(options=options).design(), None
    for _ in range(MAX_PILOTS):
        pilot = problem._replace(options=with_family(options, Huber(DELTA * scale)))
        solved = pilot.start(design, team, 1).path(np.array([level * scale]), start)
        team.add_progress(-1)  # It is not one of the user's fits.
        coef = solved.dense_coef(p)
        start = np.append(coef, solved.intercepts)
        misses = np.abs(y - X.predictors(coef, solved.intercepts, rows).ravel())
        scale, last = max(_scale(misses, weights), least), scale
        if abs(scale - last) <= SETTLED * last:
            break
    return DELTA * scale


def _chance_level(weights: Array, p: int) -> float:
    """Return the pilot's alpha for errors of unit deviation."""
    n = weights.sum() ** 2 / (weights @ weights)
    share = min(CHANCE_SHARE * n, MOST_BY_CHANCE) / max(p, 1)
    return float(-NormalDist().inv_cdf(share / 2) / np.sqrt(n)) if share < 1 else 0.0


def _scale(misses: Array, weights: Array) -> float:
    """Return the deviation of normal errors whose sizes have this median."""
    return weighted_median(misses, weights) / NormalDist().inv_cdf(0.75)


def weighted_median(values: Array, weights: Array) -> float:
    """Return the median, which for equal weights is NumPy's."""
    order = values.argsort()
    shares = weights[order].cumsum() / weights.sum()
    # Where the weight splits evenly, up to rounding, it lies between two values.
    return float(values[order[shares.searchsorted([0.5 - 1e-10, 0.5 + 1e-10])]].mean())
