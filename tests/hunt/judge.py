"""Refute a certificate by finding a point that beats the fit by more than its gap.

Any feasible point bounds the optimum from above, so a poor rival can only miss a
fault, never invent one. Rivals come from Newton's method, started at the fit, and for
plain least squares from Clarabel too.
"""

import numpy as np

from hunt import limits
from hunt.objective import Objective
from hunt.rivals import DESCENTS, by_clarabel

# The share of the objective that a gap may be out by, for its own rounding.
SLACK = 1e-9
TOL = 1e-6


class Judge:
    @np.errstate(all="ignore")
    def __init__(self, problem, support=None):
        self.objective = Objective(problem, support)
        self.floor = self.objective.floor()
        conic = problem.options.keys() & {
            "feature_groups",
            "multitask",
            "slope",
            "fused",
        }
        self.is_quadratic = problem.family == "gaussian" and not conic

    @np.errstate(all="ignore")
    def errors(self, models, use_clarabel=True):
        """Return a lower bound on the true gap of each model. They share one alpha."""
        f, alpha = self.objective, models[0].alpha
        points = [f.point(model) for model in models]
        values = [f.value(point, alpha) for point in points]
        origin = points[np.argmin(values)]
        rivals = [origin]
        if self.is_quadratic and use_clarabel:
            rivals.append(by_clarabel(f, alpha))
        rival = min(rivals, key=lambda point: fair_value(f, alpha, origin, point))
        best = polish(f, alpha, origin, rival)
        return [
            float(
                (value - best - f.rounding(point, alpha))
                / max(value, self.floor, 1e-300)
            )
            if np.array_equal(point, f.clip(point))
            else np.inf
            for point, value in zip(points, values, strict=True)
        ]


def is_refuted(model, error):
    return not error <= model.gap + SLACK


def certify(problem, fits, use_clarabel=True, support=None):
    """Yield the outcomes of named models that share one alpha."""
    errors = Judge(problem, support).errors(list(fits.values()), use_clarabel)
    tol = problem.options.get("tol", TOL)
    for (name, fit), error in zip(fits.items(), errors, strict=True):
        detail = f"{name} has gap {fit.gap:.2e} and is off by {error:.2e}"
        if is_refuted(fit, error) or fit.converged != (fit.gap <= tol):
            yield "false certificate", detail
        yield "note", f"{detail}, after {fit.n_iter} steps at alpha {fit.alpha!r}"


def require_convergence(problem, name, models):
    """Yield a fault for gaps that miss both the tolerance and its default."""
    if "max_iter" in problem.options:
        return
    tol = max(problem.options.get("tol", TOL), TOL)
    missed = [
        (m.gap, limits.limit_of(problem, m, tol)) for m in models if not m.gap <= tol
    ]
    if gaps := [gap for gap, limit in missed if not limit]:
        yield "not converged", f"{len(gaps)} of {name}, to {max(gaps):.0e}"
    for limit in sorted({limit for _, limit in missed if limit}):
        yield limits.OUTCOME, f"{limit}, in {name}"


def fair_value(f, alpha, origin, point):
    """Return a rival's value, without what it may have gained on a fit by rounding."""
    return f.value(point, alpha) + f.owed_to_rounding(origin, point)


def polish(f, alpha, origin, point, rounds=8):
    """Return the least value that a few rounds of descent from the point reach."""
    value = fair_value(f, alpha, origin, point)
    Z = f.Z.astype(float)
    for _ in range(rounds):
        before = value
        for method in DESCENTS[type(f.penalty)]:
            for trial in method(f, Z, alpha, point, 1e-12 * value):
                reached = f.value(trial, alpha)
                if reached < value:
                    reached += f.owed_to_rounding(origin, trial)
                if reached < value:
                    point, value = trial, reached
                    break
        if not before - value > SLACK / 10 * value:
            break
    return value
