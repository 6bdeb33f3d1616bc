"""Choosing alpha and l1_ratio as scikit-learn's cross-validated estimators do."""

import copy
import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from proxfast._inputs._arrays import Array
from proxfast._matrix._matrix import Matrix
from proxfast.estimators import _gate, _translate
from proxfast.estimators._base import LinearEstimator
from proxfast.regression._cv import cross_validate
from proxfast.regression._results import Model


class _Splitting(LinearEstimator):
    """An estimator with `cv`."""

    def get_metadata_routing(self) -> Any:
        """Return the routing by which `fit` passes metadata to the splitter."""
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(
                # `check_cv` would use up a generator of folds.
                splitter=self.cv,
                method_mapping=MethodMapping().add(caller="fit", callee="split"),
            )
        )

    def _routed(
        self,
        caller: str,
        sample_weight: Any,
        params: dict[str, Any],
        owner: str,
        method: str,
    ) -> dict[str, Any] | None:
        """Return the metadata for an object's method, or None if routing is off."""
        if get_config()["enable_metadata_routing"]:
            if sample_weight is not None:
                params = params | {"sample_weight": sample_weight}
            routed = process_routing(self, caller, **params)
            given = routed[owner][method]
            return {name: _gate.per_row(each, name) for name, each in given.items()}
        if params:
            raise ValueError(
                f"passing {sorted(params)} to {caller} is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets"
            )
        return None

    def _folds(
        self, X: Any, y: Array, sample_weight: Any, params: dict[str, Any]
    ) -> list[Any]:
        routed = self._routed("fit", sample_weight, params, "splitter", "split")
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        return list(splitter.split(self._for_splitter(X), y, **routed or {}))

    def _for_splitter(self, X: Any) -> Any:
        if not isinstance(X, Matrix):
            return X
        # Factors are not expanded only to have their rows counted.
        return np.empty((X.shape[0], 0)) if self._levels is not None else X.data


class Search(_Splitting):
    """An estimator with `alphas`, `eps`, `l1_ratio` and `cv`."""

    def _search(
        self, X: Any, y: Any, folds: Any, options: dict[str, Any]
    ) -> tuple[Model, float, Array]:
        """Keep the best model, and return it, its l1_ratio and all the errors."""
        ratios = np.atleast_1d(self.l1_ratio)
        if ratios.ndim != 1 or ratios.size == 0:
            raise ValueError("l1_ratio must be a number or a flat, non-empty list")
        grid = partial(_translate.grid, self.alphas, self.eps)
        runs = [
            cross_validate(X, y, cv=folds, l1_ratio=ratio, **grid(ratio), **options)
            for ratio in ratios.tolist()
        ]
        errors = np.array([run.fold_errors for run in runs]).swapaxes(1, 2)
        # Unlike in `fit_cv`, a small fold counts as much as a large one.
        means = errors.mean(axis=-1)
        row, column = divmod(int(means.argmin()), means.shape[1])
        model = runs[row].path[column]
        self._keep(model)
        self.alpha_ = model.alpha
        grids = np.array([run.path.alphas for run in runs])
        self.alphas_ = (
            grids if len(runs) > 1 and np.ndim(self.alphas) == 0 else grids[0]
        )
        return model, float(ratios[row]), errors.squeeze()


class ScoredSearch(_Splitting):
    """An estimator with `cv`, and any scorer of scikit-learn's as `scoring`.

    Its penalty weighs against a sum over the rows, so each fold has its own alphas.
    """

    _default_scoring: str
    _scored_in: tuple[str, ...] = ("fit",)

    def get_metadata_routing(self) -> Any:
        """Return the routing by which metadata reaches the splitter and the scorer."""
        mapping = MethodMapping()
        for caller in self._scored_in:
            mapping.add(caller=caller, callee="score")
        router = super().get_metadata_routing()
        return router.add(scorer=self._scorer(), method_mapping=mapping)

    def _scorer(self) -> Any:
        if not _translate.is_unset(self.scoring):
            return get_scorer(self.scoring)
        scorer = get_scorer(self._default_scoring)
        if get_config()["enable_metadata_routing"]:
            scorer.set_score_request(sample_weight=True)
        return scorer

    def _score_metadata(
        self, weights: Any, params: dict[str, Any], caller: str = "fit"
    ) -> dict[str, Any]:
        """Return the scorer's arguments, which without routing are the weights."""
        routed = self._routed(caller, weights, params, "scorer", "score")
        if routed is not None:
            return routed
        return {} if weights is None else {"sample_weight": weights}

    def _training(self, options: dict[str, Any], train: Array, n: int) -> Array:
        """Return the weights that pick a training set, so that X is not copied."""
        uses = np.bincount(np.arange(n)[train], minlength=n).astype(float)
        weights = options["sample_weight"]
        return uses if weights is None else np.asarray(uses * weights)

    def _scores(
        self,
        models: Iterable[Any],
        X: Any,
        y: Array,
        test: Array,
        metadata: dict[str, Any],
    ) -> list[float]:
        """Return each model's score on the held-out rows."""
        scorer = self._scorer()
        if is_classifier(self):
            scorer = _knowing_classes(scorer, self.classes_)
        held_out = {
            name: each[test] if np.shape(each)[:1] == (len(y),) else each
            for name, each in metadata.items()
        }
        X, y = _gate.sliceable(X, test), y[test]
        return [scorer(model, X, y, **held_out) for model in models]

    def _best(self, scores: Array, axis: int) -> Array:
        """Return where the first of the highest scores is. NaN is the lowest."""
        return np.asarray(np.where(np.isnan(scores), -np.inf, scores).argmax(axis))


def _knowing_classes(scorer: Any, classes: Array) -> Any:
    """Return a scorer that needs no fold to hold every class."""
    # A scorer has no public way to its metric, and a plain function has no metric.
    if not hasattr(scorer, "_score_func"):
        return scorer
    accepted = inspect.signature(scorer._score_func).parameters
    if "labels" not in accepted:
        return scorer
    known = {"labels": classes}
    if len(classes) == 2 and "pos_label" in accepted:
        known["pos_label"] = classes[1]
    scorer = copy.copy(scorer)
    scorer._kwargs = known | scorer._kwargs
    return scorer
