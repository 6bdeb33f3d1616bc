"""X as an array, of any real dtype and any strides."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array, slices
from proxfast._matrix._dense import DenseDesign
from proxfast._matrix._design import Design
from proxfast._matrix._matrix import CHUNK, Matrix
from proxfast._matrix._schema import Schema


def readable(array: Array) -> Array:
    """Return the array, or a copy if compiled code cannot read its elements."""
    dtype = array.dtype
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(FLOAT32 if dtype.itemsize < 4 else FLOAT64)
    if dtype.isnative and array.flags.aligned:
        return array
    return array.astype(dtype.newbyteorder("="))


class DenseMatrix(Matrix):
    """Its finiteness is checked only as it is read."""

    has_moments = True

    def __init__(self, data: Array, schema: Schema, label: str) -> None:
        super().__init__(readable(data), schema, label)

    @staticmethod
    def holds(X: Any) -> bool:
        return isinstance(X, np.ndarray)

    @property
    def pass_cost(self) -> int:
        return int(self.data.size)

    @property
    def nbytes(self) -> int:
        owner = self.data
        while isinstance(owner, np.ndarray):
            owner = owner.base
        return 0 if isinstance(owner, mmap.mmap) else int(self.data.nbytes)

    def design(
        self,
        weights: Array | None,
        centred: bool,
        budget: int,
        rows: Array | None = None,
    ) -> Design:
        if rows is None and weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
        return DenseDesign(self.data, weights, rows, centred, budget)

    def require_finite(self, rows: Array | None = None) -> None:
        X = self.data
        if X.dtype.kind != "f":
            return
        step = max(CHUNK // X.shape[1], 64)
        for start in range(0, len(X if rows is None else rows), step):
            part = slice(start, start + step)
            if not np.isfinite(X[part] if rows is None else X[rows[part]]).all():
                raise self.not_finite(0)

    def non_finite_columns(self) -> Array:
        extremes = self.data.min(axis=0), self.data.max(axis=0)
        return np.flatnonzero(~np.isfinite(extremes).all(axis=0))

    def blocks(self, rows: Array, columns: Array, height: int) -> Iterator[Any]:
        for start in range(0, len(rows), height):
            part = rows[start : start + height]
            if (np.diff(part) == 1).all():  # A slice is far faster than an index.
                block = self.data[part[0] : part[-1] + 1][:, columns]
            else:
                block = self.data[np.ix_(part, columns)]
            yield block.astype(FLOAT64, copy=False)

    def operands(
        self, rows: Array, columns: Array, weights: Any, height: int
    ) -> tuple[Iterator[Any], Any]:
        X, p = self.data, self.shape[1]
        # Picking out a column costs as much as multiplying it by some thirty models.
        models, is_plain = weights.shape[1], X.dtype == FLOAT64 and X.flags.forc
        if not (
            is_plain
            and isinstance(weights, np.ndarray)
            and len(columns) * (models + 30) > p * (models + 5)
            and len(rows) > 0
            and (np.diff(rows) == 1).all()
        ):
            return super().operands(rows, columns, weights, height)
        X, padded = X[rows[0] : rows[-1] + 1], np.zeros((p, models))
        padded[columns] = weights
        return (X[part] for part in slices(len(X), height)), padded

    def tiles(self, centres: Array) -> Iterator[tuple[slice, Any]]:
        X, has_centres = self.data, centres.any()
        step = max(CHUNK // X.shape[1], 256)  # so that a tile stays in the cache
        for start in range(0, len(X), step):
            part = slice(start, start + step)
            yield (
                part,
                X[part] - centres if has_centres else np.asarray(X[part], FLOAT64),
            )
