"""Positive amounts."""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._losses._loss import RowLoss
from proxfast._losses._rowwise import GammaDeviance
from proxfast.families._family import LogLinear, Outputs, numbers_within


class Gamma(LogLinear):
    """Amounts y > 0, such as claim sizes, with the loss y·exp(−η) − 1 + η − log y.

    It predicts the mean, exp η. The variance is taken to grow as the mean's square.
    """

    name = "gamma"

    def loss(self, outputs: Outputs) -> RowLoss:
        return GammaDeviance()

    def encode(self, y: Array, outputs: Outputs) -> Array:
        return numbers_within(y, lambda values: values > 0, "positive")[..., None, :]

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {}

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        # The null model has exp(intercept) = mean(y·exp(−offset)).
        low = offset.min()
        return float(
            low - np.log(np.average(np.exp(low - offset), weights=weights * y))
        )
