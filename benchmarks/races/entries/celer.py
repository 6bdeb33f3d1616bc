"""celer. Its LassoCV fails under scikit-learn 1.9, so the folds are looped over."""

from celer import celer_path

from benchmarks.races.exchange import Answer


def path(X, y, alphas, tol, threads):
    # Pruning is the default of its estimator, though not of this function.
    options = {} if tol is None else {"tol": tol, "max_iter": 1000, "prune": True}
    coef = celer_path(X, y, "lasso", alphas=alphas, **options)[1]
    return lambda: Answer(coef.T)
