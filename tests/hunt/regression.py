"""The hunt in the fitting functions. A seed fixes a problem, its form and its route."""

import traceback
import warnings

import numpy as np

import proxfast as pf
from hunt.forms import draw_form
from hunt.problems import Dice, draw_problem
from hunt.routes.batch import Batch
from hunt.routes.batch_cv import BatchCV
from hunt.routes.cv import CrossValidation
from hunt.routes.loo import LeaveOneOut
from hunt.routes.path import Path


def draw(seed):
    """Return the route with this seed."""
    dice = Dice(np.random.PCG64(seed))
    return route_of(dice, draw_problem(dice))


def route_of(dice, problem, form=None):
    """Return a way to fit a problem, by default in any form."""
    route = dice.pick(Path, Path, Path, Batch, CrossValidation, CrossValidation)
    if route is CrossValidation and np.count_nonzero(problem.weights) < 6:
        route = Path
    if route is CrossValidation and LeaveOneOut.suits(problem):
        route = LeaveOneOut if dice.spawn(1)[0].chance(0.25) else route
    if route is Batch and np.count_nonzero(problem.weights) >= 6 and dice.chance(0.35):
        route = BatchCV
    return route(dice, problem, form or draw_form(dice, problem))


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed, of which a sound fit has none."""
    return outcomes_of(draw(seed), verbose)


def outcomes_of(route, verbose):
    outcomes = []
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", pf.ConvergenceWarning)
            for outcome, detail in route.outcomes():
                if outcome != "note":
                    outcomes.append((outcome, detail))
                elif verbose:
                    print(detail, flush=True)
    except Exception as error:
        if verbose:
            traceback.print_exc()
        refused = isinstance(error, ValueError) and route.is_documented(error)
        outcomes.append(("refused" if refused else "unexpected error", repr(error)))
    return outcomes
