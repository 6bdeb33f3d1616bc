"""scikit-learn's least-squares estimators for one alpha."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate, _translate
from proxfast.estimators._base import LinearRegressor
from proxfast.estimators._path import enet_path
from proxfast.regression._batch import fit_batch
from proxfast.regression._fit import fit
from proxfast.regression._results import Model


class _MultiOutput(LinearRegressor):
    """A least-squares model that takes a matrix y."""

    path = staticmethod(enet_path)
    dual_gap_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` in CSR form, with a row for each target."""
        return _translate.csr(np.atleast_2d(self.coef_))


class ElasticNet(_MultiOutput):
    """Least squares with L1 and L2 penalties, in place of scikit-learn's.

    For each column of y, this minimises::

        ‖y − b₀ − Xβ‖²/(2n) + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty.
    l1_ratio : float, default 0.5
        From 1, the lasso, to 0, ridge.
    fit_intercept : bool, default True
        Whether to fit b₀, which is never penalised.
    positive : bool, default False
        Whether to require β ≥ 0.
    warm_start : bool, default False
        Whether to start from `coef_`, if it has the right shape.
    tol : float, default 1e-4
        The bound on `gap_`, once clipped to [1e-12, 1e-6].
    max_iter : int, default 1000
        The bound on solver steps, once raised to at least 100000.
    precompute, copy_X, random_state, selection
        Ignored: they only steer scikit-learn's solver. X is never changed.

    Attributes
    ----------
    coef_ : ndarray, shape (p,) or (targets, p)
    intercept_ : float or ndarray of shape (targets,)
    dual_gap_, gap_ : float or ndarray of shape (targets,)
        The duality gap in the units of the objective, and relative to it.
    n_iter_ : int or list of int
        The inner solver's steps.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __metadata_request__fit = {"check_input": UNUSED}  # noqa: RUF012

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit to a vector y, or to each column of a matrix. Input is always checked."""
        X, target, options = self._problem(
            X, y, sample_weight, multi_output=True, y_numeric=True
        )
        options["l1_ratio"] = self.l1_ratio
        columns = _arrays.dense(target).reshape(X.shape[0], -1)
        models = self._solve(X, columns, options)
        dual_gaps = [_translate.dual_gap(model) for model in models]
        self._keep(models[0])
        self.dual_gap_ = dual_gaps[0]
        if target.ndim == 2 and self.fit_intercept:
            self.intercept_ = np.array([model.intercept for model in models])
        if len(models) > 1:
            self.coef_ = np.array([model.coef for model in models])
            self.gap_ = np.array([model.gap for model in models])
            self.n_iter_ = [model.n_iter for model in models]
            self.dual_gap_ = np.array(dual_gaps)
        return self

    def _solve(self, X: Any, Y: Array, options: dict[str, Any]) -> list[Model]:
        alpha, count = _scalars.number(self.alpha, "alpha"), Y.shape[1]
        last = self._start(count)
        if last is None and count > 1:
            return list(fit_batch(X, Y, alpha, **options))
        if last is None:
            return [fit(X, Y[:, 0], alpha, **options)]
        # A batch has one start for all its problems.
        return [
            fit(X, y, alpha, start=_translate.start(coef, intercept), **options)
            for y, coef, intercept in zip(Y.T, last.coef, last.intercept, strict=True)
        ]


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, in place of scikit-learn's.

    For each column of y, this minimises::

        ‖y − b₀ − Xβ‖²/(2n) + alpha·‖β‖₁

    The parameters and attributes are those of `ElasticNet`, without `l1_ratio`.

    Examples
    --------
    >>> Lasso(alpha=0.625).fit([[1, 1], [2, 0], [3, 0], [4, 1]], [2, 4, 6, 8]).coef_
    array([1.5, 0. ])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


class MultiTaskElasticNet(_MultiOutput):
    """Least squares for tasks that share one support, in place of scikit-learn's.

    With Bⱼ the coefficients of feature j in all tasks, this minimises::

        ‖Y − b₀ − XB‖²/(2n) + alpha·Σ (l1_ratio·‖Bⱼ‖₂ + (1 − l1_ratio)·‖Bⱼ‖₂²/2)

    Parameters
    ----------
    alpha, l1_ratio, fit_intercept, warm_start, tol, max_iter
        As in `ElasticNet`.
    copy_X, random_state, selection
        Ignored: they only steer scikit-learn's solver.

    Attributes
    ----------
    coef_ : ndarray, shape (tasks, p)
    intercept_ : ndarray, shape (tasks,)
    dual_gap_, gap_, n_iter_
        As in `ElasticNet`, for all tasks together.
    eps_ : float
        The bound that `tol` put on n times `dual_gap_`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a matrix y, with a column for each task."""
        X, Y, options = self._problem(
            X, y, sample_weight, multi_output=True, y_numeric=True
        )
        Y = _gate.tasks(Y, self)
        options |= {"l1_ratio": self.l1_ratio, "multitask": True}
        model = fit(X, Y, self.alpha, start=self._start(Y.shape[1]), **options)
        self._keep(model)
        self.dual_gap_ = _translate.dual_gap(model)
        self.eps_ = len(Y) * options["tol"] * model.gap_scale
        return self


class MultiTaskLasso(MultiTaskElasticNet):
    """The lasso for tasks that share one support, in place of scikit-learn's.

    With Bⱼ the coefficients of feature j in all tasks, this minimises::

        ‖Y − b₀ − XB‖²/(2n) + alpha·Σ ‖Bⱼ‖₂

    The parameters and attributes are those of `MultiTaskElasticNet`, without
    `l1_ratio`.
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection
