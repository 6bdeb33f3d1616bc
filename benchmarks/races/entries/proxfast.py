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

    options = problem.options or {"fit_intercept": raw}

    def answer(result):
        if problem.task == "fit":
            return Answer(np.atleast_2d(result.coef))
        if problem.task == "cv":
            return Answer(result.path.coef, curve=result.mean_error)
        by_feature = np.arange(result.coef.shape[1]).reshape(-1, X.shape[1]).T.ravel()
        intercept = result.intercept if options.get("fit_intercept") else ()
        return Answer(result.coef[:, by_feature], intercept)

    return lambda: partial(answer, solve(X, y, alphas, **options))
