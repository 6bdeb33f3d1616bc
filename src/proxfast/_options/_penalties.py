"""The functions of the catalogue that `penalty` takes."""

from collections.abc import Callable
from typing import Any

from proxfast._options._clustered import FusedNorm, SortedL1Norm
from proxfast._options._concave import Concave
from proxfast._options._norms import Norm, SparseGroups
from proxfast.functions._function import Function, require_function
from proxfast.functions._nonconvex import MCP, SCAD
from proxfast.functions._norms import NormL1, NormL2, SquaredNormL2
from proxfast.functions._sets import IndBox
from proxfast.functions._structured import (
    SLOPE,
    ElasticNetPenalty,
    GroupNormL2,
    SparseGroupNorm,
)
from proxfast.functions._variation import FusedLasso, TotalVariation1D

# What makes the norm of each, from the function and the number of features.
PENALTIES: dict[type[Function], Callable[[Any, int], Norm]] = {
    SLOPE: SortedL1Norm,
    SparseGroupNorm: SparseGroups.of,
    FusedLasso: FusedNorm,
    MCP: Concave,
    SCAD: Concave,
}
# Functions that a fit has under another name.
INSTEAD: dict[type[Function], str] = {
    NormL1: "leave penalty out, and give any weights as penalty_factor",
    SquaredNormL2: "use l1_ratio=0",
    ElasticNetPenalty: "use l1_ratio",
    GroupNormL2: "use feature_groups",
    NormL2: "use feature_groups, with one label for all",
    IndBox: "use bounds",
    TotalVariation1D: "use FusedLasso(0, lam)",
}


def norm_of(penalty: Any, p: int) -> Norm:
    """Return the norm that a function stands for, on p features."""
    require_function(penalty, "penalty")
    if type(penalty) not in PENALTIES:
        known = ", ".join(kind.__name__ for kind in PENALTIES)
        raise ValueError(
            f"penalty must be {known} or None for the L1 norm, and not "
            f"{type(penalty).__name__}; for that, {_advice(penalty)}"
        )
    return PENALTIES[type(penalty)](penalty, p)


def _advice(penalty: Function) -> str:
    """Return how else to minimise a loss plus this function."""
    if penalty.has_prox:
        solver = "fista" if penalty.is_convex else "ista"
        call = f"{solver}(loss, penalty)"
    elif penalty.has_gradient:
        call = "fista(loss + penalty, NormL1(0))"
    else:
        call = "primal_dual(loss, g, h, K), with the penalty written as g(x) + h(Kx)"
    if type(penalty) in INSTEAD:
        return f"{INSTEAD[type(penalty)]}, or call {call}"
    return f"call {call}"
