"""Estimators for scikit-learn. They need the extra ``sklearn``."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the estimators need scikit-learn: pip install scikit-learn", name=error.name
    ) from error

from proxfast import _help
from proxfast.estimators._coder import SparseCoder, sparse_encode
from proxfast.estimators._cox import CoxRegression, CoxRegressionCV
from proxfast.estimators._elastic_net import (
    ElasticNet,
    Lasso,
    MultiTaskElasticNet,
    MultiTaskLasso,
)
from proxfast.estimators._elastic_net_cv import (
    ElasticNetCV,
    LassoCV,
    MultiTaskElasticNetCV,
    MultiTaskLassoCV,
)
from proxfast.estimators._glm import GammaRegressor, PoissonRegressor, TweedieRegressor
from proxfast.estimators._logistic import (
    SparseLogisticRegression,
    SparseLogisticRegressionCV,
)
from proxfast.estimators._logistic_c import LogisticRegression, LogisticRegressionCV
from proxfast.estimators._path import enet_path, lasso_path
from proxfast.estimators._quantile import QuantileRegressor
from proxfast.estimators._regressors import GroupLasso, SparsePoissonRegression
from proxfast.estimators._ridge import Ridge, RidgeCV

__all__ = [
    "CoxRegression",
    "CoxRegressionCV",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "GroupLasso",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "SparseCoder",
    "SparseLogisticRegression",
    "SparseLogisticRegressionCV",
    "SparsePoissonRegression",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
    "sparse_encode",
]

_help.hide_types(globals()[name] for name in __all__)
