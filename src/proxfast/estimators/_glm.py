"""scikit-learn's generalised linear models, with an L1 share in their penalty."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score

from proxfast import families
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate
from proxfast.estimators._base import LinearEstimator, SelectsFeatures
from proxfast.regression._fit import fit

FAMILY_OF_POWER = {0.0: "gaussian", 1.0: "poisson", 2.0: "gamma"}


class PowerVariance(SelectsFeatures, RegressorMixin, LinearEstimator):
    """A model whose variance is a power of its mean. But for 0, the link is the log."""

    power: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = bool(np.any(self.power != 0))
        return tags

    def _family(self) -> Any:
        return FAMILY_OF_POWER.get(self.power) or families.Tweedie(self.power)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a vector y. For rates, the exposures are the `sample_weight`."""
        family = self._family()
        X, y, options = self._problem(X, y, sample_weight, y_numeric=True)
        options |= {"l1_ratio": self.l1_ratio, "start": self._start()}
        self._keep(fit(X, y, self.alpha, family=family, **options))
        return self

    def predict(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the mean: under the log link, ``exp(X @ coef_ + intercept_)``."""
        eta = self._linear_predictor(X, unseen)
        return np.asarray(np.exp(eta)) if self.power else eta

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return D², the share of the null model's deviance that is explained."""
        X, y, weights = _gate.rows(X, y, sample_weight)
        mean = self.predict(X)
        return float(d2_tweedie_score(y, mean, sample_weight=weights, power=self.power))


class _FixedPower(PowerVariance):
    """The parameters of a model whose class sets the power."""

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups


class PoissonRegressor(_FixedPower):
    """Poisson regression with a log link, in place of scikit-learn's.

    With μᵢ = exp(b₀ + xᵢ·β), this minimises::

        Σ (μᵢ − yᵢ·log μᵢ)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty.
    fit_intercept, max_iter, tol, warm_start
        As in `ElasticNet`.
    solver, verbose
        Ignored: they only steer scikit-learn's solver.
    l1_ratio : float, default 0.0
        From 0, the ridge of scikit-learn, to 1, the lasso.
    standardize, penalty_factor, feature_groups
        As in `proxfast.fit`.

    Attributes
    ----------
    coef_ : ndarray, shape (p,)
    intercept_, gap_, n_iter_
        As in `ElasticNet`.

    Examples
    --------
    >>> PoissonRegressor(alpha=0).fit([[0], [0], [1]], [1, 3, 6]).predict([[1]]).round()
    array([6.])
    """

    power = 1.0


class GammaRegressor(_FixedPower):
    """Gamma regression with a log link, in place of scikit-learn's.

    With μᵢ = exp(b₀ + xᵢ·β), this minimises::

        Σ (yᵢ/μᵢ + log μᵢ)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    The parameters and attributes are those of `PoissonRegressor`.
    """

    power = 2.0


class TweedieRegressor(PowerVariance):
    """Regression with a variance of μ to some power, in place of scikit-learn's.

    With d the unit deviance of that power, this minimises::

        Σ d(yᵢ, μᵢ)/(2n) + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    power : float, default 0.0
        0 for least squares, 1 for Poisson, 2 for gamma, or between 1 and 2 for
        amounts that are often exactly zero.
    link : {"auto", "identity", "log"}, default "auto"
        It must be the identity for a power of 0, and otherwise the log.
    alpha, fit_intercept, solver, max_iter, tol, warm_start, verbose
        As in `PoissonRegressor`.
    l1_ratio, standardize, penalty_factor, feature_groups
        Likewise.

    Attributes
    ----------
    coef_, intercept_, gap_, n_iter_
        As in `PoissonRegressor`.
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: Any = None,
    ) -> None:
        self.power = power
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.link = link
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups

    def _family(self) -> Any:
        power: Any = self.power
        if not (isinstance(power, Real) and (power == 0 or 1 <= float(power) <= 2)):
            raise ValueError(f"power must be 0, or from 1 to 2, not {power!r}")
        link = _scalars.one_of(self.link, "link", ("auto", "identity", "log"))
        if link not in ("auto", own := "log" if power else "identity"):
            raise ValueError(
                f'link="{link}" is not supported for power={power}, which takes "{own}"'
            )
        return super()._family()
