"""Survival times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import EPS, FLOAT64, Array, Shape
from proxfast._losses._cox import PartialLikelihood
from proxfast._losses._loss import Loss
from proxfast.families._family import Likelihood, Outputs, Scorer
from proxfast.families._ranks import concordance_of, rank_errors


@dataclass(frozen=True)
class Cox(Likelihood):
    """Proportional hazards, for a y of times and events.

    The loss is the negative log partial likelihood, Σ over events of
    log Σ_{at risk} exp η − η, shifted so that it cannot fall below zero. It predicts
    the risk relative to the mean training row.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        How the partial likelihood treats tied events.
    """

    ties: str = "efron"

    name = "cox"
    takes_multitask = False
    has_intercept = False

    def __post_init__(self) -> None:
        _scalars.one_of(self.ties, "ties", ("efron", "breslow"))

    def loss(self, outputs: Outputs) -> Loss:
        return PartialLikelihood(self.ties == "efron")

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        return Outputs(None, (2,))

    def can_have(self, outputs: Outputs) -> bool:
        return outputs.classes is None and not outputs.shape

    def encode(self, y: Array, outputs: Outputs) -> Array:
        times, events = np.moveaxis(_arrays.float_array(y, "y", FLOAT64), -1, 0)
        if not (valid := np.isin(events, (0, 1))).all():
            found = listed([f"{code:g}" for code in np.unique(events)])
            raise ValueError(
                "the second column of y must be 1 for an event, or else 0, but holds "
                f"{found}: row {np.argwhere(~valid)[0, -1]} has {events[~valid][0]:g}"
            )
        starts, strata = np.full_like(times, -np.inf), np.zeros_like(times)
        return np.stack([_tied(times), events, starts, strata], axis=-2)

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return f"y must have shape {n, 2}, with time and event, but has shape {shape}"

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {"an event": y[1] > 0}

    def fold_labels(self, y: Array) -> Array:
        return np.asarray(y[1], np.intp)

    def predict(self, eta: Array, classes: Array | None) -> Array:
        return np.asarray(np.exp(eta))

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def concordance(y: Array, weights: Array, eta: Array) -> Array:
            needs = "an event to compare"
            return rank_errors(y[0], y[1], weights, eta, needs, "concordance")

        return {"deviance": partial(self.deviance, outputs), "concordance": concordance}

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        found = self.errors(outputs, y, weights, eta, "deviance")
        return found | {"concordance": concordance_of(y[0], y[1], weights, eta[:, 0])}

    def fold_error(
        self,
        scoring: str,
        error_on: Callable[[Array], Array],
        test: Array,
        train: Array,
    ) -> Array:
        if scoring != "deviance":
            return error_on(test)
        # A few rows have too few risk sets of their own, so they are scored by what
        # they add to the training set's deviance (Verweij and van Houwelingen, 1993).
        both = train + test
        added = both.sum() * error_on(both) - train.sum() * error_on(train)
        return np.asarray(added / test.sum())


def _tied(times: Array) -> Array:
    """Give times that differ by rounding alone one value, along the last axis.

    The tolerance is that of R's coxph, √eps. There it is relative to the mean time, and
    here to the lesser of the time itself and the range of times, so that neither a
    heavy tail nor a distant origin ties what is distinct.
    """
    order = np.argsort(times)
    rising = np.take_along_axis(times, order, -1)
    sizes, span = np.abs(rising[..., 1:]), rising[..., -1:] - rising[..., :1]
    tolerance = np.maximum(EPS**0.5 * np.minimum(sizes, span), 2 * EPS * sizes)
    rising[..., 1:][np.diff(rising) <= tolerance] = -np.inf
    tied = np.empty_like(times)
    np.put_along_axis(tied, order, np.maximum.accumulate(rising, axis=-1), -1)
    return tied
