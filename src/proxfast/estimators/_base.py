"""What all the linear estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from proxfast._inputs import _arrays, _frames, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._matrix._table import as_fitted, as_matrix
from proxfast._options._options import Start
from proxfast.estimators import _gate, _translate
from proxfast.regression._results import Model

SPARSE = ("csc", "csr")
BY_NAME = ("feature_groups", "penalty_factor")
# Parameters that mean the same to `proxfast.fit`, where an estimator has them.
SHARED = ("fit_intercept", "standardize", *BY_NAME)


class LinearEstimator(BaseEstimator):
    """A model that predicts from `coef_` and `intercept_`."""

    coef_: Array
    intercept_: Any
    gap_: Any
    n_iter_: Any
    _columns: list[str] | None = None
    # Those of a frame that was fitted as it is, and not as an array.
    _levels: dict[str, list[str]] | None = None

    @property
    def coef_names_(self) -> Array:
        """The name of each feature in `coef_`, after a fit to a frame."""
        if self._columns is None:
            raise AttributeError("coef_names_ exists only after a fit to a data frame")
        return np.array(self._schema().names, object)

    def _schema(self) -> Schema:
        columns = self._columns or []
        epsilons = np.full(len(columns), _arrays.EPS)
        return Schema.of_frame(columns, self._levels or {}, epsilons, None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _problem(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        metadata: dict[str, Any] | None = None,
        **checks: bool,
    ) -> tuple[Any, Array, dict[str, Any]]:
        """Return X, y and the options of a fit, and record the features."""
        X, y, sample_weight = _gate.rows(X, y, sample_weight, **metadata or {})
        X, y = self._validated(X, y, checks)
        options = {name: getattr(self, name) for name in SHARED if hasattr(self, name)}
        is_labelled = any(options.get(name) is not None for name in BY_NAME)
        if is_labelled and self._columns is not None and self._levels is None:
            # The frame is an array by now, and the options may need its names.
            X = as_matrix(X)
            X.schema = X.schema._replace(names=self._columns)
        options |= self._accuracy()
        options["sample_weight"] = _translate.weights(sample_weight, X.shape[0])
        if hasattr(self, "positive"):
            options["bounds"] = _translate.bounds(self.positive)
        if hasattr(self, "n_jobs"):
            options["n_threads"] = _translate.threads(self.n_jobs)
        return X, y, options

    def _validated(self, X: Any, y: Any, checks: dict[str, bool]) -> tuple[Any, Array]:
        """Return X and y after scikit-learn's checks, which factors go around."""
        # `feature_names_in_` exists only if the labels are text.
        names = _frames.column_names(X) if _frames.is_frame(X) else None
        _frames.require_no_stored_index(names or [], "X")
        if (mixed := _gate.mixed(X)) is None:
            X, y = validate_data(self, X, y, accept_sparse=SPARSE, **checks)
            self._columns, self._levels = names, None
            return X, y
        y = validate_data(self, y=y, **checks)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y)
        self._columns, self._levels = names, mixed.schema.levels or {}
        return mixed, y

    def _accuracy(self) -> dict[str, Any]:
        return _translate.accuracy(self.tol, self.max_iter)

    def _start(self, *outputs: int) -> Start | None:
        """Return the last fit under `warm_start`, if it has these outputs."""
        if not (
            _scalars.switch(self.warm_start, "warm_start") and hasattr(self, "coef_")
        ):
            return None
        shape = (*outputs, self._schema().p if self._levels else self.n_features_in_)
        coef = _arrays.dense(self.coef_)
        if np.atleast_2d(coef).shape != (1, *shape)[-2:]:
            return None
        intercept = getattr(self, "intercept_", 0.0) if self.fit_intercept else 0.0
        return _translate.start(np.reshape(coef, shape), intercept)

    def _keep(self, model: Model) -> None:
        self.coef_ = model.coef
        self.intercept_ = model.intercept if self.fit_intercept else 0.0
        self.gap_, self.n_iter_ = model.gap, model.n_iter

    def _linear_predictor(self, X: Any, unseen: str) -> Array:
        check_is_fitted(self, "coef_")
        _scalars.one_of(unseen, "unseen", ("error", "zero"))
        X, coef = _gate.matrix(X), _arrays.dense(self.coef_)
        if self._levels is not None and _frames.is_frame(X):
            product = self._frame_times(X, coef, unseen)
        elif self._levels:
            raise TypeError("the fit had factors, so X must be a data frame")
        else:
            product = validate_data(self, X, accept_sparse=SPARSE, reset=False) @ coef.T
        _rows.require_same_columns(self._columns or (), "the fit", X=X)
        return np.asarray(product + self.intercept_)

    def _frame_times(self, frame: Any, coef: Array, unseen: str) -> Array:
        """Return the product of a frame's features with each row of coefficients."""
        validate_data(self, frame, reset=False, skip_check_array=True)
        table, n = np.atleast_2d(coef), frame.shape[0]
        used = np.flatnonzero(table.any(axis=0))
        X, features = as_fitted(frame, self._schema(), used, unseen)
        X.require_finite()
        product = X.predictors(table[:, features], np.zeros(len(table)), np.arange(n))
        return product.reshape(n, *coef.shape[:-1])


class SelectsFeatures:
    """Tells `SelectFromModel` to keep the support, not what is above the mean."""

    l1_ratio: Any

    @property
    def penalty(self) -> str:
        """The kind of penalty: "l1" if it can drop features, and "l2" for ridge."""
        ratio = getattr(self, "l1_ratio_", self.l1_ratio)
        return "l1" if np.any(ratio) else "l2"


class LinearRegressor(RegressorMixin, LinearEstimator):
    """A model that predicts its linear predictor."""

    def predict(self, X: Any, *, unseen: str = "error") -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        return self._linear_predictor(X, unseen)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R², the share of the variance that is explained."""
        return float(super().score(*_gate.rows(X, y, sample_weight)))
