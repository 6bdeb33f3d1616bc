"""What a chunk's rows mean to a fit: their response, weight and fold."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _arrays, _labels
from proxfast._inputs._arrays import Array
from proxfast._inputs._rows import per_row
from proxfast._options._target import Target
from proxfast._problem._folds import rows_by_code
from proxfast.distributed._chunks import Chunk


class FoldAssignment(NamedTuple):
    """Deals each chunk's rows or groups out at random, the same in each pass."""

    folds: int
    seed: int
    by_class: bool

    def rows(self, chunk: Chunk) -> dict[int, Array]:
        """Return the rising rows of each fold."""
        if "groups" in chunk.columns:
            with located(chunk):
                groups = _vector(chunk.columns["groups"], "groups")
                distinct, codes = _labels.encode(groups, "groups")
            folds = (_hashed(distinct, self.seed) % self.folds).astype(np.intp)
            return dict(enumerate(rows_by_code(folds[codes])))
        generator = np.random.default_rng([self.seed, chunk.number])
        order = generator.permutation(chunk.X.shape[0])
        if self.by_class:
            codes = _labels.encode(class_labels(chunk), "y").codes
            order = order[np.argsort(codes[order].astype(np.int8), kind="stable")]
        # Starting at a random fold spreads the remainders of many chunks.
        start = int(generator.integers(self.folds))
        return {
            (start + turn) % self.folds: np.sort(order[turn :: self.folds])
            for turn in range(min(self.folds, len(order)))
        }


def _hashed(labels: Array, seed: int) -> Array:
    """Return 64 random bits for each label, whatever type its chunk holds it in."""
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "biu":
        keys = labels.astype(np.uint64)
    elif labels.dtype.kind == "f":
        labels = labels.astype(float)
        is_whole = (labels % 1 == 0) & (np.abs(labels) < 2.0**63)
        keys = labels.view(np.uint64).copy()
        keys[is_whole] = labels[is_whole].astype(np.int64)
    else:
        if labels.dtype.kind in "mM":
            labels = labels.astype(f"{labels.dtype.kind}8[us]")
        words = (str(label).encode(errors="replace") for label in labels.tolist())
        keys = np.fromiter(map(zlib.crc32, words), np.uint64)
    # SplitMix64 (Steele, Lea and Flood, 2014), with the key as its step.
    bits = keys * 0x9E3779B97F4A7C15 + seed
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31))


def weights_of(chunk: Chunk, target: Target) -> Array:
    """Return the given and implied weights, on the scale that all chunks share."""
    n, given = chunk.X.shape[0], chunk.columns.get("sample_weight")
    weights, name = np.ones(n), f"chunk {chunk.number} of sample_weight"
    if given is not None:
        weights = _arrays.non_negative_array(per_row(given, name, n), name)
    y = target.shaped(chunk.columns["y"], n) if target.has_counts else None
    offsets = offsets_of(chunk, target) if target.family.takes_exposure else None
    implied = target.implied_weights(y, offsets)
    return weights if implied is None else weights * implied


def offsets_of(chunk: Chunk, target: Target) -> Array | None:
    """Return the offsets, as `Target.offsets` does."""
    offset, exposure = map(chunk.columns.get, ("offset", "exposure"))
    return target.offsets(offset, chunk.X.shape[0], exposure)


@contextmanager
def located(chunk: Chunk) -> Iterator[None]:
    """Name the chunk in an error, whose rows count from that chunk's first."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in chunk {chunk.number}, {error}") from None


def class_labels(chunk: Chunk) -> Array:
    """Return y as a vector of labels of any kind."""
    return _vector(chunk.columns["y"], "y")


def response_of(chunk: Chunk, target: Target) -> Array:
    """Return the response, as `Target.rows` does."""
    with located(chunk):
        y = target.shaped(chunk.columns["y"], chunk.X.shape[0])
        return target.join(y, offsets_of(chunk, target))


def folds_of(chunk: Chunk, assignment: FoldAssignment | None) -> dict[Any, Array]:
    """Return the rows of each fold by its label, or with no folds all under None."""
    if assignment is not None:
        return assignment.rows(chunk)
    if "cv" not in chunk.columns:
        return {None: np.arange(chunk.X.shape[0])}
    distinct, codes = _labels.encode(_vector(chunk.columns["cv"], "cv"), "cv")
    return dict(zip(distinct.tolist(), rows_by_code(codes), strict=True))


def _vector(values: Any, name: str) -> Array:
    labels = _labels.label_array(values, name)
    if labels.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have one label for each row of X")
    return labels.ravel()
