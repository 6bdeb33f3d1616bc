"""Counts."""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._losses._loss import RowLoss
from proxfast._losses._poisson import PoissonDeviance
from proxfast.families._family import LogLinear, Outputs, numbers_within


class Poisson(LogLinear):
    """Counts or rates y ≥ 0, with the loss exp η − y − y·(η − log y).

    It predicts the mean, exp η.
    """

    name = "poisson"

    def loss(self, outputs: Outputs) -> RowLoss:
        return PoissonDeviance()

    def encode(self, y: Array, outputs: Outputs) -> Array:
        return numbers_within(y, lambda values: values >= 0, "non-negative")

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {"a count above zero": y[0] > 0}

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        # The null model has exp(intercept) = mean(y) / mean(exp(offset)).
        top = offset.max()
        return float(top + np.log(np.average(np.exp(offset - top), weights=weights)))
