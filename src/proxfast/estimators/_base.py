"""What all the linear estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from proxfast._inputs import _arrays, _frames, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._problem._by_name import by_feature
from proxfast._problem._options import Start
from proxfast.estimators import _gate, _translate
from proxfast.regression._results import Model

SPARSE = ("csc", "csr")
# Parameters that mean the same to `proxfast.fit`, where an estimator has them.
SHARED = ("fit_intercept", "standardize", "feature_groups", "penalty_factor")


class LinearEstimator(BaseEstimator):
    """A model that predicts from `coef_` and `intercept_`."""

    coef_: Array
    intercept_: Any
    gap_: Any
    n_iter_: Any
    _columns: list[str] | None = None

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
        # `feature_names_in_` exists only if the labels are text.
        names = _frames.column_names(X) if _frames.is_frame(X) else None
        X, y = validate_data(self, X, y, accept_sparse=SPARSE, **checks)
        self._columns = names
        options = {name: getattr(self, name) for name in SHARED if hasattr(self, name)}
        # The frame is an array by now, so labelled options are put in its order here.
        grouped = options.get("feature_groups") is not None
        labelled = "feature_groups" if grouped else "penalty_factor"
        if labelled in options:
            schema = Schema(X.shape[1], names)
            options[labelled] = by_feature(
                options[labelled], labelled, schema, [1] * schema.p
            )
        options |= self._accuracy()
        options["sample_weight"] = _translate.weights(sample_weight, X.shape[0])
        if hasattr(self, "positive"):
            options["bounds"] = _translate.bounds(self.positive)
        if hasattr(self, "n_jobs"):
            options["n_threads"] = _translate.threads(self.n_jobs)
        return X, y, options

    def _accuracy(self) -> dict[str, Any]:
        return _translate.accuracy(self.tol, self.max_iter)

    def _start(self, *outputs: int) -> Start | None:
        """Return the last fit under `warm_start`, if it has these outputs."""
        if not (
            _scalars.switch(self.warm_start, "warm_start") and hasattr(self, "coef_")
        ):
            return None
        shape = (*outputs, self.n_features_in_)
        coef = _arrays.dense(self.coef_)
        if np.atleast_2d(coef).shape != (1, *shape)[-2:]:
            return None
        intercept = getattr(self, "intercept_", 0.0) if self.fit_intercept else 0.0
        return _translate.start(np.reshape(coef, shape), intercept)

    def _keep(self, model: Model) -> None:
        self.coef_ = model.coef
        self.intercept_ = model.intercept if self.fit_intercept else 0.0
        self.gap_, self.n_iter_ = model.gap, model.n_iter

    def _linear_predictor(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        matrix = validate_data(self, _gate.matrix(X), accept_sparse=SPARSE, reset=False)
        _rows.require_same_columns(self._columns or (), "the fit", X=X)
        return np.asarray(matrix @ _arrays.dense(self.coef_).T + self.intercept_)


class SelectsFeatures:
    """Tells `SelectFromModel` to keep the support, not what is above the mean."""

    l1_ratio: Any

    @property
    def penalty(self) -> str:
        """The kind of penalty: "l1" if it can drop features, and "l2" for ridge."""
        ratio = getattr(self, "l1_ratio_", self.l1_ratio)
        return "l1" if np.any(ratio) else "l2"


class LinearRegressor(RegressorMixin, LinearEstimator):
    """A least-squares model."""

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        return self._linear_predictor(X)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R², the share of the variance that is explained."""
        return float(super().score(*_gate.rows(X, y, sample_weight)))
