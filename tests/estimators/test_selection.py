"""`SelectFromModel` keeps the support."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel

from proxfast import estimators

TARGETS = {
    "numbers": lambda eta: eta,
    "counts": lambda eta: np.round(np.exp(eta / 4)),
    "two": lambda eta: eta > 0,
    "three": lambda eta: np.digitize(eta, [-2, 2]),
}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(200, 6))
    return X, X @ [4, -2, 1, 0.5, 0, 0] + rng.normal(size=200)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (estimators.GroupLasso(0.2, feature_groups=list("aabbcc")), "numbers"),
        (estimators.LassoCV(alphas=[0.3, 0.2]), "numbers"),
        (estimators.ElasticNetCV(alphas=[0.2], l1_ratio=[0.1, 1]), "numbers"),
        (estimators.SparsePoissonRegression(0.1), "counts"),
        (estimators.SparseLogisticRegression(0.03), "two"),
        (estimators.SparseLogisticRegression(0.06, l1_ratio=0.7), "three"),
        (estimators.SparseLogisticRegressionCV(alphas=[0.03], l1_ratio=[0, 1]), "two"),
    ],
    ids=str,
)
def test_the_support_is_kept(model, target, data):
    X, eta = data
    selector = SelectFromModel(model).fit(X, TARGETS[target](eta))
    sizes = np.abs(np.atleast_2d(selector.estimator_.coef_)).sum(axis=0)
    assert sizes.min() == 0 < sizes[sizes < sizes.mean()].max()
    assert_array_equal(selector.get_support(), sizes > 0)


def test_ridge_has_no_support_to_keep(data):
    X, eta = data
    ridge = estimators.SparseLogisticRegression(l1_ratio=0)
    assert list(SelectFromModel(ridge).fit(X, eta > 0).get_support(True)) == [0, 1]


def test_an_elastic_net_selects_as_scikit_learns_does(data):
    ours, theirs = (
        SelectFromModel(module.ElasticNet(0.2)).fit(*data).get_support()
        for module in (estimators, linear_model)
    )
    assert_array_equal(ours, theirs)
