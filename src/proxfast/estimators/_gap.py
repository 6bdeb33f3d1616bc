"""The duality gap in scikit-learn's units, which are those of the objective."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast.regression._results import Model

# The certificate's floor, as a multiple of the null objective. See `Model.gap`.
FLOOR = 1e6 * np.finfo(float).eps


def gap_unit(model: Model, X: Any, y: Array, options: Mapping[str, Any]) -> float:
    """Return max(primal, floor), by which an elastic net's `gap` was divided."""
    weights, l1_ratio = options.get("sample_weight"), options["l1_ratio"]

    def loss(residual: Array) -> float:
        return float(np.average(residual**2, axis=0, weights=weights).sum() / 2)

    y = np.asarray(y, float)
    null = np.average(y, axis=0, weights=weights) if options["fit_intercept"] else 0
    sizes = np.linalg.norm(np.atleast_2d(model.coef), axis=0)
    used = np.flatnonzero(sizes)
    residual = y - X[:, used] @ model.coef[..., used].T - model.intercept
    penalty = l1_ratio * sizes.sum() + (1 - l1_ratio) * np.square(sizes).sum() / 2
    return float(max(loss(residual) + model.alpha * penalty, FLOOR * loss(y - null)))
