"""SLOPE as the penalty of each fitting function, and on each kind of X."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import (
    GROUPS,
    Objective,
    assert_optimal,
    assert_same,
    loss,
    problem,
    response,
    row_options,
)

import proxfast as pf

FAMILIES = ["gaussian", "logistic", "gamma"]
WEIGHTS = np.linspace(2, 0.25, 8)
SLOPE = pf.SLOPE(WEIGHTS, lam=0.8)


@pytest.mark.parametrize("shape", [(60, 8), (30, 70)])
@pytest.mark.parametrize("family", FAMILIES)
def test_equal_weights_give_the_lasso(family, shape):
    options = {"family": family, "alpha_min_ratio": 0.05, "tol": 1e-12}
    X, y = problem(options, *shape)
    lasso = pf.fit_path(X, y, 6, **options)
    path = pf.fit_path(X, y, 6, penalty=pf.SLOPE([4] * shape[1], 0.5), **options)
    np.testing.assert_allclose(2 * path.alphas, lasso.alphas, rtol=1e-6)
    for model, expected in zip(path, lasso, strict=True):
        assert_same(model, expected)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_first_alpha_is_the_dual_norm_of_the_gradient(l1_ratio):
    X, y = problem({})
    weights = np.linspace(1, 0.3, 8) ** 4
    pulls = np.sort(np.abs(X.T @ (y - y.mean())) / len(y))[::-1]
    ratios = np.cumsum(pulls) / np.cumsum(weights)
    assert ratios.argmax() > 0, "the lasso's formula would do"
    path = pf.fit_path(X, y, 3, penalty=pf.SLOPE(weights), l1_ratio=l1_ratio)
    assert path.alphas[0] == pytest.approx(ratios.max() / l1_ratio, rel=1e-9)
    assert not path[0].coef.any()


def test_a_wide_path_with_clusters():
    X, y = problem({}, 30, 60)
    options = {"penalty": pf.SLOPE(np.linspace(3, 1, 60))}
    path = pf.fit_path(X, y, 20, **options)
    sizes = np.abs(path[-1].coef[path[-1].coef != 0])
    assert len(np.unique(sizes.round(9))) < len(sizes)
    for index in 3, 10, 19:
        assert_optimal(X, y, path[index], **options)


@pytest.mark.parametrize(
    "store",
    [sp.csr_array, lambda X: da.from_array(X, (25, 8))],
    ids=["sparse", "dask"],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_other_kinds_of_x(family, store):
    options = {"family": family, "penalty": SLOPE} | row_options({})
    X, y = problem(options)
    assert_optimal(X, y, pf.fit(store(X), y, 0.03, **options), **options)
    path = pf.fit_path(store(X), y, 4, alpha_min_ratio=0.1, **options)
    assert_optimal(X, y, path[2], **options)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("store", [np.asarray, da.from_array])
@pytest.mark.parametrize("family", FAMILIES)
def test_cross_validation(family, store):
    options = {"family": family, "penalty": SLOPE, "tol": 1e-12}
    (X, y), labels = problem(options, 90), np.arange(90) % 3
    cv = pf.fit_cv(store(X), y, [0.1, 0.02], cv=labels, **options)
    assert_optimal(X, y, cv.model(), **options)
    for fold, test in enumerate(np.arange(3)[:, None] == labels):
        for k, alpha in enumerate(cv.path.alphas):
            eta = pf.fit(X[~test], y[~test], alpha, **options).linear_predictor(X)
            deviance = 2 * loss(options, y, test, eta[:, None])
            assert cv.fold_errors[fold, k] == pytest.approx(deviance, rel=1e-5)


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch(family, stacked):
    options = {"family": family, "penalty": SLOPE}
    X = problem(options)[0]
    Y = np.array([response(X, options, seed) for seed in range(3)])
    data = (np.stack([X] * 3), Y) if stacked else (X, Y.T)
    batch = pf.fit_batch(*data, [0.01, 0.1, 0.03], **options)
    for y, model in zip(Y, batch, strict=True):
        assert_optimal(X, y, model, **options)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_columns_of_very_unlike_scales(family, standardize, rng):
    options = {"family": family, "penalty": SLOPE, "standardize": standardize}
    X, y = problem(options)
    X = X * rng.permutation(np.geomspace(1e-4, 1e4, 8))
    objective = Objective(X, y, **options)
    for model in pf.fit_path(X, y, [0.1, 0.01, 1e-4], **options):
        assert model.converged
        assert objective(model) <= objective.least(model.alpha) * (1 + 1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bounds": (0, None)}, "bounds cannot be combined with penalty=SLOPE"),
        ({"feature_groups": GROUPS}, "feature_groups cannot be combined"),
        ({"multitask": True}, "multitask cannot be combined"),
        ({"penalty": pf.SLOPE([2, 1])}, "each of the 8 features, but has 2"),
        ({"penalty": pf.SLOPE(np.zeros(8))}, "must be positive"),
        ({"penalty": pf.SLOPE(WEIGHTS, lam=0)}, "must be positive"),
        ({"penalty": pf.NuclearNorm()}, "must be SLOPE.* not NuclearNorm"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(*problem(given), 0.1, **{"penalty": SLOPE} | given)


def test_a_name_is_no_penalty():
    with pytest.raises(TypeError, match="penalty"):
        pf.fit(*problem({}), 0.1, penalty="slope")


@pytest.mark.parametrize("shape", [(60, 8), (30, 40)])
def test_classes_are_ranked_together(shape):
    slope = pf.SLOPE(np.linspace(2, 0.5, shape[1]))
    options = {"family": "multinomial", "penalty": slope}
    X, y = problem(options, *shape)
    path = pf.fit_path(X, y, 4, alpha_min_ratio=0.05, **options)
    assert not path[0].coef.any()
    assert pf.fit(X, y, 0.99 * path.alphas[0], **options).coef.any()
    assert_optimal(X, y, path[-1], **options)


def test_a_large_support_is_not_read_at_every_step():
    X, y = problem({}, 120, 2000)
    path = pf.fit_path(X, y, 30, penalty=pf.SLOPE(np.linspace(2, 1, 2000)))
    assert all(model.converged for model in path)
    assert np.count_nonzero(path[-1].coef) > 100
    assert path.work["passes"] < 150


@pytest.mark.parametrize(
    ("penalty", "advice"),
    [
        (pf.NormL1(), "leave penalty out"),
        (pf.SquaredNormL2(), "use l1_ratio=0"),
        (pf.GroupNormL2(GROUPS), "use feature_groups"),
        (pf.TotalVariation1D(), "use FusedLasso"),
        (pf.NormLinf(), "call fista"),
        (pf.NormL0(), "call ista"),
        (pf.NormLinf() + pf.TotalVariation1D(), "call primal_dual"),
    ],
)
def test_other_functions_are_sent_elsewhere(penalty, advice):
    with pytest.raises(ValueError, match=f"not {type(penalty).__name__}; .*{advice}"):
        pf.fit(*problem({}), 0.1, penalty=penalty)
