"""A path for a caller that decides, from its solutions, where it ends."""

from collections.abc import Iterator

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._problem._source import Solver

# The alphas that an engine can solve in one pass over X.
STRETCH = 8


def stretches(solver: Solver, alphas: Array) -> Iterator[Solved]:
    """Yield the solutions a few at a time. Each stretch goes on from the last."""
    for first in range(0, len(alphas), STRETCH):
        yield solver.path(alphas[first : first + STRETCH])
