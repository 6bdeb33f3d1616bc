"""The gate for sparse matrices, whose indices compiled code and SciPy both trust."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _limits
from proxfast._inputs._arrays import DType, contiguous


def intact(X: Any, name: str) -> Any:
    """Return a sparse matrix that is safe to give to SciPy, which trusts indices."""
    try:
        return _rebuilt(X)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise ValueError(f"{name} is a corrupt sparse matrix: {error}") from None


def _rebuilt(X: Any) -> Any:
    # A new object over the same buffers is checked, since checking may replace an
    # object's attributes.
    match X.format:
        case "coo":
            return type(X)((X.data, X.coords), shape=X.shape)
        case "dok":
            return _rebuilt(X.tocoo())
        case "dia":
            return type(X)((X.data, X.offsets), shape=X.shape)
        case "lil":
            lengths = list(map(len, X.rows))
            if len(lengths) != X.shape[0] or lengths != list(map(len, X.data)):
                raise ValueError("its rows and its data differ in length")
            return _rebuilt(X.tocsr())
    # SciPy skips this test where the last pointer is not positive.
    if np.any(X.indptr[1:] < X.indptr[:-1]):
        raise ValueError("indptr must be a non-decreasing sequence")
    X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
    X.check_format(full_check=True)
    return X


def checked(X: Any, name: str, dtype: DType) -> Any:
    """Return an `intact` matrix whose columns can be held in this type."""
    if X.dtype.kind not in "fiub" + dtype.kind:
        raise TypeError(f"{name} must hold real numbers, not {X.dtype}")
    _limits.require_memory(8 * X.shape[1], "{} of shape {}", name, X.shape)
    return intact(X, name)


def by_columns(X: Any, dtype: DType) -> Any:
    """Return a `checked` matrix as CSC, with sorted, distinct 32-bit row indices."""
    columns = X.tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy()
        columns.sum_duplicates()
    out = sp.csc_array(X.shape)
    out.data = contiguous(columns.data, dtype)
    out.indices = contiguous(columns.indices, np.dtype(np.int32))
    # Some of SciPy's methods need both index arrays to be of one type.
    pointer = np.dtype(np.int32 if columns.nnz < 2**31 else np.int64)
    out.indptr = contiguous(columns.indptr, pointer)
    return out
