"""A few sums that tell whether two passes read the same rows."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _arrays, _labels
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._mixed_matrix import MixedMatrix

# Multiples of this, modulo 1, are spread evenly and never repeat.
GOLDEN = (5**0.5 - 1) / 2
# The rows of a chunk from which the size of its entries is estimated.
SAMPLE = 64
# The share of its terms' sizes by which a sum of float64s may move.
ROUNDING = 1e-11


class Fingerprint(NamedTuple):
    """Each column's sum, with weights that tie a row of X to its other entries.

    It is no hash, as the same rows in another order, or centred by a mean that was
    added up in another order, must agree with it to rounding.
    """

    rows: int
    sums: Array  # for the columns of X, and then for the others
    slack: Array

    @classmethod
    def of(cls, X: Matrix, columns: dict[str, Any], place: int | None) -> "Fingerprint":
        """Sum a chunk. With a place, the order of its rows counts too."""
        n = X.shape[0]
        others = [_numbers(column, name) for name, column in columns.items()]
        with np.errstate(all="ignore"):
            weights = np.full(n, GOLDEN)
            for k, column in enumerate(others):
                weights += (1 + k * GOLDEN) * column
            if place is not None:
                turns = GOLDEN * np.arange(place, place + n)
                weights *= 1 + turns - np.floor(turns)
            parts = [_features_summed(X, weights)]
            parts += [_summed(column[:, None], weights) for column in others]
        sums, slack = map(np.concatenate, zip(*parts, strict=True))
        return cls(n, sums, slack)

    @classmethod
    def total(cls, parts: list["Fingerprint"]) -> "Fingerprint":
        """Return the fingerprint of all these chunks."""
        rows, sums, slack = zip(*parts, strict=True)
        with np.errstate(all="ignore"):
            return cls(sum(rows), np.sum(sums, axis=0), np.sum(slack, axis=0))

    def matches(self, other: "Fingerprint") -> bool:
        """Return whether both are of the same data."""
        with np.errstate(all="ignore"):
            close = np.abs(other.sums - self.sums) <= self.slack
        # A sum that overflowed tells nothing.
        overflowed = ~np.isfinite(self.sums)
        return self.rows == other.rows and bool((close | overflowed).all())


def _features_summed(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """Do `_summed` for any X. A level's sum is that of the weights of its rows."""
    if not isinstance(X, MixedMatrix):
        return _summed(X.data, weights)
    sums, slack = np.zeros((2, X.shape[1]))
    for codes in X.codes.T:
        sums += np.bincount(codes, weights, len(sums))
        slack += ROUNDING * np.bincount(codes, np.abs(weights), len(sums))
    for part, features in X.parts:
        sums[features], slack[features] = _summed(part.data, weights)
    return sums, slack


def _summed(A: Any, weights: Array) -> tuple[Array, Array]:
    """Return the weighted sum of each column, and how far rounding may move it."""
    if _arrays.is_sparse(A):
        sums, sizes = weights @ A, np.abs(weights) @ abs(A)
    else:
        # Unlike a product, einsum makes no float64 copy of another type.
        sums = weights @ A if A.dtype == FLOAT64 else np.einsum("i,ij", weights, A)
        sample = A[:: max(len(A) // SAMPLE, 1)].astype(FLOAT64)
        sizes = np.abs(sums) + np.abs(weights).sum() * np.abs(sample).mean(axis=0)
    return sums, sizes * (1e-6 if A.dtype == np.float32 else ROUNDING)


def _numbers(column: Any, name: str) -> Array:
    """Return a number for each row, which for a label is the same in every chunk."""
    values = _arrays.plain_array(column, name)
    if values.dtype.kind in "fiub":
        table = values.astype(FLOAT64, copy=False)
        return table if table.ndim == 1 else table.reshape(len(table), -1).sum(axis=1)
    distinct, codes = _labels.encode(values.ravel(), name)
    hashes = [zlib.crc32(ascii(label).encode()) for label in distinct.tolist()]
    return np.asarray(np.array(hashes)[codes] / 2**32)
