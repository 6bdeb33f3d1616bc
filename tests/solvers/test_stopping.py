"""`converged` is true to its word: on unlike columns, from afar, without curvature."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

import proxfast as pf
from hunt import splitting
from reference import user_function

rng = np.random.default_rng(0)
Z = rng.standard_normal((60, 4))
Y = Z @ [1, 2, -1, 0.5] + rng.standard_normal(60)
FAR = np.array([1, 0.3, -0.7, 2])

METHODS = {
    "ista": pf.ista,
    "fista": pf.fista,
    "admm": pf.admm,
    "douglas_rachford": lambda f, g, **options: pf.douglas_rachford(g, f, **options),
    "davis_yin": lambda f, g, **options: pf.davis_yin(f, pf.Zero(), g, **options),
    "primal_dual": lambda f, g, **options: pf.primal_dual(
        f, None, g, np.eye(f.shape[0], dtype=f.dtype), **options
    ),
}
LOSSES = {
    pf.LeastSquaresLoss: lambda eta, y: cp.sum_squares(eta - y) / 2,
    pf.HuberLoss: lambda eta, y: cp.sum(cp.huber(eta - y)) / 2,
    pf.LogisticLoss: lambda eta, y: cp.sum(cp.logistic(eta)) - y @ eta,
    pf.PoissonLoss: lambda eta, y: cp.sum(cp.exp(eta)) - y @ eta,
}
precisions = pytest.mark.parametrize("dtype", ["f4", "f8"])


def assert_optimal(result, X, y, lam, loss=LOSSES[pf.LeastSquaresLoss]):
    """Compare with CVXPY's solution of the L1 problem on standardised columns."""
    sizes = np.linalg.norm(X.astype(float), axis=0)
    u = cp.Variable(len(sizes))
    objective = loss(X / sizes @ u, y.astype(float)) + lam * cp.norm1(u / sizes)
    best = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    u.value = result.x * sizes
    assert result.converged
    assert result.x.dtype == X.dtype
    assert objective.value == pytest.approx(best, rel=1e-6)


@precisions
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ratio", [1e4, 1e10, 1e-12])
def test_one_column_of_another_scale(method, ratio, dtype, store):
    X, y = (Z * [1, 1, ratio, 1]).astype(dtype), Y.astype(dtype)
    f = pf.LeastSquaresLoss(store(X), y)
    lam = min(1, 10 * ratio)
    assert_optimal(METHODS[method](f, pf.NormL1(lam)), X, y, lam)


@precisions
@pytest.mark.parametrize("method", ["fista", "admm"])
@pytest.mark.parametrize("lam", [100, 1, 0.01])
def test_breast_cancer_in_its_own_units(method, lam, dtype):
    X, y = (
        (data - data.mean(axis=0)).astype(dtype)
        for data in load_breast_cancer(return_X_y=True)
    )
    result = METHODS[method](pf.LeastSquaresLoss(X, y), pf.NormL1(lam))
    assert_optimal(result, X, y, lam)
    assert result.n_iter < 10_000


@precisions
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_own", [False, True])
def test_income_beside_a_dummy(loss, is_own, dtype):
    X = np.c_[2e4 * Z[:, 0], (Z[:, 1] > 0) - 0.5].astype(dtype)
    y = (Y > 0).astype(dtype)
    f = loss(X, y)
    if is_own:
        f = user_function(value=f.value, gradient=f.gradient, shape=2, dtype=dtype)
    assert_optimal(pf.fista(f, pf.NormL1()), X, y, 1, LOSSES[loss])


@precisions
def test_unlike_columns_in_k(dtype):
    X, y = (Z * [1e10, 1, 1, 1]).astype(dtype), Y.astype(dtype)
    result = pf.primal_dual(None, pf.NormL1(), pf.Translate(pf.NormL1(), y), X)
    assert_optimal(result, X, y, 1, lambda eta, y: cp.norm1(eta - y))


def test_a_loss_known_only_by_its_prox():
    sizes = np.array([1e10, 1, 1, 1])

    def prox(v, step):
        matrix = Z.T @ Z + np.diag(1 / step / sizes**2)
        return np.linalg.solve(matrix, Z.T @ Y + v / step / sizes) / sizes

    f = user_function(value=pf.LeastSquaresLoss(Z * sizes, Y), prox=prox, shape=4)
    assert_optimal(pf.admm(f, pf.NormL1()), Z * sizes, Y, 1)


def test_a_column_that_makes_up_nearly_all_of_y():
    X = Z * [1e10, 1, 1, 1]
    y = Y + X[:, 0]
    expected = np.linalg.lstsq(Z, Y)[0][1:]
    assert_allclose(
        pf.fista(pf.LeastSquaresLoss(X, y), pf.Zero()).x[1:], expected, 1e-2
    )
    diagonal = np.array([1e20, 1])
    result = pf.fista(pf.Quadratic(np.diag(diagonal), diagonal), pf.Zero())
    assert_allclose(result.x, -1, 1e-4)


def test_columns_far_from_centred():
    X = (Z + 2000).astype("f4")
    y = (Y + 5000).astype("f4")
    assert_optimal(pf.fista(pf.LeastSquaresLoss(X, y), pf.NormL1()), X, y, 1)


