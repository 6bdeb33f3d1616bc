"""Fits on chunks equal those in memory, and their gaps are true."""

import dask
import family_reference
import numpy as np
import pytest
from chunked_reference import (
    FAMILIES,
    WIDE,
    assert_same,
    assert_same_cv,
    chunked,
    problem,
)

import proxfast as pf
import regression_reference

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
families = pytest.mark.parametrize("family", FAMILIES)
shapes = pytest.mark.parametrize("shape", [{}, WIDE], ids=["tall", "wide"])


@families
@pytest.mark.parametrize("name", [*regression_reference.OPTION_NAMES, "groups"])
def test_options(family, name):
    X, y = problem(family)
    sets = regression_reference.option_sets(*X.shape)
    sets["groups"] = {"feature_groups": family_reference.GROUPS}
    options = {"family": family, "tol": 1e-10, **sets[name]}
    expected = pf.fit_path(X, y, [0.1, 0.02], **options)
    for key in options.keys() & {"sample_weight", "offset"}:
        options[key] = chunked(options[key], 2)
    assert_same(pf.fit_path(chunked(X), chunked(y), [0.1, 0.02], **options), expected)


@families
@shapes
def test_path(family, shape):
    X, y = problem(family, **shape)
    options = {"family": family, "tol": 1e-10, "alpha_min_ratio": 0.2}
    path = pf.fit_path(chunked(X), chunked(y), 6, **options)
    assert_same(path, pf.fit_path(X, y, 6, **options))
    if family == "gaussian":
        regression_reference.assert_certified(X, y, path)
    for model in path:
        objective = family_reference.Objective(X, y, model.alpha, family=family)
        assert objective.kkt_violation(model) < 1e-3


@families
def test_optimum_is_that_of_cvxpy(family):
    X, y = problem(family, 60)
    options = {"family": family, "l1_ratio": 0.6, "standardize": True}
    options |= family_reference.row_options(options)
    model = pf.fit(chunked(X), y, 0.03, **options)
    family_reference.assert_optimal(X, y, model, **options)


@families
@shapes
@pytest.mark.parametrize("tol", [1e-1, 1e-3])
def test_a_loose_gap_bounds_the_distance(family, shape, tol):
    X, y = problem(family, **shape)
    objective = family_reference.Objective(X, y, 0.08, family=family)
    least = objective(pf.fit(X, y, 0.08, family=family, tol=1e-12))
    model = pf.fit(chunked(X), y, 0.08, family=family, tol=tol)
    assert 1 - least / objective(model) - 1e-12 <= model.gap <= tol


@families
def test_no_penalty(family):
    X, y = problem(family)
    options = {"family": family, "tol": 1e-10}
    assert_same(pf.fit(chunked(X), y, 0, **options), pf.fit(X, y, 0, **options))


@families
@shapes
def test_start(family, shape):
    X, y = problem(family, **shape)
    best = pf.fit(X, y, 0.08, family=family, tol=1e-12)
    cold = pf.fit(chunked(X), y, 0.08, family=family)
    warm = pf.fit(chunked(X), y, 0.08, family=family, start=best)
    assert_same(warm, best)
    assert warm.n_passes < cold.n_passes or warm.n_passes == 1


@families
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_weights_is_free(family, scale):
    X, y = problem(family)
    weights, options = 1 + np.arange(len(y)) % 3, {"family": family, "tol": 1e-10}
    assert_same(
        pf.fit(chunked(X), y, 0.02, sample_weight=scale * weights, **options),
        pf.fit(X, y, 0.02, sample_weight=weights, **options),
    )


@pytest.mark.parametrize("options", [{}, {"penalty_factor": [0] + [1] * 7}])
def test_separation_is_an_error(options):
    X, _ = problem()
    with pytest.raises(ValueError, match="separat"):
        pf.fit(
            chunked(X), X[:, 0] > 0, 0.1 * len(options), family="logistic", **options
        )


