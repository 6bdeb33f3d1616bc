"""X and its per-row companions as aligned stretches of rows, and passes over them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
import scipy.sparse as sp

from proxfast import _frames, _input
from proxfast._threads import team_of, threads_allowed
from proxfast.regression import _data
from proxfast.regression._data import Features

T = TypeVar("T")

# Results that one task merges. More would hold more in memory at once.
FAN_IN = 4


class Misaligned(ValueError):
    """Blocks of unknown length, paired on trust, turned out to differ."""


class Chunk(NamedTuple):
    """Some rows, in memory."""

    number: int
    X: Features
    columns: dict[str, Any]


def unwrapped(collection: Any, name: str) -> Any:
    """Return the Dask array or frame that a collection is or holds."""
    # Types are asked, since a delayed object has every attribute.
    collection = collection.data if hasattr(type(collection), "dims") else collection
    if not all(hasattr(type(collection), name) for name in ("ndim", "to_delayed")):
        kind = type(collection).__name__
        raise TypeError(f"{name} must be a Dask array or frame, not a {kind}")
    return collection


def is_frame(collection: Any) -> bool:
    """Return whether a Dask collection is a frame or a series."""
    return hasattr(collection, "map_partitions")


def known_lengths(collection: Any) -> Sequence[int] | None:
    """Return the rows in each block, if Dask knows them."""
    if is_frame(collection) or math.isnan(collection.shape[0]):
        return None
    return list(collection.chunks[0])


def row_blocks(collection: Any) -> list[list[Any]]:
    """Return the delayed blocks, as a list of those side by side for each stretch."""
    if is_frame(collection):
        return [[block] for block in collection.to_delayed()]
    # Unoptimised, arrays that have one source still share its tasks.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(map(list, blocks.reshape(len(blocks), -1)))


def _read_together(frame: Any, columns: dict[str, Any]) -> dict[str, list[list[Any]]]:
    """Return the row blocks of a frame, as "X", and of the columns that share a source.

    Optimised one by one, each would read the source anew, and be cut its own way.
    """
    from dask.dataframe import map_partitions
    from dask.dataframe.dask_expr._expr import are_co_aligned

    kin = {"X": frame} | {
        name: column
        for name, column in columns.items()
        if is_frame(column)
        and column.npartitions == frame.npartitions
        and are_co_aligned(frame.expr, column.expr)
    }
    bundles = map_partitions(
        _bundle, *kin.values(), meta=frame._meta, enforce_metadata=False
    ).to_delayed()
    return {name: [[each[i]] for each in bundles] for i, name in enumerate(kin)}


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _is_sparse(block: Any) -> bool:
    return _input.is_sparse(block) or hasattr(type(block), "to_scipy_sparse")


def _as_csc(block: Any) -> Any:
    """Return a block of SciPy or of pydata sparse in SciPy's column format."""
    return (block if _input.is_sparse(block) else block.to_scipy_sparse()).tocsc()


def joined(blocks: Sequence[Any], axis: int) -> Any:
    """Return dense or sparse blocks as one."""
    blocks = [_as_csc(block) if _is_sparse(block) else block for block in blocks]
    if len(blocks) == 1:
        return blocks[0]
    if any(map(_input.is_sparse, blocks)):
        stack: Any = sp.hstack if axis else sp.vstack
        return stack([sp.csc_array(block) for block in blocks], format="csc")
    masked = any(map(np.ma.is_masked, blocks))
    return (np.ma.concatenate if masked else np.concatenate)(blocks, axis=axis)


def compute(tasks: list[Any], n_threads: int) -> tuple[Any, ...]:
    """Run delayed tasks on the current scheduler, with BLAS held to one thread."""
    # threadpoolctl may ignore a limit that a local scheduler's own threads set.
    with team_of(1):
        return tuple(dask.compute(*tasks, num_workers=n_threads))


