"""Cuts per-row data to match one Dask collection, and checks that the rows pair."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np

from proxfast._inputs import _arrays, _frames, _labels, _rows
from proxfast._runtime._threads import threads_allowed
from proxfast.distributed import _blocks, _origins, _pairing
from proxfast.distributed._blocks import height, is_frame, is_pandas, joined
from proxfast.distributed._pairing import Evidence, Pair, Side

T = TypeVar("T")
# A function of a chunk's number, and of each side's block by name.
Reader = Callable[[int, dict[str, Any]], T]

# Results that one task merges. More would hold more in memory at once.
FAN_IN = 4
# Marks the persisted column that a series in memory may be a copy of.
STORED = "stored "
# The columns that may hold other things than numbers.
LABELS = ("y", "cv", "groups")


class Misaligned(ValueError):
    """Blocks of unknown length, paired on trust, turned out to differ."""


class Alignment:
    """The blocks of a leading collection, each with the same rows of other columns.

    A column is a Dask collection or is in memory, with an entry or a row for each row.
    """

    def __init__(self, name: str, leader: Any, labels: Any = None) -> None:
        self.name, self.leader, self.labels = name, leader, labels
        self.lengths = _blocks.known_lengths(leader)
        self.n_threads, self.n_passes = threads_allowed(), 0
        self.attach()

    def attach(self, **columns: Any) -> None:
        """Take the other columns, by name. None is no column."""
        given = {k: _taken(v, k) for k, v in columns.items() if v is not None}
        labelled = {name: _blocks.labelled(columns[name]) for name in given}
        _rows.require_aligned(**{self.name: self.labels}, **labelled)
        self.sides = {self.name: self.leader} | given
        kin = {self.name: self.leader} | {
            name: column
            for name, column in given.items()
            if _origins.share_partitions(self.leader, column)
        }
        stored = {
            STORED + name: own
            for name, column in given.items()
            if (own := _origins.stored_column(self.leader, column)) is not None
        }
        self.blocks = _read_together(kin | stored) | {
            name: _blocks.row_blocks(column)
            for name, column in given.items()
            if _arrays.is_lazy(column) and name not in kin
        }
        self.pairs: list[Pair] = []
        if len(kin) < len(self.sides):
            sides = [Side.of(k, v, self.blocks.get(k)) for k, v in self.sides.items()]
            self.pairs = _pairing.pairs_to_examine(sides, kin)
        self.align(on_trust=True)

    def __len__(self) -> int:
        return len(self.blocks[self.name])

    def align(self, on_trust: bool) -> None:
        """Cut each column as the leader is, which is measured only if need be."""
        self.on_trust = on_trust
        self.pieces = self.blocks | {
            name: self._cut(name, column, on_trust)
            for name, column in self.sides.items()
            if name != self.name
        }

    def _cut(self, name: str, column: Any, on_trust: bool) -> list[list[Any]]:
        if not _arrays.is_lazy(column):
            ends = self._ends(name, height(column) if np.ndim(column) else 0)
            pieces = (_blocks.rows_of(column, slice(*own)) for own in pairwise(ends))
            # Persisted, they travel to a cluster once and not with every pass.
            return [[piece] for piece in dask.persist(*map(_literal, pieces))]
        blocks, lengths = self.blocks[name], _blocks.known_lengths(column)
        unknown = lengths is None or self.lengths is None
        if len(blocks) == len(self) and (
            on_trust if unknown else lengths == self.lengths
        ):
            return blocks
        lengths = lengths or self._measure(blocks)
        assemble = dask.delayed(_Assembler(name, column, lengths), traverse=False)
        whole = [assemble(number, own) for number, own in enumerate(blocks)]
        own_ends = [0, *accumulate(lengths)]
        return [
            [dask.delayed(_spliced)(_overlaps(whole, own_ends, start, stop))]
            for start, stop in pairwise(self._ends(name, own_ends[-1]))
        ]

    def _ends(self, name: str, rows: int) -> list[int]:
        """Return where the leader's blocks meet, if it has as many rows as a column."""
        if self.lengths is None:
            self.lengths = self._measure(self.blocks[self.name])
            self.n_passes += 1
        counts = {self.name: sum(self.lengths), name: rows}
        if rows != counts[self.name]:
            base, other = (name, self.name) if name == "X" else (self.name, name)
            raise ValueError(
                f"{other} must have one entry for each of the {counts[base]} rows of "
                f"{base}, but has {counts[other]}"
            )
        return [0, *accumulate(self.lengths)]

    def _measure(self, blocks: list[list[Any]]) -> list[int]:
        tasks = [dask.delayed(height)(row[0]) for row in blocks]
        return list(_blocks.compute(tasks, self.n_threads))

    def settle(self) -> Sequence[int]:
        """Return the chunks' lengths, after a pass if anything is yet to be checked."""
        if (
            self.pairs
            or self.lengths is None
            or any(map(self._is_on_trust, self.sides))
        ):
            self.lengths = self.run(_heights, chained)
        return self.lengths

    def tasks(self, read: Reader[Any]) -> list[Any]:
        """Return the delayed reading of each chunk. With columns, `settle` first."""
        return self._tasks(partial(_result, self._task(read)))

    def _is_on_trust(self, name: str) -> bool:
        if name == self.name or self.pieces[name] is not self.blocks.get(name):
            return False
        return self.lengths is None or _blocks.known_lengths(self.sides[name]) is None

    def run(self, read: Reader[T], merge: Callable[[list[T]], T]) -> T:
        """Make one pass, and merge the chunks' results in a tree."""
        level = self._tasks(self._task(read))
        while len(level) > 1:
            level = [
                dask.delayed(_merged)(merge, level[start : start + FAN_IN])
                for start in range(0, len(level), FAN_IN)
            ]
        self.n_passes += 1
        try:
            (outcome,) = _blocks.compute(level, self.n_threads)
        except Misaligned:
            if not self.on_trust:
                raise
            self.align(on_trust=False)
            return self.run(read, merge)
        for pair, evidence in zip(self.pairs, outcome.evidence, strict=True):
            pair.require(evidence)
        # Only a shuffle can undo what this pass has shown.
        self.pairs = [pair for pair in self.pairs if pair.shuffled_apart]
        self.on_trust = False
        result: T = outcome.result
        return result

    def _task(self, read: Reader[Any]) -> "_Task":
        assemblers = {
            name: _Assembler(name, values, self.lengths if name == self.name else None)
            for name, values in self.sides.items()
        }
        return _Task(read, assemblers, self.pairs, len(self) == 1)

    def _tasks(self, function: Callable[..., Any]) -> list[Any]:
        task = dask.delayed(function, traverse=False)
        return [
            task(number, {name: cut[number] for name, cut in self.pieces.items()})
            for number in range(len(self))
        ]


