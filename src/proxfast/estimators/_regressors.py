"""Regressors that scikit-learn lacks: the group lasso, and sparse counts."""

from typing import Any, Self

from numpy.typing import ArrayLike

from proxfast.estimators._base import LinearRegressor
from proxfast.estimators._glm import PowerVariance
from proxfast.regression._fit import fit


class GroupLasso(LinearRegressor):
    """Least squares that keeps or drops whole groups of features.

    With v the penalty factors, this minimises::

        ‖y − b₀ − Xβ‖²/(2n)
            + alpha·Σ v_g·(l1_ratio·√size_g·‖β_g‖₂ + (1 − l1_ratio)·‖β_g‖²/2)

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty.
    feature_groups : array_like, shape (p,), optional
        A label for each column, in their order. Without it, this is the lasso.
    l1_ratio, fit_intercept, standardize, penalty_factor
        As in `proxfast.fit`.
    warm_start, tol, max_iter
        As in `ElasticNet`.

    Attributes
    ----------
    coef_ : ndarray, shape (p,)
    intercept_, gap_, n_iter_
        As in `ElasticNet`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        feature_groups: ArrayLike | None = None,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100_000,
        warm_start: bool = False,
    ) -> None:
        self.alpha = alpha
        self.feature_groups = feature_groups
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a vector y."""
        X, y, options = self._problem(X, y, sample_weight, y_numeric=True)
        options |= {"l1_ratio": self.l1_ratio, "start": self._start()}
        self._keep(fit(X, y, self.alpha, **options))
        return self


class SparsePoissonRegression(PowerVariance):
    """Poisson regression with a log link, and L1 and L2 penalties.

    With ηᵢ = b₀ + xᵢ·β, this minimises::

        Σ (exp(ηᵢ) − yᵢ·ηᵢ)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    alpha : float, default 0.01
        The strength of the penalty.
    l1_ratio, fit_intercept, standardize, penalty_factor, feature_groups
        As in `proxfast.fit`.
    warm_start, tol, max_iter
        As in `ElasticNet`.

    Attributes
    ----------
    coef_ : ndarray, shape (p,)
    intercept_, gap_, n_iter_
        As in `ElasticNet`.
    """

    power = 1.0

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 100_000,
        warm_start: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
