"""One state of the explorer, and its geometry in floating point."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast.explore._exact import (
    Rational,
    Solution,
    Vector,
    check_problem,
    solve_exact,
)

SEGMENTS = 128
BISECTIONS = 30
# What the picture and its readouts have room for.
LARGEST, LARGEST_DENOMINATOR = 10**6, 10**24


@dataclass(frozen=True)
class Scene:
    """A problem in the plane, with its solution."""

    v: tuple[Fraction, ...]
    lam: Fraction
    penalty: str
    solution: Solution

    @classmethod
    def of(cls, v: Vector, lam: Rational, penalty: str) -> Self:
        """Check that a problem can be drawn, and solve it."""
        point, weight = check_problem(v, lam, penalty)
        if len(point) != 2:
            raise ValueError(f"v must have 2 entries to be drawn, not {len(point)}")
        for name, value in zip(("v1", "v2", "lambda"), (*point, weight), strict=True):
            if abs(value) > LARGEST:
                raise ValueError(f"{name} is too large to draw: the limit is 1e6")
            if value.denominator > LARGEST_DENOMINATOR:
                raise ValueError(f"{name} is too fine to draw: use up to 24 decimals")
        return cls(point, weight, penalty, solve_exact(point, weight, penalty))

    @property
    def reach(self) -> float:
        """Half the width of a view about the origin that shows v with room to spare."""
        return max(5.0, 1.25 * float(max(map(abs, self.v))))

    def level_sets(self, heights: Array) -> Array:
        """Return closed curves on which the objective is `heights` above its least.

        The shape is heights × (SEGMENTS + 1) × 2. The objective is convex, so each
        ray from the solution meets each level once.
        """
        angles = 2 * np.pi * (np.arange(SEGMENTS + 1) % SEGMENTS) / SEGMENTS
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        low = np.zeros((len(heights), len(rays)))
        # The objective rises by at least r²/2 over a distance r.
        high = low + np.sqrt(2 * heights)[:, None]
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            inside = self._rise(middle[..., None] * rays) < heights[:, None]
            low, high = np.where(inside, middle, low), np.where(inside, high, middle)
        radii = (low + high) / 2
        return np.asarray(np.array(self.solution.x, float) + radii[..., None] * rays)

    def _rise(self, moves: Array) -> Array:
        """Return F(x + move) − F(x), without subtracting two large objectives."""
        lam, squares = float(self.lam), (moves**2).sum(axis=-1) / 2
        if self.penalty == "l2":
            return np.asarray((1 + lam) * squares)
        # v − x is a subgradient s of the penalty at x, so that lam·‖x‖₁ = s·x.
        s = np.array(np.array(self.v) - np.array(self.solution.x), float)
        points = np.array(self.solution.x, float) + moves
        return np.asarray(squares + (lam * np.abs(points) - s * points).sum(axis=-1))
