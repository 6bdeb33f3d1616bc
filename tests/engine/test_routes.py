"""Problems shaped to take each route through the engine."""

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from proxfast._matrix import _matrix
from reference import assert_close
from regression_reference import (
    assert_certified,
    assert_same_fit,
    option_sets,
    precise_lasso,
    problem,
)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "route"), [((3001, 67), "gram"), ((101, 2003), "sketch")]
)
def test_dense_path(shape, route, n_threads):
    X, y = problem(*shape)
    path = pf.fit_path(X, y, 40, n_threads=n_threads)
    assert route in path.work["route"]
    assert_certified(X, y, path)


def test_too_many_rows_for_a_sketch():
    X, y = problem(20_001, 301)
    path = pf.fit_path(X, y, [0.01, 0.003])
    assert not {"gram", "sketch"} & set(path.work["route"])
    assert_certified(X, y, path)


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_a_lone_fit_turns_to_a_gram_matrix_if_most_features_enter(l1_ratio, rng):
    X, y = problem(1500, 401)
    assert "gram" not in pf.fit(X, y, 0.1, l1_ratio=l1_ratio).work["route"]
    y = X @ rng.standard_normal(401) + y
    model = pf.fit(X, y, 0.01, l1_ratio=l1_ratio)
    assert "gram" in model.work["route"]
    assert 0 < model.work["passes"] < 4
    assert_certified(X, y, [model], l1_ratio)


@pytest.mark.parametrize("name", option_sets(9, 9))
def test_turning_to_a_gram_matrix_keeps_the_options(name, rng):
    X, options = problem(1500, 401)[0], option_sets(1500, 401)[name]
    y = X @ rng.standard_normal(401) + rng.standard_normal(1500)
    model = pf.fit(X, y, 0.01, tol=1e-10, **options)
    path = pf.fit_path(X, y, np.geomspace(1, 0.01, 10), tol=1e-10, **options)
    assert_same_fit(model, path[-1], 1e-6)


def test_the_sketch_loses_no_feature_at_the_threshold(rng):
    X, y = problem(101, 500)
    X[:, 1:] = X[:, :1] + 1e-4 * rng.standard_normal((101, 499))
    path = pf.fit_path(X, y, 20)
    assert "sketch" in path.work["route"]
    assert_certified(X, y, path)


def test_residuals_too_small_for_the_gram_matrix(rng):
    X = problem(400, 10, correlation=0.9999)[0]
    y = X @ rng.standard_normal(10) + 1e-6 * rng.standard_normal(400)
    path = pf.fit_path(X, y, [*np.geomspace(1e-6, 1e-12, 10), 0])
    assert {"gram", "rows"} <= set(path.work["route"])
    for model in path:
        reached, optimum = precise_lasso(X, y, model)
        assert reached <= optimum * (1 + 1e-6)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_thousands_of_sparse_features(rng, l1_ratio):
    X = sp.random(
        4000, 6000, 0.002, "csc", random_state=rng, data_rvs=rng.standard_normal
    )
    y = X @ rng.standard_normal(6000) + 1
    path = pf.fit_path(X, y, 8, alpha_min_ratio=0.03, l1_ratio=l1_ratio)
    assert np.count_nonzero(path[-1].coef) > 2000
    assert "conjugate gradients" in path.work["route"]
    assert_certified(X, y, path, l1_ratio)


def test_wide_ridge():
    X, y = problem(40, 3000)
    assert_certified(X, y, pf.fit_path(X, y, [100, 10, 1], l1_ratio=0), 0)


def test_distant_single_alpha():
    X, y = problem(300, 2000)
    assert_certified(X, y, [pf.fit(X, y, 0.004)])


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    unaligned,
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
    lambda X: np.asfortranarray(np.r_[X, X])[: len(X)],
    lambda X: X.astype(X.dtype.newbyteorder()),
]


@pytest.mark.parametrize("dtype", "?bBhHiIqQefdg")
def test_dtypes_and_layouts(data, dtype, rng):
    X, y = data
    # Unsigned bytes pass 127, and the signed types get negative entries.
    X = (np.abs(X * 40) if dtype in "BHIQ" else (X * 20).clip(-127, 127)).astype(dtype)
    for weights in (None, rng.integers(0, 3, len(y))):
        expected = pf.fit_path(X.astype(float), y, 10, sample_weight=weights)
        for layout in LAYOUTS:
            path = pf.fit_path(layout(X), y, 10, sample_weight=weights)
            assert_close(path.coef.toarray(), expected.coef.toarray(), 1e-9)
            model = pf.fit(layout(X), y, path.alphas[5], sample_weight=weights)
            assert_same_fit(model, expected[5])


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csc_array])
@pytest.mark.parametrize("shape", [(400, 60), (50, 400)])
def test_tiny_budget(monkeypatch, form, shape):
    X, y = problem(*shape, density=0.5)
    roomy = pf.fit_cv(X, y, 12, cv=3)
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 1)
    cv = pf.fit_cv(form(X), y, 12, cv=3)
    assert_certified(X, y, cv.path)
    assert_close(cv.mean_error, roomy.mean_error, 1e-6)
    assert_certified(X, y, pf.fit_batch(form(X), np.c_[y, y, y], [1, 0.1, 0.03]))
