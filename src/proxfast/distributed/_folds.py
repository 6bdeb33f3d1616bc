"""The folds of a cross-validation on Dask, whose engines share each pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._options._options import Options
from proxfast._problem._folds import HeldOut
from proxfast._problem._scoring import Scored, Scoring
from proxfast._problem._source import Folds, Solver
from proxfast.distributed import _rows
from proxfast.distributed._chunks import Chunk, Chunks
from proxfast.distributed._lockstep import Lockstep
from proxfast.distributed._rows import FoldAssignment
from proxfast.distributed._survey import Statistics


class ChunkedFolds(Folds):
    """`solver_without` takes a fold's label, and options."""

    def __init__(
        self,
        chunks: Chunks,
        assignment: FoldAssignment | None,
        by_fold: dict[Any, Statistics],
        total: Statistics,
        lockstep: Lockstep,
        solver_without: Callable[[Any, Options], Solver],
    ) -> None:
        self.chunks, self.assignment, self.by_fold = chunks, assignment, by_fold
        self.lockstep, self.solver_without = lockstep, solver_without
        self.labels = list(by_fold)
        # Engines that need no pass have no reason to wait for each other.
        self.width = chunks.n_threads if total.moments else len(by_fold) + 1
        self.held_out = HeldOut(
            np.array([each.weight for each in by_fold.values()]),
            np.array([each.count for each in by_fold.values()]),
            total.weight,
            total.count,
        )

    def solver(self, fold: int | None, options: Options) -> Solver:
        return self.solver_without(None if fold is None else self.labels[fold], options)

    def run(
        self, solve: Callable[[int | None], list[Solved]], scoring: Scoring
    ) -> tuple[list[Solved], list[Scored]]:
        tasks = [partial(solve, fold) for fold in (None, *range(len(self.labels)))]
        whole, *others = self.lockstep.run(tasks, self.width)
        paths = dict(zip(self.labels, others, strict=True))
        errors = self._errors(paths, scoring)
        return whole, [Scored.of(paths[label], errors[label]) for label in self.labels]

    def _errors(
        self, paths: dict[Any, list[Solved]], scoring: Scoring
    ) -> dict[Any, Array]:
        """Return each fold's errors, from its moments or else from one more pass."""
        errors = {
            label: found
            for label, own in paths.items()
            if (moments := self.by_fold[label].moments) is not None
            and (found := scoring.from_moments(own, moments)) is not None
        }
        if unscored := {k: own for k, own in paths.items() if k not in errors}:
            score = partial(_score, scoring, self.assignment, unscored)
            sums = self.chunks.reduce(score, _add)
            errors |= {k: sums[k] / self.by_fold[k].weight for k in unscored}
        return errors


def _score(
    scoring: Scoring,
    assignment: FoldAssignment | None,
    paths: dict[Any, list[Solved]],
    chunk: Chunk,
) -> dict[Any, Array]:
    """Return the weighted sum of each fold's errors in a chunk."""
    response = _rows.response_of(chunk, scoring.target)
    weights, sums = _rows.weights_of(chunk, scoring.target), {}
    for label, rows in _rows.folds_of(chunk, assignment).items():
        own = np.zeros_like(weights)
        own[rows] = weights[rows]
        if label in paths and own.any():
            sums[label] = own.sum() * scoring.on_rows(
                paths[label], chunk.X, response, own
            )
    return sums


def _add(parts: list[dict[Any, Array]]) -> dict[Any, Array]:
    labels = {label for part in parts for label in part}
    return {k: np.sum([part[k] for part in parts if k in part], axis=0) for k in labels}
