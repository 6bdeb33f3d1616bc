"""X as dense columns, sparse columns and factors side by side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from proxfast._inputs._arrays import FLOAT64, Array, DType
from proxfast._matrix._dense_matrix import DenseMatrix, readable
from proxfast._matrix._design import Design
from proxfast._matrix._matrix import CHUNK, Matrix
from proxfast._matrix._mixed import FactorDesign, JoinedDesign
from proxfast._matrix._schema import Schema
from proxfast._matrix._sparse_matrix import SparseMatrix

# A level with this share of the weight is nearly constant, and centring it after the
# products would cancel digits.
HEAVY_SHARE = 16 / 17


class Columns(NamedTuple):
    """Numbers, as arrays or CSC with the feature of each column, and factors.

    `codes` has a row for each row and a column for each factor. It holds the feature of
    the row's level, or p for none.
    """

    shape: tuple[int, int]
    numbers: list[tuple[Any, Array]]
    codes: Array

    @property
    def dtype(self) -> DType:
        """That of its blocks."""
        return FLOAT64


class MixedMatrix(Matrix):
    """Factors are never expanded whole. Its numbers are checked as they are read."""

    has_moments = False

    def __init__(self, data: Columns, schema: Schema, label: str) -> None:
        super().__init__(data, schema, label)
        self.codes, self.parts = readable(np.asfortranarray(data.codes)), []
        self.is_level = np.ones(schema.p, bool)
        for values, features in data.numbers:
            kind = SparseMatrix if sp.issparse(values) else DenseMatrix
            names = schema.names and [schema.names[j] for j in features]
            part = kind(values, Schema(len(features), names), label)
            self.parts.append((part, features))
            self.is_level[features] = False

    @staticmethod
    def holds(X: Any) -> bool:
        return isinstance(X, Columns)

    @property
    def pass_cost(self) -> int:
        numbers = sum(part.pass_cost for part, _ in self.parts)
        return int(numbers + 3 * self.codes.size + sum(self.shape))

    @property
    def nbytes(self) -> int:
        return int(self.codes.nbytes + sum(part.nbytes for part, _ in self.parts))

    @property
    def tabulates(self) -> bool:
        p, numbers = self.shape[1], np.count_nonzero(~self.is_level)
        return bool(4 * numbers < p and p * p < 2 * self.pass_cost and p < 1500)

    def absent_levels(self, weights: Array | None = None) -> Array:
        codes = self.codes if weights is None else self.codes[weights > 0]
        counts = np.bincount(codes.ravel("K"), minlength=self.shape[1] + 1)
        return np.asarray(self.is_level & (counts[:-1] == 0))

    def design(
        self,
        weights: Array | None,
        centred: bool,
        budget: int,
        rows: Array | None = None,
    ) -> Design:
        if rows is None and weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
        kept: Any = slice(None) if rows is None else rows
        own = None if weights is None else weights[kept]
        parts: list[tuple[Design, Array]] = []
        for part, features in self.parts:
            if rows is not None and isinstance(part, SparseMatrix):
                part = SparseMatrix(part.data[rows], part.schema, part.label)
                parts.append((part.design(own, centred, budget), features))
            else:
                parts.append((part.design(weights, centred, budget, rows), features))
        factors = None
        if self.codes.size:
            codes = self.codes.T if rows is None else self.codes.T.take(rows, axis=1)
            factors = FactorDesign(codes, self.shape[1], own, centred, budget)
            if len(heavy := np.flatnonzero(factors.shares() > HEAVY_SHARE)):
                indicators = np.array([factors.indicator(int(j)) for j in heavy]).T
                dense = DenseMatrix(indicators, Schema(len(heavy)), self.label)
                parts.append((dense.design(own, centred, budget), heavy))
        return JoinedDesign(self.shape, factors, parts, rows, centred, budget)

    def require_finite(self, rows: Array | None = None) -> None:
        for part, _ in self.parts:
            try:
                part.require_finite(rows)
            except ValueError:
                raise self.not_finite(0) from None

    def non_finite_columns(self) -> Array:
        found = [features[part.non_finite_columns()] for part, features in self.parts]
        return np.sort(np.concatenate([np.empty(0, np.intp), *found]))

    def blocks(self, rows: Array, columns: Array, height: int) -> Iterator[Any]:
        position = np.full(self.shape[1] + 1, -1, np.intc)
        position[columns] = np.arange(len(columns))
        readers = []
        for part, features in self.parts:
            if len(used := np.flatnonzero(position[features] >= 0)):
                blocks = part.blocks(rows, used, height)
                readers.append((blocks, position[features[used]]))
        for start in range(0, len(rows), height):
            places = position.take(self.codes[rows[start : start + height]])
            shape, has_place = (len(places), len(columns)), places >= 0
            ends = np.append(0, np.count_nonzero(has_place, axis=1).cumsum())
            block: Any = sp.csr_array(
                (np.ones(ends[-1]), places[has_place], ends), shape
            )
            for blocks, own in readers:
                numbers = sp.csr_array(next(blocks), dtype=FLOAT64)
                entries = numbers.data, own[numbers.indices], numbers.indptr
                block += sp.csr_array(entries, shape)
            yield block

    def toarray(self, rows: Array) -> Array:
        p = self.shape[1]
        array = np.zeros((len(rows), p))
        for codes in self.codes.T.take(rows, axis=1):
            (has_level,) = np.nonzero(codes < p)
            array.reshape(-1)[has_level * p + codes[has_level]] = 1
        for part, features in self.parts:
            array[:, features] = part.toarray(rows)
        return array

    def tiles(self, centres: Array) -> Iterator[tuple[slice, Any]]:
        n, p = self.shape
        height = max(4 * CHUNK * n // self.pass_cost, 256)
        for index, tile in enumerate(self.blocks(np.arange(n), np.arange(p), height)):
            if centres.any():
                ones = sp.csr_array(np.ones((tile.shape[0], 1)))
                tile = tile - ones @ sp.csr_array(centres[None])
            yield slice(index * height, (index + 1) * height), tile
