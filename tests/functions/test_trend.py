"""The prox of TrendFilter, where differences are badly conditioned."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf

orders = pytest.mark.parametrize("order", [1, 2, 3])


def planted(order, pieces, length, rng):
    """Return v, lam and the prox, from optimality conditions met in exact integers."""
    m, j = order + 1, np.arange(length, dtype=object)
    lam, signs = length ** (2 * m), rng.choice([-1, 1], pieces).astype(object)
    peak = j == length // 2
    # The dual is a bump on each piece, made rough, which meets the bound at its knot.
    roughness = rng.integers(0, 10**m, (pieces, length)).astype(object) * length**m
    bumps = np.maximum((4 * j * (length - j)) ** m - roughness * ~peak, 0)
    u, x = (signs[:, None] * bumps).ravel(), np.outer(signs, peak).ravel()
    x = x * length * 10**m
    zeros = np.zeros(m, object)
    x = np.concatenate([zeros, x])
    for _ in range(m):
        x = x.cumsum()
    v = x + (-1) ** m * np.diff(np.concatenate([zeros, u, zeros]), m)
    return v.astype(float), float(lam), x.astype(float)


def kernel_for(f, v):
    return f._compiled(v.shape, v.dtype, repeated=True)


@orders
@pytest.mark.parametrize(("pieces", "length"), [(10, 10), (8, 500), (4, 25_000)])
def test_a_planted_solution_is_found_in_few_solves(order, pieces, length, rng):
    v, lam, expected = planted(order, pieces, length, rng)
    kernel, x = kernel_for(pf.TrendFilter(lam, order), v), np.empty_like(v)
    kernel.prox_into(v, 1.0, x)
    assert_allclose(x, expected, rtol=0, atol=1e-12 * abs(v).max())
    assert kernel.solves <= 120


def signals(n, rng):
    time = np.linspace(0, 1, n)
    yield np.sin(12 * time)
    yield np.sin(12 * time) + 0.3 * rng.standard_normal(n)
    yield abs(time - 0.4)
    yield time**3
    yield 1.0 * (time > 0.5)
    yield 1.0 * (np.arange(n) == n // 3)
    yield np.arange(n) % 2.0
    yield rng.standard_cauchy(n)
    yield 1e9 + rng.standard_normal(n)


@orders
def test_no_point_of_a_conic_solver_is_better(order, rng):
    x, given = cp.Variable(60), cp.Parameter(60)
    cost = cp.sum_squares(x - given) / 2 + 2 * cp.norm1(cp.diff(x, order + 1))
    problem = cp.Problem(cp.Minimize(cost))
    for v in signals(60, rng):
        given.value = v = v - v.mean()
        problem.solve(cp.CLARABEL)
        theirs, best = x.value, cost.value
        x.value = pf.TrendFilter(2, order).prox(v)
        assert cost.value <= best + 1e-11 * (1 + best)
        assert_allclose(x.value, theirs, atol=2e-3)


@orders
def test_degenerate_signals_at_any_lam(order, rng):
    for v in signals(400, rng):
        for lam in 1e-25, 1e-14, 1e-7, 1e-2, 1e2, 1e6:
            f = pf.TrendFilter(lam, order)
            x, rounding = f.prox(v), 1e-13 * abs(v).max()
            assert abs(x - v).max() <= 2 ** (order + 1) * lam + rounding
            assert_allclose(f.prox(v[::-1])[::-1], x, rtol=0, atol=1e-6 + rounding)


@orders
def test_a_huge_lam_leaves_the_polynomial(order, rng):
    time, v = np.arange(100_000), rng.standard_normal(100_000)
    expected = np.polynomial.Legendre.fit(time, v, order)(time)
    assert_allclose(pf.TrendFilter(1e300, order).prox(v), expected, atol=1e-12)


@pytest.mark.parametrize("unit", [1e-305, 1e-150, 1e150])
def test_units_do_not_matter(unit, rng):
    v = rng.standard_normal(50)
    x = pf.TrendFilter(unit, 2).prox(unit * v)
    assert_allclose(x / unit, pf.TrendFilter(1, 2).prox(v), atol=1e-12)


@orders
def test_a_short_signal_has_no_differences(order, rng):
    f, v = pf.TrendFilter(1, order), rng.standard_normal(order + 1)
    assert f(v) == f(v[:1]) == 0
    assert_array_equal(f.prox(v), v)


@orders
def test_the_last_knots_start_the_next_prox(order, rng):
    v = np.sin(np.linspace(0, 12, 2000)) + 0.3 * rng.standard_normal(2000)
    f, x = pf.TrendFilter(20.0**order, order), np.empty_like(v)
    kernel = kernel_for(f, v)
    for w, most in (v, 60), (v + 1e-5 * rng.standard_normal(2000), 4), (-v, 60):
        before = kernel.solves
        kernel.prox_into(w, 1.0, x)
        assert kernel.solves - before <= most
        assert_allclose(x, f.prox(w), atol=1e-9)


@orders
def test_a_trend_through_missing_points(order, rng):
    X = np.eye(80)[rng.random(80) < 0.7]
    y = X @ np.sin(np.arange(80) / 8) + 0.2 * rng.standard_normal(len(X))
    x = cp.Variable(80)
    cost = cp.sum_squares(X @ x - y) / 2 + cp.norm1(cp.diff(x, order + 1))
    best = cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    result = pf.fista(pf.LeastSquaresLoss(X, y), pf.TrendFilter(1, order))
    assert result.converged
    assert_allclose(result.objective, best, 1e-6)


def test_bad_arguments():
    for order in -1, 4, 1.5:
        with pytest.raises((TypeError, ValueError), match="order must be"):
            pf.TrendFilter(1, order)
    with pytest.raises(ValueError, match="TrendFilter takes a vector"):
        pf.TrendFilter().prox(np.ones((3, 3)))
