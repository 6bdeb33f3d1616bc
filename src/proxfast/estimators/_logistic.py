"""Classifiers: logistic for two classes, and multinomial for more."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from proxfast._inputs import _labels
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate
from proxfast.estimators._base import LinearEstimator, SelectsFeatures
from proxfast.estimators._search import Search
from proxfast.regression._fit import fit
from proxfast.regression._results import Model


class Classifier(ClassifierMixin, LinearEstimator):
    """A linear classifier, with the shapes of scikit-learn's `LogisticRegression`."""

    def decision_function(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the log odds of the second of two classes, or a column per class."""
        eta = self._linear_predictor(X, unseen)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the likeliest of `classes_`."""
        likeliest = self._logits(X, unseen).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the probabilities of `classes_`, a column for each."""
        return np.asarray(np.exp(self.predict_log_proba(X, unseen=unseen)))

    def predict_log_proba(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the logarithms of `predict_proba`, which do not underflow."""
        return np.asarray(log_softmax(self._logits(X, unseen), axis=1))

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy, the share of the rows that are predicted right."""
        return float(super().score(*_gate.rows(X, y, sample_weight)))

    def _logits(self, X: Any, unseen: str) -> Array:
        eta = self._linear_predictor(X, unseen)
        return np.hstack([np.zeros_like(eta), eta]) if eta.shape[1] == 1 else eta

    def _problem(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        metadata: dict[str, Any] | None = None,
        **checks: bool,
    ) -> tuple[Any, Array, dict[str, Any]]:
        if y is not None:
            # scikit-learn's own check for missing labels fails on pandas's NA.
            _labels.encode(_gate.per_row(y, "y"), "y")
        X, y, options = super()._problem(X, y, sample_weight, metadata, **checks)
        check_classification_targets(y)
        self.classes_, codes = _labels.encode(y, "y")
        options["family"] = "multinomial" if len(self.classes_) > 2 else "logistic"
        if self.class_weight is not None:
            given = options["sample_weight"]
            weights = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=given
            )[codes]
            options["sample_weight"] = weights if given is None else weights * given
        return X, y, options

    def _keep(self, model: Model) -> None:
        super()._keep(model)
        self.coef_ = np.atleast_2d(model.coef)
        self.intercept_ = np.atleast_1d(model.intercept)


class SparseLogisticRegression(SelectsFeatures, Classifier):
    """Logistic or multinomial regression with L1 and L2 penalties.

    This minimises::

        −Σ log P(yᵢ | xᵢ)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    which is scikit-learn's ``LogisticRegression(C=1/(n·alpha), l1_ratio=l1_ratio,
    solver="saga")``. With sample or class weights, n is the sum of the rows' weights.

    Parameters
    ----------
    alpha : float, default 0.01
        The strength of the penalty.
    l1_ratio, fit_intercept, standardize, penalty_factor, feature_groups
        As in `proxfast.fit`.
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies the sample weights.
    warm_start, tol, max_iter
        As in `ElasticNet`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    coef_ : ndarray, shape (1, p) for two classes, or else (classes, p)
    intercept_ : ndarray, shape (1,) or (classes,)
    gap_, n_iter_
        As in `ElasticNet`.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: ArrayLike | None = None,
        class_weight: Any = None,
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
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to class labels."""
        X, y, options = self._problem(X, y, sample_weight)
        count = len(self.classes_)
        start = self._start(count) if count > 2 else self._start()
        self._keep(
            fit(X, y, self.alpha, l1_ratio=self.l1_ratio, start=start, **options)
        )
        return self


class SparseLogisticRegressionCV(SelectsFeatures, Classifier, Search):
    """`SparseLogisticRegression` with a cross-validated penalty.

    It takes the alpha and l1_ratio with the least mean of the folds' errors, for::

        −Σ log P(yᵢ | xᵢ)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    l1_ratio : float or list of float, default 1.0
        The values to try.
    eps, alphas, n_jobs
        As in `ElasticNetCV`.
    cv : int, splitter or iterable, optional
        A count gives stratified, unshuffled folds, by default 5.
    scoring : {"deviance", "error_rate", "auc", "mse", "mae"}, default "deviance"
        As in `proxfast.fit_cv`.
    fit_intercept, standardize, penalty_factor, feature_groups, class_weight
        As in `SparseLogisticRegression`.
    tol, max_iter
        As in `ElasticNet`. The default tol is 1e-9, since the small alphas of a grid
        leave the objective flat, and its gap says less about the log odds.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_
        As in `ElasticNetCV`.
    error_path_ : ndarray, shape (l1_ratios, alphas, folds)
        The held-out errors, without the axes of length one. Less is better.
    classes_, coef_, intercept_, gap_, n_iter_
        As in `SparseLogisticRegression`, on all the data.
    """

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 1.0,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        cv: Any = None,
        scoring: str = "deviance",
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: ArrayLike | None = None,
        class_weight: Any = None,
        tol: float = 1e-9,
        max_iter: int = 100_000,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit. Metadata routing sends `params` to `cv`."""
        X, labels, options = self._problem(X, y, sample_weight, params)
        options["scoring"] = self.scoring
        folds = self._folds(X, labels, sample_weight, params)
        _, self.l1_ratio_, self.error_path_ = self._search(X, labels, folds, options)
        return self
