"""The hunt among problems shaped for the routes of dense solutions."""

from unittest import mock

import numpy as np

from hunt import regression
from hunt.problems import Dice, draw_problem, other_family
from hunt.routes.path import Path
from proxfast._matrix import _matrix
from proxfast._problem import _tuning

WIDE_OR_SQUARE = [(20, 100), (60, 200), (150, 40), (40, 40), (300, 100)]
TALL = [(1100, 17), (1100, 40)]
# Enough rows to start from a subsample, and to take Hessians from one.
VERY_TALL = (40_000, 17)
# Enough features in use for conjugate gradients.
MANY_COLUMNS = (400, 330)
# Enough for a lone fit to come down by way of larger alphas.
VERY_WIDE = (200, 1000)
ROUTE_SIZES = (
    "CORRECTED_ROWS",
    "CORRECTED_ENTRIES",
    "CROWDED_ENTRIES",
    "DUAL_PATH_ENTRIES",
)


def draw(seed):
    """Return the route with this seed."""
    dice = Dice(np.random.PCG64(seed))
    if seed % 89 == 0:
        return uncentred(dice)
    if seed % 89 == 1:
        problem = draw_problem(dice, VERY_WIDE)
        problem.depth = dice.pick(1e-2, 1e-3)
        return Path(dice, problem, regression.draw_form(dice, problem))
    if is_very_tall := dice.chance(0.02):
        problem = draw_problem(dice, VERY_TALL, [other_family])
    else:
        problem = draw_problem(dice, dice.pick(*WIDE_OR_SQUARE, *TALL))
    if dice.chance(0.6):
        problem.options["l1_ratio"] = 0
        problem.options.pop("slope", None)
    if is_very_tall:
        return Path(dice, problem, regression.draw_form(dice, problem))
    return regression.route_of(dice, problem)


def uncentred(dice):
    """Return a path without an intercept, on columns of positive numbers."""
    problem = draw_problem(dice, MANY_COLUMNS)
    # These penalties have solvers of their own.
    while problem.options.keys() & {"slope", "fused", "feature_groups"}:
        problem = draw_problem(dice, MANY_COLUMNS)
    problem.X = np.abs(problem.X - np.median(problem.X, axis=0))
    problem.options["fit_intercept"] = False
    return Path(dice, problem, regression.draw_form(dice, problem))


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed."""
    route = draw(seed)
    # Columns that do not fit the budget are read in place, as those of a huge X are.
    # Without a penalty, as in a refit, the certificate needs room to factor them all.
    problem = route.problem
    is_tight = len(problem.X) > 1000 and seed % 4 < 3 and problem.depth > 0
    is_tight &= not getattr(route, "relax", False)
    budget = problem.X.size * 6 if is_tight else _matrix.LEAST_BUDGET
    # Every other problem is sent by the routes of large ones.
    least = dict.fromkeys(ROUTE_SIZES, 0) if seed % 2 else {}
    with (
        mock.patch.object(_matrix, "LEAST_BUDGET", budget),
        mock.patch.dict(vars(_tuning), least),
    ):
        return regression.outcomes_of(route, verbose)
