"""The short cuts of the singular value functions, against NumPy's SVD."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import norm, svd
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf
from proxfast.functions import _spectral

N = 256
HEAD = [90.0, 70, 50, 40]
FUNCTIONS = [
    pf.NuclearNorm(),
    pf.IndBallRank(4),
    pf.IndBallNuclear(100),
    pf.SingularValueLift(pf.MCP()),
]


def vectors(rng, shape=(N, N), dtype=float):
    def draw(n):
        A = rng.standard_normal((n, min(shape), 2))
        return np.linalg.qr(A @ [1, 1j] if np.dtype(dtype).kind == "c" else A[..., 0])[
            0
        ]

    return draw(shape[0]), draw(shape[1]).T


def matrix(factors, head, tail=0.5):
    U, Vh = factors
    return (U * np.r_[head, np.linspace(tail, 0, len(Vh) - len(head))]) @ Vh


def kernel_for(f, v):
    return f._kernel(v.shape, v.dtype)


def check(f, kernel, v):
    U, s, Vh = svd(v.astype(np.result_type(v, float)), full_matrices=False)
    value, changed = f.function.value_and_prox(s)
    x, tolerance = v.copy(), max(2e-13, 4 * np.finfo(v.dtype).eps)
    assert_allclose(kernel.prox_into(x, 1.0, x, True), value, 10 * tolerance, 1e-11)
    assert norm(x - (U * changed) @ Vh) <= tolerance * norm(s)
    assert_allclose(kernel.value_at(x), value, 100 * tolerance, 1e-11)


@pytest.mark.parametrize("shape", [(N + 40, N), (N, N + 40)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8"])
def test_low_rank_takes_no_factorisation(shape, dtype, rng):
    v = np.ascontiguousarray(matrix(vectors(rng, shape, dtype), HEAD), dtype)
    for f in FUNCTIONS if dtype == "f8" else FUNCTIONS[:1]:
        check(f, kernel := kernel_for(f, v), v)
        assert kernel.factorisations == 0
        assert_array_equal(f.prox(v), f.prox(v))


@pytest.mark.parametrize("shape", [(70, 40), (40, 70), (40, 40), (3, 1)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
@pytest.mark.parametrize("top", [0.5, 3, 100, 1e9])
def test_small_matrices(shape, dtype, top, rng):
    U, Vh = vectors(rng, shape, dtype)
    v = np.ascontiguousarray((U * np.geomspace(top, 0.01, len(Vh))) @ Vh, dtype)
    for f in FUNCTIONS[:2]:
        check(f, kernel_for(f, v), v)


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-3])
def test_cluster_at_the_threshold(spread, rng):
    v = matrix(vectors(rng), [*HEAD, *(1 + spread * np.linspace(1, -1, 14))])
    check(FUNCTIONS[0], kernel_for(FUNCTIONS[0], v), v)


@pytest.mark.parametrize("hidden", [1 + 1e-6, 30])
@pytest.mark.parametrize("tail", [0, 0.5])
def test_direction_that_the_warm_start_cannot_see(hidden, tail, rng):
    f, v = FUNCTIONS[0], matrix(vectors(rng), HEAD, tail)
    v[-1] = v[:, -1] = 0
    check(f, kernel := kernel_for(f, v), v)
    # Products with the matrix never leave the block in which the start lies.
    kernel.partial.start[-1] = 0
    kernel.partial.start = np.linalg.qr(kernel.partial.start)[0]
    v[-1, -1] = hidden
    check(f, kernel, v)


def test_rank_jumps(rng):
    f, factors = FUNCTIONS[0], vectors(rng)
    kernel = f._kernel((N, N), np.dtype(float))
    for rank in 2, 20, 0, 150, 3, 3, 3, 1:
        check(f, kernel, matrix(factors, np.linspace(90, 40, rank)))
    assert kernel.factorisations <= 5


@pytest.mark.parametrize("scale", [0, 1e-200, 1e-90, 1e90, 1e200])
def test_magnitudes(scale, rng):
    v = matrix(vectors(rng), HEAD)
    x = pf.NuclearNorm(scale or 1).prox(scale * v)
    assert_allclose(x, scale * pf.NuclearNorm().prox(v), atol=1e-11 * scale)


def test_value_sees_a_small_tail(rng):
    v = matrix(vectors(rng), HEAD, 1e-9)
    assert_allclose(pf.NuclearNorm()(v), svd(v, compute_uv=False).sum(), 1e-13)
    assert pf.IndBallRank(4)(v) == np.inf


def test_nearby_calls_share_their_work(rng):
    f, v = FUNCTIONS[0], matrix(vectors(rng), HEAD)
    check(f, kernel := kernel_for(f, v), v)
    cold = kernel.partial.steps
    check(f, kernel, v + 1e-9 * rng.standard_normal(v.shape))
    assert kernel.partial.steps - cold < cold
    assert (kernel.partial.grams, kernel.factorisations) == (1, 0)


def test_a_long_run_of_warm_starts_stays_partial(rng):
    f, v, drift = FUNCTIONS[0], *(matrix(vectors(rng), HEAD) for _ in range(2))
    kernel, x = kernel_for(f, v), np.empty_like(v)
    for i in range(60):
        kernel.prox_into(v + 1e-5 * i * drift, 1.0, x)
    assert kernel.factorisations == 0


def test_completion_agrees_with_full_factorisations(rng, monkeypatch):
    truth = matrix(vectors(rng), HEAD, 0)
    seen = np.flatnonzero(rng.random(N * N) < 0.8)
    pick = sp.eye_array(N * N, format="csr")[seen]
    loss = pf.LeastSquaresLoss(pick, truth.ravel()[seen], shape=(N, N))
    result = pf.fista(loss, pf.NuclearNorm(10))
    monkeypatch.setattr(_spectral, "LEAST_SIDE", N + 1)
    expected = pf.fista(loss, pf.NuclearNorm(10))
    assert result.converged
    assert_allclose(result.x, expected.x, atol=1e-9)
    assert_allclose(result.objective, expected.objective, 1e-11)
