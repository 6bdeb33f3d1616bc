"""The kinds of X, and the gate that picks one."""

from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _frames, _limits
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._frame_reading import read_as_fitted, read_frame
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._mixed_matrix import MixedMatrix
from proxfast._matrix._schema import Schema
from proxfast._matrix._sparse_matrix import SparseMatrix

MATRICES: tuple[type[Matrix], ...] = (DenseMatrix, SparseMatrix, MixedMatrix)
# Entries that are within every limit on a shape.
SURELY_SMALL = _limits.SURELY_THERE // 32


def as_matrix(X: Any, label: str = "X", with_factors: bool = True) -> Matrix:
    """Return a checked X. Anything array-like is taken for an array."""
    schema = None
    if type(X) is np.ndarray:
        if X.dtype == FLOAT64 and X.ndim == 2 and 0 < X.size < SURELY_SMALL:
            return DenseMatrix(X, Schema(X.shape[1]), label)
    else:
        if isinstance(X, Matrix):
            return X
        if _arrays.is_lazy(X):
            raise TypeError(
                f"{label} is a Dask collection, which would be loaded whole"
            )
        if _frames.is_frame(X):
            X, schema = read_frame(_frames.eager(X, label), label, with_factors)
    return _matrix_of(X, schema, label)


def as_fitted(
    frame: Any, fitted: Schema, used: Array, unseen: str
) -> tuple[Matrix, Array]:
    """Return the part of a frame that some features of a fit need, and its features."""
    frame = _frames.eager(frame, "X")
    if not len(used):
        return as_matrix(np.zeros((frame.shape[0], 1), bool)), np.zeros(1, np.intp)
    data, schema, features = read_as_fitted(frame, fitted, used, unseen, "X")
    return _matrix_of(data, schema, "X"), features


def _matrix_of(X: Any, schema: Schema | None, label: str) -> Matrix:
    for kind in MATRICES:
        if kind.holds(X):
            break
    else:
        kind = DenseMatrix
    if kind is DenseMatrix:
        X = _arrays.real_array(X, label)
    shape = X.shape
    _arrays.require_matrix_shape(shape, label)
    _limits.require_memory(16 * sum(shape), "using {}, of shape {},", label, shape)
    return kind(X, schema or Schema(shape[1], None, _arrays.epsilon(X.dtype)), label)
