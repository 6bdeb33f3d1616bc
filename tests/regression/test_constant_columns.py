"""Columns that are constant: exactly, to rounding, or within one fold."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import KINDS, assert_optimal, problem

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")


def shares(rng, dtype=float):
    """Return sums that are one but for rounding."""
    sums = rng.dirichlet(np.ones(7), 60).astype(dtype).sum(axis=1)
    assert 0 < np.ptp(sums) < 10 * np.finfo(dtype).eps
    return sums


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array, da.from_array])
@pytest.mark.parametrize("name", ["logistic", "poisson", None])
@pytest.mark.parametrize(
    ("dtype", "alpha", "standardize"),
    [(float, 1e-4, True), (float, 0, False), (np.float32, 1e-4, True)],
)
def test_constant_to_rounding(rng, form, name, dtype, alpha, standardize):
    options = KINDS.get(name, {}) | {"standardize": standardize, "tol": 1e-12}
    X, y = problem(options)
    X = X.astype(dtype)
    model = pf.fit(form(np.c_[X, 1000 * shares(rng, dtype)]), y, alpha, **options)
    expected = np.r_[pf.fit(X, y, alpha, **options).coef, 0]
    np.testing.assert_allclose(model.coef, expected, atol=1e-5)
    assert model.coef[-1] == 0


def test_a_small_spread_on_a_huge_mean_is_kept():
    X, y = problem({})
    shifted = pf.fit(X.round(2) * 100 + 1e14, y, 0.01, standardize=True)
    plain = pf.fit(X.round(2) * 100, y, 0.01, standardize=True)
    np.testing.assert_allclose(shifted.coef, plain.coef, rtol=1e-3)


@pytest.mark.parametrize("own_group", [True, False])
@pytest.mark.parametrize("name", ["group", "group multitask", "group logistic"])
def test_own_column_of_ones_in_a_group(name, own_group):
    options = KINDS[name] | {"standardize": True, "fit_intercept": False}
    X, y = problem(options)
    X[:, 6 if own_group else 0] = 1
    assert_optimal(X, y, pf.fit(X, y, 0.05, **options), **options)


def test_constant_in_one_fold():
    options = KINDS["group"] | {"standardize": True, "fit_intercept": False}
    X, y = problem(options)
    folds = np.arange(60) % 3
    X[folds > 0, 0] = 1
    cv = pf.fit_cv(X, y, [0.1, 0.05], cv=folds, **options)
    model = pf.fit(X[folds > 0], y[folds > 0], 0.05, **options)
    error = np.mean((y - model.predict(X))[folds == 0] ** 2)
    assert cv.fold_errors[0, 1] == pytest.approx(error, rel=1e-4)


def test_a_long_column_of_true(rng):
    X = rng.random((20_000, 3)) < [2, 0.5, 0.5]
    y = X[:, 1] + rng.normal(size=len(X))
    model = pf.fit(X, y > 0, 0.01, family="logistic", l1_ratio=0, standardize=True)
    assert model.selected == [1, 2]
