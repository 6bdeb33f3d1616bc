"""Free columns too close for a Gram matrix get a second try, in every function."""

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from regression_reference import precise_lasso

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
N = 45
FOLDS = np.arange(N) % 3


def near_twins(seed=0):
    """Return a y that depends on the difference of two almost equal columns."""
    rng = np.random.default_rng(seed)
    X, difference = rng.standard_normal((N, 5)), rng.standard_normal(N)
    X[:, 3] = X[:, 0] + 1e-8 * difference
    return X, X[:, 1] + difference + rng.standard_normal(N)


def assert_least_squares(X, y, model, weights=None):
    reached, optimum = precise_lasso(X, y, model, weights)
    assert 1 - optimum / reached <= model.gap <= 1e-6
    assert model.objective == pytest.approx(reached, rel=1e-6)


def held_out_errors(X, y):
    """Return each fold's error under least squares, by the SVD."""
    A, tests = np.c_[np.ones(N), X], np.arange(3)[:, None] == FOLDS
    fits = [np.linalg.lstsq(A[~test], y[~test])[0] for test in tests]
    return [
        np.mean((y - A @ b)[test] ** 2) for b, test in zip(fits, tests, strict=True)
    ]


@pytest.mark.parametrize("store", [np.asarray, sp.csc_array])
def test_cross_validation(store):
    X, y = near_twins()
    cv = pf.fit_cv(store(X), y, [0.1, 0], cv=FOLDS)
    assert "orthonormal" in cv.path.work["route"]
    assert_least_squares(X, y, cv.path[1])
    np.testing.assert_allclose(cv.fold_errors[:, 1], held_out_errors(X, y), rtol=1e-5)


def test_relaxed_refits():
    X, y = near_twins()
    cv = pf.fit_cv(X, y, [0.01], cv=FOLDS, l1_ratio=0, relax=True)
    assert "orthonormal" in cv.refits.work["route"]
    assert cv.refits.converged.all()
    found = cv.all_fold_errors[:, cv.gammas == 0].ravel()
    np.testing.assert_allclose(found, held_out_errors(X, y), rtol=1e-5)


@pytest.mark.parametrize("own_weights", [False, True])
def test_a_batch_on_one_x(own_weights, rng):
    X, y = near_twins()
    Y = np.c_[y, y[::-1], 3 * y + X[:, 2]]
    weights = rng.integers(0, 4, Y.shape if own_weights else N)
    batch = pf.fit_batch(X, Y, [0, 0.2, 0], sample_weight=weights)
    assert "orthonormal" in batch.work["route"]
    assert batch.converged.all()
    for k in 0, 2:
        own = weights[:, k] if own_weights else weights
        assert_least_squares(X, Y[:, k], batch[k], own)


def test_a_stacked_batch():
    Xs, Y = map(np.array, zip(*map(near_twins, range(4)), strict=True))
    Xs[1, :, 3] = np.arange(N)
    batch = pf.fit_batch(Xs, Y, 0)
    assert "orthonormal" in batch.work["route"]
    for X, y, model in zip(Xs, Y, batch, strict=True):
        assert_least_squares(X, y, model)


def test_well_conditioned_columns_need_none():
    X, y = near_twins()
    assert "orthonormal" not in pf.fit(X[:, :3], y, 0).work["route"]
