"""The alphas of a path."""

from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _limits, _scalars
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._options._abilities import holding
from proxfast._problem._source import Solver

# Below this, the grid is built as for this, or it would start too high to be of use.
LEAST_L1_RATIO = 1e-3


class Grid:
    """Either given values, or a count that waits for the largest alpha.

    A path over it ends early if it comes to more than `max_features`.
    """

    def __init__(
        self, alphas: Any, min_ratio: float | None, max_features: int | None = None
    ) -> None:
        if max_features is not None:
            max_features = _scalars.count(max_features, "max_features", minimum=1)
        self.max_features = max_features
        self.given: Array | None = None
        self.min_ratio = min_ratio
        if np.ndim(alphas) == 0:
            self.size = _scalars.count(alphas, "alphas, unless a list of values,", 1)
            _limits.require_memory(48 * self.size, "a path of {} alphas", self.size)
        else:
            values = _arrays.non_negative_array(alphas, "alphas", FLOAT64)
            if values.ndim != 1 or values.size == 0:
                raise ValueError("alphas must be a count or a flat, non-empty list")
            self.given, self.size = np.sort(values)[::-1].copy(), values.size
        if min_ratio is not None:
            if self.given is not None:
                raise ValueError("alpha_min_ratio has no meaning when alphas are given")
            self.min_ratio = _scalars.number(
                min_ratio, "alpha_min_ratio", positive=True
            )
            if self.min_ratio >= 1:
                raise ValueError(f"alpha_min_ratio must be below 1, not {min_ratio}")

    @property
    def is_unpenalised(self) -> bool:
        """Whether every alpha is zero."""
        return self.given is not None and not self.given.any()

    @property
    def traits(self) -> list[str]:
        """What it asks of a fit."""
        return holding({"max_features": self.max_features is not None})

    def limit_met(self, alphas: Array) -> int | None:
        """Return `max_features`, if that ended a path after these alphas."""
        return self.max_features if len(alphas) < self.size else None

    def values(self, solver: Solver, depth: float = 1.0) -> Array:
        """Return the alphas, descending. A lasso's default end is times `depth`."""
        if self.given is not None:
            return self.given
        if solver.options.l1_ratio == 0:
            largest, ratio = _ridge_range(solver)
        else:
            largest, ratio = _lasso_range(solver)
            ratio *= max(depth, ratio)
        if not 1e-300 < largest < np.inf:
            raise ValueError("the alphas of these data leave float64; rescale X or y")
        return largest * (self.min_ratio or ratio) ** np.linspace(0, 1, self.size)


def _lasso_range(solver: Solver) -> tuple[float, float]:
    """Return the first alpha, and the last over the first."""
    design, l1_ratio = solver.design, max(solver.options.l1_ratio, LEAST_L1_RATIO)
    # Where no feature ever enters, every alpha has the same solution.
    largest = solver.largest_alpha(l1_ratio) or 1.0
    return largest, 1e-2 if design.n_weighted < design.features else 1e-4


@np.errstate(over="ignore")
def _ridge_range(solver: Solver) -> tuple[float, float]:
    """Span the Hessian's spectrum, which the trace bounds and the diagonal suggests."""
    diagonal = solver.curvatures()
    diagonal = diagonal[diagonal > 0]
    if not len(diagonal):
        return 1.0, 1e-4
    largest = 100 * diagonal.sum()
    # There are at most n eigenvalues, over which the lesser columns' trace is spread.
    n = solver.design.n_weighted
    spare = max(len(diagonal) - n, 0)
    diagonal.partition(spare)
    least = 1e-5 * (diagonal[spare] + diagonal[:spare].sum() / n)
    return largest, max(least / largest, 1e-24)
