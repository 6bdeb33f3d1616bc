"""What an engine returns."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array

# The names of the bits of `Route`, in _counts.pxd.
ROUTES = (
    "gram",
    "rows",
    "sketch",
    "newton",
    "rough",
    "active set",
    "conjugate gradients",
    "group newton",
    "proximal gradient",
    "clusters",
    "projection",
)


class Work(NamedTuple):
    """The work behind some solutions. See `Counts`."""

    passes: float = 0.0
    hessians: int = 0
    steps: int = 0
    route: int = 0

    @classmethod
    def total(cls, parts: Iterable["Work"]) -> "Work":
        """Return the work of all the parts."""
        passes, hessians, steps, routes = zip(*parts, strict=True)
        return cls(sum(passes), sum(hessians), sum(steps), reduce(or_, routes))

    def report(self) -> dict[str, Any]:
        """Return the plain form that results hold."""
        passes, hessians, steps, bits = self
        route = [name for bit, name in enumerate(ROUTES) if bits >> bit & 1]
        return {"passes": passes, "hessians": hessians, "steps": steps, "route": route}


class Solved(NamedTuple):
    """Sparse solutions, in the user's units, with their certificates."""

    # The non-zero coefficients of one solution after another, their positions among
    # outputs × features, and where each solution ends.
    values: Array
    features: Array
    ends: Array
    intercepts: Array  # solutions × outputs
    gaps: Array
    steps: Array
    work: Work

    def part(self, start: int, stop: int) -> "Solved":
        """Return some consecutive solutions, without the work."""
        first, last = (self.ends[each - 1] if each else 0 for each in (start, stop))
        entries, rows = slice(first, last), slice(start, stop)
        return Solved(
            self.values[entries],
            self.features[entries],
            self.ends[rows] - first,
            self.intercepts[rows],
            self.gaps[rows],
            self.steps[rows],
            Work(),
        )

    @classmethod
    def joined(cls, parts: Sequence["Solved"], earlier: Work | None = None) -> "Solved":
        """Return the parts' solutions in turn, and their work plus any earlier."""
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        moved = [
            part._replace(ends=part.ends + start)[:-1]
            for part, start in zip(parts, starts, strict=False)
        ]
        work = Work.total([earlier or Work(), *(part.work for part in parts)])
        arrays: Any = map(np.concatenate, zip(*moved, strict=True))
        return cls._make((*arrays, work))
