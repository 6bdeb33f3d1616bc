"""scikit-learn's ridge estimators, whose alpha weighs against a sum over the rows."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_scalar

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast._leverage._ridge import smoother_of
from proxfast.estimators import _gate, _translate
from proxfast.estimators._base import LinearRegressor
from proxfast.estimators._search import ScoredSearch
from proxfast.regression._batch import fit_batch
from proxfast.regression._fit import fit, fit_path


class _Ridge(MultiOutputMixin, LinearRegressor):
    """A ridge model of each column of y."""

    def _accuracy(self) -> dict[str, Any]:
        return _translate.accuracy(1.0, getattr(self, "max_iter", None))

    def _ridge_problem(
        self, X: Any, y: Any, sample_weight: Any, metadata: dict[str, Any] | None = None
    ) -> tuple[Any, Array, dict[str, Any]]:
        X, y, options = self._problem(
            X, y, sample_weight, metadata, multi_output=True, y_numeric=True
        )
        if _arrays.is_sparse(X) or self._levels is not None:
            # That is solved iteratively, to coefficients as exact as the gap's root.
            options["tol"] = _translate.LEAST_TOL
        return X, _arrays.float_array(_arrays.dense(y), "y"), options | {"l1_ratio": 0}

    def _solve(self, X: Any, y: Array, alphas: Array, options: dict[str, Any]) -> None:
        """Fit with one alpha for all targets, or one for each."""
        Y = y.reshape(len(y), -1)
        alphas = alphas / _translate.total_weight(options, len(y))
        if Y.shape[1] == 1:
            self._keep(fit(X, Y[:, 0], alphas.item(), **options))
        else:
            batch = fit_batch(X, Y, np.broadcast_to(alphas, Y.shape[1]), **options)
            self.coef_, self.gap_ = batch.coef.toarray(), batch.gap
            self.intercept_ = batch.intercept if self.fit_intercept else 0.0
            self.n_iter_ = batch.n_iter
        self.n_iter_ = np.atleast_1d(self.n_iter_)
        if self.fit_intercept:
            self.intercept_ = np.reshape(self.intercept_, y.shape[1:])[()]


class Ridge(_Ridge):
    """Least squares with an L2 penalty, in place of scikit-learn's.

    For each column of y, this minimises::

        Σ wᵢ·(yᵢ − b₀ − xᵢ·β)² + alpha·‖β‖²

    Parameters
    ----------
    alpha : float or array_like of shape (targets,), default 1.0
        The strength of the penalty.
    fit_intercept, positive, max_iter
        As in `ElasticNet`.
    copy_X, tol, solver, random_state
        Ignored: they only steer scikit-learn's solver.

    Attributes
    ----------
    coef_ : ndarray, shape (p,) or (targets, p)
    intercept_, gap_ : float or ndarray of shape (targets,)
    n_iter_ : ndarray, shape (targets,)
        The inner solver's steps.
    solver_ : str
        Always "proxfast".

    Examples
    --------
    >>> Ridge(alpha=5.0).fit([[1], [2], [3], [4]], [2, 4, 6, 8]).coef_
    array([1.])
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a vector y, or to each column of a matrix."""
        X, target, options = self._ridge_problem(X, y, sample_weight)
        alphas = _arrays.non_negative_array(self.alpha, "alpha", _arrays.FLOAT64)
        if alphas.size not in (1, count := target[0].size):
            raise ValueError(
                f"alpha has {alphas.size} values, but y has {count} columns"
            )
        self._solve(X, target, alphas.ravel(), options)
        self.solver_ = "proxfast"
        return self


class RidgeCV(_Ridge, ScoredSearch):
    """`Ridge` with a cross-validated alpha, in place of scikit-learn's.

    Parameters
    ----------
    alphas : array_like, default (0.1, 1.0, 10.0)
        The values to try. Leave-one-out needs them positive.
    fit_intercept : bool, default True
        As in `ElasticNet`.
    scoring : str or callable, optional
        A scorer of scikit-learn's. By default the negated mean of the weighted squared
        errors under leave-one-out, and otherwise R².
    cv : int, splitter or iterable, optional
        By default exact leave-one-out, from one eigendecomposition of the smaller of
        XᵀX and XXᵀ. A count gives unshuffled folds.
    gcv_mode
        Ignored: it only steers scikit-learn's solver.
    store_cv_results : bool, default False
        Whether to keep `cv_results_`. Only for leave-one-out.
    alpha_per_target : bool, default False
        Whether each column of y gets its own alpha. Only for leave-one-out.

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (targets,)
    cv_results_ : ndarray, shape (n, alphas) or (n, targets, alphas)
        The left-out rows' weighted squared errors or, with `scoring`, predictions.
    coef_, intercept_, gap_, n_iter_
        As in `Ridge`, on all the data.
    """

    _default_scoring = "r2"

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose alpha and fit. Routing sends `params` to `cv` and the scorer."""
        alphas = self._alphas()
        for name in "store_cv_results", "alpha_per_target":
            if _scalars.switch(getattr(self, name), name) and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        X, target, options = self._ridge_problem(X, y, sample_weight, params)
        weights = options["sample_weight"]
        metadata = self._score_metadata(weights, params)
        if self.cv is None:
            scores = self._leave_one_out(X, target, alphas, weights, metadata)
        else:
            folds = self._folds(X, target, weights, params)
            scores = np.mean(
                [self._fold(X, target, alphas, f, options, metadata) for f in folds], 0
            )
        best = self._best(scores, axis=0)
        self.alpha_ = alphas[best]
        self.best_score_ = np.take_along_axis(scores, best[None], axis=0)[0]
        self._solve(X, target, np.atleast_1d(self.alpha_), options)
        return self

    def _alphas(self) -> Array:
        given: Any = self.alphas if np.ndim(self.alphas) else [self.alphas]
        if len(given) == 0:
            raise ValueError("alphas must not be empty")
        ends = "neither" if self.cv is None else "left"
        for index, alpha in enumerate(given):
            name = f"alphas[{index}]"
            check_scalar(alpha, name, Real, min_val=0.0, include_boundaries=ends)
        return _arrays.finite_array(given, "alphas", _arrays.FLOAT64)

    def _leave_one_out(
        self, X: Any, y: Array, alphas: Array, weights: Any, metadata: dict[str, Any]
    ) -> Array:
        """Return the score of each alpha, by target if each is to have its own."""
        Y, scorer = y.reshape(len(y), -1), self._scorer()
        weights = np.ones(len(y)) if weights is None else weights
        intercept = _scalars.switch(self.fit_intercept, "fit_intercept")
        apart = self.alpha_per_target and Y.shape[1] > 1
        X, scores, stored = _gate.sliceable(X), [], []
        parts = smoother_of(X, weights, alphas, intercept).residuals(Y)
        for errors in (each for part in parts for each in part.swapaxes(0, 1)):
            if self.scoring is None:
                result = weights[:, None] * errors**2
                scores.append(-result.mean(axis=0 if apart else None))
            else:
                result = Y - errors
                pairs = (
                    zip(result.T, Y.T, strict=True)
                    if apart
                    else [(result.reshape(y.shape), y)]
                )
                each = [scorer(_Predictions(), *pair, **metadata) for pair in pairs]
                scores.append(each if apart else each[0])
            if self.store_cv_results:
                stored.append(result.reshape(y.shape))
        if self.store_cv_results:
            self.cv_results_ = np.stack(stored, axis=-1)
        return np.array(scores)

    def _fold(
        self,
        X: Any,
        y: Array,
        alphas: Array,
        fold: tuple[Array, Array],
        options: dict[str, Any],
        metadata: dict[str, Any],
    ) -> list[float]:
        """Return the score of each alpha on one fold."""
        train, test = fold
        options = options | {"sample_weight": self._training(options, train, len(y))}
        models = self._candidates(X, y.reshape(len(y), -1), alphas, options)
        return self._scores(models, X, y, test, metadata)

    def _candidates(
        self, X: Any, Y: Array, alphas: Array, options: dict[str, Any]
    ) -> Iterator[Ridge]:
        """Yield the model at each alpha, from paths or batches, whichever are fewer."""
        scaled, paths = alphas / _translate.total_weight(options, len(Y)), []
        if Y.shape[1] <= len(alphas):
            paths = [fit_path(X, y, scaled, **options) for y in Y.T]
        for alpha, on_path in zip(alphas, scaled, strict=True):
            ridge = Ridge(alpha, fit_intercept=self.fit_intercept)
            if models := [path.at(on_path) for path in paths]:
                coef = np.array([model.coef for model in models])
                ridge.coef_ = coef[0] if len(models) == 1 else coef
                ridge.intercept_ = np.array([model.intercept for model in models])
            else:
                ridge._solve(X, Y, np.array([alpha]), options)
            yield ridge


class _Predictions(RegressorMixin, BaseEstimator):
    """Lets a scorer, which wants a model and its input, judge given predictions."""

    def predict(self, predictions: Array) -> Array:
        return predictions
