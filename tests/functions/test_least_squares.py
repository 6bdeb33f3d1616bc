"""The least-squares loss, for every kind of X, against dense linear algebra."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import proxfast as pf
from reference import assert_close, lasso, least_squares_prox


@pytest.mark.parametrize(
    ("n", "p", "rank"),
    [(40, 17, 17), (17, 40, 17), (30, 20, 5), (20, 30, 5), (1, 6, 1), (6, 1, 1)],
)
@pytest.mark.parametrize("columns", [(), (1,), (3,)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-11), ("f4", 1e-4)])
def test_formulas(rng, store, n, p, rank, columns, dtype, tolerance):
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) / rank**0.5
    y, x = rng.standard_normal((n, *columns)), rng.standard_normal((p, *columns))
    f = pf.LeastSquaresLoss(store(X.astype(dtype)), y.astype(dtype))
    point = x.astype(dtype)
    value, gradient = f.value_and_gradient(point)
    assert_close([value, f(point)], [0.5 * np.sum((X @ x - y) ** 2)] * 2, tolerance)
    assert_close(gradient, X.T @ (X @ x - y), tolerance)
    assert_close(f.gradient(point), gradient, 0)
    assert_close(f.lipschitz(), np.linalg.norm(X, 2) ** 2, tolerance)
    for step in (0.01, 1.0):
        assert_close(f.prox(point, step), least_squares_prox(X, y, x, step), tolerance)


@pytest.mark.parametrize("nonzeros", [0, 3, 600])
def test_sparse_point(rng, store, nonzeros):
    X, y, _ = lasso(5, 15_000)
    x = np.zeros(15_000)
    x[rng.choice(15_000, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    gradient = pf.LeastSquaresLoss(store(X), y).gradient(x)
    assert_close(gradient, X.T @ (X @ x - y), 1e-13)


@pytest.mark.parametrize("step", [1e14, 1e20])
def test_long_step_projects_onto_the_solutions(rng, store, step):
    X, y, _ = lasso(10, 30)
    v = rng.standard_normal(30)
    projection = v + np.linalg.pinv(X) @ (y - X @ v)
    assert_close(pf.LeastSquaresLoss(store(X), y).prox(v, step), projection, 1e-10)


def test_long_step_stays_out_of_the_null_space():
    X, y, _ = lasso()
    X = np.hstack([X, X[:, :5]])
    point = pf.LeastSquaresLoss(X, y).prox(np.zeros(25), 1e30)
    assert_close(point, np.linalg.pinv(X, 1e-10) @ y, 1e-12)


def test_ill_conditioning_is_not_squared(rng):
    U, V = (np.linalg.qr(rng.standard_normal((n, 10)))[0] for n in (40, 10))
    X, x = U * np.logspace(0, -7, 10) @ V.T, rng.standard_normal(10)
    assert_close(pf.LeastSquaresLoss(X, X @ x).prox(np.zeros(10), 1e30), x, 1e-7)


def test_one_factorisation_serves_every_step(monkeypatch):
    f = pf.LeastSquaresLoss(*lasso()[:2])
    f.prox(np.ones(20))
    for name in ("eigh", "svd"):
        monkeypatch.delattr(scipy.linalg, name)
    assert pf.admm(f, pf.NormL1()).converged


@pytest.mark.parametrize("kind", [sp.coo_array, sp.coo_matrix])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_sparse_formats(rng, kind, layout):
    X, y, x = rng.integers(-1, 2, (9, 6)), rng.random(9), rng.random(6)
    f = pf.LeastSquaresLoss(kind(X).asformat(layout), y)
    assert_close(f.gradient(x), X.T @ (X @ x - y), 1e-14)


def test_duplicate_entries_are_summed_in_a_copy():
    X = sp.csc_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(2, 1))
    assert pf.LeastSquaresLoss(X, [0, 0])([1]) == pytest.approx((2**2 + 5**2) / 2)
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 4], [1, 0, 1])


@pytest.mark.parametrize("wrap", [sp.csr_array, aslinearoperator])
def test_never_densified(wrap):
    size = 5000
    tracemalloc.start()
    try:
        f = pf.LeastSquaresLoss(wrap(2 * sp.eye_array(size)), np.ones(size))
        assert_close(f.prox(np.zeros(size)), np.full(size, 0.4), 1e-14)
        assert f.lipschitz() == pytest.approx(4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size**2


def test_zero_matrix(store):
    f = pf.LeastSquaresLoss(store(np.zeros((3, 2))), [1, 2, 2])
    assert f.lipschitz() == 0
    assert f.prox([1, -1]).tolist() == [1, -1]


def test_repr_leaves_out_the_method_named_as_an_argument():
    assert "lipschitz" not in repr(pf.LeastSquaresLoss([[1.0]], [1.0]))
