"""The rules by which rows that are held apart may be paired by position."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _arrays
from proxfast.distributed import _origins
from proxfast.distributed._blocks import is_frame, is_pandas


class Side(NamedTuple):
    """What is known of the order of some rows, before they are read."""

    name: str
    steps: frozenset[str]  # those that may give another order each time
    has_index: bool
    has_divisions: bool  # so its index runs through all partitions
    was_sorted: bool
    from_pandas: bool

    @classmethod
    def of(cls, name: str, values: Any, blocks: list[list[Any]] | None) -> "Side":
        """Describe values in memory, or a collection with its delayed blocks."""
        if not _arrays.is_lazy(values):
            return cls(name, frozenset(), is_pandas(values), False, False, False)
        assert blocks is not None
        return cls(
            name,
            _origins.unrepeatable_steps(blocks),
            is_frame(values),
            is_frame(values) and values.known_divisions,
            _origins.was_sorted(values),
            _origins.comes_from_pandas(blocks),
        )


class Evidence(NamedTuple):
    """What the indices of a pair show, in one chunk or in many."""

    differ: bool
    # The difference of the sums of the labels' hashes, which no reordering changes.
    imbalance: int
    shown: bool
    example: str

    @classmethod
    def total(cls, parts: Iterable["Evidence"]) -> "Evidence":
        """Return the evidence of all these chunks."""
        differ, imbalances, shown, examples = zip(*parts, strict=True)
        example = next(filter(None, examples), "")
        return cls(any(differ), sum(imbalances) % 2**64, all(shown), example)


class Pair(NamedTuple):
    """Two sides that are not read as one."""

    first: Side
    second: Side

    @property
    def shuffled_apart(self) -> bool:
        """Whether a shuffle may have run for one side that the other did not share."""
        return self.first.steps != self.second.steps

    @property
    def sorted_apart(self) -> bool:
        """Whether `from_pandas` sorted one side, and never saw the other."""
        a, b = self
        return (a.was_sorted and not b.from_pandas) or (
            b.was_sorted and not a.from_pandas
        )

    @property
    def has_indices(self) -> bool:
        """Whether the sides' labels can be compared."""
        return self.first.has_index and self.second.has_index

    def examine(self, a: Any, b: Any, number: int, is_only: bool) -> Evidence:
        """Compare two blocks of equal height, from the chunk of this number."""
        equal = self.has_indices and a.index.equals(b.index)
        shown = not self.shuffled_apart or all(
            side.has_divisions and _rises(block.index)
            for side, block in zip(self, (a, b), strict=True)
            if side.steps
        )
        if equal and not shown:
            # A merge numbers each partition's rows from 0, whatever their order.
            renumbered = (number > 0 or is_only) and _counts_from_zero(a.index)
            shown = a.index.is_unique and not renumbered
        if equal or not self.has_indices:
            return Evidence(False, 0, shown, "")
        example = f"{a.index[:4].tolist()} and {b.index[:4].tolist()}"
        return Evidence(True, _hash(a.index) - _hash(b.index), shown, example)

    def require(self, evidence: Evidence) -> None:
        """Refuse the pair, unless the evidence of all chunks allows it."""
        self.require_shown(evidence.shown)
        if evidence.differ and evidence.imbalance == 0:
            a, b = self.first.name, self.second.name
            raise ValueError(
                f"{a} and {b} have the same index labels in another order, as in "
                f"{evidence.example} (dd.from_pandas sorts by the index, unless "
                f"sort=False). Align them, best by taking both from one Dask frame; or "
                f"pass {b} as an array, to pair rows by position"
            )
        if evidence.differ and self.sorted_apart:
            raise self._sorted()

    def require_shown(self, shown: bool) -> None:
        """Refuse the pair, unless its rows are shown to have come in one order."""
        if not shown:
            raise self._shuffled()

    def require_chance(self) -> None:
        """Refuse a pair that no evidence could allow, before anything is read."""
        if self.has_indices:
            return
        if self.shuffled_apart and not all(s.has_divisions for s in self if s.steps):
            raise self._shuffled()
        if self.sorted_apart:
            raise self._sorted()

    def _shuffled(self) -> ValueError:
        a, b = self.first.name, self.second.name
        which = " and ".join(side.name for side in self if side.steps)
        return ValueError(
            f"cannot show that the rows of {a} and {b} are in the same order: they are "
            f"computed apart, and a merge, shuffle, sort or set_index behind {which} "
            "(which persist may hide) can order rows differently each time. Take both "
            "from one Dask frame, as table[features] and table[target], and do not "
            "persist, compute or convert them one by one; persist the table instead"
        )

    def _sorted(self) -> ValueError:
        moved, other = self if self.first.was_sorted else self[::-1]
        return ValueError(
            f"dd.from_pandas sorted the rows of {moved.name} by their index, and "
            f"{other.name} has no such index to show that it is in that order. Align "
            "them by taking both from one Dask frame, or give from_pandas sort=False"
        )


def pairs_to_examine(sides: list[Side], together: Iterable[str] = ()) -> list[Pair]:
    """Return the pairs that their indices must vouch for, and refuse hopeless ones.

    The sides named in `together` are read as one, and the first stands for them all.
    """
    spoken_for = list(together)[1:]
    apart = [side for side in sides if side.name not in spoken_for]
    pairs = [Pair(a, b) for a, b in combinations(apart, 2)]
    for pair in pairs:
        pair.require_chance()
    return [pair for pair in pairs if pair.has_indices or pair.shuffled_apart]


def require_unshuffled(sides: list[Side]) -> None:
    """Refuse sides that only their indices could vouch for."""
    for pair in pairs_to_examine(sides):
        pair.require_shown(not pair.shuffled_apart)


def _rises(index: Any) -> bool:
    return bool(index.is_monotonic_increasing and index.is_unique)


def _counts_from_zero(index: Any) -> bool:
    return len(index) > 1 and np.array_equal(index, np.arange(len(index)))


def _hash(index: Any) -> int:
    from dask.dataframe.dispatch import hash_object_dispatch

    # Equal numbers must hash alike, whatever their types.
    index = index.astype(float) if index.dtype.kind in "iuf" else index
    return int(hash_object_dispatch(index).to_numpy().sum())
