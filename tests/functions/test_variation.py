"""Total variation over any axes, against CVXPY and against itself in other layouts."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import proxfast as pf
from catalogue import differences, variation


def objective(x, v, lam, isotropic, axes):
    x = x.astype(complex)
    return lam * variation(x, isotropic, axes) + norm(x - v) ** 2 / 2


def least_objective(v, lam, isotropic, axes):
    data = np.stack([v.real.ravel(), v.imag.ravel()], axis=1)
    x = cp.Variable(data.shape)
    jumps = [D @ x for D in differences(v.shape, axes)]
    joined = cp.hstack(jumps) if isotropic else cp.vstack(jumps)
    cost = lam * cp.sum(cp.norm(joined, 2, axis=1)) + cp.sum_squares(x - data) / 2
    cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
    return objective((x.value @ [1, 1j]).reshape(v.shape), v, lam, isotropic, axes)


def noisy_ball(shape, rng):
    ball = ((np.indices(shape).T / shape - 0.5) ** 2).sum(axis=-1).T < 0.1
    return np.ascontiguousarray(ball + 0.1 * rng.standard_normal(shape))


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 9, 2), (1,)), ((5, 2, 17), (0, 2)), ((3, 1, 2, 4, 3), (0, 1, 2, 3, 4))],
)
def test_the_objective_is_within_tol(shape, axes, is_complex, isotropic, rng):
    v = rng.standard_normal((*shape, 2)) @ [1, 1j if is_complex else 0]
    v = v.astype(np.complex64 if is_complex else np.float32)
    wide = v.astype(np.result_type(v, float))
    for lam in 0.3, 2.0:
        f = pf.TotalVariation(lam, axes=axes, isotropic=isotropic)
        best = least_objective(wide, lam, isotropic, axes)
        assert_allclose(f(wide), lam * variation(wide, isotropic, axes), 1e-12)
        for data, tol in (wide, 1e-6), (v, 2e-6):
            x = f.prox(data)
            assert x.dtype == data.dtype
            assert objective(x, wide, lam, isotropic, axes) * (1 - tol) <= best


@pytest.mark.parametrize("shape", [(301, 170), (37, 40, 35), (20, 2600)])
def test_slabs_and_threads_change_nothing(shape, rng):
    v, f = noisy_ball(shape, rng), pf.TotalVariation(0.02)
    x = f.prox(v)
    assert_allclose(f(x), 0.02 * variation(x, True, range(v.ndim)), 1e-12)
    assert_allclose(f.prox(v.T).T, x, atol=1e-12)
    with threadpool_limits(1):
        assert_array_equal(f.prox(v), x)


def test_the_other_axes_are_independent(rng):
    v = rng.standard_normal((30, 60, 30)) * np.geomspace(0.1, 1e6, 60)[:, None]
    x = pf.TotalVariation(0.05, axes=[-1, 0]).prox(v)
    for i in 0, 7, 59:
        assert_array_equal(x[:, i], pf.TotalVariation2D(0.05).prox(v[:, i]))


def test_a_line_is_exact_where_a_scan_would_be_quadratic():
    v = np.sin(np.arange(20_000) / 1000)
    x = pf.TotalVariation(30.0).prox(v)
    dual, jumps = np.cumsum(x - v), np.diff(x)
    assert abs(dual).max() <= 30 + 1e-9
    assert_allclose([dual[-1], x.mean() - v.mean()], 0, atol=1e-9)
    assert_allclose(dual[:-1][jumps != 0], 30 * np.sign(jumps[jumps != 0]), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("lam", "offset"), [(1e-4, 0), (0.1, 1e3), (1, 0), (30, 0)])
def test_rounding_does_not_stall_it(lam, offset, dtype, rng):
    v = (noisy_ball((40, 40), rng) + offset).astype(dtype)
    x = pf.TotalVariation(lam, max_iter=20_000).prox(v)
    assert_allclose(x, pf.TotalVariation(lam, tol=1e-8).prox(v.astype(float)), 0, 5e-3)


def test_a_second_prox_starts_from_the_first(rng):
    v = noisy_ball((48, 48), rng)
    kernel, out = pf.TotalVariation(0.05)._kernel(v.shape, v.dtype), np.empty_like(v)
    kernel.prox_into(v, 1.0, out)
    cold = kernel.steps
    kernel.prox_into(v, 1.0, out)
    assert kernel.steps - cold < cold / 2 < 300


@pytest.mark.parametrize("solver", [pf.fista, pf.admm])
@pytest.mark.parametrize("wrap", [lambda g: g, lambda g: pf.Translate(g, 0.5)])
def test_a_rough_prox_cannot_pass_for_convergence(solver, wrap, rng):
    v = noisy_ball((24, 24), rng)
    f = pf.Translate(pf.SquaredNormL2(), v)
    result = solver(f, wrap(pf.TotalVariation(0.5)), tol=1e-5)
    assert result.converged
    assert result.objective <= least_objective(v, 0.5, True, (0, 1)) * (1 + 2e-5)


@pytest.mark.parametrize(
    ("axes", "error"), [((0, -2), ValueError), (2, ValueError), (0.5, TypeError)]
)
def test_bad_axes_are_refused(axes, error):
    with pytest.raises(error, match="axes"):
        pf.TotalVariation(axes=axes).prox(np.ones((3, 3)))
