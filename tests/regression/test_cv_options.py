"""Lists of l1_ratio, repeats, predictions, the adaptive lasso and max_features."""

import copy
import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")

TIGHT = {"tol": 1e-12}
KINDS = ["gaussian", "logistic", "multinomial", "poisson", "gamma", "cox", "multitask"]


def problem(kind="gaussian", n=90, p=8):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(n, p))
    eta, noise = X[:, :3] @ [0.9, -0.6, 0.4], rng.normal(size=n)
    y = {
        "gaussian": eta + noise,
        "logistic": np.where(eta + noise > 0, "yes", "no"),
        "multinomial": np.digitize(eta + noise, [-0.6, 0.6]),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "gamma": np.exp((eta + noise) / 2),
        "cox": np.c_[np.exp(noise - eta), rng.random(n) < 0.8],
        "multitask": np.c_[eta + noise, rng.normal(size=n) - eta],
    }[kind]
    options = {"multitask": True} if kind == "multitask" else {"family": kind}
    return X * np.geomspace(0.5, 3, p) + 1, y, options | TIGHT


def reloaded(result):
    stream = io.BytesIO()
    result.save(stream)
    stream.seek(0)
    return pf.load(stream)


def means(model, X, **rows):
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(X, **rows)


def assert_same(found, expected, rtol=1e-5):
    assert found.l1_ratio_min == expected.l1_ratio_min
    assert found.path.max_features == expected.path.max_features
    assert_allclose(found.path.alphas, expected.path.alphas, rtol)
    assert_allclose(found.all_fold_errors, expected.all_fold_errors, rtol)
    assert_allclose(found.model().coef, expected.model().coef, atol=rtol)


@pytest.mark.parametrize(
    ("kind", "n", "p"),
    [*((kind, 90, 8) for kind in KINDS), ("gaussian", 900, 8), ("gaussian", 30, 70)],
)
def test_a_list_of_l1_ratio_is_a_loop_on_the_same_folds(kind, n, p):
    X, y, options = problem(kind, n, p)
    ratios, state = [0.5, 0, 1], np.random.default_rng(1)
    cv = pf.fit_cv(X, y, 8, cv=3, l1_ratio=ratios, random_state=state, **options)
    loop = {r: pf.fit_cv(X, y, 8, cv=cv.folds, l1_ratio=r, **options) for r in ratios}
    assert list(cv.by_l1_ratio) == ratios
    for ratio in ratios:
        assert_same(cv.by_l1_ratio[ratio], loop[ratio])
        assert cv.by_l1_ratio[ratio].model("1se").l1_ratio == ratio
    assert_same(cv, min(loop.values(), key=lambda each: each.mean_error.min()))


def test_every_l1_ratio_is_in_the_table_and_the_plot():
    X, y, _ = problem()
    cv = pf.fit_cv(X, y, 6, l1_ratio=[0.1, 1, 0.1])
    table, ax = cv.table(), cv.plot(Figure().subplots())
    assert list(table["l1_ratio"]) == [0.1] * 6 + [1] * 6
    lines = {line.get_label(): line for line in ax.lines}
    for ratio, each in cv.by_l1_ratio.items():
        assert_array_equal(table["error"][table["l1_ratio"] == ratio], each.mean_error)
        drawn = lines[f"l1_ratio = {ratio:g}"].get_ydata()
        assert_array_equal(drawn, each.mean_error)
        assert min(ax.get_xlim()) < each.path.alphas.min()
        assert max(ax.get_xlim()) > each.path.alphas.max()
    assert f"l1_ratio_min={cv.l1_ratio_min:g}" in repr(cv)


