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
    "huber",
    "tweedie",
    "negative binomial",
    "binomial counts",
    "multinomial",
    "cox",
    "group",
    "sparse group",
    "non-negative group",
    "multitask",
    "slope",
    "fused",
    "mcp",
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
    if name == "sparse group":
        return X, eta + noise[:, 0], {"penalty": pf.SparseGroupNorm(np.arange(p) // 5)}
    if name == "non-negative group":
        options = {"feature_groups": np.arange(p) // 5, "bounds": (0, None)}
        return X, eta + noise[:, 0], options
    if name == "multitask":
        return X, etas + noise, {"multitask": True}
    if name == "mcp":
        return X, eta + noise[:, 0], {"penalty": pf.MCP(gamma=3)}
    if name == "slope":
        # Benjamini and Hochberg's thresholds, at a false discovery rate of 0.1.
        weights = -ndtri(0.1 * np.arange(1, p + 1) / (2 * p))
        return X, eta + noise[:, 0], {"penalty": pf.SLOPE(weights)}
    if name == "fused":
        return X, eta + noise[:, 0], {"penalty": pf.FusedLasso(0.5, 1)}
    if name == "tweedie":
        amounts = rng.gamma(2 * rng.poisson(np.exp(eta)), 0.5)
        return X, amounts, {"family": pf.families.Tweedie(1.5)}
    if name == "negative binomial":
        counts = rng.poisson(rng.gamma(2, np.exp(eta) / 2))
        return X, counts, {"family": pf.families.NegativeBinomial(2)}
    if name == "binomial counts":
        return X, rng.poisson(np.exp(np.c_[-eta, eta] / 2)), {"family": "logistic"}
    days = np.ceil(rng.exponential(365 * np.exp(-eta)))
    responses = {
        "logistic": eta + noise[:, 0] > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta) / 2),
        "huber": eta + noise[:, 0] / noise[:, 1],
        "multinomial": (etas + noise).argmax(axis=1),
        "cox": np.column_stack([np.minimum(days, 365), days <= 365]),
    }
    return X, responses[name], {"family": name}


def ridge(shape, responses):
    """Return X, and responses that depend on every column."""
    rng = np.random.default_rng(0)
    n, p = SHAPES[shape]
    X = rng.standard_normal((n, p))
    Y = X @ rng.standard_normal((p, responses)) / np.sqrt(p)
    return X, Y + 0.5 * rng.standard_normal(Y.shape)


# Rows, columns, the family and alpha.
SINGLE_FITS = {
    "tall logistic": (200_000, 100, "logistic", 1e-4),
    "tall gamma": (200_000, 100, "gamma", 1e-4),
    "wide logistic": (500, 10_000, "logistic", 1e-2),
    "wide logistic, small alpha": (500, 10_000, "logistic", 5e-4),
    "ten classes": (10_000, 200, "multinomial", 1e-3),
    "text logistic": (20_000, 50_000, "logistic", 5e-5),
    "text logistic, no intercept": (20_000, 50_000, "logistic", 2e-5),
    "text, ten classes": (20_000, 50_000, "multinomial", 5e-5),
}


def single_fit(name):
    """Return X, y and the options of a GLM in which every column matters."""
    rng = np.random.default_rng(0)
    n, p, family, alpha = SINGLE_FITS[name]
    B = rng.standard_normal((p, 10))
    if name.startswith("text"):
        # Sixty words in each row, some far more common than others.
        words = (p * rng.random(60 * n) ** 4).astype(np.intc)
        rows = np.arange(n, dtype=np.intc).repeat(60)
        X = sp.csr_array((np.full(60 * n, 60**-0.5), (rows, words)), (n, p))
    else:
        X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    etas = X @ B
    etas = 2 * (etas - etas.mean(axis=0)) / etas.std(axis=0)
    responses = {
        "logistic": etas[:, 0] + rng.logistic(size=n) > 0,
        "gamma": rng.gamma(2, np.exp(etas[:, 0] / 4) / 2),
        "multinomial": (etas + rng.gumbel(size=etas.shape)).argmax(axis=1),
    }
    options = {"family": family, "fit_intercept": "no intercept" not in name}
    return X, responses[family], {**options, "alpha": alpha}
