"""The judge of certificates measures the error of a spoilt fit."""

from types import SimpleNamespace

import cvxpy as cp
import family_reference
import numpy as np
import pytest

import proxfast as pf
import regression_reference
from hunt.judge import Judge, is_refuted
from hunt.problems import Problem

FAMILIES = family_reference.KINDS
LEAST_SQUARES = regression_reference.option_sets(60, 12)

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the judge needs a real long double"
)


def claim(model, coef):
    """Return the model with other coefficients, and the claim that they are optimal."""
    return SimpleNamespace(
        coef=coef, intercept=model.intercept, alpha=model.alpha, gap=1e-8
    )


def assert_measures_errors(X, y, options, objective):
    """Check the judge, who sees only the spoilt fit, against another reference."""
    model = pf.fit(X, y, 0.02, tol=1e-12, **options)
    judge = Judge(Problem("test", X, y, options))
    lower, upper = options.get("bounds", (-np.inf, np.inf))
    dropped = np.where(abs(model.coef) == abs(model.coef).max(), 0, model.coef)
    assert not is_refuted(model, *judge.errors([model]))
    for coef in (0.998 * model.coef, dropped):
        spoilt = claim(model, np.clip(coef, lower, upper))
        true_gap = 1 - objective(model) / objective(spoilt)
        for use_clarabel in (False, True):
            (error,) = judge.errors([spoilt], use_clarabel)
            assert is_refuted(spoilt, error)
            assert error == pytest.approx(true_gap, rel=0.01)


@pytest.mark.parametrize("name", LEAST_SQUARES)
def test_a_false_certificate_of_least_squares_is_caught(name):
    X, y = regression_reference.problem()
    options = dict(LEAST_SQUARES[name])
    if "bounds" in options:
        lower, upper = options["bounds"]
        options["bounds"] = (
            -np.inf if lower is None else lower,
            np.inf if upper is None else upper,
        )
    objective = regression_reference.Objective(X, y, **options)
    assert_measures_errors(X, y, options, objective)


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_false_certificate_of_any_family_is_caught(name, extras):
    options = FAMILIES[name]
    X, y = family_reference.problem(options)
    if extras:
        options = options | family_reference.row_options(options)
        options |= {"standardize": True, "l1_ratio": 0.5}
    objective = family_reference.Objective(X, y, 0.02, **options)
    assert_measures_errors(X, y, options, objective)


def test_a_fit_outside_its_bounds_is_caught():
    X, y = regression_reference.problem()
    model = pf.fit(X, y, 0.02)
    judge = Judge(Problem("test", X, y, {"bounds": (0, np.inf)}))
    assert is_refuted(model, *judge.errors([model]))


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize(
    ("family", "slope"), [("gamma", False), ("gamma", True), ("gaussian", True)]
)
def test_a_false_certificate_of_gamma_or_slope_is_caught(family, slope, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 8)) * rng.uniform(0.5, 2, 8)
    y = rng.gamma(5, np.exp(X[:, :4] @ (0.3 / X.std(axis=0)[:4])))
    weights = np.linspace(2, 0.1, 8) if slope else np.ones(8)
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": True}
    judge = Judge(
        Problem("test", X, y, options | ({"slope": weights} if slope else {}))
    )

    coef, intercept = cp.Variable(8), cp.Variable()
    eta, scaled = X @ coef + intercept, cp.multiply(X.std(axis=0), coef)
    rows = cp.square(y - eta) / 2
    if family == "gamma":
        rows = cp.multiply(y, cp.exp(-eta)) + eta - np.log(y) - 1
    penalty = l1_ratio * cp.dotsort(cp.abs(scaled), weights)
    penalty += (1 - l1_ratio) * cp.sum_squares(scaled) / 2
    objective = cp.mean(rows) + 0.1 * penalty
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    least, best = objective.value, coef.value
    model = SimpleNamespace(intercept=intercept.value, alpha=0.1)
    assert judge.errors([claim(model, best)])[0] < 1e-6
    for spoilt in (0.95 * best, np.r_[0, best[1:]]):
        coef.value = spoilt
        (error,) = judge.errors([claim(model, spoilt)])
        assert error == pytest.approx(1 - least / objective.value, rel=0.01)


@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf)])
def test_a_false_certificate_of_sparse_groups_is_caught(bounds):
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((60, 8)), np.arange(8) // 4
    y = X @ [1, 0.5, 0, -1, 0.4, 0, 0, 0] + rng.standard_normal(60)
    options = {"feature_groups": labels, "sparse_groups": (0.5, np.array([1, 2]))}
    options |= {"bounds": bounds, "fit_intercept": False}
    judge = Judge(Problem("test", X, y, options))

    coef = cp.Variable(8, nonneg=bounds[0] == 0)
    penalty = cp.norm1(coef) + cp.norm(coef[:4]) + 2 * cp.norm(coef[4:])
    objective = cp.sum_squares(y - X @ coef) / 120 + 0.05 * penalty
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    least, best = objective.value, coef.value
    model = SimpleNamespace(intercept=0, alpha=0.1)
    assert judge.errors([claim(model, best)])[0] < 1e-6
    for spoilt in (0.95 * best, np.r_[0, best[1:]]):
        coef.value = spoilt
        (error,) = judge.errors([claim(model, spoilt)])
        assert error == pytest.approx(1 - least / objective.value, rel=0.01)


@pytest.mark.parametrize("alpha", [0.09, 100])
def test_a_false_certificate_of_the_fused_lasso_is_caught(alpha, rng):
    X = rng.standard_normal((40, 8))
    y = X[:, 2:5].sum(axis=1) + rng.standard_normal(40)
    judge = Judge(Problem("test", X, y, {"fused": (0.5, 1)}))
    right, wrong = (pf.fit(X, y, a, penalty=pf.FusedLasso(0.5)) for a in (0.1, alpha))
    wrong.alpha = 0.1
    assert judge.errors([right])[0] < 1e-9
    assert judge.errors([wrong])[0] > 1e-5
