"""RidgeCV's closed form, against really leaving each row out."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from proxfast._leverage import _algebra, _ridge
from proxfast.estimators import RidgeCV

ALPHAS = np.array([1.0, 1e-4, 300.0])


def residuals(X, Y, weights, alphas, fit_intercept):
    parts = _ridge.smoother_of(X, weights, alphas, fit_intercept).residuals(Y)
    return np.hstack(list(parts)).swapaxes(0, 1)


def refitted(X, Y, weights, alpha, fit_intercept):
    """Return the left-out errors in exact arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    n, p = X.shape
    A = exact(np.c_[X, np.ones((n, int(fit_intercept)))])
    Y, weights, errors = exact(Y), exact(weights), []
    for row in range(n):
        weighted = A.T * (weights * (np.arange(n) != row))
        system = np.c_[weighted @ A, weighted @ Y]
        system[range(p), range(p)] += Fraction(alpha)
        for j in range(len(system)):
            pivot = system[j] / system[j, j]
            system -= np.outer(system[:, j], pivot)
            system[j] = pivot
        errors.append(Y[row] - A[row] @ system[:, len(system) :])
    return np.array(errors, float)


@pytest.mark.parametrize("shape", [(12, 4), (6, 5), (6, 6), (5, 8)], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "kind", ["plain", "weights", "idle rows", "units", "means", "copies", "constant"]
)
def test_residuals(shape, fit_intercept, kind, rng, monkeypatch):
    monkeypatch.setattr(_algebra, "BLOCK", 1)
    monkeypatch.setattr(_ridge, "WIDTH", 4)
    X = rng.integers(-9, 9, shape) * (rng.random(shape) < 0.6).astype(float)
    Y = rng.integers(-9, 9, (len(X), 2)).astype(float)
    weights = np.ones(len(X)) if kind == "plain" else rng.integers(1, 9, len(X)) / 4
    if kind == "idle rows":
        weights[[0, 3]] = 0
    elif kind == "units":
        X[:, 1] = 2**23 * rng.integers(1, 99, len(X))
    elif kind == "means":
        X[:, 1] += 2**30 if fit_intercept else 2**10
    elif kind == "copies":
        X[:, 0] = X[:, 1]
        X[1] = X[2]
    elif kind == "constant":
        X[:] = 3
    expected = [refitted(X, Y, weights, alpha, fit_intercept) for alpha in ALPHAS]
    for convert in np.array, np.asfortranarray, sp.csr_array, sp.csc_matrix:
        given = convert(X)
        found = residuals(given, Y, weights, ALPHAS, fit_intercept)
        assert_allclose(found, expected, rtol=2e-6, atol=2e-6)
        assert (given != X).sum() == 0


@pytest.mark.parametrize("shape", [(300, 60), (40, 90)], ids=str)
def test_a_column_in_huge_units_is_as_good_as_unpenalised(shape, rng):
    X = rng.normal(size=shape)
    y = X[:, :40].sum(axis=1) + rng.normal(size=len(X))

    def errors(unit):
        scaled = X * np.where(np.arange(shape[1]) == 30, unit, 1)
        return RidgeCV(ALPHAS, store_cv_results=True).fit(scaled, y).cv_results_

    assert_allclose(errors(1e9), errors(1e4), rtol=1e-4, atol=1e-4)


def test_copies_of_a_column_in_huge_units(rng):
    X = rng.normal(size=(63, 5))
    y = X.sum(axis=1) + rng.normal(size=63)
    X[:, 0] *= 1e10
    once = RidgeCV().fit(X, y)
    twice = residuals(
        np.c_[X, X[:, 0]], y[:, None], np.ones(63), np.array([once.alpha_]), True
    )
    assert_allclose(np.mean(twice**2), -once.best_score_)


def test_one_row_is_too_few():
    with pytest.raises(ValueError, match="needs 2 rows with weight"):
        RidgeCV().fit([[1.0], [2.0]], [1.0, 2.0], sample_weight=[1, 0])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(12, 4), (5, 7)], ids=str)
def test_rows_of_leverage_one_keep_their_digits(shape, fit_intercept, rng):
    X, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    X[:, :2] = 0
    X[3, 0], X[1, 1] = 1e4, 30
    weights, alphas = rng.integers(1, 5, len(X)) / 2, np.array([1e-6, 1.0, 1e5])
    expected = [refitted(X, Y, weights, alpha, fit_intercept) for alpha in alphas]
    for convert in np.array, sp.csr_array:
        found = residuals(convert(X), Y, weights, alphas, fit_intercept)
        assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
