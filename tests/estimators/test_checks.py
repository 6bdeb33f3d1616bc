"""scikit-learn's own checks, with no expected failures."""

import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from proxfast import estimators

# Short grids keep the searches quick.
SETTINGS = {
    "LassoCV": {"alphas": 5},
    "ElasticNetCV": {"alphas": 5},
    "LogisticRegressionCV": {"Cs": 3, "cv": 3},
    "MultiTaskElasticNetCV": {"alphas": 5},
    "MultiTaskLassoCV": {"alphas": 5},
    "SparseLogisticRegressionCV": {"alphas": 5, "cv": 3},
}
CODER = estimators.SparseCoder(transform_algorithm="lasso_cd", transform_alpha=0.1)
# The checks cannot make a Cox model's y, so test_cox.py runs them on those.
CLASSES = [n for n in estimators.__all__ if n[0].isupper() and "Cox" not in n]
ALL = [getattr(estimators, n)(**SETTINGS.get(n, {})) for n in CLASSES]


@estimator_checks.parametrize_with_checks([*ALL, CODER])
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ALL, ids=CLASSES)
def test_column_names(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)


@estimator_checks.parametrize_with_checks([CODER])
def test_check_with_a_dictionary(estimator, check, rng):
    def run(p):
        check(clone(estimator).set_params(dictionary=rng.normal(size=(7, p))))

    try:
        run(3)
    except (ValueError, AssertionError) as error:
        # Each check makes its own data, whose width the refusal reveals.
        width = re.search(
            r"X has (\d+) features, but the", f"{error} {error.__cause__}"
        )
        if width is None:
            raise
        run(int(width[1]))


def test_the_default_dictionary_soft_thresholds():
    code = clone(CODER).transform([[1.0, -0.05, -2.0]])
    np.testing.assert_allclose(code, [[0.9, 0, -1.9]])
