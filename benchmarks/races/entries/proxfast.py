"""proxfast at its defaults, input checks included."""

from functools import partial

import numpy as np

from benchmarks.races.exchange import Answer
from proxfast import families, fit, fit_batch, fit_cv, fit_path


def call(problem):
    raw = problem.raw is not None
    X, y = problem.raw if raw else (problem.X, problem.y)
    solve, alphas = {
        "fit": (fit, float(problem.alphas[0])),
        "path": (fit_path, problem.alphas),
        "cv": (partial(fit_cv, cv=problem.folds), problem.alphas),
        "batch": (fit_batch, float(problem.alphas[0])),
    }[problem.task]

    options = problem.options or {"fit_intercept": raw}
    if options.get("family") == "tweedie":
        options = {**options, "family": families.Tweedie(1.5)}
    if options.get("family") == "cox" and y.shape[1] == 4:
        y, options = y[:, [2, 0, 1]], {**options, "strata": y[:, 3]}
    if problem.weights is not None:
        options = {**options, "sample_weight": problem.weights}
    return partial(solve, X, y, alphas, **options)


def prepare(problem):
    solve = call(problem)

    def answer(result):
        fits, curve = result, ()
        if problem.task == "cv":
            fits, curve = result.path, result.mean_error
        coef = fits.coef.reshape(1, -1) if problem.task == "fit" else fits.coef
        outputs = np.size(fits.intercept) // coef.shape[0]
        by_feature = np.arange(coef.shape[1]).reshape(outputs, -1).T.ravel()
        intercept = fits.intercept if solve.keywords.get("fit_intercept") else ()
        return Answer(coef[:, by_feature], intercept, curve, result=result)

    return lambda: partial(answer, solve())
