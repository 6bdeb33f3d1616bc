"""Ridge in NumPy, from one Gram matrix on the shorter side of X.

One alpha takes a Cholesky factorisation, and a grid an `eigh` for each fold.
"""

import numpy as np
import scipy.linalg
import scipy.sparse

from benchmarks.races.exchange import Answer

BUILT_IN = {("cv", ""), ("batch", "")}


def product(A, B):
    return (A @ B).toarray() if scipy.sparse.issparse(A) else A @ B


def shifted_solves(G, B, alphas):
    """Return (G + alpha)⁻¹B, as rows of G × alphas × columns of B."""
    if len(alphas) == 1:
        G[np.diag_indices_from(G)] += alphas[0]
        factor = scipy.linalg.cho_factor(G.T, overwrite_a=True, check_finite=False)
        return scipy.linalg.cho_solve(factor, B, check_finite=False)[:, None]
    values, V = np.linalg.eigh(G)
    scaled = (V.T @ B)[:, None] / (values[:, None] + alphas)[..., None]
    return np.tensordot(V, scaled, 1)


def apply(A, coef):
    return (A @ coef.reshape(len(coef), -1)).reshape(-1, *coef.shape[1:])


def by_rows(K, Y, w, alphas):
    """Return c and the intercepts, given K = XXᵀ; the coefficients are Xᵀc."""
    w = w / w.sum()
    root, means, level = np.sqrt(w)[:, None], K @ w, w @ Y
    centred = (K - means - means[:, None] + w @ means) * root * root.T
    c = root[..., None] * shifted_solves(centred, root * (Y - level), alphas)
    c -= w[:, None, None] * c.sum(axis=0)
    return c, level - np.tensordot(means, c, 1)


def moments(X, Y, w):
    if (w == 1).all():
        return product(X.T, X), X.T @ Y, w @ X, w @ Y, w.sum()
    root = np.sqrt(w)[:, None]
    Z = X.multiply(root).tocsr() if scipy.sparse.issparse(X) else X * root
    return product(Z.T, Z), Z.T @ (root * Y), w @ X, w @ Y, w.sum()


def by_columns(sums, alphas):
    G, B, means, level = (part / sums[-1] for part in sums[:-1])
    G -= np.outer(means, means)
    coef = shifted_solves(G, B - np.outer(means, level), alphas)
    return coef, level - np.tensordot(means, coef, 1)


def everyday(problem, solver, tol, threads):
    X, alphas, (n, p) = problem.X, problem.alphas, problem.X.shape
    X = X if scipy.sparse.issparse(X) else np.asarray(X, dtype=float)
    Y = problem.y.reshape(n, -1)
    w = np.ones(n) if problem.weights is None else problem.weights
    shared = product(X, X.T) if n < p else moments(X, Y, w)

    def squares(test):
        if n < p:
            A, K = shared[np.ix_(test, ~test)], shared[np.ix_(~test, ~test)]
            coef, intercept = by_rows(K, Y[~test], w[~test], alphas)
        else:
            A = X[test]
            pairs = zip(shared, moments(A, Y[test], w[test]), strict=True)
            coef, intercept = by_columns([a - b for a, b in pairs], alphas)
        residual = apply(A, coef) + intercept - Y[test, None]
        return w[test] @ (residual**2).sum(axis=2)

    curve = ()
    if problem.task == "cv":
        folds = problem.folds
        curve = sum(squares(folds == label) for label in np.unique(folds)) / w.sum()
    if n < p:
        c, intercept = by_rows(shared, Y, w, alphas)
        coef = apply(X.T, c)
    else:
        coef, intercept = by_columns(shared, alphas)
    if problem.task == "batch":
        return Answer(coef[:, 0].T, intercept[0])
    return Answer(coef.transpose(1, 0, 2).reshape(len(alphas), -1), intercept, curve)