@pytest.mark.parametrize(("kind", "n"), [("gaussian", 900), ("logistic", 90)])
@pytest.mark.parametrize("grouped", [False, True])
def test_repeats_are_a_loop_over_their_folds(kind, n, grouped):
    X, y, options = problem(kind, n)
    options["groups"] = np.arange(n) // 3 if grouped else None
    cv = pf.fit_cv(X, y, 6, cv=3, repeats=4, **options)
    assert_array_equal(cv.folds[0], pf.fit_cv(X, y, 1, cv=3, **options).folds)
    assert len({tuple(labels % 3) for labels in cv.folds}) == 4
    # Labels that split a group would be refused here.
    loop = [pf.fit_cv(X, y, 6, cv=labels, **options) for labels in cv.folds]
    errors = np.concatenate([each.fold_errors for each in loop])
    assert_allclose(cv.fold_errors, errors, 1e-5)
    assert_allclose(cv.mean_error, np.mean([e.mean_error for e in loop], 0), 1e-5)
    variance = np.mean([each.standard_error**2 for each in loop], axis=0)
    variance += np.var([each.mean_error for each in loop], axis=0) / 2
    assert_allclose(cv.standard_error**2, variance, 1e-3)
    if kind == "logistic" and not grouped:
        assert np.ptp(np.bincount(cv.folds[:, y == "yes"].ravel())) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_out_of_fold_is_what_each_training_set_predicts(kind):
    X, y, options = problem(kind)
    rng = np.random.default_rng(0)
    rows = {"offset": rng.normal(size=90) / 5}
    if kind == "poisson":
        rows["exposure"] = rng.uniform(0.5, 2, 90)
    weights = rng.integers(4, size=90)
    arguments = {"cv": 3, "repeats": 2, "keep_predictions": True, **rows, **options}
    cv = pf.fit_cv(X, y, 8, sample_weight=weights, **arguments)
    for rule in "min", "1se":
        found, alpha = cv.out_of_fold(rule), cv.model(rule).alpha
        assert np.isnan(found[:, weights == 0]).all()
        for fold in range(6):
            test = cv.folds[fold // 3] == fold
            model = pf.fit(
                X, y, alpha, sample_weight=weights * ~test, **rows, **options
            )
            expected = means(model, X, **rows)[test]
            assert_allclose(found[fold // 3, test], expected, 1e-4, 1e-5)


@pytest.mark.parametrize(
    "options", [{"relax": True, "adaptive": True}, {"l1_ratio": [0, 0.5]}]
)
def test_out_of_fold_gives_the_mean_error(options):
    X, y, _ = problem(n=40, p=70)
    cv = pf.fit_cv(X, y, 12, cv=4, keep_predictions=True, **options)
    for each in cv, *(cv.by_l1_ratio or {}).values():
        error = np.mean((y - each.out_of_fold()) ** 2)
        assert_allclose(error, each.mean_error.min(), 1e-9)


def test_rows_that_no_fold_scores_have_no_prediction():
    X, y, _ = problem()
    cv = pf.fit_cv(X, y, 5, cv=TimeSeriesSplit(2), keep_predictions=True)
    assert_array_equal(np.isnan(cv.out_of_fold()), np.arange(90) < 30)


def pilot_factors(X, y, groups, given, standardize):
    (n, p), deviations = X.shape, X.std(axis=0)
    Z = (X - X.mean(axis=0)) / deviations
    alpha = np.sum(1 / given[given > 0]) / n
    effects = np.linalg.solve(Z.T @ Z / n + alpha * np.diag(given), Z.T @ y / n)

    def sizes(b):
        return np.array([np.mean(b[groups == groups[j]] ** 2) ** 0.5 for j in range(p)])

    own = sizes(effects if standardize else effects / deviations)
    return given * sizes(effects)[given > 0].max() / own


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "form"), [(900, 8, np.array), (40, 60, np.array), (90, 8, sp.csr_array)]
)
def test_adaptive_is_a_pilot_and_a_path_in_each_fold(n, p, form, grouped, standardize):
    X, y, options = problem(n=n, p=p)
    groups = np.arange(p) // (2 if grouped else 1)
    firsts = np.unique(groups, return_index=True)[1]
    given = np.r_[1, 0 if p == 8 else 3, 2, np.ones(len(firsts) - 3)]
    options |= {
        "standardize": standardize,
        "feature_groups": groups if grouped else None,
    }
    cv = pf.fit_cv(form(X), y, 6, cv=3, adaptive=True, penalty_factor=given, **options)
    for fold in -1, 0, 1, 2:
        A, b, test = X[cv.folds != fold], y[cv.folds != fold], cv.folds == fold
        factor = pilot_factors(A, b, groups, given[groups], standardize)
        path = pf.fit_path(
            A, b, cv.path.alphas, penalty_factor=factor[firsts], **options
        )
        if fold < 0:
            assert_allclose(cv.penalty_factor, factor, 1e-4)
            assert_allclose(cv.path.objective, path.objective, 1e-5)
        else:
            errors = np.mean((path.predict(X[test]) - y[test, None]) ** 2, axis=0)
            assert_allclose(cv.fold_errors[fold], errors, 1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_adaptive_fold_knows_nothing_of_the_y_that_it_scores(kind):
    X, y, options = problem(kind)
    options |= {"cv": np.arange(90) % 3, "adaptive": True, "keep_predictions": True}
    other = y.copy()
    other[::3] = y[::3][::-1]
    first, second = (
        pf.fit_cv(X, b, [0.02], **options).out_of_fold() for b in (y, other)
    )
    assert_allclose(first[::3], second[::3], 1e-5, 1e-6)
    assert not np.allclose(first[1::3], second[1::3], 1e-2)


def test_adaptive_slope_ranks_the_weighted_coefficients():
    X, y, options = problem()
    options["penalty"] = pf.SLOPE(np.linspace(2, 1, 8))
    cv = pf.fit_cv(X, y, 6, cv=3, adaptive=True, **options)
    factor = pilot_factors(X, y, np.arange(8), np.ones(8), standardize=False)
    path = pf.fit_path(X, y, cv.path.alphas, penalty_factor=factor, **options)
    assert_allclose(cv.path.objective, path.objective, 1e-6)


def test_adaptive_finds_nothing_in_noise():
    honest, leaky = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 300)), rng.normal(size=60)
        cv = pf.fit_cv(X, y, 15, cv=5, adaptive=True)
        by_hand = pf.fit_cv(
            X, y, cv.path.alphas, cv=5, penalty_factor=cv.penalty_factor
        )
        honest.append(cv.mean_error.min() / y.var())
        leaky.append(by_hand.mean_error.min() / y.var())
    assert np.mean(honest) >= 1
    # The same weights, made once from all the rows, seem to explain the noise.
    assert np.mean(leaky) < 0.8


