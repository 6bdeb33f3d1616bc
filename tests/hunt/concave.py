"""The hunt under MCP and SCAD, whose fits are judged by stationarity.

A point is stationary if it minimises the weighted lasso that touches the penalty there.
So the usual judge is given that lasso, and tries to refute the gap.
"""

import warnings

import numpy as np

import proxfast as pf
from hunt.forms import draw_form
from hunt.judge import Judge, is_refuted, require_convergence
from hunt.losses import LOSSES
from hunt.problems import Dice, draw_problem
from hunt.regression import outcomes_of
from hunt.routes.route import Route


def value_and_slope(penalty, lam, x):
    """Integrate the slope, which is a trapezium."""
    knee, flat = lam * isinstance(penalty, pf.SCAD), lam * penalty.gamma
    falling = np.where(flat > knee, flat - knee, 1)
    slope = lam * np.clip((flat - x) / falling, 0, 1)
    straight = np.minimum(x, knee)
    return lam * straight + (np.minimum(x, flat) - straight) * (lam + slope) / 2, slope


@np.errstate(all="ignore")
def certify_stationary(problem, name, model):
    """Yield the outcomes of a model."""
    judge, penalty = Judge(problem), problem.options["penalty"]
    f, alpha = judge.objective, model.alpha or 1
    point, h = f.point(model), f.penalty
    lam = alpha * penalty.lam * h.lasso[h.block] * (model.alpha > 0)
    value, slope = value_and_slope(penalty, lam, abs(f.scale * point))
    h.lasso[:] = 0
    objective = f.value(point, model.alpha) + value.sum()
    h.lasso[h.block] = slope / alpha
    judge.floor = max(judge.floor, objective)
    (error,) = judge.errors([model])
    detail = f"{name} has gap {model.gap:.2e} and is off by {error:.2e}"
    yield "false certificate" if is_refuted(model, error) else "note", detail
    allowed = (1e-6 + model.gap) * judge.floor + f.rounding(point)
    if model.converged and not abs(model.objective - objective) <= allowed:
        yield "wrong answer", f"{name} has objective {model.objective}, not {objective}"


class Concave(Route):
    """A path, and a single fit at one of its alphas."""

    def is_documented(self, error):
        return "separate" in str(error) and LOSSES[self.problem.family].can_separate

    def outcomes(self):
        dice, problem, form = self.dice, self.problem, self.form
        alphas = self.alphas(8)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the path ends after")
            path = form.call(pf.fit_path, problem, alphas)
        if path.separated != (len(path) < len(alphas)):
            yield "wrong answer", f"the path has {len(path)} alphas"
        for i in {dice.integers(len(path)), len(path) - 1}:
            yield from certify_stationary(problem, f"path[{i}]", path[i])
        yield from require_convergence(problem, "path", path)
        alpha = dice.pick(*path.alphas)
        model = form.call(pf.fit, problem, alpha, start=self.warm(alpha))
        yield from certify_stationary(problem, "fit", model)
        yield from require_convergence(problem, "fit", [model])


def draw(seed):
    """Return the route with this seed."""
    dice = Dice(np.random.PCG64(seed))
    problem = draw_problem(dice)
    while problem.options.keys() & {"feature_groups", "multitask", "slope", "fused"}:
        problem = draw_problem(dice)
    kind, gamma = dice.pick(pf.MCP, pf.SCAD), dice.pick(1.01, 2, 3, 3.7, 30)
    problem.options["penalty"] = kind(dice.pick(1, 1, 0.2, 7), gamma)
    route = Concave(dice, problem, draw_form(dice, problem))
    route.details.append(repr(problem.options["penalty"]))
    return route


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed, of which a sound fit has none."""
    return outcomes_of(draw(seed), verbose)
