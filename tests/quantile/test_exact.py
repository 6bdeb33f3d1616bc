"""Quantile fits are optimal, by CVXPY, HiGHS and quantreg, and their gaps are true."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from quantile_reference import Objective
from sklearn import linear_model

import proxfast as pf
from hunt import quantile as hunt
from proxfast import estimators
from proxfast.families import Quantile

# Brownlee's stack loss data: air flow, water temperature, acid and the loss.
STACK = np.reshape([
    80, 27, 89, 42, 80, 27, 88, 37, 75, 25, 90, 37, 62, 24, 87, 28, 62, 22, 87, 18,
    62, 23, 87, 18, 62, 24, 93, 19, 62, 24, 93, 20, 58, 23, 87, 15, 58, 18, 80, 14,
    58, 18, 89, 14, 58, 17, 88, 13, 58, 18, 82, 11, 58, 19, 93, 12, 50, 18, 89, 8, 50,
    18, 86, 7, 50, 19, 72, 8, 50, 19, 79, 8, 50, 20, 80, 9, 56, 20, 82, 15, 70, 20,
    91, 15
], (21, 4))  # fmt: skip
# q, alpha, the intercept and coefficients, from `rq.fit.br` of quantreg 6.1. The lasso
# is the rows ±n·alpha·I.
QUANTREG = [
    (0.25, 0, -36, 0.5, 1, 0),
    (0.5, 0, -39.6898550725, 0.831884057971, 0.573913043478, -0.0608695652174),
    (0.8, 0, -58.5479452055, 0.808219178082, 1.27397260274, 0.0342465753425),
    (0.25, 0.3, -34.2183098592, 0.75, 0.408450704225, -0.0422535211268),
    (0.5, 0.3, -41.6147403685, 0.850083752094, 0.507537688442, -0.035175879397),
    (0.8, 0.3, -48, 1.125, 0, 0),
]


def data(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :3] @ [2, -1, 0.5] + rng.standard_t(2, n)


def assert_optimal(X, y, q, alpha, **options):
    model = pf.fit(X, y, alpha, family=Quantile(q), **options)
    objective = Objective(X, y, q, alpha, **options)
    best = objective.rival()
    assert model.converged
    assert not list(objective.faults(model, best))
    assert best - model.objective < 1e-3 * model.gap_scale
    return model


@pytest.mark.parametrize("row", QUANTREG)
def test_quantreg(row):
    model = pf.fit(STACK[:, :3], STACK[:, 3], row[1], family=Quantile(row[0]))
    assert_allclose([model.intercept, *model.coef], row[2:], rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
@pytest.mark.parametrize("more", [{}, {"fit_intercept": False}, {"alpha": 0}])
def test_the_estimator_agrees_with_highs(convert, more):
    (X, y), given = data(120, 8), {"quantile": 0.3, "alpha": 0.05} | more
    weights = np.linspace(0.5, 2, 120)
    ours, theirs = (
        module.QuantileRegressor(**given).fit(convert(X), y, weights)
        for module in (estimators, linear_model)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


@pytest.mark.parametrize("shape", [(900, 5), (25, 170)], ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("alpha", [1e-6, 0.02])
def test_cvxpy(shape, l1_ratio, alpha):
    assert_optimal(*data(*shape), 0.8, alpha, l1_ratio=l1_ratio)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_problems(seed):
    assert hunt.examine(seed) == []


@pytest.mark.filterwarnings("ignore::proxfast.ConvergenceWarning")
@pytest.mark.parametrize("shape", [(900, 5), (30, 60)], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.3}, {"bounds": (0, 1)}], ids=str
)
def test_truncated_solves_give_true_bounds(shape, options):
    X, y = data(*shape)
    objective, gaps = Objective(X, y, 0.3, 0.02, **options), []
    best = objective.rival()
    for steps in 1, 2, 4, 6, 9:
        model = pf.fit(X, y, 0.02, family=Quantile(0.3), max_iter=steps, **options)
        assert model.n_iter <= steps
        assert not list(objective.faults(model, best))
        gaps.append(model.gap)
    assert gaps[0] > 1e-3
    model.gap, model.coef = 1e-6, 0.9 * model.coef
    assert "false certificate" in dict(objective.faults(model, best))


def test_the_size_of_an_outlier_does_not_matter():
    X, y = data(900, 5)
    signs = np.resize([1, -1, 1], 90)
    near, far = (
        pf.fit(X, np.r_[size * signs, y[90:]], 0.01, family=Quantile(0.5))
        for size in (100, 1e12)
    )
    assert_allclose(far.coef, near.coef, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_and_means_do_not_matter(unit):
    X, y = data(101, 5)
    plain = pf.fit(X, y, 0.02, family=Quantile(0.5))
    other = pf.fit(X + 1e6, (y + 1e6) * unit, 0.02, family=Quantile(0.5))
    assert_allclose(other.coef / unit, plain.coef, atol=1e-8)


def test_near_twins_without_a_penalty():
    X, y = data(200, 4)
    twins = np.c_[X[:, 1:], X[:, 1] + 3e-9 * X[:, 0]]
    apart, close = (pf.fit(each, y, 0, family=Quantile(0.5)) for each in (X, twins))
    assert_allclose(close.objective, apart.objective, rtol=1e-6)


def test_no_penalty_fits_every_row_of_wide_data():
    X, y = data(30, 5000)
    model = pf.fit(X, y, 0, family=Quantile(0.5))
    assert_allclose(model.predict(X), y, atol=1e-10)
    assert len(model.selected) < 200


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("first", [1, 0])
def test_the_largest_alpha_gives_an_empty_model(is_tied, l1_ratio, first):
    X, y = data(101, 6)
    y = y.round() if is_tied else y
    options = {"l1_ratio": l1_ratio, "penalty_factor": [first, 1, 1, 1, 1, 1]}
    options["family"] = Quantile(0.5)
    path = pf.fit_path(X, y, 2, alpha_min_ratio=0.6 if is_tied else 0.999, **options)
    for model in path[0], pf.fit(X, y, path.alphas[0], **options):
        assert model.selected == ([] if first else [0])
    assert len(path[1].selected) > len(path[0].selected)


def test_a_constant_y():
    model = pf.fit(data(20, 3)[0], np.full(20, 7.0), 0, family=Quantile(0.2))
    assert (model.selected, model.intercept, model.gap) == ([], 7, 0)


def test_work():
    (X, y), family = data(5000, 30), Quantile(0.8)
    cold = pf.fit(X, y, 0.003, family=family)
    warm = pf.fit(X, y, 0.003, family=family, start=cold)
    assert warm.work["steps"] < cold.work["steps"] <= 40
    assert cold.work["passes"] <= 3
    work = pf.fit_path(*data(60, 1000), 10, family=family).work
    assert work["steps"] <= 400
    assert work["passes"] <= 27


@pytest.mark.parametrize("bound", [1e3, 1e8, 1e30])
def test_a_far_bound_changes_nothing(bound):
    X, y = data(101, 5)
    bounded = pf.fit(X, y, 0.02, family=Quantile(0.5), bounds=(-bound, bound))
    assert_allclose(bounded.coef, pf.fit(X, y, 0.02, family=Quantile(0.5)).coef)


def test_a_far_bound_still_holds():
    X, y = data(101, 5)
    y[:3], X[:, 4] = 1e9, np.arange(101) < 3
    assert pf.fit(X, y, 0, family=Quantile(0.5), bounds=(None, 1e6)).coef[4] == 1e6