def test_groups_and_complex_data_change_units_too():
    X = Z * [1e10, 1e10, 1, 1]
    f, g = pf.LeastSquaresLoss(1j * X, Y), pf.GroupNormL2([0, 0, 1, 1], 20)
    u = cp.Variable(4)
    objective = cp.sum_squares(Z @ u - Y) / 2 + 20 * cp.norm2(u[2:])
    best = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    assert pf.fista(f, g).objective == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize(
    ("g", "options"),
    [
        (pf.NormL1(), {"restart": False}),
        (pf.NormL1(), {"step": 1e-22}),
        (pf.NormL2(), {}),
    ],
)
def test_what_cannot_be_rescaled_does_not_claim_to_converge(g, options):
    f = pf.LeastSquaresLoss(Z * [1e10, 1, 1, 1], Y)
    with pytest.warns(pf.ConvergenceWarning):
        result = pf.fista(f, g, max_iter=2000, **options)
    assert not result.converged
    assert result.residual > 1e-10


def test_history_and_callback_span_the_stages():
    X, y, seen = (Z * [1e7, 1, 1, 1]).astype("f4"), Y.astype("f4"), []
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1()
    result = pf.ista(f, g, history=True, callback=seen.append)
    assert len(seen) == len(result.history) == result.n_iter
    assert {x.dtype for x in seen} == {X.dtype}
    assert_allclose(result.history, [f(x) + g(x) for x in seen], 1e-5)


@precisions
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("distance", [1e8, 1e15])
def test_far_start_in_the_null_space(method, distance, dtype):
    X, y = Z[:2].astype(dtype), Y[:2].astype(dtype)
    x0 = (distance * FAR).astype(dtype)
    result = METHODS[method](pf.LeastSquaresLoss(X, y), pf.NormL1(0.1), x0=x0)
    best = pf.fit(Z[:2], Y[:2], 0.05, fit_intercept=False, tol=1e-12).coef
    assert result.converged
    assert_allclose(result.x, best, atol=2e-3 if dtype == "f4" else 1e-6)


@precisions
@pytest.mark.parametrize("distance", [1e8, 1e15])
def test_far_start_between_affine_sets(distance, dtype):
    A, b, x0 = (part.astype(dtype) for part in (Z[:3], Y[:3], distance * FAR))
    plane = pf.IndAffine(A[:2], b[:2])
    result = pf.admm(plane, pf.IndAffine(A[2:], b[2:]), x0)
    assert_allclose(A @ result.x, b, atol=1e-5)
    with pytest.warns(pf.ConvergenceWarning):
        pf.admm(plane, pf.IndAffine(A[:2], b[:2] + 1e-3), x0, max_iter=2000)


@pytest.mark.parametrize("solve", [pf.ista, pf.fista])
@pytest.mark.parametrize(
    ("f", "g", "start", "optimum"),
    [
        (pf.Zero(), pf.NormL1(), 10, [0, 0]),
        (pf.Zero(), pf.NormL1(1e-12), 1e6, [0, 0]),
        (pf.Zero(), pf.Translate(pf.NormL1(1, [1, 1e-12]), [2, 3]), 1e6, [2, 3]),
        (pf.Linear([1, -2]), pf.NormL1(3), 1e15, [0, 0]),
        (pf.Linear([1, 1e-12]), pf.IndBox([-1, -1e12], 1), 0, [-1, -1e12]),
    ],
)
def test_no_curvature(solve, f, g, start, optimum):
    result = solve(f, g, np.full(2, float(start)))
    assert result.converged
    assert_allclose(result.x, optimum)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_the_hunt_finds_nothing(first):
    for seed in range(first, first + 30):
        assert not splitting.examine(seed), splitting.draw(seed)


def test_the_hunt_sees_an_unconfirmed_stop(monkeypatch):
    monkeypatch.setattr(
        "proxfast.solvers._confirmation.Confirmation.excess", lambda self: 0
    )
    found = {outcome for seed in range(40) for outcome, _ in splitting.examine(seed)}
    assert "false certificate" in found


@pytest.mark.parametrize("solve", [pf.fista, pf.admm, pf.douglas_rachford])
@pytest.mark.parametrize("weakness", [1e-13, 1e-16, 1e-19])
def test_a_penalty_that_is_lost_in_rounding(solve, weakness):
    """It alone picks one of a wide X's exact fits, and a tall X has only one."""
    b = np.array([1, 2, -1, 0.5])
    tall, wide = (pf.LeastSquaresLoss(Z[:n], Z[:n] @ b) for n in (60, 2))
    penalty = pf.NormL1(weakness)
    result = solve(tall, penalty, max_iter=1000)
    assert result.converged
    assert_allclose(result.x, b)
    with warnings.catch_warnings(action="ignore", category=pf.ConvergenceWarning):
        result = solve(wide, penalty, max_iter=1000)
    x = cp.Variable(4)
    least = cp.Problem(cp.Minimize(cp.norm1(x)), [Z[:2] @ x == Z[:2] @ b]).solve()
    assert not result.converged or np.abs(result.x).sum() < 1.0001 * least


def test_a_weak_penalty_in_other_forms():
    f = pf.LeastSquaresLoss(Z[:2], Y[:2])
    # A method that takes short steps cannot follow these along the valley.
    with pytest.warns(pf.ConvergenceWarning):
        pf.primal_dual(f, None, pf.NormL1(1e-9), np.eye(4), max_iter=1000)
    with pytest.warns(pf.ConvergenceWarning):
        pf.fista(f, pf.Tilt(pf.NormL1(1e-13), np.zeros(4), -1e-12), max_iter=1000)
    assert pf.admm(f, pf.NormL1(1e-13)).converged
    assert pf.fista(f, pf.MCP(1e-8)).converged  # which is flat there
