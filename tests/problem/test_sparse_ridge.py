"""A ridge on wide sparse rows, against Newton's decrement in NumPy."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from ridge_reference import assert_ridge_optimum, excess, ridge, text

import proxfast as pf
from proxfast._inputs import _sparse
from proxfast._problem import _tuning
from proxfast._ridge import _sparse_rows

pytestmark = pytest.mark.usefixtures("one_blas_thread")
FAMILIES = [None, "logistic", "poisson", "gamma", "multinomial"]


@pytest.fixture(autouse=True)
def never_made_dense(monkeypatch):
    monkeypatch.setattr(_tuning, "RIDGE_DESCENT_COST", 0)
    monkeypatch.setattr(_tuning, "ROW_SPACE_PASSES", 0)


def case(family, name, rng):
    X, score = text(200, 400, 8)
    y = {
        None: score,
        "logistic": (score > 0).astype(int),
        "poisson": rng.poisson(np.exp(score / 2)),
        "gamma": np.exp(score / 2),
        "multinomial": np.digitize(score, [-0.5, 0.8]),
    }[family]
    shape = (200, 3) if family == "multinomial" else 200
    options = {
        "plain": {},
        "no intercept": {"fit_intercept": False},
        "together": {
            "sample_weight": rng.integers(0, 4, 200),
            "penalty_factor": rng.uniform(0.5, 2, 400),
            "offset": 0.3 * rng.standard_normal(shape),
        },
    }[name]
    return X, y, options | ({"family": family} if family else {})


@pytest.mark.parametrize("name", ["plain", "no intercept", "together"])
@pytest.mark.parametrize("family", FAMILIES)
def test_rows_are_never_converted(family, name, rng, monkeypatch):
    X, y, options = case(family, name, rng)
    dense = pf.fit(X.toarray(), y, 1e-2, l1_ratio=0, tol=1e-12, **options)
    monkeypatch.delattr(_sparse, "by_columns")
    model = pf.fit(X, y, 1e-2, l1_ratio=0, **options)
    assert model.work["route"] == ["dual descent"]
    assert_ridge_optimum(X, y, model, **options)
    assert model.coef == pytest.approx(dense.coef, abs=1e-5)
    assert model.objective == pytest.approx(dense.objective, rel=1e-10)
    assert model.deviance == pytest.approx(dense.deviance, rel=1e-5)
    assert model.deviations == pytest.approx(dense.deviations, rel=1e-12)


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("name", ["plain", "no intercept", "together"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_gap_bounds_a_loose_fit(family, name, tol, rng, monkeypatch):
    monkeypatch.setattr(_tuning, "CHEAP_EPOCH", 0)
    X, y, options = case(family, name, rng)
    model = pf.fit(X, y, 3e-3, l1_ratio=0, tol=tol, **options)
    assert model.work["route"] == ["dual descent"]
    assert tol / 1e4 < excess(X, y, model, **options) <= model.gap <= tol


@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_finishes_a_descent_that_stops_early(family, rng, monkeypatch):
    monkeypatch.setattr(_sparse_rows, "GAIN_SHARE", 1e12)
    X, y, options = case(family, "together", rng)
    model = pf.fit(X, y, 1e-3, l1_ratio=0, **options)
    assert {"dual descent", "rows"} <= set(model.work["route"])
    assert_ridge_optimum(X, y, model, **options)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array, sp.coo_array])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_any_storage_with_empty_rows(form, dtype):
    X, score = text(200, 400, 8)
    counts = (3 * X.toarray()).astype(dtype)
    counts[:5] = 0
    y = (score > 0).astype(int)
    model = pf.fit(form(counts), y, 1e-3, l1_ratio=0, family="logistic")
    assert "dual descent" in model.work["route"]
    assert_ridge_optimum(counts, y, model, family="logistic")


def test_repeated_and_unsorted_entries_are_summed_and_left_alone(rng):
    X, y, options = case("logistic", "plain", rng)
    order = np.concatenate(
        [np.r_[a:b, a:b][::-1] for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
    )
    twice = sp.csr_array((X.data[order] / 2, X.indices[order], 2 * X.indptr), X.shape)
    model, clean = (pf.fit(each, y, 1e-3, l1_ratio=0, **options) for each in (twice, X))
    assert model.coef == pytest.approx(clean.coef, abs=1e-4)
    assert model.deviations == pytest.approx(clean.deviations, rel=1e-12)
    assert np.array_equal(twice.indices, X.indices[order])


def test_a_constant_column_is_left_out(rng):
    X, y, options = case("logistic", "plain", rng)
    X = sp.hstack([X, np.full((200, 1), 3.0)], format="csr")
    model = pf.fit(X, y, 1e-3, l1_ratio=0, **options)
    assert model.coef[-1] == 0
    assert_ridge_optimum(X, y, model, **options)


@pytest.mark.parametrize("values", [[np.nan, 1], [1e308, 1e308]])
def test_an_entry_that_is_not_finite_is_named(values):
    X, y = text(200, 400, 8)
    row = sp.csr_array((values, [7, 7], [0, 2]), (1, 400))
    X = sp.vstack([X, row], format="csr")
    with pytest.raises(ValueError, match=r"column 7 has .* in row 200"):
        pf.fit(X, np.r_[y, 0], 1e-3, l1_ratio=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_path_and_its_folds(family, rng, monkeypatch):
    X, y, options = case(family, "together", rng)
    alphas, options = np.geomspace(1, 3e-3, 8), options | {"l1_ratio": 0, "cv": 3}
    with warnings.catch_warnings(action="ignore", category=pf.GridEdgeWarning):
        tight = pf.fit_cv(X, y, alphas, tol=1e-12, **options)
        monkeypatch.setattr(_tuning, "DUAL_PATH_ENTRIES", 0)
        cv = pf.fit_cv(X, y, alphas, **options)
    assert "dual descent" in set(cv.path.work["route"]) - set(tight.path.work["route"])
    assert cv.mean_error == pytest.approx(tight.mean_error, rel=1e-4)
    for model in cv.path:
        assert_ridge_optimum(X, y, model, **options)


def test_the_engine_takes_the_end_of_a_path(rng, monkeypatch):
    monkeypatch.setattr(_tuning, "DUAL_PATH_ENTRIES", 0)
    X, y, _ = case(None, "plain", rng)
    path = pf.fit_path(X, y, [1, 0.01, 1e-7, 0], l1_ratio=0)
    assert {"dual descent", "rows"} <= set(path.work["route"])
    assert path.converged.all()
    for index in range(3):
        assert_ridge_optimum(X, y, path[index])


def test_tasks_descend_one_by_one(rng):
    X, _ = text(200, 400, 8)
    Y, weights = rng.standard_normal((200, 3)) * [1, 10, 0.1], rng.integers(0, 4, 200)
    model = pf.fit(X, Y, 1e-2, l1_ratio=0, multitask=True, sample_weight=weights)
    coef, intercept = ridge(X.toarray(), Y, 1e-2, weights)
    assert model.work["route"] == ["dual descent"]
    assert model.coef == pytest.approx(coef, abs=1e-4)
    assert model.intercept == pytest.approx(intercept, abs=1e-4)


def test_an_excluded_feature_stays_at_zero(rng):
    X, y, options = case("logistic", "plain", rng)
    factors = np.r_[np.inf, np.ones(399)]
    model = pf.fit(X, y, 1e-2, l1_ratio=0, penalty_factor=factors, **options)
    without = pf.fit(X[:, 1:], y, 1e-2, l1_ratio=0, **options)
    assert model.work["route"] == ["dual descent"]
    assert model.coef == pytest.approx(np.r_[0, without.coef], abs=1e-9)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("alpha", [1, 1e-2, 1e-3])
def test_many_classes_of_which_one_is_rare(alpha, grouped, rng, monkeypatch):
    monkeypatch.setattr(_tuning, "CHEAP_EPOCH", 0)
    X, score = text(200, 400, 8)
    y = np.minimum(score.argsort().argsort() // 18, 11)
    if grouped:
        y = 2 * np.eye(12)[y] + (rng.random((200, 12)) < 0.1) * (np.arange(12) < 11)
        y[0] = 0
    options = {"l1_ratio": 0, "family": "multinomial"}
    model = pf.fit(X, y, alpha, **options)
    best = pf.fit(X.toarray(), y, alpha, tol=1e-12, **options)
    assert model.work["route"] == ["dual descent"]
    assert 0 < model.objective - best.objective <= model.gap * model.gap_scale
    assert model.gap <= 1e-6
    assert model.predict_proba(X) == pytest.approx(best.predict_proba(X), abs=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_fit_predicts_the_same(family, rng, tmp_path):
    X, y, options = case(family, "plain", rng)
    model = pf.fit(X, y, 1e-2, l1_ratio=0, **options)
    model.save(tmp_path / "model.npz")
    loaded = pf.load(tmp_path / "model.npz")
    assert (loaded.gap, loaded.work) == (model.gap, model.work)
    assert np.array_equal(loaded.linear_predictor(X), model.linear_predictor(X))


@pytest.mark.parametrize("seed", [8, 71])
def test_a_descent_that_strays_is_not_the_last_word(seed):
    rng = np.random.default_rng(seed)
    X = sp.random_array((120, 360), density=0.05, rng=rng, format="csr")
    y, weights = rng.integers(0, 2, 120), np.ones(120)
    y[0], weights[0] = 2, 1e-6
    options = {"family": "multinomial", "l1_ratio": 0, "sample_weight": weights}
    options["offset"] = 40 * rng.standard_normal((120, 3))
    model, dense = (pf.fit(each, y, 1.0, **options) for each in (X, X.toarray()))
    assert model.converged
    assert model.objective == pytest.approx(dense.objective, rel=1e-6)
