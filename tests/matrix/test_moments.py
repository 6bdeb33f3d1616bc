"""Moments of an X with long contiguous rows, which are read without transposing."""

import numpy as np
import pytest

import proxfast as pf
from proxfast._matrix._dense import DenseDesign
from proxfast._matrix._moments import Moments
from proxfast._runtime._threads import team_of
from regression_reference import assert_certified, problem

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "reversed columns": lambda X: X[:, ::-1].copy()[:, ::-1],
    "strided": lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "columns": np.asfortranarray,
}


def assert_moments(X, y, weightings, n_threads=1):
    """Compare with NumPy, for designs that are read together as folds are."""
    designs = [
        DenseDesign(X, w, None if w.all() else np.flatnonzero(w), True, 10**8)
        for w in weightings
    ]
    with team_of(n_threads) as team:
        found = Moments.of(designs, y, team)
    table = np.column_stack([X, y])
    coef = np.random.default_rng(0).standard_normal((3, X.shape[1]))
    for moments, w in zip(found, weightings, strict=True):
        shift, mean, deviation = moments.statistics()
        shares, A = w / w.sum(), table - shift
        np.testing.assert_allclose(mean, shares @ A, atol=1e-11)
        variances = shares @ (A - shares @ A) ** 2
        np.testing.assert_allclose(deviation, np.sqrt(variances), rtol=1e-11)
        if np.abs(shift).max() < 1e3:
            squares = shares @ (y[:, None] - table[:, :-1] @ coef.T - 1) ** 2
            actual = moments.mean_squares(coef, np.ones(3))
            np.testing.assert_allclose(actual, squares, rtol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", "?bBhHiIqQfd")
def test_dtypes_and_strides(dtype, layout, rng):
    X, y = problem(301, 37)
    X = np.abs(X * 40) if dtype in "BHIQ" else (X * 20).clip(-127, 127)
    X = LAYOUTS[layout](X > 0 if dtype == "?" else X.astype(dtype))
    assert_moments(X, y, [np.ones(301), rng.integers(0, 3, 301).astype(float)])


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("p", [31, 32, 39, 40, 130])
@pytest.mark.parametrize("n", [9, 255, 1024, 4099, 12_007])
def test_folds_of_uneven_size(n, p, n_threads, rng):
    X, y = problem(n, p)
    weights, rows = rng.uniform(0.1, 3, n), np.arange(n)
    folds = [rows >= 0, rows % 3 == 0, rows >= n - 2, rows < n // 2]
    assert_moments(X, y, [weights * fold for fold in folds], n_threads)


def test_huge_means_cost_no_accuracy(rng):
    X, y = problem(5000, 33)
    assert_moments(X + 1e9, y - 1e9, [rng.integers(0, 3, 5000).astype(float)], 3)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_cross_validation(layout, rng):
    X, y = problem(700, 35)
    labels = rng.integers(0, 3, 700)
    cv = pf.fit_cv(LAYOUTS[layout](X), y, 12, cv=labels, l1_ratio=0, tol=1e-12)
    assert_certified(X, y, cv.path, 0)
    for fold in range(3):
        train = labels != fold
        A, b = X - X[train].mean(axis=0), y - y[train].mean()
        gram, pull = A[train].T @ A[train], A[train].T @ b[train]
        for k, alpha in enumerate(cv.path.alphas):
            coef = np.linalg.solve(gram + train.sum() * alpha * np.eye(35), pull)
            error = np.mean((b - A @ coef)[~train] ** 2)
            assert cv.fold_errors[fold, k] == pytest.approx(error, rel=1e-5)
