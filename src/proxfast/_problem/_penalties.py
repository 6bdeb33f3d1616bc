"""The functions of the catalogue that `penalty` takes."""

from collections.abc import Callable
from typing import Any

from proxfast._problem._concave import Concave
from proxfast._problem._norms import Norm, SparseGroups
from proxfast._problem._slope import SortedL1Norm
from proxfast.functions._function import Function, require_function
from proxfast.functions._nonconvex import MCP, SCAD
from proxfast.functions._structured import SLOPE, SparseGroupNorm

# What makes the norm of each, from the function and the number of features.
PENALTIES: dict[type[Function], Callable[[Any, int], Norm]] = {
    SLOPE: SortedL1Norm,
    SparseGroupNorm: SparseGroups.of,
    MCP: Concave,
    SCAD: Concave,
}


def norm_of(penalty: Any, p: int) -> Norm:
    """Return the norm that a function stands for, on p features."""
    require_function(penalty, "penalty")
    if type(penalty) not in PENALTIES:
        known = " or ".join(kind.__name__ for kind in PENALTIES)
        raise ValueError(
            f"penalty must be {known}, or None for the L1 norm, and not "
            f"{type(penalty).__name__}; for that, use fista(loss, penalty)"
        )
    return PENALTIES[type(penalty)](penalty, p)
