"""Awkward but valid problems are right at the defaults, and stay unmodified."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from regression_reference import precise_lasso, problem


def check(X, y, alpha=0.1, **options):
    before = pickle.dumps((X, y, options))
    models = [
        pf.fit(X, y, alpha, **options),
        pf.fit_path(X, y, alpha * np.geomspace(100, 1, 12), **options)[-1],
        pf.fit_batch(X, np.column_stack([y] * 5), alpha, **options)[-1],
    ]
    assert pickle.dumps((X, y, options)) == before
    for model in models:
        reached, optimum = precise_lasso(X, y, model, **options)
        assert model.converged
        assert reached <= optimum * (1 + 1e-6) + 1e-100


@pytest.fixture(params=[np.asarray, sp.csc_array], ids=["dense", "sparse"])
def form(request):
    return request.param


@pytest.mark.parametrize("value", [0, 0.1, 1e9 / 7])
@pytest.mark.parametrize("columns", [[5], slice(None)], ids=["one", "all"])
def test_constant_columns(form, columns, value):
    X, y = problem()
    X[:, columns] = value
    check(form(X), y)


@pytest.mark.parametrize("value", [0, 0.1, 3])
def test_constant_response(form, value):
    check(form(problem()[0]), np.full(60, value))


@pytest.mark.parametrize("shape", [(60, 1), (1, 5), (2, 5), (1, 1), (12, 12)])
def test_least_shapes(form, shape):
    X, y = problem(*shape)
    check(form(X), y)


def test_duplicate_columns_change_nothing(form):
    X, y = problem()
    doubled = np.c_[X, X[:, :3], -X[:, :2]]
    optimum = precise_lasso(X, y, pf.fit(X, y, 0.01))[1]
    model = pf.fit(form(doubled), y, 0.01)
    r = y - model.predict(doubled)
    assert r @ r / 120 + 0.01 * np.abs(model.coef).sum() == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("shape", "alpha"), [((60, 12), 0), ((60, 12), 1e3), ((25, 70), 1e-5)]
)
def test_ends_of_the_alpha_range(form, shape, alpha):
    X, y = problem(*shape)
    check(form(X), y, alpha)


@pytest.mark.parametrize(
    ("scale", "shift"), [([1e8, 1e-8, 1e8], 0), (86400, 2e9), (1, 1e9), (1, -1e9)]
)
def test_scaled_and_shifted_columns(form, scale, shift):
    X, y = problem(density=0.5)
    X[:, [0, 1, 5]] = X[:, [0, 1, 5]] * scale + shift
    check(form(X), y)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_scaled_and_shifted_response(form, scale, shift):
    X, y = problem()
    check(form(X), scale * y + shift, 0.1 * scale)


def test_collinear_columns(form):
    X, y = problem(correlation=0.99999)
    check(form(X), y, 1e-5)


def test_polynomial_features(form, rng):
    t = rng.random(70)
    y = np.sin(7 * t) + 0.1 * rng.standard_normal(70)
    check(form(t[:, None] ** np.arange(1, 10)), y, 1e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i8", "u1", "?", ">f8"])
def test_response_dtypes(dtype):
    X, y = problem()
    check(X.astype("f4"), y.clip(0).astype(dtype))


def test_read_only_inputs(form):
    X, y = problem(density=0.4)
    X = form(X)
    for array in (y, X.data, X.indices, X.indptr) if sp.issparse(X) else (y, X):
        array.flags.writeable = False
    check(X, y)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", ["csc", "csr", "coo", "lil", "dok", "bsr", "dia"])
def test_sparse_formats(name, kind):
    X, y = problem(density=0.4)
    check(getattr(sp, f"{name}_{kind}")(X), y)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("name", ["csc", "csr", "coo"])
def test_unsorted_and_repeated_sparse_entries(name, index):
    X, y = problem(density=0.4)
    A = (sp.csc_array if name == "csc" else sp.csr_array)(X)
    order = np.concatenate(
        [np.tile(part[::-1], 2) for part in np.split(np.arange(A.nnz), A.indptr[1:-1])]
    )
    A = type(A)((A.data[order] / 2, A.indices[order], 2 * A.indptr), shape=A.shape)
    A.indices, A.indptr = A.indices.astype(index), A.indptr.astype(index)
    check(A.asformat(name), y)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_outliers_of_zero_weight(form, rng, scale):
    X, y = problem(density=0.5)
    weights = scale * rng.integers(0, 4, 60)
    X[weights == 0, :3], y[weights == 0] = 1e12, -1e12
    check(form(X), y, sample_weight=weights)
