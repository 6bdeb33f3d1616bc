"""celer. Its LassoCV fails under scikit-learn 1.9, so the folds are looped over."""

import numpy as np
from celer import celer_path
from celer.homotopy import mtl_path

from benchmarks.races.exchange import Answer


def limits(tol):
    # Pruning is the default of its estimator, though not of celer_path.
    return {} if tol is None else {"tol": tol, "max_iter": 1000, "prune": True}


def path(X, y, alphas, tol, threads):
    coef = celer_path(X, y, "lasso", alphas=alphas, **limits(tol))[1]
    return lambda: Answer(coef.T)


def model_path(problem, tol, threads):
    """Its logistic regression has no intercept, so only these two models are raced."""
    X, y, options = problem.X, problem.y, {"alphas": problem.alphas, **limits(tol)}
    if problem.kind == "multitask":
        coef = mtl_path(X, y, **options)[1]
    else:
        sizes = np.bincount(problem.options["feature_groups"])
        options |= {"groups": sizes.tolist(), "weights": np.sqrt(sizes)}
        coef = celer_path(X, y, "grouplasso", **options)[1]
    return lambda: Answer(coef.T.reshape(len(problem.alphas), -1))
