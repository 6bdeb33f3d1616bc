"""Ridge optima in a few lines of NumPy, and the data that suits their routes."""

import numpy as np
import scipy.sparse as sp
from family_reference import loss, mean


def ridge(X, y, alpha, sample_weight=None, **options):
    """Return the coefficients and intercepts of least squares, by an SVD."""
    n, p = X.shape
    w = np.ones(n) if sample_weight is None else sample_weight
    w, Y = w / w.sum(), (y - options.get("offset", 0)).reshape(n, -1)
    scale = np.sqrt(options.get("penalty_factor", np.ones(p)))
    if options.get("standardize"):
        scale = scale * np.sqrt(w @ (X - w @ X) ** 2)
    centring, roots = w * options.get("fit_intercept", True), np.sqrt(w)[:, None]
    U, s, Vt = np.linalg.svd(roots * (X - centring @ X) / scale, full_matrices=False)
    coef = (roots * (Y - centring @ Y)).T @ U * (s / (s**2 + alpha)) @ Vt / scale
    intercept = centring @ Y - coef @ (centring @ X)
    return (coef, intercept) if y.ndim == 2 else (coef[0], intercept[0])


def excess(X, y, model, sample_weight=None, **options):
    """Return how far a ridge GLM is above its optimum, as a share of its objective.

    This is Newton's decrement, whose error is of a higher order.
    """
    X = X.toarray() if sp.issparse(X) else np.asarray(X, float)
    (n, p), family = X.shape, options.get("family")
    w = np.ones(n) if sample_weight is None else sample_weight
    w, B = w / w.sum(), np.atleast_2d(model.coef)
    eta = X @ B.T + model.intercept + np.reshape(options.get("offset", 0 * w), (n, -1))
    penalty = model.alpha * options.get("penalty_factor", np.ones(p))
    if options.get("standardize"):
        penalty = penalty * (w @ (X - w @ X) ** 2)
    value = loss(options, y, w, eta) + np.sum(B**2 @ penalty) / 2
    if options.get("fit_intercept", True):
        X, B = np.c_[X - w @ X, np.ones(n)], np.c_[B, np.zeros(len(B))]
        penalty = np.r_[penalty, 0]

    mu, k = mean(options, eta), len(B)
    slopes = mu - (np.eye(k)[y] if k > 1 else y[:, None])
    curvatures = mu[:, :, None] * np.eye(k)
    if family in ("logistic", "multinomial"):
        curvatures -= mu[:, :, None] * mu[:, None, :]
    elif family == "gamma":
        slopes, curvatures = slopes / mu, (y[:, None] / mu)[:, :, None]
    elif family is None:
        curvatures = np.ones((n, 1, 1))
    gradient = ((w * slopes.T) @ X + penalty * B).ravel()
    hessian = np.block([[(X.T * c) @ X for c in row] for row in w * curvatures.T])
    # The trifle is for the intercepts of classes, whose common level is free.
    hessian += np.diag(np.tile(penalty + 1e-14, k))
    return gradient @ np.linalg.solve(hessian, gradient) / 2 / value


def assert_ridge_optimum(X, y, model, **options):
    """Check that a fit claims the default `tol`, and is within what it claims."""
    assert model.converged
    assert model.gap <= 1e-6
    assert excess(X, y, model, **options) <= 1.01 * model.gap + 1e-13


def text(n=200, p=500, words=15):
    """Return rows of unit length with a few words, some common, and a score of each."""
    rng = np.random.default_rng([n, p])
    columns = (p * rng.random(n * words) ** 3).astype(np.intc)
    rows = np.arange(n, dtype=np.intc).repeat(words)
    X = sp.csr_array((np.full(n * words, words**-0.5), (rows, columns)), (n, p))
    score = X @ rng.standard_normal(p)
    return X, score - score.mean() + 0.3 * rng.standard_normal(n)


def classes(n, p, k, correlation=0.8):
    """Return correlated columns, and k classes that overlap."""
    rng = np.random.default_rng([n, p, k])
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    eta = X @ rng.standard_normal((p, k)) * 3 / np.sqrt(p)
    X += np.sqrt(correlation) * rng.standard_normal((n, 1)) + 0.5
    return X, (eta + rng.gumbel(size=(n, k))).argmax(axis=1)
