"""X as a SciPy sparse matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _sparse
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._design import Design
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._schema import Schema
from proxfast._matrix._sparse import SparseDesign


class SparseMatrix(Matrix):
    """It is held as float64 CSC, and is checked to be finite at once."""

    has_moments = False

    def __init__(self, data: Any, schema: Schema, label: str) -> None:
        super().__init__(_sparse.sparse_columns(data, label, FLOAT64), schema, label)
        if not np.isfinite(self.data.data).all():
            raise self.not_finite(0)
        self.given = data

    def by_rows(self) -> Any:
        """Return X as CSR, which is the user's own if that is what they gave."""
        return self.given if self.given.format == "csr" else self.data.tocsr()

    @staticmethod
    def holds(X: Any) -> bool:
        return sp.issparse(X)

    @property
    def pass_cost(self) -> int:
        return int(5 * self.data.nnz + sum(self.shape))

    @property
    def nbytes(self) -> int:
        return int(self.data.data.nbytes + self.data.indices.nbytes)

    def design(
        self,
        weights: Array | None,
        centred: bool,
        budget: int,
        rows: Array | None = None,
    ) -> Design:
        if rows is not None:
            kept = np.bincount(rows, minlength=self.shape[0]).astype(FLOAT64)
            weights = kept if weights is None else kept * weights
        return SparseDesign(self.data, weights, centred, budget)

    def require_finite(self, rows: Array | None = None) -> None:
        return

    def non_finite_columns(self) -> Array:
        entries = np.flatnonzero(~np.isfinite(self.data.data))
        return np.unique(self.data.indptr[1:].searchsorted(entries, "right"))

    def blocks(self, rows: Array, columns: Array, height: int) -> Iterator[Any]:
        by_rows = self.data[:, columns].tocsr()
        for start in range(0, len(rows), height):
            yield by_rows[rows[start : start + height]]

    def tiles(self, centres: Array) -> Iterator[tuple[slice, Any]]:
        X = self.data
        if centres.any():
            X = X - sp.csc_array(np.ones((X.shape[0], 1))) @ sp.csc_array(centres[None])
        yield slice(None), X
