"""Conditional quantiles."""

from dataclasses import dataclass

import numpy as np

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.families._family import IdentityLink, Outputs, Scorer, explained


@dataclass(frozen=True)
class Quantile(IdentityLink):
    """The pinball loss of r = y − η: q·r above zero, and (q − 1)·r below.

    It predicts η, the q-th quantile of y. The fit is exact, with no smoothing. The
    deviance is twice the loss, which for the median is the absolute error.

    Parameters
    ----------
    q : float
        Between 0 and 1.
    """

    q: float

    name = "quantile"
    is_quadratic = False

    def __post_init__(self) -> None:
        q = _scalars.number(self.q, "q")
        if not 0 < q < 1:
            raise ValueError(f"q must be above 0 and below 1, not {self.q}")
        object.__setattr__(self, "q", q)

    def losses(self, residuals: Array) -> Array:
        """Return the loss of each residual."""
        return np.asarray(residuals * (self.q - (residuals < 0)))

    def constant(self, y: Array, weights: Array) -> float:
        """Return a constant with the least loss."""
        return float(np.quantile(y, self.q, weights=weights, method="inverted_cdf"))

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def deviance(y: Array, weights: Array, eta: Array) -> Array:
            losses = self.losses(y.T - eta[..., 0])
            return np.asarray(2 * (weights @ losses) / weights.sum())

        return {"deviance": deviance} | super().scorers(outputs)

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        found = self.errors(outputs, y, weights, eta, "deviance", "mae")
        rest = y[0] - offsets[:, 0]
        null = np.average(
            self.losses(rest - self.constant(rest, weights)), None, weights
        )
        return found | {
            "pinball": found["deviance"] / 2,
            "deviance_explained": explained(found["deviance"], 2 * null),
            "coverage": float(np.average(y[0] <= eta[:, 0], weights=weights)),
        }

    def describe(self, classes: Array | None) -> str:
        return f"quantile {self.q:g}, "
