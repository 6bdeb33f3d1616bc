"""scikit-learn's cross-validated least-squares estimators."""

from typing import Any, Self

from numpy.typing import ArrayLike

from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate, _translate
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
        model, ratio, errors = self._search(X, target, folds, options)
        # `fit_cv` sums the errors of the tasks.
        self.mse_path_ = errors / target[0].size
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


class _MultiTaskSearch(_LeastSquaresSearch):
    """A model whose tasks share one support."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _problem(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        metadata: dict[str, Any] | None = None,
        **checks: bool,
    ) -> tuple[Any, Array, dict[str, Any]]:
        X, Y, options = super()._problem(
            X, y, sample_weight, metadata, multi_output=True, **checks
        )
        return X, _gate.tasks(Y, self), options | {"multitask": True}


class MultiTaskElasticNetCV(_MultiTaskSearch):
    """`MultiTaskElasticNet` with a cross-validated penalty, as in scikit-learn.

    The parameters and attributes are those of `ElasticNetCV`, without `precompute` and
    `positive`. `coef_` and `intercept_` have a row for each task, and `mse_path_` is
    the mean over the tasks.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.selection = selection


class MultiTaskLassoCV(_MultiTaskSearch):
    """`MultiTaskLasso` with a cross-validated alpha, in place of scikit-learn's.

    The parameters and attributes are those of `MultiTaskElasticNetCV`, without
    `l1_ratio` and `l1_ratio_`.
    """

    path = staticmethod(lasso_path)
    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.selection = selection