class _Outcome(NamedTuple):
    result: Any
    evidence: list[Evidence]


class _Assembler:
    """Joins blocks that lie side by side, and holds them to what Dask declares."""

    def __init__(self, name: str, values: Any, lengths: Sequence[int] | None) -> None:
        self.name, self.lengths, self.__name__ = name, lengths, "proxfast-block"
        self.columns = values.columns if is_frame(values) and values.ndim == 2 else None

    def __call__(self, number: int, blocks: list[Any]) -> Any:
        what = f"chunk {number} of {self.name}"
        rows = height(blocks[0]) if self.lengths is None else self.lengths[number]
        for block in blocks:
            _blocks.require_size(height(block), rows, what, "rows")
        block = joined(blocks, 1)
        if self.columns is None or not is_pandas(block):
            return block
        return _blocks.with_columns(block, self.columns, what)


class _Task:
    """Puts a chunk together on its worker, examines its pairs, and reads it."""

    def __init__(
        self,
        read: Reader[Any],
        assemblers: dict[str, _Assembler],
        pairs: list[Pair],
        is_only: bool,
    ) -> None:
        self.read, self.assemblers, self.pairs = read, assemblers, pairs
        self.is_only, self.__name__ = is_only, "proxfast"

    def __call__(self, number: int, pieces: dict[str, list[Any]]) -> _Outcome:
        sides = {k: own(number, pieces[k]) for k, own in self.assemblers.items()}
        leader, rows = next((name, height(block)) for name, block in sides.items())
        for name, block in sides.items():
            if height(block) != rows:
                raise Misaligned(
                    f"chunk {number} of {name} has {height(block)} rows, and that of "
                    f"{leader} has {rows}, so they cannot be aligned. Either chunks "
                    "are declared wrongly (call compute_chunk_sizes), or the data "
                    "changed between passes (persist them)"
                )
        copies = {
            name
            for name, block in sides.items()
            if STORED + name in pieces and block.equals(pieces[STORED + name][0])
        }
        evidence = []
        for pair in self.pairs:
            a, b = pair.first.name, pair.second.name
            own = Evidence(False, 0, True, "")
            if rows and not {a, b} <= {leader, *copies}:
                own = pair.examine(sides[a], sides[b], number, self.is_only)
            evidence.append(own)
        return _Outcome(self.read(number, sides), evidence)


