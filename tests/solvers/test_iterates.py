"""Each compiled method, step by step against its recurrence in NumPy."""

from itertools import islice

import numpy as np
import pytest

import proxfast as pf
from reference import (
    admm_iterates,
    assert_close,
    fista_iterates,
    ista_iterates,
    lasso,
    lasso_objective,
)

# Enough for the support to settle and be cached, and for several of ADMM's runs of 16.
STEPS = 100


@pytest.fixture(params=[(50, 19), (40, 101)], ids=["tall", "wide"])
def size(request):
    return request.param


@pytest.fixture(params=[("f8", 1e-11), ("f4", 2e-4)], ids=["float64", "float32"])
def precision(request):
    return request.param


@pytest.fixture(params=["vector", "matrix"])
def problem(request, size, rng):
    X, y, lam = lasso(*size)
    if request.param == "matrix":
        y = np.column_stack([y, -y / 2, y[::-1]])
    return X, y, 2 * lam, 0.1 * rng.standard_normal((size[1], *y.shape[1:]))


@pytest.fixture
def compare(problem, store, precision):
    X, y, lam, x0 = problem
    dtype, tolerance = precision

    def compare(solve, iterates, **options):
        f = pf.LeastSquaresLoss(store(X.astype(dtype)), y.astype(dtype))
        seen, expected = [], np.array(list(islice(iterates, STEPS)))
        options |= {"tol": 0, "max_iter": STEPS, "history": True}
        result = solve(
            f, pf.NormL1(lam), x0.astype(dtype), callback=seen.append, **options
        )
        assert_close(seen, expected, tolerance)
        objectives = [lasso_objective(X, y, lam, x) for x in expected]
        assert_close(result.history, objectives, tolerance)
        assert_close(result.objective, objectives[-1], tolerance)

    return compare


@pytest.fixture
def step(problem):
    return 1 / np.linalg.norm(problem[0], 2) ** 2


def test_ista(compare, problem, step):
    compare(pf.ista, ista_iterates(*problem, step))


def test_ista_with_a_given_step(compare, problem, step):
    compare(pf.ista, ista_iterates(*problem, step / 3), step=step / 3)


@pytest.mark.parametrize("restart", [False, True])
def test_fista(compare, problem, step, restart):
    compare(pf.fista, fista_iterates(*problem, step, restart), restart=restart)


def test_admm(compare, problem):
    compare(pf.admm, admm_iterates(*problem, 30.0), rho=30.0)


@pytest.mark.parametrize("rank", [10, 30])
def test_admm_shortcut_over_a_long_run(rng, rank):
    # The iterate is sparse enough that the shortcut reads only some rows of V, and a
    # positive tol has it give way to the plain prox on the way.
    X = rng.standard_normal((30, rank)) @ rng.standard_normal((rank, 400))
    y = X[:, :2] @ [3.0, -2.0]
    lam, seen = 0.3 * np.abs(X.T @ y).max(), []
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(lam)
    pf.admm(f, g, rho=1000.0, callback=seen.append)
    assert len(seen) > 100
    assert np.count_nonzero(seen[100]) < 400 / 24
    expected = islice(admm_iterates(X, y, lam, np.zeros(400), 1000.0), len(seen))
    assert_close(seen, np.array(list(expected)), 1e-11)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_admm_keeps_its_iterates_once_a_step_has_earned_its_matrix(dtype, atol):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((400, 300)), rng.standard_normal(400)
    lam, rho, iterates = 10.0, 20.0, []
    f = pf.LeastSquaresLoss(X.astype(dtype), y.astype(dtype))
    pf.admm(f, pf.NormL1(lam), rho=rho, tol=0, max_iter=80, callback=iterates.append)
    inverse, z, u = np.linalg.inv(X.T @ X + rho * np.eye(300)), 0, 0
    for iterate in iterates:
        v = inverse @ (X.T @ y + rho * (z - u)) + u
        z = np.sign(v) * np.maximum(np.abs(v) - lam / rho, 0)
        u = v - z
        np.testing.assert_allclose(iterate, z, atol=atol)
