"""The fused lasso as the penalty of each fitting function, and on each kind of X."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from family_reference import GROUPS, Objective, assert_optimal, problem, response

import proxfast as pf
from proxfast._matrix import _matrix

FUSED, VARIATION = pf.FusedLasso(0.3, 1), pf.FusedLasso(0, 1)
both = pytest.mark.parametrize("penalty", [FUSED, VARIATION], ids=["fused", "lam=0"])
families = pytest.mark.parametrize("family", ["gaussian", "logistic"])


def spectra(n, p):
    """Return random walks, whose columns are nearly equal, and a stepwise effect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)).cumsum(axis=1) / np.sqrt(p)
    coef = np.repeat([0, 1, 0, -2, 0], p // 5) / p
    return X, X @ coef + 0.01 * rng.standard_normal(n)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(40, 8), (20, 50)])
@families
@both
def test_the_gap_is_a_bound(penalty, family, shape, l1_ratio):
    options = {"family": family, "penalty": penalty, "l1_ratio": l1_ratio}
    X, y = problem(options, *shape)
    objective = Objective(X, y, **options)
    least = objective.least(0.03)
    with pytest.warns(pf.ConvergenceWarning):
        cut = [pf.fit(X, y, 0.03, max_iter=k, tol=1e-13, **options) for k in (1, 4, 12)]
    models = [pf.fit(X, y, 0.03, tol=tol, **options) for tol in (0.1, 1e-6)]
    for model in cut + models:
        assert 1 - least / objective(model) <= model.gap + 1e-13


@both
def test_an_identity_design_gives_the_prox_and_its_ties(penalty, rng):
    y = np.repeat([0, 3, -2, 0], 10) + rng.standard_normal(40)
    coef = pf.fit(np.eye(40), y, 2 / 40, penalty=penalty, fit_intercept=False).coef
    expected = penalty.prox(y, 2)
    np.testing.assert_allclose(coef, expected, rtol=1e-9)
    np.testing.assert_array_equal(np.diff(coef) == 0, np.diff(expected) == 0)


def test_the_first_alpha_is_that_of_the_strongest_segment():
    X, y = spectra(30, 100)
    sums = np.r_[0, np.cumsum(X.T @ (y - y.mean())) / 30]
    i, j = np.triu_indices(101, 1)
    ratios = abs(sums[j] - sums[i]) / (0.3 * (j - i) + (i > 0) + (j < 100))
    path = pf.fit_path(X, y, 2, penalty=FUSED)
    assert path.alphas[0] == pytest.approx(ratios.max(), rel=1e-9)
    assert not path[0].coef.any()


def test_correlated_columns_give_exact_segments_in_few_steps():
    X, y = spectra(50, 500)
    path = pf.fit_path(X, y, 20, penalty=FUSED)
    for model in path:
        steps = abs(np.diff(model.coef))
        assert not ((steps > 0) & (steps < 1e-9 * steps.max())).any()
        assert np.count_nonzero(np.diff(model.coef)) < 100
    assert_optimal(X, y, path[12], penalty=FUSED)
    assert path.work["steps"] < 1000
    assert path.work["passes"] < 400


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array, da.from_array])
@families
@both
def test_constant_columns_move_with_their_neighbours(penalty, family, store):
    options = {"family": family, "penalty": penalty}
    X, y = problem(options)
    X = np.c_[X[:, 0], np.zeros(len(y)), X[:, 0], np.full(len(y), 3), X]
    path = pf.fit_path(store(X), y, [0.03, 0.01], **options)
    assert path[1].coef[1] != 0
    objective = Objective(X, y, **options)
    assert objective(path[1]) <= objective.least(0.01) * (1 + 1e-6)


@both
def test_the_levels_of_a_factor_fuse(penalty, rng):
    grade = rng.integers(6, size=200)
    y = 2.0 * (grade > 2) + 0.1 * rng.standard_normal(200)
    frame = pd.DataFrame({"grade": pd.Categorical(grade)})
    model = pf.fit(frame, y, 0.03, penalty=penalty)
    assert np.flatnonzero(np.diff(model.coef)).tolist() == [2]


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@families
@both
def test_cross_validation_and_a_batch(penalty, family):
    options = {"family": family, "penalty": penalty}
    X, y = problem(options)
    assert_optimal(
        X, y, pf.fit_cv(X, y, [0.1, 0.02], cv=3, **options).model(), **options
    )
    Y = np.array([response(X, options, seed) for seed in range(2)])
    for y, model in zip(Y, pf.fit_batch(X, Y.T, [0.01, 0.1], **options), strict=True):
        assert_optimal(X, y, model, **options)