@pytest.mark.parametrize("size", [0, 100, 1e4])
@pytest.mark.parametrize("is_fused", [False, True])
def test_a_rare_level_separates_from_any_start(is_fused, size, rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    X[:, 0] = (y & (y.cumsum() <= 3)) - is_fused * X[:, 1:].sum(axis=1)
    start = pf.fit(X, y, 0.01, family="logistic")
    start.coef[: 3 if is_fused else 1] = size
    options = (
        {"penalty": pf.FusedLasso(0, 1)} if is_fused else {"penalty_factor": [0, 1, 1]}
    )
    with pytest.raises(ValueError, match="no finite solution"):
        pf.fit(chunked(X), y, 0.01, family="logistic", start=start, **options)


@pytest.mark.parametrize("size", [30.0, 800.0])
def test_saturated_rows_hide_no_separation_and_change_no_fit(size, rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    X[:, 0] = y & (y.cumsum() <= 3)
    options = {"family": "logistic", "offset": size * X[:, 0]}
    with pytest.raises(ValueError, match=r"separate y: 0\."):
        pf.fit(chunked(X), y, 0, **options)
    model = pf.fit(chunked(X[:, 1:]), y, 0, **options)
    rest = pf.fit(X[X[:, 0] == 0, 1:], y[X[:, 0] == 0], 0, family="logistic")
    np.testing.assert_allclose(model.coef, rest.coef, atol=1e-6)


def test_an_unconverged_fit_warns():
    X, y = problem("logistic")
    with pytest.warns(pf.ConvergenceWarning):
        assert not pf.fit(chunked(X), y, 1e-3, family="logistic", max_iter=1).converged


@pytest.mark.parametrize(
    ("family", "shape", "more"),
    [
        *((family, shape, {}) for family in FAMILIES for shape in ({}, WIDE)),
        *((family, {}, {"relax": True}) for family in FAMILIES),
        *((family, {}, {"scoring": s}) for family in FAMILIES for s in ("mse", "mae")),
        *((family, {}, family_reference.row_options({}, 240)) for family in FAMILIES),
        ("logistic", {}, {"scoring": "error_rate"}),
        ("gaussian", {}, {"standardize": True, "fit_intercept": False}),
    ],
)
def test_cross_validation(family, shape, more):
    X, y = problem(family, **shape)
    labels = np.array(list("abc"))[np.arange(len(y)) // 7 % 3]
    options = {"family": family, "tol": 1e-10, "alpha_min_ratio": 0.3, **more}
    assert_same_cv(
        pf.fit_cv(chunked(X), chunked(y), 4, cv=chunked(labels, 2), **options),
        pf.fit_cv(X, y, 4, cv=labels, **options),
    )


@families
def test_folds_that_are_whole_chunks(family):
    X, y = problem(family)
    options = {"family": family, "tol": 1e-10, "cv": (np.arange(240) // 80).tolist()}
    assert_same_cv(
        pf.fit_cv(chunked(X), y, 4, **options), pf.fit_cv(X, y, 4, **options)
    )


@families
def test_the_threaded_scheduler(family):
    X, y = problem(family)
    options = {"family": family, "tol": 1e-10, "cv": np.arange(240) % 4}
    with dask.config.set(scheduler="threads"):
        result = pf.fit_cv(chunked(X), y, 3, n_threads=3, **options)
    assert_same_cv(result, pf.fit_cv(X, y, 3, **options))


def test_many_labels_without_weight_are_not_folds():
    X, y = problem("poisson")
    weights = np.arange(240) >= 140
    labels = np.where(weights, 1000 + np.arange(240) % 2, np.arange(240))
    options = {"family": "poisson", "tol": 1e-10}
    assert_same_cv(
        pf.fit_cv(chunked(X, 1), y, 3, cv=labels, sample_weight=weights, **options),
        pf.fit_cv(X[weights], y[weights], 3, cv=labels[weights], **options),
    )


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_dealt_folds_follow_the_seed(family):
    X, y = problem(family)
    first, again, other = (
        pf.fit_cv(chunked(X), y, 3, cv=4, random_state=seed, family=family).fold_errors
        for seed in (1, 1, 2)
    )
    assert first.shape == (4, 3)
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@families
@pytest.mark.parametrize("lazy", ["X", "Y", "XY"])
@pytest.mark.parametrize("stacked", [False, True])
def test_batch(family, lazy, stacked, rng):
    X, _ = problem(family, 60)
    Y = np.stack(
        [family_reference.response(X, {"family": family}, s) for s in range(5)]
    )
    if stacked:
        X = X + 0.1 * rng.standard_normal((5, *X.shape))
    else:
        Y = Y.T
    alphas = np.linspace(0.02, 0.1, 5)
    options = {"family": family, "tol": 1e-10, "offset": 0.1 * rng.random(60)}
    options["sample_weight"] = rng.integers(1, 4, Y.shape)
    expected = pf.fit_batch(X, Y, alphas, **options)
    X, Y = chunked(X) if "X" in lazy else X, chunked(Y, 2) if "Y" in lazy else Y
    assert_same(pf.fit_batch(X, Y, alphas, **options), expected)
