"""Ridge regression by one factorisation, against NumPy's SVD."""

import numpy as np
import pytest
import scipy.sparse as sp
from ridge_reference import assert_ridge_optimum, ridge, text

import proxfast as pf
from proxfast._matrix import _matrix
from reference import assert_close
from regression_reference import problem

pytestmark = [
    pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning"),
    pytest.mark.usefixtures("one_blas_thread"),
]
# The wide X has more columns than one strip of a kernel.
SHAPES = {"tall": (150, 66), "square": (66, 66), "wide": (24, 800)}
OPTIONS = ["plain", "no intercept", "standardize", "weights", "factors", "together"]
ALPHAS = np.geomspace(10, 0.01, 10)


@pytest.fixture(params=SHAPES)
def data(request):
    return problem(*SHAPES[request.param])


@pytest.fixture(params=OPTIONS)
def options(request, data, rng):
    n, p = data[0].shape
    rows = {"sample_weight": rng.integers(0, 4, n)}
    factors = {"penalty_factor": rng.uniform(0.5, 2, p)}
    return {"l1_ratio": 0} | {
        "plain": {},
        "no intercept": {"fit_intercept": False},
        "standardize": {"standardize": True},
        "weights": rows,
        "factors": factors,
        "together": rows | factors | {"standardize": True},
    }[request.param]


def assert_is_ridge(X, y, model, tolerance=1e-8, **options):
    coef, intercept = ridge(X, y, model.alpha, **options)
    assert model.converged
    assert_close(model.coef, coef, tolerance)
    assert_close(model.intercept, intercept, tolerance)


def refit_errors(X, y, labels, alphas, sample_weight=None, **options):
    """Return the mean squared error of each fold at each alpha."""
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    errors = np.empty((labels.max() + 1, len(alphas)))
    for fold, index in np.ndindex(errors.shape):
        out = labels == fold
        coef, intercept = ridge(X[~out], y[~out], alphas[index], w[~out], **options)
        squares = (y[out] - X[out] @ coef.T - intercept).reshape(out.sum(), -1) ** 2
        errors[fold, index] = np.average(squares.sum(axis=1), weights=w[out])
    return errors


def test_one_fit(data, options, rng):
    X, y = data
    options["offset"] = rng.standard_normal(len(y))
    model = pf.fit(X, y, 0.1, **options)
    assert model.work["route"] == ["spectral"]
    assert_is_ridge(X, y, model, **options)


@pytest.mark.parametrize("count", [3, 10], ids=["factors", "spectrum"])
def test_path(data, options, count):
    path = pf.fit_path(*data, ALPHAS[-count:], **options)
    assert path.work["route"] == ["spectral"]
    for model in path:
        assert_is_ridge(*data, model, **options)


def test_multitask(data, options, rng):
    X, y = data
    Y = y[:, None] * [1, -2, 0] + rng.standard_normal((len(y), 3))
    path = pf.fit_path(X, Y, ALPHAS, multitask=True, **options)
    assert path.work["route"] == ["spectral"]
    for model in path:
        assert_is_ridge(X, Y, model, **options)


@pytest.mark.parametrize(
    "alphas",
    [np.full(70, 0.1), np.resize([1, 0.1], 5), np.resize(ALPHAS, 25)],
    ids=["inverse", "factors", "spectrum"],
)
def test_batch(data, options, alphas, rng):
    X, y = data
    Y = y[:, None] + rng.standard_normal((len(y), len(alphas)))
    batch = pf.fit_batch(X, Y, alphas, n_threads=2, **options)
    assert batch.work["route"] == ["spectral"]
    np.testing.assert_array_equal(batch.alphas, alphas)
    for index in 0, 1, len(alphas) // 2, len(alphas) - 1:
        assert_is_ridge(X, Y[:, index], batch[index], **options)


def test_cv_errors_are_those_of_refits(data, options):
    X, y = data
    labels = np.arange(len(y)) % 3
    cv = pf.fit_cv(X, y, ALPHAS, cv=labels, **options)
    # Folds share the kernel unless each has its own scales.
    shared = len(y) < X.shape[1] and "standardize" not in options
    assert set(cv.path.work["route"]) == {
        "spectral",
        "kernel" if shared else "spectral",
    }
    expected = refit_errors(X, y, labels, ALPHAS, **options)
    np.testing.assert_allclose(cv.fold_errors, expected, rtol=1e-8)
    assert_is_ridge(X, y, cv.model(), **options)


def test_multitask_cv_errors_are_those_of_refits(data, rng):
    X, y = data
    Y, labels = np.c_[y, rng.standard_normal(len(y))], np.arange(len(y)) % 3
    cv = pf.fit_cv(X, Y, ALPHAS, cv=labels, l1_ratio=0, multitask=True)
    assert "spectral" in cv.path.work["route"]
    expected = refit_errors(X, Y, labels, ALPHAS)
    np.testing.assert_allclose(cv.fold_errors, expected, rtol=1e-8)


def test_distant_and_constant_columns(data):
    X, y = data
    X[:, 1], X[:, 2] = X[:, 1] + 1e6, 0.1
    model = pf.fit(X, y, 0.1, l1_ratio=0)
    assert model.work["route"] == ["spectral"]
    assert model.coef[2] == 0
    assert_is_ridge(X, y, model)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_any_dtype(data, dtype):
    X, y = (2 * data[0]).round().astype(dtype, order="F"), data[1]
    model = pf.fit(X, y, 0.1, l1_ratio=0)
    assert model.work["route"] == ["spectral"]
    assert_is_ridge(X.astype(float), y, model)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("shape", [(150, 20), (24, 100)])
def test_a_small_sparse_matrix_is_made_dense(shape, form):
    X, y = problem(*shape, density=0.4)
    labels = np.arange(len(y)) % 3
    model = pf.fit(form(X), y, 0.1, l1_ratio=0)
    batch = pf.fit_batch(form(X), np.c_[y, -y], 0.1, l1_ratio=0)
    cv = pf.fit_cv(form(X), y, ALPHAS, cv=labels, l1_ratio=0)
    assert all("spectral" in each.work["route"] for each in (batch, cv.path))
    # A lone fit on a tall one sums its Gram matrix from the entries instead.
    assert ("gram" if shape[0] > shape[1] else "spectral") in model.work["route"]
    assert_is_ridge(X, y, model)
    assert_is_ridge(X, -y, batch[1])
    expected = refit_errors(X, y, labels, ALPHAS)
    np.testing.assert_allclose(cv.fold_errors, expected, rtol=1e-8)


def test_a_very_sparse_matrix_is_not():
    X, y = text(400, 300, 3)
    model = pf.fit(X, y, 0.01, l1_ratio=0)
    assert "spectral" not in model.work["route"]
    assert_ridge_optimum(X, y, model)


def test_the_engine_takes_a_free_column(data):
    X, y = data
    factor = np.r_[0.0, np.ones(X.shape[1] - 1)]
    model = pf.fit(X, y, 0.1, l1_ratio=0, penalty_factor=factor)
    assert "spectral" not in model.work["route"]
    assert_ridge_optimum(X, y, model, penalty_factor=factor)


def test_the_engine_takes_what_is_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 300_000)
    X, y = problem(120, 100)
    model = pf.fit(X, y, 0.1, l1_ratio=0)
    assert "spectral" not in model.work["route"]
    assert_ridge_optimum(X, y, model)


@pytest.mark.parametrize("unit", [1e-80, 1e80])
def test_the_engine_takes_extreme_units(data, unit):
    X, y = data
    model = pf.fit(unit * X, y, 0.1 * unit**2, l1_ratio=0, tol=1e-12)
    assert model.converged
    assert "spectral" not in model.work["route"]
    assert_close(unit * model.coef, ridge(X, y, 0.1)[0], 1e-5)


def test_the_engine_ends_a_path_and_a_batch_at_alpha_zero():
    X, y = problem(150, 20)
    path = pf.fit_path(X, y, [1, 0.1, 0], l1_ratio=0)
    batch = pf.fit_batch(X, np.c_[y, 2 * y, 3 * y], [1, 0, 0.1], l1_ratio=0)
    for result in path, batch:
        assert {"spectral", "active set"} <= set(result.work["route"])
    for index in range(3):
        assert_is_ridge(X, y, path[index])
        assert_is_ridge(X, (index + 1) * y, batch[index])


def test_the_engine_takes_a_fold_that_the_kernel_cannot_certify():
    X, y = problem(24, 60)
    X[12:] = X[:12]  # which makes the kernel singular
    labels, alphas = np.arange(24) % 3, [1, 1e-3, 1e-9]
    cv = pf.fit_cv(X, y, alphas, cv=labels, l1_ratio=0)
    assert "active set" in cv.path.work["route"]
    expected = refit_errors(X, y, labels, alphas)
    np.testing.assert_allclose(cv.fold_errors, expected, rtol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_refused(data, value):
    X, y = data
    X[3, 5] = value
    for call in (
        lambda: pf.fit(X, y, 0.1, l1_ratio=0),
        lambda: pf.fit_cv(X, y, cv=3, l1_ratio=0),
        lambda: pf.fit_batch(X, np.c_[y, y], 0.1, l1_ratio=0),
    ):
        with pytest.raises(ValueError, match=r"NaN|inf"):
            call()
