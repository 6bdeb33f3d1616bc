"""Least squares."""

from typing import Any

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast.families._family import IdentityLink, Outputs, Scorer


class Gaussian(IdentityLink):
    """Least squares, with the loss ½(y − η)², summed over any tasks.

    It predicts η.
    """

    name = "gaussian"
    takes_multitask = True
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

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        norms = super().scorers(outputs)
        return {"deviance": norms["mse"]} | norms

    def describe(self, classes: Array | None) -> str:
        return ""
