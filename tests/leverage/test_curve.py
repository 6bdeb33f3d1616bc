"""cv="loo", against really leaving each row out."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import proxfast as pf
from proxfast._leverage import _curve, _newton, _ridge
from proxfast.families import NegativeBinomial, Tweedie

pytestmark = [
    pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning"),
    pytest.mark.usefixtures("one_blas_thread"),
]


def draw(n, p, family="gaussian", common=0):
    rng = np.random.default_rng(n + p)
    X = rng.normal(size=(n, p)) + common * rng.normal(size=(n, 1))
    eta = X[:, :4] @ [1, -1, 0.5, -0.5]
    if family == "gaussian":
        return X, eta + rng.normal(size=n)
    if family == "logistic":
        return X, eta + rng.logistic(size=n) > 0
    mean = np.exp(eta / 3)
    return X, rng.gamma(3, mean / 3) if family == "gamma" else rng.poisson(mean)


def both(X, y, alphas=8, **options):
    if np.isscalar(alphas):
        options.setdefault(
            "alpha_min_ratio", 0.02 if options.get("l1_ratio", 1) else 1e-6
        )
    fast = pf.fit_cv(X, y, alphas, cv="loo", **options)
    options.pop("alpha_min_ratio", None)
    return fast, pf.fit_cv(X, y, fast.path.alphas, cv=np.arange(len(y)), **options)


def assert_close(fast, slow, errors=0.5):
    allowed = errors * np.maximum(slow.standard_error, 0.02 * slow.mean_error)
    assert (abs(fast.mean_error - slow.mean_error) <= allowed).all()
    regret = slow.mean_error[fast.mean_error.argmin()] - slow.mean_error.min()
    assert regret <= 0.25 * slow.standard_error[slow.mean_error.argmin()]


@pytest.fixture
def refits(monkeypatch):
    """Collect how many fits each call makes again."""
    counts, refit = [], _curve._LeftOut._refit

    def counted(self, fitted, found):
        counts.append(found.doubtful.sum())
        return refit(self, fitted, found)

    monkeypatch.setattr(_curve._LeftOut, "_refit", counted)
    return counts


@pytest.mark.parametrize("shape", [(30, 6), (14, 25)], ids=str)
@pytest.mark.parametrize("convert", [np.array, sp.csc_array])
@pytest.mark.parametrize("kind", ["plain", "weights", "factors", "origin", "lone"])
def test_a_ridge_is_exact(shape, convert, kind, rng, refits):
    (n, p), (X, y) = shape, draw(*shape)
    weights = rng.lognormal(size=n) * (np.arange(n) != 2)
    options = {
        "plain": {},
        "weights": {"sample_weight": weights, "offset": rng.normal(size=n)},
        "factors": {"penalty_factor": np.r_[0, np.inf, rng.uniform(0.1, 3, p - 2)]},
        "origin": {"fit_intercept": False, "sample_weight": weights},
        "lone": {"sample_weight": weights},
    }[kind]
    if kind == "lone":
        X[:, 0] = 1e4 * (np.arange(n) == 5)
    alphas = [30, 1, 0.01, 1e-4]
    fast, slow = both(
        convert(X), y, alphas, l1_ratio=0, tol=1e-8, keep_predictions=True, **options
    )
    assert refits == [0]
    assert_allclose(fast.fold_errors, slow.fold_errors, rtol=1e-5, atol=1e-6)
    assert_allclose(fast.standard_error, slow.standard_error, rtol=1e-5)
    assert_allclose(fast.out_of_fold(), slow.out_of_fold(), atol=1e-5)
    assert_array_equal(fast.folds, slow.folds)


def test_a_lasso_is_exact_while_its_support_holds(rng, refits):
    X, y = draw(150, 4)
    weights = rng.uniform(1, 2, 150)
    fast, slow = both(X, y, [0.05, 0.01, 0], sample_weight=weights, tol=1e-12)
    assert refits == [0]
    assert_allclose(fast.fold_errors, slow.fold_errors, atol=1e-7)


def test_a_ridge_may_end_unpenalised():
    fast, slow = both(*draw(40, 5), [1, 0.1, 0], l1_ratio=0, tol=1e-12)
    assert_allclose(fast.fold_errors, slow.fold_errors, atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize("l1_ratio", [1, 0.1, 0])
@pytest.mark.parametrize("shape", [(100, 15, 0), (40, 90, 0), (70, 30, 2)], ids=str)
def test_the_curve_and_its_minimiser(family, l1_ratio, shape):
    X, y = draw(*shape[:2], family, shape[2])
    assert_close(*both(X, y, family=family, l1_ratio=l1_ratio))


@pytest.mark.parametrize(
    "family",
    ["logistic", "poisson", "gamma", Tweedie(1.5), NegativeBinomial(2)],
    ids=str,
)
def test_each_row_of_each_family(family, rng):
    X, y = draw(90, 5, family)
    rows = {"sample_weight": rng.integers(0, 3, 90), "offset": rng.normal(size=90) / 3}
    for scoring in "deviance", "mae":
        fast, slow = both(
            X, y, [0.3, 0.01], family=family, l1_ratio=0, scoring=scoring, **rows
        )
        assert_allclose(fast.fold_errors, slow.fold_errors, rtol=0.05, atol=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": (0, 0.6)},
        {"bounds": (-0.2, None), "l1_ratio": 0},
        {"feature_groups": np.arange(12) // 3, "standardize": True},
        {"penalty_factor": np.r_[0, np.inf, np.arange(1, 11)], "fit_intercept": False},
    ],
    ids=lambda options: " ".join(options),
)
@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_options(options, convert, refits):
    X, y = draw(100, 12)
    assert_close(*both(convert(X * (abs(X) > 0.3)), y, **options))
    assert refits[0] < 40


def test_a_frame_with_a_rare_level(rng):
    X, y = draw(80, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["site"] = pd.Categorical(["rare", *rng.choice(["north", "south"], 79)])
    y[0] += 6
    assert_close(*both(frame, y))


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_an_outlying_entry(l1_ratio, standardize):
    X, y = draw(80, 6)
    X[7, 0] = 300
    fast, slow = both(X, y, [3, 0.3, 0.03], l1_ratio=l1_ratio, standardize=standardize)
    assert_allclose(fast.fold_errors[7], slow.fold_errors[7], rtol=0.05)
    assert slow.fold_errors[7].max() > 1000


def test_a_support_near_n_needs_its_refits(monkeypatch):
    X, y = draw(40, 90)
    fast, slow = both(X, y, alpha_min_ratio=0.005, tol=1e-10)
    assert_allclose(fast.fold_errors[:, -1], slow.fold_errors[:, -1], atol=1e-3)
    monkeypatch.setattr(_newton, "KINK_NOISE", np.inf)
    steps = pf.fit_cv(X, y, fast.path.alphas, cv="loo", tol=1e-10)
    assert abs(steps.fold_errors - slow.fold_errors).max() > 1


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_stale_hessians_change_little(family, monkeypatch):
    X, y = draw(500, 20, family, 1)
    stale = pf.fit_cv(X, y, cv="loo", family=family, l1_ratio=0.5)
    monkeypatch.setattr(_newton, "STALE_FREEDOM", -1)
    monkeypatch.setattr(_newton, "STALE_SHARE", -1)
    fresh = pf.fit_cv(X, y, cv="loo", family=family, l1_ratio=0.5)
    assert_allclose(stale.mean_error, fresh.mean_error, rtol=5e-4)
    assert (stale.mean_error != fresh.mean_error).any()


def test_a_tall_problem_costs_the_engine_only_its_path():
    X, y = draw(1000, 30)
    assert pf.fit_cv(X, y, cv="loo").path.work == pf.fit_path(X, y).work


def test_auc_and_error_rate_come_from_the_pooled_predictions(rng):
    (X, y), weights = draw(120, 5, "logistic"), rng.uniform(1, 2, 120)
    options = {"family": "logistic", "sample_weight": weights, "keep_predictions": True}
    cv = pf.fit_cv(X, y, 8, cv="loo", scoring="auc", **options)
    auc = roc_auc_score(y, cv.out_of_fold()[:, 1], sample_weight=weights)
    assert_allclose(1 - cv.mean_error.min(), auc)
    assert 0.02 < cv.standard_error[cv.mean_error.argmin()] < 0.06
    cv = pf.fit_cv(X, y, 8, cv="loo", scoring="error_rate", **options)
    wrong = cv.out_of_fold().argmax(axis=1) != y
    assert_allclose(cv.mean_error.min(), np.average(wrong, weights=weights))


def test_the_only_row_of_a_class_is_not_scored():
    X, _ = draw(20, 4)
    with pytest.warns(UserWarning, match="lacks class True"):
        fast, slow = both(X, np.arange(20) == 3, 3, family="logistic", l1_ratio=0)
    assert_array_equal(fast.folds, slow.folds)


def test_files_leave_out_the_rows_errors():
    cv, file = pf.fit_cv(*draw(50, 4), 5, cv="loo", l1_ratio=[0, 1]), io.BytesIO()
    cv.save(file)
    file.seek(0)
    loaded = pf.load(file)
    assert cv.reveals_rows
    assert cv.fold_errors.shape == (50, 5)
    assert all(each.fold_errors is None for each in loaded.by_l1_ratio.values())
    assert_array_equal(loaded.mean_error, cv.mean_error)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("relax", {"relax": True}),
        ("adaptive", {"adaptive": True}),
        ("repeats", {"repeats": 2}),
        ("groups", {"groups": np.arange(30) // 3}),
        ("penalty", {"penalty": pf.SLOPE([4, 3, 2, 1])}),
        ('family="multinomial"', {"family": "multinomial", "y": np.arange(30) % 3}),
        ('family="cox"', {"family": "cox", "y": np.ones((30, 2))}),
        ("multitask", {"multitask": True, "y": np.ones((30, 2))}),
    ],
)
def test_refusals(name, options):
    X, y = draw(30, 4)
    with pytest.raises(ValueError, match=f"cannot be combined with {name}"):
        pf.fit_cv(X, cv="loo", **{"y": y} | options)


def test_dask_is_refused():
    X, y = draw(30, 4)
    with pytest.raises(ValueError, match="a Dask X"):
        pf.fit_cv(pytest.importorskip("dask.array").from_array(X), y, cv="loo")


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("unit", [1e-145, 1e145])
def test_units_do_not_matter_until_squares_leave_float64(l1_ratio, unit):
    X, y = draw(200, 6)
    options = {"cv": "loo", "l1_ratio": l1_ratio, "standardize": True}
    plain, far = (pf.fit_cv(each, y, 12, **options) for each in (X, unit * X))
    assert_allclose(far.mean_error, plain.mean_error)
    with pytest.raises(ValueError, match="squares the columns"):
        pf.fit_cv(unit**1.1 * X, y, 12, **options)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_paths_gram_matrix_serves_the_leverages(l1_ratio, monkeypatch, rng):
    X, y = draw(200, 8, common=1)
    X = X * np.geomspace(0.1, 10, 8) + 50
    options = {
        "cv": "loo",
        "l1_ratio": l1_ratio,
        "sample_weight": rng.integers(0, 3, 200),
        "penalty_factor": np.arange(8.0),
    }
    formed_anew = pf.fit_cv(sp.csc_array(X), y, 20, tol=1e-12, **options)
    monkeypatch.delattr(_newton._Steps, "_gram")
    monkeypatch.delattr(_ridge._ByColumns, "_gram")
    shared = pf.fit_cv(X, y, formed_anew.path.alphas, tol=1e-12, **options)
    assert_allclose(shared.mean_error, formed_anew.mean_error, rtol=1e-6)


def test_a_missing_value_is_refused():
    X, y = draw(200, 6)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match=r"(?i)nan"):
        pf.fit_cv(X, y, cv="loo")


def test_a_wide_faint_ridge_feels_the_scales_of_rare_columns(rng):
    X = rng.normal(size=(30, 100)) * (rng.random((30, 100)) < 0.1)
    X[:, :3] = np.eye(30, 3) + 0.01 * np.eye(30, 3, -3)
    options = {"l1_ratio": 0, "standardize": True}
    fast, slow = both(X, rng.normal(size=30), [1e-3, 1e-7], **options)
    assert_allclose(fast.mean_error, slow.mean_error, rtol=0.05)


def test_on_few_rows_features_enter_an_empty_model():
    X, y = draw(12, 40, "logistic", common=2)
    fast, slow = both(X, y, 2, family="logistic", fit_intercept=False, tol=1e-10)
    assert not fast.path[0].coef.any()
    assert_allclose(fast.mean_error[0], slow.mean_error[0], rtol=1e-4)
