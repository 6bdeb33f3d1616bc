"""Choosing alpha and l1_ratio as scikit-learn's cross-validated estimators do."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate, _translate
from proxfast.estimators._base import LinearEstimator
from proxfast.regression._cv import cross_validate
from proxfast.regression._results import Model


class Search(LinearEstimator):
    """An estimator with `alphas`, `eps`, `l1_ratio` and `cv`."""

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

    def _folds(
        self, X: Any, y: Array, sample_weight: Any, params: dict[str, Any]
    ) -> list[Any]:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            params = {
                name: _gate.per_row(values, name)
                for name, values in routed.splitter.split.items()
            }
        elif params:
            raise ValueError(
                f"passing {sorted(params)} to fit is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets"
            )
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        return list(splitter.split(X, y, **params))

    def _search(
        self, X: Any, y: Array, folds: list[Any], options: dict[str, Any]
    ) -> tuple[Model, float, Array]:
        """Keep the best model, and return it, its l1_ratio and all the errors."""
        ratios = np.atleast_1d(self.l1_ratio)
        if ratios.ndim != 1 or ratios.size == 0:
            raise ValueError("l1_ratio must be a number or a flat, non-empty list")
        grid = _translate.grid(self.alphas, self.eps)
        runs = [
            cross_validate(X, y, cv=folds, l1_ratio=ratio, **grid, **options)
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
