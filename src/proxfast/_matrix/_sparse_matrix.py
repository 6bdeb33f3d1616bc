"""X as a SciPy sparse matrix."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _sparse
from proxfast._inputs._arrays import FLOAT64, Array, contiguous
from proxfast._matrix._design import Design
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._schema import Schema
from proxfast._matrix._sparse import SparseDesign, transposed
from proxfast._runtime._team import Team

# One fit gains by a Gram matrix with fewer entries in a row, and columns, than these.
GRAM_ROW_ENTRIES, WIDEST_GRAM = 12, 1500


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
            given = self._convert(given, Team(1))
        self.nnz: int = given.nnz

    def _convert(self, given: Any, team: Team) -> Any:
        if given.format == "csr" and max(given.nnz, *given.shape) < 2**31:
            columns = _as_columns(given, team)
            # Repeated entries add up in their own type, as they do for SciPy.
            given = columns if columns.has_canonical_format else given
        self._columns = columns = _sparse.by_columns(given, FLOAT64)
        if not np.isfinite(columns.data).all():  # Repeated entries may overflow.
            error, self._columns = self.not_finite(0), None
            raise error
        return columns

    @property
    def data(self) -> Any:
        """X as CSC."""
        return self.by_columns(Team(1))

    def by_columns(self, team: Team) -> Any:
        """Return X as CSC, with float64 values and sorted, distinct 32-bit rows."""
        with self._converting:
            if self._columns is None:
                self._convert(self._rows, team)
            return self._columns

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

    def repays_gram(self, fits: int) -> bool:
        n, p = self.shape
        # A Gram matrix takes about a pass for each entry of a row.
        is_cheap = self.nnz < GRAM_ROW_ENTRIES * fits**0.5 * n
        return is_cheap and p * p < self.nnz * fits**0.5 and p < min(n, WIDEST_GRAM)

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


def _as_columns(rows: Any, team: Team) -> Any:
    index = np.dtype(np.intc)
    starts, columns = contiguous(rows.indptr, index), contiguous(rows.indices, index)
    values = contiguous(rows.data, FLOAT64)
    out = sp.csc_array(rows.shape)
    arrays = transposed(values, columns, starts, rows.shape[1], team)
    out.data, out.indices, out.indptr = arrays
    return out
