"""Hard data give the right answer, or a message that names the cause."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import KINDS, Objective, assert_optimal, assert_same, problem
from scipy.optimize import brentq

import proxfast as pf

LOGISTIC = KINDS["logistic"]


@pytest.mark.parametrize("store", [np.array, sp.csc_array])
@pytest.mark.parametrize(
    "case",
    ["control", "separable", "year", "zero", "constant", "copy", "scales", "rare"],
)
def test_logistic_at_the_defaults(case, store):
    (X, y), alpha = problem(LOGISTIC), 0.02
    match case:
        case "separable":
            y, alpha = (X[:, 0] - X[:, 1] > 0.2).astype(int), 1e-4
        case "year":
            X[:, 0] = np.round(1995 + 7 * X[:, 0])
        case "zero" | "constant":
            X[:, 4] = 0.25 * (case == "constant")
        case "copy":
            X[:, 4] = X[:, 0]
        case "scales":
            X[:, :2] *= [1e6, 1e-3]
        case "rare":
            y, alpha = (np.arange(60) == 7).astype(int), 1e-3
    given = store(X)
    assert_optimal(X, y, pf.fit(given, y, alpha, **LOGISTIC), **LOGISTIC)
    np.testing.assert_array_equal(sp.csr_array(given).toarray(), X)


@pytest.mark.parametrize("store", [np.array, sp.csc_array])
def test_a_shifted_column_changes_no_coefficient(kind, store):
    X, y = problem(kind)
    X = np.round(X * 64) / 64
    expected = pf.fit(X, y, 0.02, tol=1e-12, **kind)
    X[:, 0] += 1e9
    model = pf.fit(store(X), y, 0.02, **kind)
    np.testing.assert_allclose(model.coef, expected.coef, atol=1e-3)


def test_a_rare_class_among_several():
    X, y = problem(LOGISTIC)
    y[7] = 2
    assert_optimal(X, y, pf.fit(X, y, 2e-3, family="multinomial"), family="multinomial")


@pytest.mark.parametrize("scale", [1e-9, 1e6, 1e15])
def test_the_scale_of_counts_moves_only_the_intercept(scale):
    X, y = problem(KINDS["poisson"])
    model = pf.fit(X, y * scale, 0.05 * scale, family="poisson", tol=1e-12)
    model.intercept -= np.log(scale)
    assert_same(model, pf.fit(X, y, 0.05, family="poisson", tol=1e-12))


def test_one_huge_count():
    X, y = problem(KINDS["poisson"])
    y[0] = 10**9
    model = pf.fit(X, y, 1e4, family="poisson")
    assert Objective(X, y, 1e4, family="poisson").kkt_violation(model) < 1e-2


@pytest.mark.parametrize("n", [40, 200])
def test_cox_with_risks_that_differ_beyond_float64(n):
    """Each risk set is well scaled, though η spans 7·n in all."""
    time = np.arange(1.0, n + 1)
    model = pf.fit(time[:, None], np.c_[time, np.ones(n)], 1e-3, family="cox")
    lags = time - 1

    def slope(b):
        terms = np.exp(b * lags)
        return np.mean(np.cumsum(lags * terms) / np.cumsum(terms)) - 1e-3

    assert model.coef[0] == pytest.approx(brentq(slope, -20, 0), rel=1e-3)


def test_cox_with_an_outlier_that_fails_first():
    """A row whose risk dwarfs all others adds nothing to the loss."""
    X, y = problem(KINDS["efron"])
    expected = pf.fit(X, y, 0.02, family="cox", tol=1e-12)
    X, y = np.r_[X, 9999 * np.eye(1, 8)], np.r_[y, [[0.5, 1]]]
    model = pf.fit(X, y, 0.02 * 60 / 61, family="cox")
    np.testing.assert_allclose(model.coef, expected.coef, atol=1e-3)


def separated(family, complete):
    """Return data that the first column separates, in all rows or only in some."""
    X, y = problem({"family": family})
    if not complete:
        rows = (y[:, 1] if family == "cox" else y) == 0
        X[:, 0] = rows & (np.arange(60) < 40)
    elif family == "cox":
        y[:, 0] = np.argsort(np.argsort(X[:, 0] + 1e-3 * X[:, 1])) + 1
        X[:, 0] = y[:, 0]
    elif family == "poisson":
        X[:, 0] = y == 0
    else:
        X[:, 0] = y + 0.1 * X[:, 0]
    return X, y


@pytest.mark.parametrize("complete", [True, False], ids=["complete", "quasi"])
@pytest.mark.parametrize("family", ["logistic", "multinomial", "poisson", "cox"])
class TestSeparation:
    def test_without_a_penalty(self, family, complete):
        with pytest.raises(ValueError, match="separate"):
            pf.fit(*separated(family, complete), 0, family=family)

    def test_by_a_free_feature(self, family, complete):
        options = {"family": family, "penalty_factor": [0] + [1] * 7}
        with pytest.raises(ValueError, match="separate"):
            pf.fit(*separated(family, complete), 0.05, **options)
        with pytest.raises(ValueError, match="separate"):
            pf.fit_path(*separated(family, complete), 5, **options)

    def test_a_penalty_or_bounds_cure_it(self, family, complete):
        X, y = separated(family, complete)
        assert pf.fit_path(X, y, 10, family=family).converged.all()
        model = pf.fit(X, y, 0, family=family, bounds=(-2, 2))
        assert np.abs(model.coef[..., 0]).max() == pytest.approx(2)

    def test_a_batch_flags_only_that_problem(self, family, complete):
        good, bad = problem({"family": family}), separated(family, complete)
        X, Y = map(np.stack, zip(good, bad, good, strict=True))
        with pytest.warns(pf.ConvergenceWarning, match="separate"):
            batch = pf.fit_batch(X, Y, 0, family=family, tol=1e-12)
        assert batch.converged.tolist() == [True, False, True]
        assert np.isfinite(batch.coef.data).all()
        assert_same(batch[2], pf.fit(*good, 0, family=family, tol=1e-12))


def test_a_fold_that_lacks_a_class():
    X, _ = problem({})
    y, folds = np.where(np.arange(60) < 2, "rare", "common"), np.arange(60)
    with pytest.raises(ValueError, match="fold lacks one of the classes"):
        pf.fit_cv(X, y, 3, cv=folds % 3, scoring="auc", **LOGISTIC)
    with pytest.warns(pf.GridEdgeWarning):
        cv = pf.fit_cv(X, y, [0.1, 0.01], cv=folds % 3, **LOGISTIC)
    assert np.isfinite(cv.mean_error).all()


@pytest.mark.parametrize("family", ["logistic", "cox"])
def test_a_huge_start_that_separates_the_data(family):
    X, y = separated(family, complete=True)
    expected, start = (pf.fit(X, y, 0.1, family=family, tol=1e-12) for _ in range(2))
    start.coef *= 1e16
    start.intercept *= 1e16
    assert_same(pf.fit(X, y, 0.1, family=family, start=start, tol=1e-12), expected)


@pytest.mark.parametrize("size", [10, 30, 100, 1e8])
def test_a_start_does_not_hide_that_a_free_level_separates(size, rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    X[:, 0] = y & (y.cumsum() <= 3)
    start = pf.fit(X, y, 0.01, family="logistic")
    start.coef[0] = size
    with pytest.raises(ValueError, match="no finite solution"):
        pf.fit(X, y, 0.01, family="logistic", penalty_factor=[0, 1, 1], start=start)


@pytest.mark.parametrize("size", [30, 1e4])
def test_a_start_does_not_hide_that_a_free_constant_separates(size, rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    X[:, 0] = (y & (y.cumsum() <= 3)) - X[:, 1:].sum(axis=1)
    start = pf.fit(X, y, 0.01, family="logistic")
    start.coef[:] = size
    options = {"family": "logistic", "penalty": pf.FusedLasso(0, 1)}
    with pytest.raises(ValueError, match="no finite solution"):
        pf.fit(X, y, 0.01, start=start, **options)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("seed", [2, 3])
def test_a_free_column_that_needs_a_penalised_one_does_not_separate(seed, l1_ratio):
    X = np.random.default_rng(seed).normal(size=(4000, 2))
    X[:40, 0] *= 1e-3
    y = X @ [1, 5e-4] > 0
    assert X[y, 0].min() < X[~y, 0].max()
    options = {"family": "logistic", "l1_ratio": l1_ratio, "penalty_factor": [0, 1]}
    assert pf.fit(X, y, 1e-7, **options).converged
