"""Estimators for scikit-learn. They need the extra ``sklearn``."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the estimators need scikit-learn: pip install scikit-learn", name=error.name
    ) from error

from proxfast.estimators._coder import SparseCoder
from proxfast.estimators._elastic_net import ElasticNet, Lasso, MultiTaskLasso
from proxfast.estimators._elastic_net_cv import ElasticNetCV, LassoCV
from proxfast.estimators._logistic import (
    SparseLogisticRegression,
    SparseLogisticRegressionCV,
)
from proxfast.estimators._regressors import GroupLasso, SparsePoissonRegression

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GroupLasso",
    "Lasso",
    "LassoCV",
    "MultiTaskLasso",
    "SparseCoder",
    "SparseLogisticRegression",
    "SparseLogisticRegressionCV",
    "SparsePoissonRegression",
]
