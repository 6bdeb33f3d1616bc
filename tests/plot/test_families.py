"""Plots of real fits with classes."""

import numpy as np
import pytest
from family_reference import problem

import proxfast as pf


@pytest.mark.parametrize("output", [None, 2])
def test_a_multinomial_path(ax, output):
    X, y = problem({"family": "multinomial"})
    path = pf.fit_path(X, y, 8, family="multinomial")
    path.plot(ax, labels=[2], output=output)
    coef = np.array([model.coef[:, 2] * X[:, 2].std() for model in path])
    expected = np.linalg.norm(coef, axis=1) if output is None else coef[:, output]
    np.testing.assert_allclose(ax.lines[1].get_data(), [path.alphas, expected])


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("relax", [False, True])
def test_an_auc_curve(ax, relax):
    X, y = problem({"family": "logistic"}, 30)
    cv = pf.fit_cv(X, y, 8, cv=3, family="logistic", scoring="auc", relax=relax)
    ((points, _, _),) = cv.plot(ax).containers
    np.testing.assert_array_equal(points.get_data(), [cv.path.alphas, cv.mean_error])
    assert ax.get_ylabel() == "cross-validated 1 − AUC"
