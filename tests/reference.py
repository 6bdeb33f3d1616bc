"""Problems, and plain NumPy versions of what the package compiles."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

import proxfast as pf

SOLVERS = [pf.ista, pf.fista, pf.admm]

STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "sparse": sp.csr_array,
    "operator": lambda X: LinearOperator(
        X.shape, matvec=lambda v: X @ v, rmatvec=lambda r: X.T @ r, dtype=X.dtype
    ),
}


@cache
def lasso(n=60, p=20, correlation=0.0):
    """Return a read-only X and y, and a tenth of the lam that makes x zero."""
    rng = np.random.default_rng(n * p)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1))
    y = X[:, :3] @ [3, -2, 1.5] + 0.5 * rng.standard_normal(n)
    X.flags.writeable = y.flags.writeable = False
    return X, y, 0.1 * np.abs(X.T @ y).max()


def lasso_terms(*size):
    X, y, lam = lasso(*size)
    return pf.LeastSquaresLoss(X, y), pf.NormL1(lam)


def lasso_objective(X, y, lam, x):
    return 0.5 * np.sum((X @ x - y) ** 2) + lam * np.abs(x).sum()


def lasso_solution(X, y, lam):
    """Follow the exact path, by scikit-learn's LARS."""
    from sklearn.linear_model import lars_path

    return lars_path(X, y, alpha_min=lam / len(y), method="lasso")[2][:, -1]


def assert_close(actual, expected, tolerance):
    """Compare shapes, and entries relative to the largest expected one."""
    assert np.shape(actual) == np.shape(expected)
    limit = tolerance * np.max(np.abs(expected), initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False)


def shrink(v, t):
    return np.sign(v) * np.maximum(np.abs(v) - t, 0)


def least_squares_prox(X, y, v, step):
    return np.linalg.solve(np.eye(len(v)) + step * X.T @ X, v + step * X.T @ y)


def ista_iterates(X, y, lam, x, step):
    while True:
        x = shrink(x - step * X.T @ (X @ x - y), step * lam)
        yield x


def fista_iterates(X, y, lam, x, step, restart):
    z, t = x, 1
    while True:
        previous, x = x, shrink(z - step * X.T @ (X @ z - y), step * lam)
        if restart and np.vdot(z - x, x - previous) > 0:
            z, t = x, 1
        else:
            last_t, t = t, (1 + np.sqrt(1 + 4 * t * t)) / 2
            z = x + (last_t - 1) / t * (x - previous)
        yield x


def admm_iterates(X, y, lam, z, rho):
    inverse = np.linalg.inv(X.T @ X + rho * np.eye(len(z)))
    u = np.zeros_like(z)
    while True:
        x = inverse @ (X.T @ y + rho * (z - u))
        z = shrink(x + u, lam / rho)
        u = u + x - z
        yield z


def user_function(**members):
    """Return an instance of a plain Python subclass, named User, with these members."""
    for name, member in members.items():
        if callable(member) and name != "dtype":
            members[name] = staticmethod(member)
    return type("User", (pf.Function,), members)()