@pytest.mark.parametrize("standardize", [False, True])
def test_adaptive_takes_constants(standardize):
    X, y, options = problem()
    options |= {"cv": 3, "adaptive": True, "standardize": standardize}
    plain = pf.fit_cv(X, y, 5, **options)
    padded = pf.fit_cv(np.c_[X, np.ones(90)], y, plain.path.alphas, **options)
    assert_allclose(padded.fold_errors, plain.fold_errors, 1e-5)
    assert not pf.fit_cv(X, np.ones(90), 5, **options).model().coef.any()


@pytest.mark.parametrize("kind", KINDS)
def test_max_features_ends_the_path(kind):
    X, y, options = problem(kind)
    full = pf.fit_cv(X, y, 40, cv=3, alpha_min_ratio=0.01, **options)
    end = next(i for i, model in enumerate(full.path) if len(model.selected) > 4)
    options |= {"alpha_min_ratio": 0.01, "max_features": 4}
    cv = pf.fit_cv(X, y, 40, cv=3, **options)
    assert_allclose(cv.fold_errors, full.fold_errors[:, :end], 1e-5)
    for path in cv.path, reloaded(pf.fit_path(X, y, 40, start=full.path[9], **options)):
        assert_allclose(path.objective, full.path.objective[:end], 1e-10)
        assert path.max_features == 4
        assert "ended by max_features=4" in repr(path)


