"""Products of matrices that may be dense or sparse."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import linalg
from scipy.linalg.blas import dgemm, dsyrk

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array, slices
from proxfast._leverage import _rows

# Entries of a temporary block.
BLOCK = 1 << 20


def centred(X: Any, shares: Array) -> tuple[Any, Array]:
    """Return X in float64, and the means that are still to be taken from it."""
    if not _arrays.is_sparse(X):
        X = np.asarray(X, float)
        X = X - product(shares[None], X)
        X -= product(shares[None], X)  # the rounding error of a large mean
        return X, np.zeros(X.shape[1])
    X = sp.csr_array(X, dtype=float)
    means = shares @ X
    # A mean above the deviation would cancel in the Gram matrix. Such a column is
    # mostly non-zero, so centring it takes little more room.
    large = np.where(2 * means**2 > shares @ X.multiply(X), means, 0)
    X = X - sp.csr_array(np.ones((len(shares), 1))) @ sp.csr_array(large[None])
    return X, shares @ X


def triangle(parts: Iterable[Array], width: int) -> Array:
    """Return a factor R of at most `width` rows, for which RᵀR = Σ partᵀ·part.

    It squares nothing, so parts in large units do not drown the others.
    """
    factor = np.empty((0, width))
    for part in parts:
        upper, order = linalg.qr(np.vstack([factor, part]), mode="r", pivoting=True)
        factor = upper[:width, order.argsort()]
    return factor


def blocks(length: int, width: int) -> list[slice]:
    """Cut a length into stretches, of which each makes a block with this width."""
    return slices(length, max(BLOCK // width, width))


def scaled(A: Any, factors: Array) -> Any:
    """Return A with each row multiplied by its factor."""
    if _arrays.is_sparse(A):
        return sp.diags_array(factors) @ A
    return factors[:, None] * A


def product(A: Any, B: Any) -> Array:
    """Return A·B. NumPy's `@` would wake a second BLAS, to compete with SciPy's."""
    if _arrays.is_sparse(A) or _arrays.is_sparse(B):
        return np.asarray(A @ B)
    (a, flip_a), (b, flip_b) = _by_column(A), _by_column(B)
    return np.asarray(dgemm(1.0, a, b, trans_a=flip_a, trans_b=flip_b))


def trimmed_product(A: Array, B: Any, out: Array | None = None) -> Array:
    """Return A·B by rows, skipping the zeros in which stretches of A's rows end."""
    out = np.empty((len(A), B.shape[1])) if out is None else out
    if _arrays.is_sparse(B):
        out[:] = A @ B
    else:
        _rows.trimmed_product(np.ascontiguousarray(A), np.ascontiguousarray(B), out)
    return out


def used_length(A: Array) -> int:
    """Return how many leading columns hold the non-zeros."""
    return int(np.flatnonzero(A.any(axis=0)).max(initial=-1)) + 1


def gram(A: Any) -> Array:
    """Return A·Aᵀ, of which only the lower triangle is sure to be filled."""
    if _arrays.is_sparse(A):
        return np.asarray((A @ A.T).toarray())
    a, flip = _by_column(A)
    return np.asarray(dsyrk(1.0, a, trans=flip, lower=True))


def _by_column(A: Array) -> tuple[Array, bool]:
    """Return A or its transpose, whichever BLAS can read in place, and which it is."""
    return (A, False) if A.flags.f_contiguous else (A.T, True)
