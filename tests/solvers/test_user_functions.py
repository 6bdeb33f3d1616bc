"""Functions written in plain Python, in every solver."""

import numpy as np
import pytest
from scipy.optimize import nnls

import proxfast as pf
from reference import (
    assert_close,
    lasso,
    lasso_solution,
    lasso_terms,
    least_squares_prox,
    shrink,
    user_function,
)

X, y, lam = lasso()
f, g = lasso_terms()
LOSS = {
    "value": lambda x: 0.5 * np.sum((X @ x - y) ** 2),
    "gradient": lambda x: X.T @ (X @ x - y),
    "prox": lambda v, step: least_squares_prox(X, y, v, step),
}
descent = pytest.mark.parametrize("solve", [pf.ista, pf.fista])


def test_both_terms_in_python(solve):
    penalty = user_function(
        value=lambda x: lam * abs(x).sum(), prox=lambda v, step: shrink(v, step * lam)
    )
    result = solve(user_function(**LOSS), penalty, np.zeros(20))
    assert_close(result.x, lasso_solution(X, y, lam), 1e-8)
    assert_close(result.objective, solve(f, g).objective, 1e-13)
    assert result.n_iter <= 120


@pytest.mark.parametrize("shape", [(20,), [20], 20])
@pytest.mark.parametrize("dtype", [np.float32, np.dtype("f4"), "float64"])
def test_declared_shape_and_dtype(solve, shape, dtype):
    loss = user_function(**LOSS, shape=shape, dtype=dtype)
    x = solve(loss, g).x
    assert (x.shape, x.dtype) == ((20,), dtype)
    assert_close(loss.value_and_gradient(x)[1], LOSS["gradient"](x), 1e-6)


def test_no_value(solve):
    cone = user_function(prox=lambda v, step: np.maximum(v, 0))
    result = solve(f, cone)
    assert_close(result.x, nnls(X, y)[0], 1e-8)
    assert np.isnan(result.objective)
    for method in (cone, cone.value_and_prox):
        with pytest.raises(TypeError, match="User has no value"):
            method([1.0])


@descent
def test_backtracking_needs_only_a_gradient(solve):
    loss = user_function(gradient=LOSS["gradient"], shape=20)
    assert_close(solve(loss, g).x, lasso_solution(X, y, lam), 1e-8)


@descent
def test_backtracking_stays_in_the_domain(solve):
    barrier = user_function(
        value=lambda x: -np.log(x).sum() if x.min() > 0 else np.inf,
        gradient=lambda x: -1 / x,
    )
    result = solve(barrier, pf.NormL1(1.0, [1, 4, 10]), np.full(3, 5.0))
    assert_close(result.x, [1, 0.25, 0.1], 1e-7)


@descent
@pytest.mark.parametrize("size", [(60, 20), (20, 60)])
@pytest.mark.parametrize("fraction", [0.9, 0.7, 0.5, 0.1, 1e-12])
def test_short_lipschitz_constant(solve, size, fraction):
    class Short(pf.LeastSquaresLoss):
        def lipschitz(self):
            return fraction * super().lipschitz()

    X, y, lam = lasso(*size)
    result = solve(Short(X, y), pf.NormL1(lam), max_iter=2000)
    assert_close(result.x, lasso_solution(X, y, lam), 1e-7)


def test_admm_without_any_gradient():
    box = user_function(prox=lambda v, step: np.clip(v, [1, -3, -1], [2, -2, 1]))
    for pair in ((box, g), (g, box)):
        assert_close(pf.admm(*pair, np.zeros(3)).x, [1, -2, 0], 1e-8)


def test_override_of_a_built_in_is_called(solve):
    class NonNegativeL1(pf.NormL1):
        def prox(self, v, step=1.0):
            return np.maximum(super().prox(v, step), 0)

    shifted = y - lam * X @ np.linalg.solve(X.T @ X, np.ones(20))
    assert_close(solve(f, NonNegativeL1(lam)).x, nnls(X, shifted)[0], 1e-8)


def test_methods_may_overwrite_their_argument(solve):
    def prox(v, step):
        point = shrink(v, step * lam)
        v[:] = np.nan
        return point

    assert_close(solve(f, user_function(prox=prox)).x, lasso_solution(X, y, lam), 1e-8)


def test_an_exception_reaches_the_caller(solve):
    steps = [None] * 5
    with pytest.raises(IndexError, match="pop from empty list"):
        solve(f, user_function(prox=lambda v, step: steps.pop() or v))


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"gradient": lambda x: None}, TypeError, "User.gradient returned is None"),
        ({"gradient": lambda x: x[1:]}, ValueError, "User.gradient returned has shape"),
        ({"gradient": lambda x: 1j * x}, TypeError, "User.gradient returned must hold"),
        ({"value": lambda x: None}, TypeError, "User.value returned is None"),
        ({"lipschitz": lambda: -1}, ValueError, "f.lipschitz"),
        ({"lipschitz": 100.0}, TypeError, "f.lipschitz must be a method"),
    ],
)
def test_faulty_method_is_named(members, error, message):
    with pytest.raises(error, match=message):
        pf.fista(user_function(**LOSS | members), g, np.zeros(20))


@pytest.mark.parametrize(
    ("solve", "pair", "advice"),
    [
        (pf.ista, (g, f), r"fista\(g, f\)"),
        (pf.fista, (g, g), r"admm\(f, g\)"),
        (pf.admm, (user_function(gradient=LOSS["gradient"]), g), r"fista\(f, g\)"),
        (pf.admm, (user_function(), g), "two proxes"),
    ],
)
def test_missing_ability_names_a_solver_that_fits(solve, pair, advice):
    with pytest.raises(TypeError, match=advice):
        solve(*pair, np.zeros(20))
