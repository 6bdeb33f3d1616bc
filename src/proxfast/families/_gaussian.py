"""Least squares."""

from typing import Any

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT64, Array, Shape
from proxfast.families._family import (
    Family,
    Outputs,
    Scorer,
    explained,
    norm_scorers,
    not_a_vector,
)


class Gaussian(Family):
    """Least squares, with the loss ½(y − η)², summed over any tasks.

    It predicts η.
    """

    name = "gaussian"
    takes_multitask = True
    has_intercept = True
    is_quadratic = True

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        if not multitask:
            return Outputs()
        shape = y.shape if hasattr(y, "shape") else _arrays.real_array(y, "y").shape
        if len(shape) < 2 or shape[-1] == 0:
            raise ValueError(
                f"multitask needs a column of y for each task, not shape {shape}"
            )
        return Outputs(None, shape[-1:], shape[-1:])

    def can_have(self, outputs: Outputs) -> bool:
        return outputs.classes is None

    def encode(self, y: Array, outputs: Outputs) -> Array:
        values = _arrays.float_array(y, "y", FLOAT64)
        return values.swapaxes(-1, -2) if outputs.y_shape else values[..., None, :]

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return not_a_vector(shape, n)

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {}

    def fold_labels(self, y: Array) -> None:
        return None

    def predict(self, eta: Array, classes: Array | None) -> Array:
        return eta

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        norms = norm_scorers(lambda y, eta: np.asarray(y.T[:, None] - eta))
        return {"deviance": norms["mse"]} | norms

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        # Each is a mean over the tasks, as in scikit-learn.
        shares, misses, apart = weights / weights.sum(), y.T - eta, y.T - y.T[0]
        squares, nulls = shares @ misses**2, shares @ (apart - shares @ apart) ** 2
        return {
            "mse": float(squares.mean()),
            "mae": float(np.mean(shares @ np.abs(misses))),
            "r2": float(np.mean(list(map(explained, squares, nulls)))),
        }

    def describe(self, classes: Array | None) -> str:
        return ""
