"""skglm's working sets with Anderson acceleration."""

from skglm import Lasso

from benchmarks.races.exchange import Answer


def path(X, y, alphas, tol, threads):
    options = {} if tol is None else {"tol": tol, "max_iter": 1000}
    coef = Lasso(alphas[0], fit_intercept=False, **options).path(X, y, alphas)[1]
    return lambda: Answer(coef.T)
