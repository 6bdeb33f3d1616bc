"""Complex data, against NumPy's complex arithmetic."""

import numpy as np
import pylops
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from numpy.testing import assert_allclose

import proxfast as pf

LABELS, WEIGHTS = np.array([0, 1, 1, 0, 2]), np.array([1, 0, 2, 0.5, 3], np.float32)
TOLERANCE = {np.complex128: 1e-11, np.complex64: 1e-4}


@pytest.fixture(params=TOLERANCE)
def dtype(request):
    return request.param


@pytest.fixture
def draw(rng, dtype):
    return lambda *shape: (rng.standard_normal((*shape, 2)) @ [1, 1j]).astype(dtype)


@pytest.fixture(params=["dense", "sparse", "pylops"])
def store(request):
    return {
        "dense": np.asarray,
        "sparse": sp.csr_array,
        "pylops": lambda X: pylops.MatrixMult(X, dtype=X.dtype),
    }[request.param]


def shorten(v, length, by):
    return v * np.maximum(1 - by / np.maximum(length, 1e-30), 0)


def group_norms(v):
    return np.array([norm(v[label == LABELS]) for label in range(3)])


CASES = [
    (pf.NormL1(2), lambda x: 2 * abs(x).sum(), lambda v: shorten(v, abs(v), 1)),
    (
        pf.NormL1(2, WEIGHTS),
        lambda x: 2 * (WEIGHTS * abs(x).T).sum(),
        lambda v: shorten(v.T, abs(v).T, WEIGHTS).T,
    ),
    (pf.NormL2(2), lambda x: 2 * norm(x), lambda v: shorten(v, norm(v), 1)),
    (pf.SquaredNormL2(2), lambda x: norm(x) ** 2, lambda v: v / 2),
    (
        pf.ElasticNetPenalty(4),
        lambda x: 2 * abs(x).sum() + norm(x) ** 2,
        lambda v: shorten(v, abs(v), 1) / 2,
    ),
    (
        pf.GroupNormL2(LABELS, 2),
        lambda x: 2 * group_norms(x).sum(),
        lambda v: shorten(v.T, group_norms(v)[LABELS], 1).T,
    ),
    (pf.IndBallL2(0.5), lambda x: 0, lambda v: v / norm(v) / 2),
    (pf.IndSphere(9), lambda x: 0, lambda v: 9 * v / norm(v)),
    (pf.Linear(1 + 2j), lambda x: ((1 - 2j) * x).real.sum(), lambda v: v - 0.5 - 1j),
    (
        pf.Translate(pf.NormL1(2), 1j),
        lambda x: 2 * abs(x - 1j).sum(),
        lambda v: 1j + shorten(v - 1j, abs(v - 1j), 1),
    ),
    (
        pf.AlongAxis(pf.NormL2(2), 0),
        lambda x: 2 * norm(x, axis=0).sum(),
        lambda v: shorten(v, norm(v, axis=0), 1),
    ),
]


@pytest.mark.parametrize(("f", "value", "prox"), CASES)
@pytest.mark.parametrize("shape", [(5,), (5, 3)])
def test_value_and_prox(f, value, prox, shape, draw, dtype):
    v = draw(*shape)
    v[3] = 0
    found, x = f.value_and_prox(v, 0.5)
    assert x.dtype == dtype
    assert_allclose(x, prox(v), atol=TOLERANCE[dtype])
    assert_allclose([found, f(x)], value(x), TOLERANCE[dtype])
    assert_allclose(f.prox(v, 0.5, out=v), x)
    v[1] = complex(1, np.nan)
    with pytest.raises(ValueError, match="finite"):
        f.prox(v)


def test_soft_threshold_keeps_the_phase():
    assert_allclose(pf.soft_threshold([3 + 4j, 1j], [2.5, 2]), [1.5 + 2j, 0])


@pytest.mark.parametrize("rows", [3, 9])
@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.parametrize("real", ["", "X", "y", "Xy", "v"])
def test_least_squares(rows, columns, real, store, draw, dtype):
    data = {"X": draw(rows, 5), "y": draw(rows, *columns), "v": draw(5, *columns)}
    X, y, v = (a.real.copy() if name in real else a for name, a in data.items())
    f, H, tolerance = pf.LeastSquaresLoss(store(X), y), X.conj().T, TOLERANCE[dtype]
    value, gradient = f.value_and_gradient(v)
    assert_allclose([value, f(v)], norm(X @ v - y) ** 2 / 2, tolerance)
    assert_allclose(gradient, H @ (X @ v - y), atol=tolerance)
    value, x = f.value_and_prox(v, 0.7)
    expected = np.linalg.solve(np.eye(5) + 0.7 * H @ X, v + 0.7 * H @ y)
    assert x.dtype == gradient.dtype == dtype
    assert_allclose(x, expected, atol=tolerance)
    assert_allclose(value, f(x), tolerance)
    assert_allclose(f.lipschitz(), norm(X, 2) ** 2, 1e-3)


@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.parametrize("real", ["", "A", "b"])
def test_affine_set(columns, real, store, draw, dtype):
    data = {"A": draw(3, 5), "b": draw(3, *columns), "v": draw(5, *columns)}
    A, b, v = (a.real.copy() if name in real else a for name, a in data.items())
    f = pf.IndAffine(store(A), b)
    x = f.prox(v)
    assert x.dtype == dtype
    assert_allclose(x, v - np.linalg.pinv(A) @ (A @ v - b), atol=TOLERANCE[dtype])
    assert (f(x), f(v)) == (0, np.inf)


@pytest.mark.parametrize("columns", [(), (2,)])
def test_precompose_with_the_fourier_transform(columns, store, draw, dtype):
    F, v = np.fft.fft(np.eye(8))[:5].astype(dtype), draw(8, *columns)
    image = F @ v
    expected = v + F.conj().T @ (shorten(image, abs(image), 2) - image) / 8
    x = pf.Precompose(pf.NormL1(), store(F)).prox(v, 0.25)
    assert_allclose(x, expected, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("columns", [(), (2,)])
def test_lasso(columns, solve, store, draw, dtype):
    X, y = draw(12, 5), draw(12, *columns)
    x = solve(pf.LeastSquaresLoss(store(X), y), pf.NormL1(3)).x
    moved = x - X.conj().T @ (X @ x - y)
    assert x.dtype == dtype
    assert_allclose(x, shorten(moved, abs(moved), 3), atol=1e-2)


def test_real_functions_refuse_complex_problems(draw):
    loss = pf.LeastSquaresLoss(draw(4, 3), draw(4))
    with pytest.raises(TypeError, match="IndBox takes real"):
        pf.fista(loss, pf.IndBox(0, 1))
    with pytest.raises(TypeError, match="Huber takes real"):
        pf.Translate(pf.Huber(), 1j).prox([1.0])
