"""Regression that withstands outliers in y."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._losses._loss import RowLoss
from proxfast._losses._rowwise import HuberLoss
from proxfast.families._family import IdentityLink, Outputs, RowLikelihood, Scorer


@dataclass(frozen=True)
class Huber(IdentityLink, RowLikelihood):
    """Numbers with outliers. The loss is a square for small misses, and linear beyond.

    For u = y − η it is u²/2 if |u| ≤ delta, and otherwise delta·(|u| − delta/2). It
    predicts η.

    Parameters
    ----------
    delta : float or sequence of float, optional
        Positive, in the units of y. A batch takes one for each problem. By default it
        is 1.345 robust standard deviations of a pilot fit's residuals, which does not
        depend on alpha. Results keep the value in `family_parameters`.
    """

    delta: float | tuple[float, ...] | None = None

    name = "huber"
    has_units = True

    def __post_init__(self) -> None:
        given: Any = self.delta
        if given is not None:
            check = partial(_scalars.number, name="delta", positive=True)
            delta = tuple(map(check, given)) if np.ndim(given) else check(given)
            object.__setattr__(self, "delta", delta)

    def loss(self, outputs: Outputs) -> RowLoss:
        assert isinstance(self.delta, float)
        return HuberLoss(self.delta)

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        return 0.0  # The response is y less its offset.

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        return {"deviance": partial(self.deviance, outputs)} | super().scorers(outputs)

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        deviance = self.errors(outputs, y, weights, eta, "deviance")
        return deviance | super().scores(outputs, y, weights, eta, offsets)

    def of_problem(self, index: int) -> "Huber":
        return Huber(self.delta[index]) if isinstance(self.delta, tuple) else self

    def parameters(self) -> dict[str, Any]:
        delta = self.delta
        return {"delta": list(delta) if isinstance(delta, tuple) else delta}

    def describe(self, classes: Array | None) -> str:
        is_one = isinstance(self.delta, float)
        return f"{self.name}, " + (f"delta={self.delta:.4g}, " if is_one else "")
