"""The gamma family. The tests that run over every kind of fit cover it too."""

import io

import dask.array as da
import numpy as np
import pytest
from family_reference import (
    Objective,
    assert_optimal,
    loss,
    problem,
    response,
    row_options,
)
from sklearn.linear_model import GammaRegressor

import proxfast as pf

GAMMA = {"family": "gamma"}
X, y = problem(GAMMA)


def test_ridge_agrees_with_scikit_learn():
    expected = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    model = pf.fit(X, y, 0.1, l1_ratio=0, tol=1e-12, **GAMMA)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_unit_of_y_moves_only_the_intercept(unit):
    model, scaled = (pf.fit(X, v, 0.02, tol=1e-12, **GAMMA) for v in (y, unit * y))
    np.testing.assert_allclose(scaled.predict(X), unit * model.predict(X), rtol=1e-5)


def test_a_batch(rng):
    Y = np.column_stack([response(X, GAMMA, seed) for seed in range(3)])
    offsets = rng.standard_normal(Y.shape)
    batch = pf.fit_batch(X, Y, [0.1, 0, 0.02], offset=offsets, **GAMMA)
    for k, model in enumerate(batch):
        assert_optimal(X, Y[:, k], model, offset=offsets[:, k], **GAMMA)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("shift", [0, 30])
def test_on_dask_with_offsets_and_weights(shift):
    options, labels = GAMMA | row_options(GAMMA), np.arange(60) % 3
    options["offset"] = 4 * options["offset"] + shift
    lazy = da.from_array(X, (25, 8))
    assert_optimal(X, y, pf.fit(lazy, y, 0.02, **options), **options)
    found, expected = (
        pf.fit_cv(A, y, 5, cv=labels, tol=1e-11, **options) for A in (lazy, X)
    )
    np.testing.assert_allclose(found.path.alphas, expected.path.alphas, rtol=1e-6)
    np.testing.assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-4)


def test_saved_and_loaded():
    model, file = pf.fit(X, y, 0.02, **GAMMA), io.BytesIO()
    model.save(file)
    file.seek(0)
    loaded, eta = pf.load(file), X @ model.coef + model.intercept
    assert loaded.family == "gamma"
    np.testing.assert_allclose(loaded.predict(X), np.exp(eta))
    penalty = 0.02 * np.abs(model.coef).sum()
    assert loaded.objective == pytest.approx(
        loss(GAMMA, y, np.ones(60), eta[:, None]) + penalty
    )


@pytest.mark.parametrize("store", [np.asarray, da.from_array])
@pytest.mark.parametrize("value", [0.0, -2.5])
def test_y_must_be_positive(value, store):
    with pytest.raises(ValueError, match=rf"positive, but y\[7\] is {value}"):
        pf.fit(store(X), np.where(np.arange(60) == 7, value, y), 0.1, **GAMMA)


def assert_stationary(y, alpha, **options):
    model = pf.fit(X, y, alpha, **GAMMA, **options)
    assert model.converged
    assert model.work["passes"] <= 250
    assert Objective(X, y, **GAMMA, **options).kkt_violation(model) < 1e-3


# Where a mean is far above its y, the loss is nearly linear and has no curvature.
@pytest.mark.parametrize("factor", [1e-30, 1e6, 1e12, 1e30, 1e100])
def test_outliers(factor):
    for row in range(5):
        assert_stationary(y * np.where(np.arange(60) == row, factor, 1), 0.01)


@pytest.mark.parametrize("size", [10, 30, 60])
def test_offsets_that_put_the_start_far_away(size):
    for column in X.T:
        assert_stationary(y, 0.01, offset=size * column)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_start_from_far_away(unit):
    start = pf.fit(X, unit * y**5, 0.01, **GAMMA)
    assert_optimal(X, y, pf.fit(X, y, 0.01, start=start, **GAMMA), **GAMMA)
