"""scikit-learn's quantile regression."""

from typing import Any, Self

from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast.estimators._base import LinearRegressor
from proxfast.families import Quantile
from proxfast.regression._fit import fit


class QuantileRegressor(LinearRegressor):
    """Exact quantile regression with a lasso, in place of scikit-learn's.

    With rᵢ = yᵢ − b₀ − xᵢ·β and q the quantile, this minimises::

        Σ max(q·rᵢ, (q − 1)·rᵢ)/n + alpha·‖β‖₁

    Parameters
    ----------
    quantile : float, default 0.5
        Above 0 and below 1.
    alpha : float, default 1.0
        The strength of the penalty.
    fit_intercept : bool, default True
        Whether to fit b₀.
    solver, solver_options
        Ignored: they only steer scikit-learn's solver.

    Attributes
    ----------
    coef_ : ndarray, shape (p,)
    intercept_, gap_, n_iter_
        As in `ElasticNet`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 400, 6, 8]
    >>> QuantileRegressor(alpha=0).fit(X, y).coef_.round(9)
    array([2.])
    """

    # Tells `SelectFromModel` to keep the support, not what is above the mean.
    penalty = "l1"

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: dict[str, Any] | None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options

    def _accuracy(self) -> dict[str, Any]:
        return {}

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a vector y."""
        if not 0 < _scalars.number(self.quantile, "quantile") < 1:
            raise ValueError(
                f"quantile must be above 0 and below 1, not {self.quantile}"
            )
        X, y, options = self._problem(X, y, sample_weight, y_numeric=True)
        self._keep(fit(X, y, self.alpha, family=Quantile(self.quantile), **options))
        return self
