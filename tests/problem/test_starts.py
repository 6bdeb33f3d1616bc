"""Fits that begin from a smaller problem must end at the whole problem's optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import Objective, loss, problem
from ridge_reference import assert_ridge_optimum

import proxfast as pf

pytestmark = pytest.mark.usefixtures("one_blas_thread")
FAMILIES = ["logistic", "poisson", "gamma", "multinomial"]
TALL = 16_000, 5


def row_and_column_options(name, n, p, rng):
    weights = {"sample_weight": rng.integers(0, 4, n)}
    factors = {"penalty_factor": rng.uniform(0.5, 2, p)}
    return {
        "plain": {},
        "no intercept": {"fit_intercept": False},
        "standardize": {"standardize": True},
        "together": weights | factors | {"offset": 0.3 * rng.standard_normal(n)},
    }[name]


def assert_ridge_by(route, X, y, alpha, **options):
    model = pf.fit(X, y, alpha, l1_ratio=0, **options)
    assert route in model.work["route"]
    assert_ridge_optimum(X, y, model, **options)
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_subsample(family):
    X, y = problem({"family": family}, *TALL)
    assert_ridge_by("subsample", X, y, 1e-3, family=family)
    lasso = pf.fit(X, y, 0.01, family=family)
    assert "subsample" in lasso.work["route"]
    assert Objective(X, y, family=family).kkt_violation(lasso) < 1e-3


@pytest.mark.parametrize("name", ["no intercept", "standardize", "together"])
def test_subsample_with_options(name, rng):
    X, y = problem({"family": "poisson"}, 24_000, 5)
    options = row_and_column_options(name, *X.shape, rng)
    assert_ridge_by("subsample", X, y, 1e-3, family="poisson", **options)


def test_a_subsample_of_sorted_or_periodic_rows_has_both_classes():
    X, y = problem({"family": "logistic"}, *TALL)
    order = np.argsort(y)
    assert_ridge_by("subsample", X[order], y[order], 1e-3, family="logistic")
    assert_ridge_by("subsample", X, np.arange(len(y)) % 2, 1e-3, family="logistic")


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
def test_a_rare_class_is_kept(family, rng):
    X, common = problem({"family": "logistic"}, *TALL)
    rare, sampled = 2 if family == "multinomial" else 1, set()
    for count in 1, 2, 3, 5, 8, 30:
        y = common * (rare - 1)
        y[rng.choice(len(y), count, replace=False)] = rare
        model = pf.fit(X, y, 1e-3, l1_ratio=0, family=family)
        assert list(model.classes) == list(range(rare + 1))
        assert_ridge_optimum(X, y, model, family=family)
        sampled.add("subsample" in model.work["route"])
    assert sampled == {False, True}


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("alpha", [0, 1e-6])
def test_rare_dummy_columns_are_kept(alpha, standardize, rng):
    # Tall enough that Hessians come from a sample too.
    X, y = problem({"family": "logistic"}, 40_000, 5)
    dummies = np.zeros((len(y), 12))
    for level, rows in enumerate(rng.choice(len(y), (12, 4), replace=False)):
        dummies[rows, level], y[rows] = 1, [0, 1, 1, 1]
    X, options = np.c_[X, dummies], {"family": "logistic", "standardize": standardize}
    model = pf.fit(X, y, alpha, l1_ratio=0, **options)
    assert_ridge_optimum(X, y, model, **options)
    assert model.coef.all()
    # Without a penalty, a level that is sampled once separates the sample.
    assert "subsample" in model.work["route"] or alpha == 0


def test_a_separable_subsample_is_no_error(rng):
    X = rng.standard_normal(TALL)
    y = (X[:, 0] > 0).astype(int)
    y[np.abs(X[:, 0]).argmax()] ^= 1
    model = pf.fit(X, y, 0, family="logistic")
    assert_ridge_optimum(X, y, model, family="logistic")


@pytest.mark.parametrize("family", FAMILIES)
def test_row_space(family):
    X, y = problem({"family": family}, 30, 80)
    assert_ridge_by("row space", X, y, 0.01, family=family)
    path = pf.fit_path(X, y, [1, 0.1, 1e-3], l1_ratio=0, family=family)
    assert "row space" in path.work["route"]
    for model in path:
        assert_ridge_optimum(X, y, model, family=family)


@pytest.mark.parametrize("name", ["no intercept", "standardize", "together"])
def test_row_space_with_options_and_repeated_rows(name, rng):
    X, y = problem({"family": "logistic"}, 30, 80)
    X[20:] = X[:10]
    options = row_and_column_options(name, *X.shape, rng)
    assert_ridge_by("row space", X, y, 0.01, family="logistic", **options)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_row_space_cv_errors_are_those_of_refits():
    options, alphas = {"family": "logistic", "l1_ratio": 0, "tol": 1e-12}, [1, 0.1]
    X, y = problem(options, 30, 80)
    labels = np.arange(30) % 3
    cv = pf.fit_cv(X, y, alphas, cv=labels, **options)
    assert "row space" in cv.path.work["route"]
    for fold, index in np.ndindex(3, 2):
        out = labels == fold
        model = pf.fit(X[~out], y[~out], alphas[index], **options)
        assert_ridge_optimum(X[~out], y[~out], model, family="logistic")
        eta = X[out] @ model.coef[:, None] + model.intercept
        deviance = 2 * loss(options, y[out], np.ones(10), eta)
        assert cv.fold_errors[fold, index] == pytest.approx(deviance, rel=1e-5)


@pytest.mark.parametrize("name", ["plain", "no intercept", "standardize", "together"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_shares_one_row_space(family, name, rng):
    X, y = problem({"family": family}, 30, 80)
    Y = np.column_stack([y, y[::-1], np.roll(y, 7)])
    options = row_and_column_options(name, *X.shape, rng) | {"family": family}
    if family == "multinomial":
        options.pop("offset", None)
    batch = pf.fit_batch(X, Y, [1, 0.01, 1e-4], l1_ratio=0, **options)
    assert "row space" in batch.work["route"]
    for model, own in zip(batch, Y.T, strict=True):
        assert_ridge_optimum(X, own, model, **options)


def test_a_problem_without_a_solution_spoils_no_other_in_the_row_space():
    X, y = problem({"family": "poisson"}, 30, 80)
    with pytest.warns(pf.ConvergenceWarning):
        batch = pf.fit_batch(X, np.c_[0 * y, y], 0.1, l1_ratio=0, family="poisson")
    assert batch.converged.tolist() == [False, True]
    assert_ridge_optimum(X, y, batch[1], family="poisson")


@pytest.mark.parametrize("name", ["plain", "no intercept", "standardize", "together"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_sparse_path_has_a_row_space_too(family, name, rng):
    X, y = problem({"family": family}, 30, 200)
    X = X * (rng.random(X.shape) < 0.2) * 10 ** rng.uniform(-1, 1, 200)
    X[0] += 1  # so that no column is constant
    options = row_and_column_options(name, *X.shape, rng) | {"family": family}
    if family == "multinomial":
        options.pop("offset", None)
    path = pf.fit_path(sp.csr_array(X), y, [1, 0.1, 1e-3], l1_ratio=0, **options)
    assert "row space" in path.work["route"]
    assert path.work["steps"] <= 3
    for model in path:
        assert_ridge_optimum(X, y, model, **options)


def test_a_wide_grid_ends_by_the_columns_that_span_the_rows(rng):
    X, y = rng.standard_normal((20, 60)), rng.standard_normal(20)
    X[:, 30:] *= 1e-6
    variances = np.sort(X.var(axis=0))
    path = pf.fit_path(X, y, 5, l1_ratio=0)
    assert path.alphas[-1] == pytest.approx(
        1e-5 * (variances[40] + variances[:40].sum() / 20)
    )
    least_norm = np.linalg.pinv(X - X.mean(axis=0)) @ (y - y.mean())
    assert path[-1].coef == pytest.approx(least_norm, abs=1e-3)
