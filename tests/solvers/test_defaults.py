"""At their defaults the solvers find the optimum, soon, and at any scale."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

import proxfast as pf
from proxfast._example import load_data
from reference import (
    assert_close,
    lasso,
    lasso_objective,
    lasso_solution,
    lasso_terms,
)


@pytest.mark.parametrize("fraction", [0.5, 0.05, 0.001])
def test_diabetes(solve, fraction):
    X, y = load_diabetes(return_X_y=True)
    y = y - y.mean()
    lam = fraction * np.abs(X.T @ y).max()
    expected = lasso_solution(X, y, lam)
    result = solve(pf.LeastSquaresLoss(X, y), pf.NormL1(lam))
    assert result.converged
    assert_close(result.x, expected, 1e-6)
    assert_close(result.objective, lasso_objective(X, y, lam, expected), 1e-12)
    assert (result.x != 0).tolist() == (abs(expected) > 1e-9).tolist()


@pytest.mark.parametrize(
    ("solve", "ceiling"), [(pf.ista, 50), (pf.fista, 30), (pf.admm, 80)]
)
def test_iterations_on_the_example(solve, ceiling):
    assert solve(pf.LeastSquaresLoss(*load_data()), pf.NormL1(20)).n_iter <= ceiling


@pytest.mark.parametrize(("solve", "ceiling"), [(pf.fista, 8000), (pf.admm, 1100)])
def test_wide_and_correlated(solve, ceiling):
    X, y, lam = lasso(40, 600, 0.7)
    lam /= 10
    result = solve(pf.LeastSquaresLoss(X, y), pf.NormL1(lam))
    optimum = lasso_objective(X, y, lam, lasso_solution(X, y, lam))
    assert_close(lasso_objective(X, y, lam, result.x), optimum, 1e-9)
    assert result.n_iter <= ceiling


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-8), ("f4", 1e-4)])
def test_every_kind_of_x(solve, store, dtype, tolerance):
    X, y, lam = lasso()
    f = pf.LeastSquaresLoss(store(X.astype(dtype)), y.astype(dtype))
    assert_close(solve(f, pf.NormL1(lam)).x, lasso_solution(X, y, lam), tolerance)


def test_matrix_y_solves_each_column(solve):
    X, y, lam = lasso()
    Y = np.column_stack([y, y[::-1], 0 * y])
    expected = np.column_stack([lasso_solution(X, column, lam) for column in Y.T])
    assert_close(solve(pf.LeastSquaresLoss(X, Y), pf.NormL1(lam)).x, expected, 1e-8)


def test_weights_are_rescaled_columns(solve):
    X, y, lam = lasso()
    weights = np.linspace(0.2, 2, 20)
    result = solve(pf.LeastSquaresLoss(X, y), pf.NormL1(lam, weights))
    assert_close(result.x, lasso_solution(X / weights, y, lam) / weights, 1e-8)


def test_ridge_in_either_order(solve):
    X, y, _ = lasso()
    f, g = pf.LeastSquaresLoss(X, y), pf.SquaredNormL2(5.0)
    expected = np.linalg.solve(X.T @ X + 5 * np.eye(20), X.T @ y)
    assert_close(solve(f, g).x, expected, 1e-8)
    assert_close(solve(g, f).x, expected, 1e-8)


@pytest.mark.parametrize("scale", [1e-100, 1e-8, 1e8, 1e100])
@pytest.mark.parametrize("scaled", ["X", "y"])
def test_rescaling_changes_nothing(solve, store, scale, scaled):
    X, y, lam = lasso()
    plain = solve(*lasso_terms())
    X, y, unit = (scale * X, y, 1 / scale) if scaled == "X" else (X, scale * y, scale)
    result = solve(pf.LeastSquaresLoss(store(X), y), pf.NormL1(scale * lam))
    assert_close(result.x / unit, plain.x, 1e-9)
    assert abs(result.n_iter - plain.n_iter) <= 1


@pytest.mark.parametrize("y_factor", [0, 1])
def test_zero_solution_stops_at_once(solve, y_factor):
    X, y, lam = lasso()
    f, g = pf.LeastSquaresLoss(X, y_factor * y), pf.NormL1(11 * lam)
    result = solve(f, g)
    assert (result.n_iter, result.converged, result.x.any()) == (1, True, False)
    assert not solve(f, g, np.ones(20)).x.any()


@pytest.mark.parametrize("size", [(60, 20), (20, 60)])
def test_no_penalty(solve, size):
    X, y, _ = lasso(*size)
    result = solve(pf.LeastSquaresLoss(X, y), pf.NormL1(0))
    assert_close(result.x, np.linalg.pinv(X) @ y, 1e-8)


def test_start_at_the_optimum_stops_at_once(solve):
    assert solve(*lasso_terms(), lasso_solution(*lasso())).n_iter == 1


def test_start_at_the_optimum_under_a_given_rho():
    assert pf.admm(*lasso_terms(), lasso_solution(*lasso()), rho=3).n_iter == 1


def test_far_start_does_not_loosen_tol(solve):
    result = solve(*lasso_terms(), np.full(20, 1e12))
    assert_close(result.x, lasso_solution(*lasso()), 1e-8)


@pytest.mark.parametrize(("x0", "shape"), [(3.0, ()), ([], (0,))])
def test_scalar_and_empty_problems(solve, x0, shape):
    result = solve(pf.SquaredNormL2(), pf.NormL1(), x0)
    assert (result.x.shape, result.objective, result.converged) == (shape, 0, True)
