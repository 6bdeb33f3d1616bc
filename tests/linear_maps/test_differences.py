"""Differences, against NumPy's and as a term of a problem."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator, lsqr, svds

import proxfast as pf

cases = pytest.mark.parametrize(
    ("shape", "order", "axes"),
    [
        ((9,), 1, (0,)),
        ((9,), 3, (0,)),
        ((5, 4), 1, (0, 1)),
        ((5, 1), 1, (0, 1)),
        ((4, 5, 3), 1, (1, 0)),
        ((4, 2, 5), 2, (0, 1, -1)),
    ],
)


def by_numpy(x, order, axes):
    out = np.zeros((*x.shape, len(axes)), x.dtype)
    for j, axis in enumerate(axes):
        part = np.diff(x, order, axis)
        out[(*map(slice, part.shape), j)] = part
    return out


def matrix(shape, order, axes):
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.column_stack([by_numpy(unit, order, axes).ravel() for unit in units])


@cases
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_products_and_adjoints(shape, order, axes, dtype, rng):
    D, M = pf.Differences(shape, order, axes), matrix(shape, order, axes)
    for A, dense in (D, M), (D.T, M.T), (D.H.H, M):
        assert A.shape == dense.shape
        for columns in (), (1,), (3,):
            x, y = rng.integers(-9, 9, (2, A.shape[1], *columns))
            x = (x + 1j * y if "c" in dtype else x).astype(dtype)
            assert (A @ x).dtype == dtype
            assert_array_equal((A @ x).ravel(), (dense @ x).ravel())
            assert_array_equal(aslinearoperator(A) @ x, dense @ x)


def test_an_image_keeps_its_shape(rng):
    D, x = pf.Differences((5, 4)), rng.standard_normal((4, 5)).T
    assert_array_equal(D @ x, by_numpy(x, 1, (0, 1)))
    assert (D.T @ (D @ x)).shape == x.shape
    assert_array_equal(pickle.loads(pickle.dumps(D.T)).T @ x, D @ x)


@cases
def test_the_norm_is_a_close_bound(shape, order, axes):
    norm = np.linalg.norm(matrix(shape, order, axes), 2)
    room = 1 + 1e-12 if order == 1 else 1.2
    assert norm <= pf.Differences(shape, order, axes).norm_bound <= room * norm


def test_scipy_integrates(rng):
    D, x = pf.Differences(20), rng.standard_normal(20)
    assert_allclose(lsqr(D, D @ x, atol=1e-14, btol=1e-14)[0], x - x.mean(), atol=1e-9)


def test_scipy_finds_singular_values_in_float64():
    expected = np.linalg.norm(matrix((7, 6), 1, (0, 1)), 2)
    found = svds(pf.Differences((7, 6)), 1, v0=np.sin(np.arange(42.0) ** 2))[1]
    assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_a_solve_keeps_the_precision_of_its_data(dtype, rng):
    f = pf.Translate(pf.SquaredNormL2(), rng.random((4, 3)).astype(dtype))
    result = pf.primal_dual(f, None, pf.NormL1(0.1), pf.Differences((4, 3)))
    assert result.x.dtype == dtype


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("transpose", [False, True])
def test_a_loss_makes_no_python_calls(dtype, transpose, rng, monkeypatch):
    D, M = pf.Differences((5, 4), 2), matrix((5, 4), 2, (0, 1))
    D, M = (D.T, M.T) if transpose else (D, M)
    phase = 1 + 2j if "c" in dtype else 1
    y, x = ((phase * rng.standard_normal(n)).astype(dtype) for n in M.shape)
    monkeypatch.delattr(pf.Differences, "_product")
    gradient = pf.LeastSquaresLoss(D, y).gradient(x)
    assert gradient.dtype == dtype
    assert_allclose(gradient, M.T @ (M @ x - y), atol=500 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(12,), (6, 5), (4, 3, 3)])
@pytest.mark.parametrize("spread", [0, 3])
def test_isotropic_variation_matches_cvxpy(shape, spread, rng):
    D, M = pf.Differences(shape), matrix(shape, 1, range(len(shape)))
    n = M.shape[1]
    X, y = np.diag(np.logspace(0, spread, n)), rng.standard_normal(n)
    x = cp.Variable(n)
    field = cp.reshape(M @ x, (n, len(shape)), order="C")
    cost = cp.sum_squares(X @ x - y) / 2 + 0.3 * cp.sum(cp.norm(field, axis=1))
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    f, h = pf.LeastSquaresLoss(X, y), pf.AlongAxis(pf.NormL2(0.3))
    assert_allclose(pf.primal_dual(f, pf.Zero(), h, D).x, x.value, atol=1e-3)


def test_a_set_of_differences_is_judged_in_float64():
    rising = pf.Precompose(pf.IndBallL2(1.0), pf.Differences(2))
    assert (rising([0, 1]), rising([0, 1 + 1e-9])) == (0, np.inf)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((3, 0),), "each side"),
        ((2.5,), "each side"),
        (((),), "at least one axis"),
        ((3, 0), "order"),
        ((3, 1, 1), "axes"),
        (((3, 3), 1, (0, -2)), "repeated axis"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pf.Differences(*arguments)


def test_a_wrong_shape_is_refused():
    D = pf.Differences((3, 4))
    with pytest.raises(ValueError, match=r"shape \(3, 4\)"):
        D @ np.ones((4, 3))
    with pytest.raises(ValueError, match=r"shape \(3, 4\)"):
        pf.Precompose(pf.NormL1(), D)(np.ones((4, 3)))
