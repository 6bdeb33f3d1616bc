"""The weighted Gram matrix of a plain array, for the methods that use no `Design`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array, slices


def weighted_gram(A: Any, weights: Array, height: int) -> Array:
    """Return Aᵀ·diag(weights)·A. A dense A is scaled `height` rows at a time."""
    if _arrays.is_sparse(A):
        return _arrays.dense(A.T @ (sp.diags_array(weights) @ A))
    total, roots = np.zeros((A.shape[1],) * 2), np.sqrt(weights)[:, None]
    for rows in slices(len(A), height):
        slab = A[rows] * roots[rows]
        total += slab.T @ slab
    return total
