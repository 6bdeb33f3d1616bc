"""Survival times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array, Shape
from proxfast._losses._cox import PartialLikelihood
from proxfast.families import _survival
from proxfast.families._family import Likelihood, Outputs, Scorer
from proxfast.families._ranks import concordance_of, rank_errors


@dataclass(frozen=True)
class Cox(Likelihood):
    """Proportional hazards, for a y of (time, event) or (start, stop, event).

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
    takes_strata = True
    has_intercept = False

    def __post_init__(self) -> None:
        _scalars.one_of(self.ties, "ties", ("efron", "breslow"))

    def loss(self, outputs: Outputs) -> PartialLikelihood:
        return PartialLikelihood(self.ties == "efron")

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        columns = None if _arrays.is_lazy(y) else _survival.named_columns(y)
        if columns is None:
            shape = (
                y.shape if hasattr(y, "shape") else _arrays.plain_array(y, "y").shape
            )
            return Outputs(None, (3,) if shape[1:][-1:] == (3,) else (2,))
        in_days = any(map(_survival.is_duration, columns))
        return Outputs(None, (3,) if len(columns) == 3 else (2,), in_days=in_days)

    def as_numbers(self, y: Any) -> Any:
        columns = _survival.named_columns(y)
        return _survival.as_table(columns) if columns else y

    def can_have(self, outputs: Outputs) -> bool:
        return outputs.classes is None and not outputs.shape

    def encode(self, y: Array, outputs: Outputs) -> Array:
        return _survival.encode(y)

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return (
            f"y must have shape {n, 2}, with time and event, or {n, 3}, with start, "
            f"stop and event, but has shape {shape}"
        )

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {"an event": y[1] > 0}

    def fold_labels(self, y: Array) -> Array:
        return np.asarray(y[1], np.intp)

    @np.errstate(over="ignore")  # A risk beyond float64 is inf.
    def predict(self, eta: Array, classes: Array | None) -> Array:
        return np.asarray(np.exp(eta))

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def concordance(y: Array, weights: Array, eta: Array) -> Array:
            needs = "an event to compare"
            if y[3].any():
                needs += " in its stratum (matched sets must also be given as groups)"
            return rank_errors(y[0], y[1], weights, eta, needs, "concordance", y[2:])

        return {"deviance": partial(self.deviance, outputs), "concordance": concordance}

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        found = self.errors(outputs, y, weights, eta, "deviance")
        concordance = concordance_of(y[0], y[1], weights, eta[:, 0], y[2:])
        return found | {"concordance": concordance}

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
