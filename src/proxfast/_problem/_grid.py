"""The alphas of a path."""

from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _limits, _scalars
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._problem._source import Solver

# Ridge has no largest alpha, so below this the grid is built as for this.
LEAST_L1_RATIO = 1e-3


class Grid:
    """Either given values, or a count that waits for the largest alpha."""

    def __init__(self, alphas: Any, min_ratio: float | None) -> None:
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

    def values(self, solver: Solver) -> Array:
        """Return the alphas in descending order."""
        if self.given is not None:
            return self.given
        engine, design, l1_ratio = solver.engine, solver.design, solver.options.l1_ratio
        # Where no feature ever enters, every alpha has the same solution.
        largest = engine.largest_alpha(max(l1_ratio, LEAST_L1_RATIO)) or 1.0
        if not 1e-300 < largest < np.inf:
            raise ValueError("the alphas of these data leave float64; rescale X or y")
        ratio = self.min_ratio or (
            1e-2 if design.n_weighted < design.features else 1e-4
        )
        return largest * ratio ** np.linspace(0, 1, self.size)
