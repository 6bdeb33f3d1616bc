"""proxfast at its defaults, input checks included."""

from functools import partial

import numpy as np

from benchmarks.races.exchange import Answer
from proxfast import fit, fit_batch, fit_cv, fit_path


def prepare(problem):
    raw = problem.raw is not None
    X, y = problem.raw if raw else (problem.X, problem.y)
    solve, alphas = {
        "fit": (fit, float(problem.alphas[0])),
        "path": (fit_path, problem.alphas),
        "cv": (partial(fit_cv, cv=problem.folds), problem.alphas),
        "batch": (fit_batch, float(problem.alphas[0])),
    }[problem.task]

    def answer(result):
        if problem.task == "fit":
            return Answer(np.atleast_2d(result.coef))
        if problem.task == "cv":
            return Answer(result.path.coef, curve=result.mean_error)
        return Answer(result.coef, result.intercept if raw else ())

    return lambda: partial(answer, solve(X, y, alphas, fit_intercept=raw))
