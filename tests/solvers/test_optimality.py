"""The measures of optimality, away from the optimum, against their formulas."""

import numpy as np
import pytest

import proxfast as pf
from reference import assert_close, lasso, lasso_terms, shrink, user_function

X, y, lam = lasso()
f, g = lasso_terms()
x = shrink(X[0], 0.5)
slope = X.T @ (X @ x - y)


def test_gradient_mapping():
    expected = (x - shrink(x - 0.01 * slope, 0.01 * lam)) / 0.01
    assert_close(pf.gradient_mapping(f, g, x, 0.01), expected, 1e-13)


def test_kkt_violation_with_weights():
    limit = lam * np.linspace(0, 2, 20)
    distances = np.where(x == 0, abs(slope) - limit, abs(slope + limit * np.sign(x)))
    assert_close(pf.kkt_violation(f, pf.NormL1(1, limit), x), distances.max(), 1e-13)


def test_kkt_violation_at_zero():
    assert_close(pf.kkt_violation(f, g, np.zeros(20)), 9 * lam, 1e-13)


def test_kkt_violation_of_a_smooth_penalty():
    violation = pf.kkt_violation(f, pf.SquaredNormL2(3), x)
    assert_close(violation, abs(slope + 3 * x).max(), 1e-13)


def test_kkt_violation_needs_a_subdifferential():
    with pytest.raises(TypeError, match="gradient_mapping"):
        pf.kkt_violation(f, user_function(prox=lambda v, step: v), x)


@pytest.mark.parametrize("point", [None, y, x + np.nan])
def test_bad_point(point):
    with pytest.raises(ValueError, match=r"^x must"):
        pf.kkt_violation(f, g, point)
    with pytest.raises(ValueError, match=r"^x must"):
        pf.gradient_mapping(f, g, point, 1)
