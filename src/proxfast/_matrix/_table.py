"""The kinds of X, and the gate that picks one."""

from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _frames, _limits
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._matrix import Matrix, Schema
from proxfast._matrix._sparse_matrix import SparseMatrix

MATRICES: tuple[type[Matrix], ...] = (DenseMatrix, SparseMatrix)


def as_matrix(X: Any, label: str = "X") -> Matrix:
    """Return a checked X. Anything array-like is taken for an array."""
    names = None
    epsilons: float | _arrays.Array | None = None
    if type(X) is not np.ndarray:
        if isinstance(X, Matrix):
            return X
        if _arrays.is_lazy(X):
            raise TypeError(
                f"{label} is a Dask collection, which would be loaded whole"
            )
        if _frames.is_frame(X):
            (X, epsilons), names = _frames.to_matrix(X, label), _frames.column_names(X)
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
    if epsilons is None:
        epsilons = _arrays.epsilon(X.dtype)
    return kind(X, Schema(shape[1], names, epsilons), label)
