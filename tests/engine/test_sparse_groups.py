"""Groups whose members have kinks of their own: from an L1 norm, or from bounds."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from family_reference import (
    GROUPS,
    Objective,
    assert_optimal,
    assert_same,
    problem,
    response,
    row_options,
)
from scipy.optimize import brentq

import proxfast as pf

NORM = pf.SparseGroupNorm(GROUPS, 0.8, 0.4, [1, 2, 0.5, 1.5])
BOX = (
    np.array([0, -0.2, -np.inf, 0, -0.1, -np.inf, 0, 0]),
    np.array([0.2, np.inf, 0.1, np.inf, 0, np.inf, 0, 0.05]),
)
KINKS = {
    "sparse": {"penalty": NORM},
    "sparse, in a box": {"penalty": NORM, "bounds": BOX},
    "non-negative": {"feature_groups": GROUPS, "bounds": (0, None)},
    "non-positive": {"feature_groups": GROUPS, "bounds": (None, 0)},
    "in a box": {"feature_groups": GROUPS, "bounds": BOX},
}
MODELS = {
    "gaussian": {},
    "ridge": {"l1_ratio": 0.3, "standardize": True},
    "multitask": {"multitask": True},
    "logistic": {"family": "logistic"},
    "multinomial": {"family": "multinomial"},
}
each_kink = pytest.mark.parametrize("kink", KINKS)
main_kinks = pytest.mark.parametrize("kink", ["sparse", "non-negative"])


@each_kink
@pytest.mark.parametrize("model", MODELS)
def test_the_gap_bounds_the_distance_from_cvxpy(kink, model):
    options = KINKS[kink] | MODELS[model]
    X, y = problem(options, 40)
    objective = Objective(X, y, **options)
    least = objective.least(0.02)
    fits = [pf.fit(X, y, 0.02, tol=tol, **options) for tol in (0.3, 1e-3, 1e-10)]
    with pytest.warns(pf.ConvergenceWarning):
        cut = [pf.fit(X, y, 0.02, max_iter=k, tol=1e-13, **options) for k in (1, 2, 4)]
    assert objective(cut[0]) > least * (1 + 1e-6)
    for fit in fits + cut:
        assert fit.objective == pytest.approx(objective(fit), rel=1e-10)
        assert 1 - least / fit.objective <= fit.gap + 1e-13
    assert fits[-1].objective == pytest.approx(least, rel=1e-7)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_each_member_has_its_own_factor(l1_ratio):
    factor = [0, 3, 0.5, np.inf, 1, 2, 1, 0.2]
    options = {"penalty": NORM, "penalty_factor": factor, "l1_ratio": l1_ratio}
    X, y = problem(options)
    for model in pf.fit_path(X, y, 3, alpha_min_ratio=0.01, **options):
        assert_optimal(X, y, model, **options)


def test_non_negative_tasks():
    options = {"multitask": True, "bounds": (0, None)}
    X, y = problem(options)
    model = pf.fit(X, y, 0.05, **options)
    assert (model.coef.any(axis=0) != model.coef.all(axis=0)).any()
    assert_optimal(X, y, model, **options)


def test_an_orthogonal_design_gives_the_prox_of_the_catalogue(rng):
    X = np.linalg.qr(rng.standard_normal((30, 8)))[0] * np.sqrt(30)
    v = np.array([3, -0.2, 0.5, 2, 0.1, -0.6, -2, -1.5])
    model = pf.fit(X, X @ v, 0.9, penalty=NORM, fit_intercept=False, tol=1e-13)
    expected = NORM.prox(v, 0.9)
    np.testing.assert_allclose(model.coef, expected, atol=1e-7)
    np.testing.assert_array_equal(model.coef == 0, expected == 0)


@pytest.mark.parametrize("share", [0, 1])
def test_the_ends_are_the_group_lasso_and_the_lasso(share):
    X, y = problem({})
    sizes = np.unique(GROUPS, return_counts=True)[1]
    norm = pf.SparseGroupNorm(GROUPS, 2, share, np.sqrt(sizes))
    plain = pf.fit_path(X, y, 6, feature_groups=None if share else GROUPS, tol=1e-12)
    path = pf.fit_path(X, y, 6, penalty=norm, tol=1e-12)
    np.testing.assert_allclose(2 * path.alphas, plain.alphas, rtol=1e-12)
    for model, expected in zip(path, plain, strict=True):
        assert_same(model, expected)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("share", [0, 0.2, 0.7])
def test_the_first_alpha_is_where_the_prox_of_the_gradient_vanishes(share, positive):
    X, y = problem({}, 30, 120)
    norm = pf.SparseGroupNorm(np.arange(120) % 11, 1.5, share, np.linspace(1, 2, 11))
    pull = X.T @ (y - y.mean()) / 30
    pull = pull.clip(0) if positive else pull
    first = brentq(lambda a: norm.prox(pull, a).any() - 0.5, 1e-3, 1e3, xtol=1e-14)
    path = pf.fit_path(X, y, 2, penalty=norm, bounds=(0, None) if positive else None)
    assert path.alphas[0] == pytest.approx(first, rel=1e-10)
    assert not path[0].coef.any()


@pytest.mark.parametrize("bounds", [(None, None), (None, 0), (-0.1, 0.2)])
def test_a_wide_path_is_screened_soundly(bounds):
    X, y = problem({}, 25, 150)
    options = {"penalty": pf.SparseGroupNorm(np.arange(150) % 30), "bounds": bounds}
    path = pf.fit_path(X, y, 20, **options)
    used = path[-1].coef.reshape(5, 30) != 0
    assert (used.any(axis=0) != used.all(axis=0)).any()
    for index in 3, 19:
        assert_optimal(X, y, path[index], **options)


@main_kinks
@pytest.mark.parametrize(
    "store",
    [sp.csr_array, lambda X: da.from_array(X, (25, 8))],
    ids=["sparse", "dask"],
)
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_other_kinds_of_x(family, store, kink):
    options = {"family": family} | KINKS[kink] | row_options({})
    X, y = problem(options)
    path = pf.fit_path(store(X), y, 3, alpha_min_ratio=0.1, **options)
    assert not path[0].coef.any()
    assert_optimal(X, y, path[2], **options)


@main_kinks
def test_a_batch(kink):
    X = problem({})[0]
    Y = np.array([response(X, {}, seed) for seed in range(3)])
    batch = pf.fit_batch(X, Y.T, [0.01, 0.1, 0.03], **KINKS[kink])
    for y, model in zip(Y, batch, strict=True):
        assert_optimal(X, y, model, **KINKS[kink])


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_a_refit_keeps_to_the_members_that_were_chosen():
    X, y = problem({}, 60, 12)
    norm = pf.SparseGroupNorm(np.arange(12) % 3, l1_ratio=0.8)
    cv = pf.fit_cv(X, y, 8, cv=3, alpha_min_ratio=0.02, penalty=norm, relax=True)
    assert_optimal(X, y, cv.path[4], penalty=norm)
    for model, refit in zip(cv.path, cv.refits, strict=True):
        used, expected = model.coef != 0, np.zeros(12)
        expected[used] = np.linalg.lstsq(np.c_[X[:, used], np.ones(60)], y)[0][:-1]
        np.testing.assert_allclose(refit.coef, expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_degrees_of_freedom_in_a_box_are_the_divergence_of_the_fit():
    X, y = problem({}, 30)
    options = {"feature_groups": GROUPS, "bounds": (-0.3, 0.3), "tol": 1e-14}
    path = pf.fit_cv(X, y, [0.05], cv="loo", **options).path
    assert (abs(path[0].coef) == 0.3).any()
    nudged = pf.fit_batch(X, y[:, None] + 1e-3 * np.eye(30), 0.05, **options)
    moves = [model.predict(X)[i] for i, model in enumerate(nudged)] - path[0].predict(X)
    assert path.degrees_of_freedom[0] == pytest.approx(moves.sum() / 1e-3, abs=0.01)


def test_the_levels_of_a_factor_take_the_label_of_their_column(rng):
    frame = pd.DataFrame(rng.standard_normal((60, 2)), columns=["a", "b"])
    frame.insert(1, "region", rng.choice(list("xyz"), 60))
    X = np.c_[frame["a"], pd.get_dummies(frame["region"]), frame["b"]]
    y = X @ [1, 2, 0, -1, 0.5] + rng.standard_normal(60)
    by_column, by_level = map(pf.SparseGroupNorm, ([0, 1, 0], [0, 1, 1, 1, 0]))
    expected = pf.fit(X, y, 0.05, penalty=by_level, tol=1e-12)
    for norm in by_column, by_level:
        assert_same(pf.fit(frame, y, 0.05, penalty=norm, tol=1e-12), expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bounds": (0.1, 1)}, "exclude zero cannot be combined with penalty=Sparse"),
        ({"feature_groups": GROUPS}, "feature_groups cannot be combined"),
        ({"penalty": pf.SparseGroupNorm([0, 1])}, "each of the 8 features, but has 2"),
        ({"penalty": pf.SparseGroupNorm(np.eye(8))}, r"has shape \(8, 8\)"),
        ({"penalty": pf.SparseGroupNorm(GROUPS, 0)}, "must be positive"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(*problem({}), 0.1, **{"penalty": NORM} | given)