def collect(X: Any, **columns: Any) -> dict[str, Any]:
    """Return the columns of an X in memory, with those that Dask holds computed."""
    lazy = [name for name, column in columns.items() if _arrays.is_lazy(column)]
    name, first = lazy[0], columns[lazy[0]]
    alignment = Alignment(name, _taken(first, name), _blocks.labelled(first))
    alignment.attach(X=stand_in(X), **{name: columns[name] for name in lazy[1:]})
    chunks = alignment.run(_listed, chained)
    return columns | {name: _stacked([own[name] for own in chunks]) for name in lazy}


def stand_in(values: Any) -> Any:
    """Return a light column with the rows of some values: their order and labels."""
    if hasattr(type(values), "indexes") and not _arrays.is_lazy(values):
        values = _blocks.labelled(values).to_pandas()
    if is_pandas(values):
        return values.iloc[:, :0] if values.ndim == 2 else values
    if not _arrays.is_lazy(values):
        shape = np.shape(values) if hasattr(values, "shape") else (len(values),)
        return np.empty((*shape[:1], 0))
    if _blocks.known_lengths(values) is None or _origins.unrepeatable_steps(
        _blocks.row_blocks(values)
    ):
        return values[:, :1] if values.ndim > 1 else values
    return np.empty((len(values), 0))


def _taken(column: Any, name: str) -> Any:
    if _arrays.is_lazy(column):
        column = _blocks.unwrapped(column, name)
        if column.ndim == 0:
            raise ValueError(f"{name} must have an entry for each row, not be a scalar")
        return column
    if is_pandas(column) or _frames.category_orders(column):
        return column
    if hasattr(type(column), "indexes") and column.indexes and column.ndim in (1, 2):
        return column.to_pandas()  # from xarray, with its labels
    return (_labels.label_array if name in LABELS else _arrays.plain_array)(
        column, name
    )


def _read_together(kin: dict[str, Any]) -> dict[str, list[list[Any]]]:
    """Return the row blocks of frames that share a source, or of a lone collection.

    Optimised one by one, each would read the source anew, and be cut its own way.
    """
    if len(kin) == 1:
        return {name: _blocks.row_blocks(values) for name, values in kin.items()}
    from dask.dataframe import map_partitions

    frames = list(kin.values())
    bundles = map_partitions(
        _bundle, *frames, meta=frames[0]._meta, enforce_metadata=False
    )
    bundles = _blocks.partitions(bundles)
    return {name: [[each[i]] for each in bundles] for i, name in enumerate(kin)}


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _literal(value: Any) -> Any:
    return dask.delayed(value, traverse=False)


def _overlaps(blocks: list[Any], ends: list[int], start: int, stop: int) -> list[Any]:
    """Return the blocks that hold some rows, each with the slice of it that does."""
    if start == stop:
        return [(blocks[0], slice(0))]
    first, last = np.searchsorted(ends, [start, stop - 1], side="right") - 1
    return [
        (blocks[i], slice(max(start - ends[i], 0), stop - ends[i]))
        for i in range(first, last + 1)
    ]


def _spliced(parts: list[tuple[Any, slice]]) -> Any:
    return _stacked([_blocks.rows_of(block, rows) for block, rows in parts])


def _stacked(blocks: list[Any]) -> Any:
    # An empty block may be of any type, which must not spread to the others.
    return joined([block for block in blocks if height(block)] or blocks[:1], 0)


def _merged(merge: Callable[[list[Any]], Any], outcomes: list[_Outcome]) -> _Outcome:
    results, evidence = zip(*outcomes, strict=True)
    totals = [Evidence.total(parts) for parts in zip(*evidence, strict=True)]
    return _Outcome(merge(list(results)), totals)


def _result(task: _Task, number: int, pieces: dict[str, list[Any]]) -> Any:
    outcome = task(number, pieces)
    for pair, evidence in zip(task.pairs, outcome.evidence, strict=True):
        pair.require_shown(evidence.shown)
    return outcome.result


def _heights(_: int, sides: dict[str, Any]) -> list[int]:
    return [height(next(iter(sides.values())))]


def _listed(_: int, sides: dict[str, Any]) -> list[dict[str, Any]]:
    return [sides]


def chained(lists: list[list[T]]) -> list[T]:
    """Merge lists into one."""
    return [item for own in lists for item in own]
