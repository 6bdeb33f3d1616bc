"""Agreement with a published path, the splitting solvers and CVXPY."""

import numpy as np
import pytest
from family_reference import Objective
from sklearn.datasets import load_diabetes

import proxfast as pf
from reference import assert_close


def test_diabetes_path():
    """Efron, Hastie, Johnstone and Tibshirani (2004)."""
    X, y = load_diabetes(return_X_y=True)
    coef = pf.fit_path(X, y, np.r_[np.geomspace(3, 1e-4, 2000), 0]).coef.toarray()
    changes = np.diff((coef != 0).astype(int), axis=0)
    rows, columns = changes.nonzero()
    events = changes[rows, columns] * (columns + 1)
    assert events.tolist() == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, -7, 7]
    assert round(np.abs(coef[-1]).sum(), 1) == 3460.0


def test_splitting_solvers(data, solve):
    X, y = data
    result = solve(pf.LeastSquaresLoss(X, y), pf.NormL1(0.2 * len(y)), tol=1e-12)
    assert_close(pf.fit(X, y, 0.2, fit_intercept=False).coef, result.x, 1e-8)


def test_cvxpy(data, options):
    objective = Objective(*data, **options)
    for alpha in (0.5, 0.01):
        model = pf.fit(*data, alpha, **options)
        assert objective(model) == pytest.approx(objective.least(alpha), rel=1e-6)
