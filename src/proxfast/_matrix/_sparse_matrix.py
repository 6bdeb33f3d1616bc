"""X as a SciPy sparse matrix."""

import threading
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
    """Its `data` is float64 CSC, and it is checked to be finite at once.

    CSR is converted only when its columns are first needed.
    """

    has_moments = False

    def __init__(self, data: Any, schema: Schema, label: str) -> None:
        self.schema, self.label, self.shape = schema, label, data.shape
        given = _sparse.checked(data, label, FLOAT64)
        self._rows = given if given.format == "csr" else None
        self._columns, self._converting = None, threading.RLock()
        if self._rows is None or not np.isfinite(given.data).all():
            given = self._convert(given)
        self.nnz: int = given.nnz

    def _convert(self, given: Any) -> Any:
        self._columns = columns = _sparse.by_columns(given, FLOAT64)
        if not np.isfinite(columns.data).all():  # Repeated entries may overflow.
            error, self._columns = self.not_finite(0), None
            raise error
        return columns

    @property
    def data(self) -> Any:
        """X as CSC."""
        with self._converting:
            return self._convert(self._rows) if self._columns is None else self._columns

    def by_rows(self) -> Any:
        """Return X as CSR, over the user's own arrays if that is what they gave."""
        return self.data.tocsr() if self._rows is None else self._rows

    @staticmethod
    def holds(X: Any) -> bool:
        return sp.issparse(X)

    @property
    def pass_cost(self) -> int:
        return 5 * self.nnz + sum(self.shape)

    @property
    def nbytes(self) -> int:
        return 12 * self.nnz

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
        return SparseDesign(self, weights, centred, budget)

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
