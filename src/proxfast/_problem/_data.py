"""The gate for regression data: X, responses, weights and offsets."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _limits, _sparse
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array

# Entries that a temporary copy of part of a matrix may hold.
CHUNK = 1 << 19


class Features(NamedTuple):
    """X in a form that a design reads in place, and its column names, if any."""

    matrix: Any
    names: list[str] | None
    label: str = "X"

    def names_of(self, columns: list[int]) -> str:
        """Return some columns as messages list them."""
        names = self.names
        return listed([str(j) if names is None else repr(names[j]) for j in columns])

    def not_finite(self, column: int) -> ValueError:
        """Return the error for a column whose statistics are not finite."""
        bad = self._non_finite_columns().tolist()
        if not bad:
            return ValueError(
                f"column {self.names_of([column])} of {self.label} is too large or too "
                "small; rescale it"
            )
        values = _arrays.dense(self.matrix[:, bad[:1]]).ravel()
        row = np.isfinite(values).argmin()
        what = "a missing value (NaN)" if np.isnan(values[row]) else values[row]
        others = self.names_of(bad[1:])
        return ValueError(
            f"{self.label} must be finite, but column {self.names_of(bad[:1])} has "
            f"{what} in row {row}"
            + (f"; the other such columns are {others}" if others else "")
        )

    def _non_finite_columns(self) -> Array:
        X = self.matrix
        if _arrays.is_sparse(X):
            entries = np.flatnonzero(~np.isfinite(X.data))
            return np.unique(X.indptr[1:].searchsorted(entries, "right"))
        return np.flatnonzero(~np.isfinite([X.min(axis=0), X.max(axis=0)]).all(axis=0))

    def require_finite(self, rows: Array | None = None) -> None:
        """Check all rows of a dense matrix, or the given ones."""
        X = self.matrix
        if _arrays.is_sparse(X) or X.dtype.kind != "f":
            return
        step = max(CHUNK // X.shape[1], 64)
        for start in range(0, len(X if rows is None else rows), step):
            part = slice(start, start + step)
            finite = np.isfinite(X[part] if rows is None else X[rows[part]])
            if not finite.all():
                raise self.not_finite(int(np.argmin(finite.all(axis=0))))


def readable(array: Array) -> Array:
    """Return the array, or a copy if compiled code cannot read its elements."""
    dtype = array.dtype
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(FLOAT32 if dtype.itemsize < 4 else FLOAT64)
    if dtype.isnative and array.flags.aligned:
        return array
    return array.astype(dtype.newbyteorder("="))


def features(X: Any, label: str = "X") -> Features:
    """Check X but for dense finiteness, which a design sees as it reads."""
    names = None
    if type(X) is not np.ndarray:
        if _arrays.is_lazy(X):
            raise TypeError(
                f"{label} is a Dask collection, which would be loaded whole"
            )
        if _frames.is_frame(X):
            X, names = _frames.to_matrix(X, label), _frames.column_names(X)
        if _arrays.is_sparse(X):
            _require_shape(X.shape, label)
            checked = Features(_sparse.sparse_columns(X, label, FLOAT64), names, label)
            if not np.isfinite(checked.matrix.data).all():
                raise checked.not_finite(0)
            return checked
    X = _arrays.real_array(X, label)
    _require_shape(X.shape, label)
    return Features(readable(X), names, label)


def _require_shape(shape: tuple[int, ...], label: str) -> None:
    _arrays.require_matrix_shape(shape, label)
    _limits.require_memory(16 * sum(shape), "using {}, of shape {},", label, shape)


def require_room(n: int, p: int, outputs: int) -> None:
    """Refuse a fit whose vectors alone, per row and per feature, exceed the memory."""
    _limits.require_memory(
        outputs * (16 * n + 64 * p),
        "a fit of {} rows, {} features and {} output(s)",
        n,
        p,
        outputs,
    )


def per_row(values: Any, name: str, n: int) -> Array:
    """Return a finite float64 vector with an entry for each of n rows."""
    vector = _arrays.real_array(values, name)
    if vector.shape != (n,):
        if vector.shape != (n, 1):
            raise ValueError(
                f"{name} must have one entry for each of the {n} rows of X, but has "
                f"shape {vector.shape}"
            )
        vector = vector[:, 0]
    vector = _arrays.contiguous(vector, FLOAT64)
    _arrays.require_finite(vector, name)
    return vector


def offsets(values: Any, n: int, output_shape: tuple[int, ...]) -> Array:
    """Return offsets as outputs × n, or 1 × n if all outputs share them."""
    values = _arrays.real_array(values, "offset")
    if not output_shape or values.ndim < 2:
        return per_row(values, "offset", n)[None]
    table = _arrays.float_array(values, "offset", FLOAT64)
    if table.shape != (n, *output_shape):
        raise ValueError(
            f"offset must have shape {n, *output_shape}, not {table.shape}"
        )
    return table.T


def weights(values: Any, n: int, name: str = "sample_weight") -> Array | None:
    """Return sample weights, scaled so that the largest is one."""
    if values is None:
        return None
    vector = per_row(values, name, n)
    _arrays.non_negative_array(vector, name)
    if not vector.any():
        raise ValueError(f"{name} must have a positive entry")
    scaled: Array = vector / vector.max()
    # A row this light cannot be seen in float64, and its square root would underflow.
    scaled[scaled < 1e-200] = 0
    return scaled
