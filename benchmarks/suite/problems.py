"""The seeded problems that the suite measures."""

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

import proxfast as pf

SHAPES = {
    "small": (200, 50),
    "tall": (10_000, 500),
    "wide": (500, 10_000),
    "sparse": (5000, 2000),
}


def lasso(name):
    """Return X, y and a tenth of the lam that makes the solution zero."""
    rng = np.random.default_rng(0)
    n, p = SHAPES[name]
    if name == "sparse":
        X = sp.random(
            n, p, 0.005, "csc", random_state=rng, data_rvs=rng.standard_normal
        )
    else:
        X = rng.standard_normal((n, p))
    y = X[:, :3] @ np.array([3, -2, 1.5]) + 0.5 * rng.standard_normal(n)
    return X, y, 0.1 * np.abs(X.T @ y).max()


MODELS = [
    "logistic",
    "poisson",
    "gamma",
    "multinomial",
    "cox",
    "group",
    "multitask",
    "slope",
]


def model(name, shape):
    """Return X, y and the options of a model other than the lasso."""
    rng = np.random.default_rng(0)
    n, p = SHAPES[shape]
    X = rng.standard_normal((n, p))
    etas = X[:, :10] @ rng.standard_normal((10, 4)) / 3
    eta, noise = etas[:, 0], rng.standard_normal(etas.shape)
    if name == "group":
        return X, eta + noise[:, 0], {"feature_groups": np.arange(p) // 5}
    if name == "multitask":
        return X, etas + noise, {"multitask": True}
    if name == "slope":
        # Benjamini and Hochberg's thresholds, at a false discovery rate of 0.1.
        weights = -ndtri(0.1 * np.arange(1, p + 1) / (2 * p))
        return X, eta + noise[:, 0], {"penalty": pf.SLOPE(weights)}
    days = np.ceil(rng.exponential(365 * np.exp(-eta)))
    responses = {
        "logistic": eta + noise[:, 0] > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta) / 2),
        "multinomial": (etas + noise).argmax(axis=1),
        "cox": np.column_stack([np.minimum(days, 365), days <= 365]),
    }
    return X, responses[name], {"family": name}
