"""scikit-learn's LARS, which has no tolerance."""

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import lars_path, lars_path_gram

from benchmarks.races.entries.knots import interpolate
from benchmarks.races.exchange import Answer


def path(X, y, alphas, tol, threads):
    n, p = X.shape
    whole = len(alphas) > 1
    options = {"method": "lasso", "alpha_min": alphas[-1], "return_path": whole}
    options["max_iter"] = 10 * min(n, p) + 500
    if n > p:
        knots, _, coef = lars_path_gram(X.T @ y, X.T @ X, n_samples=n, **options)
    else:
        knots, _, coef = lars_path(X, y, **options)
    return lambda: Answer(interpolate(knots, coef, alphas) if whole else coef[None])


def batch(X, Y, alpha, tol, threads):
    options = {"algorithm": "lasso_lars", "alpha": len(X) * alpha, "n_jobs": threads}
    coef = sparse_encode(np.ascontiguousarray(Y.T), X.T, **options)
    return lambda: Answer(coef)
