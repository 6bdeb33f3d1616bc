"""Fits whose optimum is near rounding level must still be certified."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import Objective
from scipy.optimize import linprog

import proxfast as pf
from regression_reference import precise_lasso


@pytest.mark.parametrize("seed", range(20))
def test_free_features_that_interpolate_leave_the_others_out(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((8, 60)), rng.standard_normal(8)
    factor = np.r_[np.ones(50), np.zeros(10)]
    model = pf.fit(X, y, 1e-15, penalty_factor=factor)
    assert model.converged
    assert not model.coef[:50].any()


@pytest.mark.parametrize("seed", range(20))
def test_a_faint_ridge_gives_the_least_norm_interpolant(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((10, 100)), rng.standard_normal(10)
    model = pf.fit(X, y, 1e-12, l1_ratio=0, fit_intercept=False)
    least = np.linalg.pinv(X) @ y
    assert model.converged
    # The objective is below the gap's floor, so `tol` is relative to that.
    floor = 1e6 * np.finfo(float).eps * (y @ y) / 20
    assert 1e-12 * (model.coef @ model.coef - least @ least) / 2 <= 1e-6 * floor


@pytest.mark.parametrize("seed", range(30))
def test_bounded_classes_that_mirror_each_other(seed):
    rng = np.random.default_rng(seed)
    X = np.cumsum(rng.standard_normal((200, 3)), axis=1)
    y = X @ [0.3, 1, 2] + rng.logistic(size=200) > 0
    model = pf.fit(X, y, 0, family="multinomial", bounds=(0, None), tol=1e-10)
    logistic = pf.fit(X, y, 0, family="logistic", tol=1e-12)
    assert model.converged
    np.testing.assert_allclose(model.coef[1] - model.coef[0], logistic.coef, atol=1e-4)


@pytest.mark.parametrize("alpha", [0, 0.01])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_free_columns_that_depend_on_each_other_to_single_precision(alpha, store, rng):
    X = rng.standard_normal((80, 12)).astype(np.float32) + 3
    X[:, 3:6] = X[:, :3] @ rng.standard_normal((3, 3)).astype(np.float32)
    y, factor = X[:, 0] + rng.standard_normal(80), np.arange(12) >= 6
    model = pf.fit(store(X), y, alpha, penalty_factor=factor)
    path = pf.fit_path(store(X), y, [0.1, alpha], penalty_factor=factor)
    assert model.converged
    assert path.converged.all()

    # The same problem, with the free columns projected out by a QR factorisation.
    Q = np.linalg.qr(np.c_[np.ones(80), X[:, :6]])[0]
    rest, target = (A - Q @ (Q.T @ A) for A in (X[:, 6:], y))
    best = Objective(rest, target, fit_intercept=False).least(alpha)
    objective = Objective(X, y, penalty_factor=factor)
    assert objective(model) == pytest.approx(best, rel=1e-6)
    assert objective(path[1]) == pytest.approx(best, rel=1e-6)


def near_twins(seed, distance):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30, 5))
    X[:, 3] = X[:, 0] + distance * rng.standard_normal(30)
    return X, X[:, 1] + rng.standard_normal(30)


@pytest.mark.filterwarnings("ignore::proxfast.ConvergenceWarning")
@pytest.mark.parametrize("mean", [1e5, 1e6, 1e7])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("distance", [1e-9, 1e-7, 1e-6])
def test_the_gap_counts_the_rounding_of_the_intercept(seed, mean, distance):
    X, y = near_twins(seed, distance)
    model = pf.fit(X + mean, y, 0)
    reached, optimum = precise_lasso(X + mean, y, model)
    assert 1 - optimum / reached <= model.gap


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("scaled", ["one column", "X", "y"])
def test_near_twins_in_extreme_units(scaled, unit):
    X, y = near_twins(0, 1e-8)
    expected = pf.fit(X, y, 0)
    units = {"one column": np.array([1, unit, 1, 1, 1]), "X": unit, "y": 1}[scaled]
    y_unit = unit if scaled == "y" else 1
    model = pf.fit(X * units, y * y_unit, 0)
    assert model.converged
    np.testing.assert_allclose(model.coef * units / y_unit, expected.coef, rtol=1e-4)


def test_near_twins_beside_a_huge_row_without_weight():
    X, y = near_twins(0, 1e-8)
    X[0] = 1e305
    model = pf.fit(X, y, 0, sample_weight=np.arange(30) > 0)
    assert model.converged
    np.testing.assert_allclose(model.coef, pf.fit(X[1:], y[1:], 0).coef, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_mean_does_not_put_a_tight_tolerance_out_of_reach(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, 3))
    y = X @ [3, -2, 1] + 1e-3 * rng.standard_normal(40)
    X += 1e9 * rng.uniform(1, 2, 3)
    model = pf.fit(X, y, 0, tol=1e-11)
    reached, optimum = precise_lasso(X, y, model)
    assert model.converged
    assert 1 - optimum / reached <= 1e-11


def test_one_row_with_bounds_that_exclude_zero():
    model = pf.fit([[0.3, 0.7, 1.1]], [0.9], 0, bounds=(0.1, 2))
    assert model.converged
    assert model.predict([[0.3, 0.7, 1.1]]) == pytest.approx(0.9)


@pytest.mark.parametrize("seed", range(4))
def test_the_gap_of_an_exact_fit_is_a_true_bound(seed):
    rng, alpha = np.random.default_rng(seed), 1e-13
    X, y = rng.standard_normal((10, 2000)), rng.standard_normal(10)
    model = pf.fit(X, y, alpha, tol=1e-2, fit_intercept=False)
    # Basis pursuit's interpolant is feasible, so the optimum is no higher.
    parts = linprog(np.ones(4000), A_eq=np.c_[X, -X], b_eq=y).x
    objective = Objective(X, y, fit_intercept=False)
    pursued = objective.value(alpha, (parts[:2000] - parts[2000:])[:, None], 0)
    assert model.converged
    assert objective(model) - model.gap * model.gap_scale <= pursued * (1 + 1e-9)