class Chunks:
    """The rows of X, each stretch with the same rows of every other column.

    A column is a Dask collection or an array, with an entry or a row for each row.
    """

    def __init__(self, X: Any) -> None:
        X = unwrapped(X, "X")
        if X.ndim != 2 or not X.shape[1] > 0:
            raise ValueError(
                "X must be a matrix with one row per sample and a known number of "
                f"columns, but has {X.ndim} axes or no such number"
            )
        self.p: int = X.shape[1]
        self.names = _frames.column_names(X) if is_frame(X) else None
        self.is_sparse = _is_sparse(X._meta)
        if not (is_frame(X) or self.is_sparse) and known_lengths(X) and X.size:
            # Blocks that run down whole columns would meet in one task.
            X = X.rechunk({0: "auto", 1: -1}) if _is_too_tall(X) else X
        self.X, self.lengths = row_blocks(X), known_lengths(X)
        self.frame = X if is_frame(X) else None
        self.n_threads, self.n_passes = threads_allowed(), 0
        self.attach()

    def attach(self, **columns: Any) -> None:
        """Take the other columns, by name. None is no column."""
        self.given = {
            name: unwrapped(column, name) if _input.is_lazy(column) else column
            for name, column in columns.items()
            if column is not None
        }
        self.together: dict[str, list[list[Any]]] = {}
        if self.frame is not None and any(map(is_frame, self.given.values())):
            self.together = _read_together(self.frame, self.given)
            self.X = self.together["X"]
        self.align(on_trust=True)

    def align(self, on_trust: bool) -> None:
        """Cut each column as X is. Only where that cannot be trusted is X measured."""
        self.pieces = {
            name: self._cut(name, column, on_trust)
            for name, column in self.given.items()
        }

    def _cut(self, name: str, column: Any, on_trust: bool) -> list[Any]:
        if not _input.is_lazy(column):
            values = column if np.ma.is_masked(column) else np.asarray(column)
            ends = self._ends(name, len(values) if values.ndim else 0)
            pieces = (values[start:stop] for start, stop in pairwise(ends))
            # Persisted, they travel to a cluster once and not with every pass.
            return list(dask.persist(*(_literal(piece) for piece in pieces)))
        blocks = self.together.get(name) or row_blocks(column)
        lengths = known_lengths(column)
        whole = [dask.delayed(joined)(b, 1) if len(b) > 1 else b[0] for b in blocks]
        unknown = lengths is None or self.lengths is None
        if len(blocks) == len(self.X) and (
            on_trust if unknown else lengths == self.lengths
        ):
            return whole
        own_ends = [0, *accumulate(lengths or self._measure(blocks))]
        return [
            dask.delayed(_spliced)(_overlaps(whole, own_ends, start, stop))
            for start, stop in pairwise(self._ends(name, own_ends[-1]))
        ]

    def _ends(self, name: str, rows: int) -> list[int]:
        """Return where the stretches of X meet, if it has as many rows as a column."""
        if self.lengths is None:
            self.lengths = self._measure(self.X)
            self.n_passes += 1
        if rows != sum(self.lengths):
            raise ValueError(
                f"{name} must have one entry for each of the {sum(self.lengths)} rows "
                f"of X, but has {rows}"
            )
        return [0, *accumulate(self.lengths)]

    def _measure(self, blocks: list[list[Any]]) -> list[int]:
        return list(self.compute([dask.delayed(_height)(row[0]) for row in blocks]))

    def compute(self, tasks: list[Any]) -> tuple[Any, ...]:
        """Run delayed tasks on the current scheduler."""
        return compute(tasks, self.n_threads)

    def map(self, function: Callable[[Chunk | None], Any]) -> list[Any]:
        """Return the delayed function of each chunk, or of None for an empty one."""
        task = dask.delayed(_Task(function), traverse=False)
        return [
            task(i, blocks, {name: cut[i] for name, cut in self.pieces.items()})
            for i, blocks in enumerate(self.X)
        ]

    def reduce(
        self, function: Callable[[Chunk], T], merge: Callable[[list[T]], T]
    ) -> T:
        """Make one pass, and merge the chunks' results in a tree."""
        level = self.map(partial(_unless_empty, function))
        while len(level) > 1:
            level = [
                dask.delayed(_merge_present)(merge, level[start : start + FAN_IN])
                for start in range(0, len(level), FAN_IN)
            ]
        self.n_passes += 1
        try:
            (result,) = self.compute(level)
        except Misaligned:
            self.align(on_trust=False)
            return self.reduce(function, merge)
        if result is None:
            raise ValueError("X must not be empty, but has no rows")
        merged: T = result
        return merged


class _Task:
    """Checks a chunk on its worker, and runs a function on one BLAS thread."""

    def __init__(self, function: Callable[[Chunk | None], Any]) -> None:
        self.function, self.__name__ = function, "proxfast"

    def __call__(self, number: int, blocks: list[Any], columns: dict[str, Any]) -> Any:
        X = joined(blocks, 1)
        for name, column in columns.items():
            if _height(column) != _height(X):
                raise Misaligned(
                    f"chunk {number} of {name} has {_height(column)} rows, and that of "
                    f"X has {_height(X)}; give them chunks of known or equal lengths"
                )
        if _height(X) == 0:
            return self.function(None)
        with team_of(1):
            data = _data.features(X, f"chunk {number} of X")
            return self.function(Chunk(number, data, columns))


def _unless_empty(function: Callable[[Chunk], T], chunk: Chunk | None) -> T | None:
    return None if chunk is None else function(chunk)


def _is_too_tall(X: Any) -> bool:
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    stretch = max(X.chunks[0]) * X.shape[1] * X.dtype.itemsize
    return bool(len(X.chunks[1]) > 1 and stretch > 2 * limit)


def _literal(value: Any) -> Any:
    return dask.delayed(value, traverse=False)


def _height(block: Any) -> int:
    return int(np.shape(block)[0])


def _overlaps(blocks: list[Any], ends: list[int], start: int, stop: int) -> list[Any]:
    """Return the blocks that hold some rows, each with the slice of it that does."""
    first, last = np.searchsorted(ends, [start, stop - 1], side="right") - 1
    return [
        (blocks[i], slice(max(start - ends[i], 0), stop - ends[i]))
        for i in range(first, last + 1 if stop > start else 0)
    ]


def _spliced(parts: list[tuple[Any, slice]]) -> Any:
    pieces = [np.asanyarray(block)[rows] for block, rows in parts]
    return joined(pieces, 0) if pieces else np.empty(0)


def _merge_present(merge: Callable[[list[T]], T], results: list[T | None]) -> T | None:
    present = [result for result in results if result is not None]
    return merge(present) if present else None
