"""Operators that search, sort or iterate, on long and awkward input."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression
from scipy.special import wrightomega

import proxfast as pf
from catalogue import solve_prox, variation, variation_model

EPS = np.finfo(float).eps
PATTERNS = {
    "random": lambda z: z,
    "sorted": np.sort,
    "reversed": lambda z: np.sort(z)[::-1],
    "constant": lambda z: np.full_like(z, 0.3),
    "ties": np.round,
    "geometric": lambda z: np.geomspace(1e-30, 10, len(z)),
    "organ pipe": lambda z: -np.abs(np.linspace(-3, 3, len(z))),
    "alternating": lambda z: np.resize([1.0, -1.0], len(z)),
    "offset": lambda z: z + 1e9,
    "outlier": lambda z: np.r_[1e9, z[1:]],
}


@pytest.fixture(params=PATTERNS)
def pattern(request):
    return PATTERNS[request.param]


@pytest.fixture(
    params=[(1001, 1), (1001, 1e150), (1001, 1e-150), (100_000, 1)], ids=str
)
def case(request, pattern, rng):
    """Return a vector of moderate size, and a factor for the whole problem."""
    n, scale = request.param
    return pattern(rng.standard_normal(n)), scale


def running_sum(x):
    """Return `cumsum` with each addition's error, by Knuth's two-sum, added back."""
    after = np.cumsum(x)
    before = np.r_[0, after[:-1]]
    added = after - before
    return after + np.cumsum((before - (after - added)) + (x - added))


def simplex(v, total):
    d = v - v.max()
    level = np.max((running_sum(np.sort(d)[::-1]) - total) / np.arange(1, len(v) + 1))
    return np.maximum(d - level, 0)


def ball_l1(v, radius):
    return v if abs(v).sum() <= radius else np.sign(v) * simplex(abs(v), radius)


def test_simplex_ball_l1_and_norm_linf(case):
    v, scale = case
    for total in 1e-6, 1, len(v) / 5:
        f, g = pf.IndSimplex(total * scale), pf.IndBallL1(total * scale)
        inside = ball_l1(v, total)
        for h, expected in (f, simplex(v, total)), (g, inside):
            x = h.prox(v * scale)
            rounding = 0 if scale == 1 else 4 * EPS * abs(v).max()
            assert_allclose(x / scale, expected, 0, 1e-13 * total + rounding)
            assert h(x) == 0
        x = pf.NormLinf(total * scale).prox(v * scale) / scale
        assert_allclose(x, v - inside, 0, 1e-12 * abs(v).max())


@pytest.mark.parametrize("n", [2, 16, 17, 100, 128, 129])
def test_short_vectors(n, pattern, rng):
    v = pattern(rng.standard_normal(n))
    for total in 1e-6, 1, n / 10, n / 2:
        inside, atol = ball_l1(v, total), 1e-13 * total
        assert_allclose(pf.IndSimplex(total).prox(v), simplex(v, total), 0, atol)
        assert_allclose(pf.IndBallL1(total).prox(v), inside, 0, atol)
        assert_allclose(pf.NormLinf(total).prox(v), v - inside, 0, 1e-12 * abs(v).max())


def test_capped_simplex(case):
    v, scale = case
    v, n = v * scale, len(v)
    for total, cap in (1, 1 / n), (1, 1.5 / n), (1, 0.3), (n // 2, 1), (10, 1):
        f = pf.IndSimplex(total * scale, cap * scale)
        x = f.prox(v)
        assert 0 <= x.min() <= x.max() <= f.cap
        assert_allclose(x.sum(), f.total, 1e-12)
        assert f(x) == 0
        pull = v - np.median(v) - x
        gives, takes = pull[x > 1e-13 * f.cap], pull[x < f.cap * (1 - 1e-13)]
        assert takes.max(initial=-np.inf) <= gives.min() + 1e-14 * abs(v).max()


def test_ball_l0(case):
    v = case[0] * case[1]
    order = np.argsort(-abs(v), kind="stable")
    for k in 0, 1, 17, len(v) // 2, len(v) - 1, len(v) + 1:
        expected = v.copy()
        expected[order[k:]] = 0
        assert_array_equal(pf.IndBallL0(k).prox(v), expected)


def test_slope(case):
    v, scale = case
    order = np.argsort(-abs(v))
    for w in np.linspace(2, 0, len(v)), np.full(len(v), 0.2), np.eye(1, len(v))[0]:
        sizes = isotonic_regression(abs(v)[order] - w, increasing=False).x.clip(0)
        value, x = pf.SLOPE(w).value_and_prox(v * scale, scale)
        assert_allclose(x[order] / scale, np.sign(v)[order] * sizes, 1e-11, 1e-11)
        assert_allclose(value / scale, w @ sizes, 1e-10, 1e-10)


@pytest.mark.parametrize("increasing", [True, False])
def test_isotonic(case, increasing):
    v, scale = case
    f = pf.IndIsotonic(increasing)
    x = f.prox(v * scale)
    expected = isotonic_regression(v, increasing=increasing).x
    assert_allclose(x / scale, expected, 1e-11, 1e-11)
    assert np.all(np.diff(x) * (1 if increasing else -1) >= 0)
    assert f(x) == 0


@pytest.mark.parametrize("largest", [30, 1e15])
def test_total_variation_1d(case, largest, rng):
    v, scale = case
    mixed = rng.choice([0, 1e-9, 0.3, 2, largest], len(v) - 1)
    for lam, w in (0.01, None), (largest, None), (1, mixed):
        x = pf.TotalVariation1D(lam, w).prox(v * scale, scale) / scale
        limit = lam * (np.ones(len(v) - 1) if w is None else w)
        # A plain running sum would round more than the prox does.
        dual, jumps = running_sum(x - v), np.diff(x)
        rounding = 100 * EPS * abs(v).sum()
        moves = abs(jumps) > 100 * EPS * abs(v).max()
        assert abs(dual[-1]) <= rounding
        assert np.all(abs(dual[:-1]) <= limit + rounding)
        assert np.all(abs(dual[:-1] - limit * np.sign(jumps))[moves] <= rounding)


def test_total_variation_1d_splits_at_a_zero_weight(rng):
    v, w = rng.standard_normal(200), np.ones(199)
    w[99] = 0
    x = pf.TotalVariation1D(1, w).prox(v)
    assert_allclose(x[100:], pf.TotalVariation1D().prox(v[100:]), atol=1e-12)


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("step", [0.01, 0.4, 50])
def test_total_variation_2d_keeps_its_gap(isotropic, step, rng):
    v = rng.standard_normal((9, 12)) + 3 * (np.arange(12) > 4)

    def objective(x):
        return step * variation(x, isotropic) + norm(x - v) ** 2 / 2

    best = objective(solve_prox(lambda x: variation_model(x, isotropic), v, step))
    for tol in 1e-2, 1e-4, 1e-7:
        f = pf.TotalVariation2D(isotropic=isotropic, tol=tol)
        for scale, offset in (1, 0), (1e150, 0), (1e-150, 0), (1, 1e4):
            x = f.prox(v * scale + offset, step * scale) / scale - offset
            assert objective(x) * (1 - tol) <= best


@pytest.mark.parametrize("isotropic", [True, False])
def test_total_variation_2d_at_its_limits(isotropic, rng):
    f, v = pf.TotalVariation2D(isotropic=isotropic), rng.standard_normal((16, 16))
    for step in 1e3, 1e12, 1e300:
        assert_allclose(f.prox(v, step), v.mean(), atol=2e-3)
    assert_allclose(f.prox(v, 1e-300), v)
    assert_allclose(f.prox(v + 1e9, 0.3) - 1e9, f.prox(v, 0.3), atol=2e-2)
    assert_allclose(f.prox(v[:, :1])[:, 0], pf.TotalVariation1D().prox(v[:, 0]))
    with pytest.raises(ValueError, match="max_iter"):
        pf.TotalVariation2D(isotropic=isotropic, max_iter=1).prox(v, 0.5)


@pytest.mark.parametrize("step", [1e-150, 1e-12, 1e-3, 1, 1e3, 1e12, 1e150])
def test_entropy_and_barrier_at_extreme_steps(step):
    sizes = np.geomspace(1e-20, 1e20, 401)
    v = np.r_[-sizes, 0, sizes, step * np.linspace(-700, 700, 1401)]
    for f, log_y in (pf.NegEntropy(), -1), (pf.KLDivergence(3.0), math.log(3)):
        z = v / step + log_y - math.log(step)
        tail = np.exp(np.minimum(v / step + log_y, 700))
        expected = np.where(z < -40, tail, step * wrightomega(z))
        assert_allclose(f.prox(v, step), expected, 1e-11, 1e-300)
    half = (np.hypot(v, 2 * math.sqrt(step)) + abs(v)) / 2
    assert_allclose(
        pf.NegLog().prox(v, step), np.where(v > 0, half, step / half), 1e-14
    )


@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e150, 1e200])
@pytest.mark.parametrize(
    "make",
    [
        pf.NormL2,
        pf.IndBallL2,
        pf.IndSphere,
        lambda s: pf.GroupNormL2([0, 1, 1, 0], s),
        lambda s: pf.AlongAxis(pf.IndSecondOrderCone()),
        lambda s: pf.IndHyperplane(np.ones((4, 4)), s),
        lambda s: pf.IndAffine(np.eye(2, 4) + 1, np.full((2, 4), s)),
        lambda s: pf.IndAffine(sp.csr_array(np.eye(2, 4) + 1), np.full((2, 4), s)),
        lambda s: pf.Distance(pf.IndNonnegative(), s),
        lambda s: pf.Huber(1, s),
        pf.MCP,
        pf.SCAD,
        pf.NuclearNorm,
        lambda s: pf.IndPSD(),
    ],
)
def test_prox_scales_with_its_problem(make, scale, rng):
    v = 2 * rng.standard_normal((4, 4))
    assert_allclose(make(scale).prox(scale * v) / scale, make(1).prox(v), atol=1e-12)


@pytest.mark.parametrize(("rows", "rank"), [(30, 30), (30, 12), (90, 12), (90, 60)])
def test_affine_set_of_any_rank(rows, rank, store, rng):
    A = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, 60))
    A[-1] *= rank == rows
    b = A @ rng.standard_normal(60)
    f = pf.IndAffine(store(A), b)
    for size in 0, 1, 1e9:
        v = size * rng.standard_normal(60)
        x = f.prox(v)
        expected = v - np.linalg.lstsq(A, A @ v - b, rcond=1e-10)[0]
        assert_allclose(x, expected, atol=1e-9 * (1 + size))
        assert f(x) == 0


@pytest.mark.parametrize("error", [1, 1e-6])
def test_inconsistent_equations_are_refused(error, store, rng):
    A = rng.standard_normal((8, 3)) @ rng.standard_normal((3, 10))
    b = A @ np.ones(10) + error * rng.standard_normal(8)
    with pytest.raises(ValueError, match="no solution"):
        pf.IndAffine(store(A), b).prox(np.zeros(10))


def test_a_zero_matrix_allows_everything_or_nothing(store):
    A, v = store(np.zeros((2, 3))), np.arange(3.0)
    assert_array_equal(pf.IndAffine(A, [0, 0]).prox(v), v)
    with pytest.raises(ValueError, match="no solution"):
        pf.IndAffine(A, [0, 1]).prox(v)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_the_units_of_equations_do_not_matter(store, rng):
    A, v, units = (
        rng.normal(size=(3, 7)),
        rng.normal(size=7),
        np.array([1e-30, 1, 1e30]),
    )
    x = pf.IndAffine(store(units[:, None] * A), units).prox(v)
    assert_allclose(x, v - np.linalg.pinv(A) @ (A @ v - 1), atol=1e-12)


def test_large_sparse_affine_set(rng):
    shape = 10_000, 20_000
    where = tuple(rng.integers(length, size=20_000) for length in shape)
    A = sp.eye_array(*shape) + sp.coo_array((rng.random(20_000), where), shape)
    inside = rng.standard_normal(20_000)
    f = pf.IndAffine(A, A @ inside)
    assert_allclose(f.prox(inside + A.T @ rng.normal(size=10_000)), inside, atol=1e-9)
