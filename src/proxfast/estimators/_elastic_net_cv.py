"""scikit-learn's cross-validated least-squares estimators."""

from typing import Any, Self

from numpy.typing import ArrayLike

from proxfast.estimators import _translate
from proxfast.estimators._base import LinearRegressor
from proxfast.estimators._path import enet_path, lasso_path
from proxfast.estimators._search import Search


class _LeastSquaresSearch(LinearRegressor, Search):
    """A least-squares model, chosen by its mean squared error."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit. Metadata routing sends `params` to `cv`."""
        X, target, options = self._problem(X, y, sample_weight, params, y_numeric=True)
        folds = self._folds(X, target, sample_weight, params)
        model, ratio, self.mse_path_ = self._search(X, target, folds, options)
        self.dual_gap_ = _translate.dual_gap(model)
        if "l1_ratio" in self.get_params(deep=False):
            self.l1_ratio_ = ratio
        return self


class ElasticNetCV(_LeastSquaresSearch):
    """`ElasticNet` with a cross-validated penalty, in place of scikit-learn's.

    It takes the alpha and l1_ratio with the least mean of the folds' errors, for::

        ‖y − b₀ − Xβ‖²/(2n) + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    l1_ratio : float or list of float, default 0.5
        The values to try.
    eps : float, default 1e-3
        The last alpha over the first, when `alphas` is a count.
    alphas : int or array_like, default 100
        The values, or how many to space evenly in log, down from the least alpha at
        which no feature enters.
    cv : int, splitter or iterable, optional
        A count gives unshuffled folds, by default 5.
    n_jobs : int, optional
        The number of threads, by default as many as BLAS is allowed.
    fit_intercept, positive, tol, max_iter
        As in `ElasticNet`.
    precompute, copy_X, verbose, random_state, selection
        Ignored: they only steer scikit-learn's solver.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen values.
    alphas_ : ndarray, shape (alphas,) or (l1_ratios, alphas)
    mse_path_ : ndarray, shape (l1_ratios, alphas, folds)
        The held-out mean squared errors, without the axes of length one.
    coef_, intercept_, dual_gap_, gap_, n_iter_
        As in `ElasticNet`, on all the data. Steps count from the alpha before.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


class LassoCV(_LeastSquaresSearch):
    """`Lasso` with a cross-validated alpha, in place of scikit-learn's.

    It takes the alpha with the least mean of the folds' errors, for::

        ‖y − b₀ − Xβ‖²/(2n) + alpha·‖β‖₁

    The parameters and attributes are those of `ElasticNetCV`, without `l1_ratio` and
    `l1_ratio_`.
    """

    path = staticmethod(lasso_path)
    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
