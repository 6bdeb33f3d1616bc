"""Equal accuracy: objectives computed here, against the best known."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np
import scipy.sparse

from benchmarks.races.objective import mean_losses, penalty

OBJECTIVE_LIMIT = 1e-6
# Predictions, and so held-out errors, move as the square root of the objective's error.
CURVE_LIMIT = 1e-3


@dataclass
class Score:
    objectives: np.ndarray  # inf where the answer is missing, NaN where none is due
    curve: np.ndarray
    support: int  # at the last alpha, or the median of a batch


def residuals(problem, answer):
    X, y = problem.raw if len(answer.intercept) else (problem.X, problem.y)
    used = np.unique(answer.coef.indices)
    fitted = answer.coef[:, used].toarray() @ X[:, used].T
    if len(answer.intercept):
        fitted += answer.intercept[:, None]
    return (y.T if y.ndim == 1 else y.T[: len(fitted)]) - fitted


def lasso_objectives(problem, answer, alphas):
    loss = (residuals(problem, answer) ** 2).mean(axis=1) / 2
    return loss + alphas * abs(answer.coef).sum(axis=1)


def model_objectives(problem, answer, alphas):
    X, y, options = problem.X, problem.y, problem.options
    coef = answer.coef.toarray()
    if "bounds" in options:  # Nobody gains by straying past them.
        coef = coef.clip(*options["bounds"])
    intercept = ()
    if options.get("fit_intercept"):
        intercept = answer.intercept.reshape(-1, len(coef)).T
    responses = y.T if problem.task == "batch" else repeat(y)
    loss = mean_losses(
        X, responses, coef, intercept, options["family"], problem.weights
    )
    if coef.shape[1] > X.shape[1]:
        coef = coef.reshape(len(coef), X.shape[1], -1)
    return loss + alphas * [penalty(row, options) for row in coef]


def score(problem, answer):
    size = problem.y.shape[1] if problem.task == "batch" else len(problem.alphas)
    partial = len(answer.only) > 0
    rows = answer.only if partial else np.arange(answer.coef.shape[0])
    alphas = np.broadcast_to(problem.alphas, size)[rows]
    evaluate = lasso_objectives if problem.kind == "lasso" else model_objectives
    values = evaluate(problem, answer, alphas) if len(rows) else np.empty(0)
    objectives = np.full(size, np.nan if partial else np.inf)
    objectives[rows] = np.where(np.isnan(values), np.inf, values)
    sizes = np.diff(scipy.sparse.csr_array(answer.coef != 0).indptr)
    support = np.median(sizes) if problem.task == "batch" else sizes[-1:].sum()
    return Score(objectives, answer.curve, int(support))


def duality_gap(problem, answer, objectives):
    """Return a bound on the relative error of a whole answer to the lasso."""
    if not np.isfinite(objectives).all():
        return np.inf
    R, n = residuals(problem, answer), len(problem.y)
    R *= np.minimum(1, n * problem.alphas / np.abs(R @ problem.X).max(axis=1))[:, None]
    dual = (R * (problem.y.T - R / 2)).mean(axis=1)
    return np.max(1 - dual / objectives)


class Judge:
    """Holds the least objectives seen, and the reference's error curve."""

    def __init__(self, reference):
        self.reference, self.best = reference, reference.objectives

    def note(self, score):
        self.best = np.fmin(self.best, score.objectives)

    def error(self, score):
        return float(np.nanmax(score.objectives / self.best - 1))

    def curve_error(self, score):
        if len(score.curve) != len(self.reference.curve):
            return np.inf
        return float(np.abs(score.curve / self.reference.curve - 1).max(initial=0))

    def counts(self, score):
        return (
            self.error(score) <= OBJECTIVE_LIMIT
            and self.curve_error(score) <= CURVE_LIMIT
        )