def test_more_segments_than_memory_can_factor(monkeypatch, rng):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 10_000)
    X, y = sp.eye_array(400, format="csc"), 5 * rng.standard_normal(400)
    model = pf.fit(X, y, 1 / 400, penalty=FUSED, fit_intercept=False)
    assert "proximal gradient" in model.work["route"]
    np.testing.assert_allclose(model.coef, FUSED.prox(y), atol=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bounds": (0, None)}, "bounds cannot be combined with penalty=FusedLasso"),
        ({"feature_groups": GROUPS}, "feature_groups cannot be combined"),
        ({"multitask": True}, "multitask cannot be combined"),
        ({"family": "multinomial"}, '"multinomial" cannot be combined'),
        ({"penalty": pf.FusedLasso(0, 0)}, "must be positive"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_path(*problem(given), 5, **{"penalty": FUSED} | given)


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"standardize": True, "penalty_factor": np.resize([1, 0, 3, 1, np.inf], 10)},
        {"l1_ratio": 0.5, "penalty_factor": np.resize([1, 5, 0.2], 10)},
    ],
    ids=["plain", "free", "ridge"],
)
@families
def test_without_lam_a_path_starts_where_one_constant_breaks_up(family, extra):
    options = {"family": family, "penalty": VARIATION} | extra
    X, y = problem(options, 60, 10)
    path = pf.fit_path(X, y, 5, **options)
    assert all(model.converged for model in path)
    factor = extra.get("penalty_factor", np.ones(10))
    scales = X.std(axis=0) if "standardize" in extra else 1
    above, below = (
        (pf.fit(X, y, share * path.alphas[0], tol=1e-10, **options).coef * scales)[
            (factor > 0) & (factor < np.inf)
        ]
        for share in (1.01, 0.99)
    )
    assert np.ptp(above) < 1e-12 < 1e-5 < np.ptp(below)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_without_lam_every_route_finds_the_same_first_alpha():
    X, y = spectra(30, 100)
    total = np.c_[np.ones(30), X.sum(axis=1)]
    residual = y - total @ np.linalg.lstsq(total, y, rcond=None)[0]
    expected = pytest.approx(abs(np.cumsum(X.T @ residual)).max() / 30, rel=1e-6)
    options = {"penalty": VARIATION, "alphas": 3}
    for each in X, sp.csc_array(X), da.from_array(X, (15, 100)):
        assert pf.fit_path(each, y, **options).alphas[0] == expected
    assert pf.fit_cv(X, y, cv=3, **options).path.alphas[0] == expected
    batch = pf.fit_batch_cv(X, np.c_[y, 2 * y], cv=3, **options)
    assert batch[1].alpha == pytest.approx(2 * batch[0].alpha)


@families
def test_a_free_constant_is_certified_on_dependent_columns(family):
    options = {"family": family, "penalty": VARIATION}
    X, y = problem(options, 40, 200)
    path = pf.fit_path(X, y, [1e4, 0.1, 1e-4], **options)
    assert all(model.converged for model in path)
    assert len(set(path[0].coef)) == 1


@pytest.mark.parametrize("family", ["logistic", "gamma"])
def test_a_free_constant_is_certified_where_wide_data_are_nearly_fitted(family):
    options = {"family": family, "penalty": VARIATION}
    X, _ = spectra(30, 100)
    y = response(X, options)
    path = pf.fit_path(X, y, 8, alpha_min_ratio=1e-5, **options)
    assert all(model.converged for model in path)
    objective = Objective(X, y, **options)
    least = objective.least(path.alphas[3])
    assert 1 - least / objective(path[3]) <= path[3].gap + 1e-9


def test_neighbours_across_a_free_feature_are_exactly_equal():
    X, y = spectra(30, 40)
    factor = np.resize([1, 1, 1, 1, 0], 40)
    coef = pf.fit(X, y, 1e3, penalty=VARIATION, penalty_factor=factor).coef
    assert len(set(coef[factor > 0])) == 1
