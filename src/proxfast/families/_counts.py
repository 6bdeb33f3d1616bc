"""Counts, and amounts that may be zero."""

from dataclasses import dataclass

import numpy as np

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._losses._loss import RowLoss
from proxfast._losses._rowwise import (
    NegativeBinomialDeviance,
    PoissonDeviance,
    TweedieDeviance,
)
from proxfast.families._family import LogLinear, Outputs, numbers_within


class NonNegative(LogLinear):
    """A family for y ≥ 0."""

    def encode(self, y: Array, outputs: Outputs) -> Array:
        return numbers_within(y, lambda y: y >= 0, "non-negative")[..., None, :]

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {"a count above zero": y[0] > 0}

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        # Poisson's null model has exp(intercept) = mean(y) / mean(exp(offset)), and the
        # others' are near it.
        top = offset.max()
        return float(top + np.log(np.average(np.exp(offset - top), weights=weights)))


class Poisson(NonNegative):
    """Counts or rates y ≥ 0, with the loss exp η − y − y·(η − log y).

    It predicts the mean, exp η.
    """

    name = "poisson"
    takes_exposure = True

    def loss(self, outputs: Outputs) -> RowLoss:
        return PoissonDeviance()


@dataclass(frozen=True)
class NegativeBinomial(NonNegative):
    """Counts y ≥ 0 whose variance is μ + μ²/size, for the mean μ = exp η.

    The loss is y·log(y/μ) − (y + size)·log((y + size)/(μ + size)). It predicts μ.

    Parameters
    ----------
    size : float
        Positive, and not estimated. It is R's `theta`, and one over statsmodels's
        `alpha`. As it grows, the family tends to Poisson.
    """

    size: float

    name = "negative_binomial"
    takes_exposure = True

    def __post_init__(self) -> None:
        size = _scalars.number(self.size, "size", positive=True)
        object.__setattr__(self, "size", size)

    def loss(self, outputs: Outputs) -> RowLoss:
        return NegativeBinomialDeviance(self.size)

    def describe(self, classes: Array | None) -> str:
        return f"{self.name}, size={self.size:g}, "


@dataclass(frozen=True)
class Tweedie(NonNegative):
    """Amounts y ≥ 0 with exact zeros, whose variance grows as a power of the mean.

    With μ = exp η, a = power − 1 and b = 2 − power, the loss is
    y/(a·μᵃ) + μᵇ/b − yᵇ/(a·b). It predicts μ.

    Parameters
    ----------
    power : float
        Between 1, which would be Poisson, and 2, which would be gamma.
    """

    power: float

    name = "tweedie"

    def __post_init__(self) -> None:
        power = _scalars.number(self.power, "power")
        if not 1 < power < 2:
            raise ValueError(
                f"power must lie strictly between 1 and 2, not {power}; for 1 use "
                'family="poisson", and for 2 family="gamma"'
            )
        object.__setattr__(self, "power", power)

    def loss(self, outputs: Outputs) -> RowLoss:
        return TweedieDeviance(self.power)

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {"an amount above zero": y[0] > 0}

    def describe(self, classes: Array | None) -> str:
        return f"{self.name}, power={self.power:g}, "