def test_max_features_does_not_pay_for_the_rest():
    X, y, _ = problem(n=100, p=300)
    full, short = pf.fit_path(X, y), pf.fit_path(X, y, max_features=5)
    assert short.work["steps"] < full.work["steps"] / 5
    unmet = pf.fit_path(X, y, max_features=300)
    assert (len(unmet), unmet.max_features) == (100, None)
    assert unmet.work["steps"] < 1.3 * full.work["steps"]


def test_separation_matters_only_before_the_path_ends():
    X, y, options = problem("logistic", n=20, p=30)
    assert len(pf.fit_path(X, y, [9, 0.01, 0], max_features=2, **options)) == 1
    with pytest.raises(ValueError, match="separate"):
        pf.fit_path(X, y, [9, 0.01, 0], max_features=30, **options)


@pytest.mark.parametrize("kind", ["gaussian", "cox", "multinomial"])
def test_all_together_on_a_frame_and_through_a_file(kind):
    X, y, options = problem(kind)
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(site=list("xyz") * 30)
    options |= {"l1_ratio": [0.3, 1], "repeats": 2, "max_features": 5, "relax": True}
    options |= {"adaptive": True, "keep_predictions": True, "tol": 1e-8}
    cv = pf.fit_cv(frame, y, 12, cv=3, feature_groups="columns", **options)
    assert cv.out_of_fold("1se").shape[:2] == (2, 90)
    for other in reloaded(cv), pickle.loads(pickle.dumps(cv)), copy.deepcopy(cv):
        assert repr(other) == repr(cv)
        assert other.table().equals(cv.table())
        for ratio, each in cv.by_l1_ratio.items():
            found = other.by_l1_ratio[ratio]
            assert_same(found, each, 0)
            assert_array_equal(found.penalty_factor, each.penalty_factor)
            assert found.model().table().equals(each.model().table())
            assert reloaded(found.model()).l1_ratio == ratio
            assert len(found.model().selected) <= 5
        for each in other, *other.by_l1_ratio.values():
            with pytest.raises(ValueError, match="keep_predictions"):
                each.out_of_fold()


@pytest.mark.parametrize("kind", ["gaussian", "logistic"])
def test_dask_agrees(kind):
    X, y, options = problem(kind)
    options |= {"cv": np.arange(90) % 3, "l1_ratio": [0.3, 1], "max_features": 3}
    options |= {"adaptive": True, "alpha_min_ratio": 0.01}
    found, expected = (pf.fit_cv(A, y, 6, **options) for A in (da.from_array(X), X))
    for ratio, each in expected.by_l1_ratio.items():
        assert_same(found.by_l1_ratio[ratio], each, 1e-4)
    if kind == "gaussian":
        assert found.n_passes == 1


@pytest.mark.parametrize("option", [{"repeats": 2}, {"keep_predictions": True}])
def test_dask_refuses_before_any_pass(option):
    def unreadable(block):
        raise AssertionError("X was read")

    X, y, _ = problem()
    lazy = da.from_array(X).map_blocks(unreadable, meta=np.empty((0, 0)))
    with pytest.raises(ValueError, match=f"{next(iter(option))}.*Dask"):
        pf.fit_cv(lazy, y, **option)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l1_ratio": []}, "non-empty"),
        ({"l1_ratio": [0.5, 2]}, "between 0 and 1"),
        ({"l1_ratio": [0.5, np.nan]}, "l1_ratio"),
        ({"repeats": 0}, "repeats"),
        ({"repeats": 2, "cv": np.arange(90) % 3}, "needs a count"),
        ({"keep_predictions": True, "cv": RepeatedKFold()}, "at most once"),
        ({"adaptive": "yes"}, "adaptive"),
        ({"max_features": 2.5}, "max_features"),
        ({"max_features": 2, "l1_ratio": [0, 1]}, "ridge keeps"),
        ({"max_features": 2, "alphas": [1e-4]}, "already has 8"),
    ],
)
def test_refusals(options, words):
    X, y, _ = problem()
    with pytest.raises((TypeError, ValueError), match=words):
        pf.fit_cv(X, y, **options)
