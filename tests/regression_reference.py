"""Regression problems, and ways to judge a fit that share no code with the engine."""

from decimal import Decimal, localcontext

import numpy as np
import scipy.sparse as sp
from family_reference import Objective

from reference import assert_close


def problem(n=60, p=12, correlation=0.3, density=1.0, seed=0):
    """Return an uncentred X and y, with up to four true features."""
    rng = np.random.default_rng([seed, n, p])
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1)) + rng.uniform(-1, 1, p)
    X *= rng.random((n, p)) < density
    return X, X[:, :4] @ [3, -2, 1.5, 1][:p] + 2 + 0.5 * rng.standard_normal(n)


def option_sets(n, p):
    """Return each option alone, and most of them together, by name."""
    rng = np.random.default_rng(1)
    weights, offset = rng.integers(0, 4, n), rng.standard_normal(n)
    factor = np.r_[1, 0, np.inf, rng.uniform(0.5, 2, p - 3)]
    return {
        "lasso": {},
        "elastic net": {"l1_ratio": 0.4},
        "ridge": {"l1_ratio": 0.0},
        "no intercept": {"fit_intercept": False},
        "standardize": {"standardize": True},
        "weights": {"sample_weight": weights},
        "offset": {"offset": offset},
        "factors": {"penalty_factor": factor},
        "non-negative": {"bounds": (0, None)},
        "non-positive": {"bounds": (None, 0)},
        "box": {"bounds": (-1, 2)},
        "box without zero": {"bounds": (np.r_[-9, 0.5, [-9] * (p - 2)], None)},
        "together": {
            "l1_ratio": 0.7,
            "standardize": True,
            "sample_weight": weights,
            "offset": offset,
            "penalty_factor": factor,
            "bounds": (-1, 2),
        },
    }


OPTION_NAMES = list(option_sets(3, 3))


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, float)


def assert_certified(X, y, models, l1_ratio=1.0):
    """Prove by weak duality that unweighted fits with an intercept are within 1e-6."""
    objective = Objective(X, y, l1_ratio=l1_ratio)
    for model in models:
        n, b = len(y), model.coef
        lam, ridge = model.alpha * l1_ratio, model.alpha * (1 - l1_ratio)
        r = y - X @ b - model.intercept
        primal, theta = objective(model), r - r.mean()
        pull = np.abs(X.T @ theta) / n
        if ridge:
            conjugate = np.sum(np.maximum(pull - lam, 0) ** 2) / (2 * ridge)
        else:
            theta, conjugate = theta * min(1, lam / pull.max()), 0
        dual = (theta @ (y - y.mean()) - theta @ theta / 2) / n - conjugate
        assert model.converged
        assert primal - dual <= 1e-6 * primal


def assert_same_fit(actual, expected, tolerance=1e-7):
    assert_close(
        np.r_[actual.coef, actual.intercept],
        np.r_[expected.coef, expected.intercept],
        tolerance,
    )


def precise_lasso(X, y, model, sample_weight=None):
    """Return the model's objective and the optimum, in 120-digit arithmetic.

    The model only suggests the signs. The optimum is solved for from those, and
    proved by its KKT conditions.
    """
    exact = np.frompyfunc(Decimal, 1, 1)
    with localcontext(prec=120):
        X, y, alpha = exact(dense(X)), exact(dense(y)), Decimal(model.alpha)
        w = exact(np.ones(len(y)) if sample_weight is None else dense(sample_weight))
        w = w / w.sum()
        r = y - X @ exact(model.coef) - Decimal(model.intercept)
        reached = w @ r**2 / 2 + alpha * np.abs(exact(model.coef)).sum()

        X, y = X - w @ X, y - w @ y
        used = np.flatnonzero(model.coef)
        A, signs = X[:, used], exact(np.sign(model.coef[used]))
        system = np.column_stack([(A.T * w) @ A, (A.T * w) @ y - alpha * signs])
        for i in range(len(used)):
            row = system[i] / system[i, i]
            system -= np.outer(system[:, i], row)
            system[i] = row
        b = system[:, -1]
        r = y - A @ b
        assert np.all(alpha * b * signs >= 0)
        assert np.abs((w * r) @ X).max() <= alpha + Decimal("1e-60")
        return float(reached), float(w @ r**2 / 2 + alpha * np.abs(b).sum())
