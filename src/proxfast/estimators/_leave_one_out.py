"""Ridge's exact leave-one-out residuals, at many alphas from one eigendecomposition.

With H the matrix that takes y to the fitted values, the model fitted without row i
misses it by (y − Hy)ᵢ / (1 − Hᵢᵢ). Only the smaller Gram matrix of X is formed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import linalg
from scipy.linalg.blas import dgemm, dsyrk

from proxfast._inputs import _arrays, _limits
from proxfast._inputs._arrays import Array

EPSILON = float(np.finfo(float).eps)
# Entries of a temporary block.
BLOCK = 1 << 20
# Responses to multiply at once, for BLAS to run at full speed.
WIDTH = 64
# The relative error that rounding may leave in a shifted eigenvalue.
RESOLUTION = 1e-7


def residuals(
    X: Any, Y: Array, weights: Array, alphas: Array, fit_intercept: bool
) -> Iterator[Array]:
    """Yield for each alpha the errors in Y of the fits that leave out each row.

    The fits minimise ``Σ wᵢ·(yᵢ − b₀ − xᵢ·β)² + alpha·‖β‖²`` for each column of Y.
    """
    count, p = int(np.count_nonzero(weights)), X.shape[1]
    if count <= fit_intercept:
        raise ValueError("leave-one-out needs 2 rows with weight, but got 1 sample")
    side = min(count, p)
    _limits.require_memory(32 * side**2, "leave-one-out on X of shape {}", X.shape)
    _limits.require_lapack((side, side))
    shares = weights / weights.sum() if fit_intercept else np.zeros_like(weights)
    X, means = _centred(X, shares)
    Y, _ = _centred(Y, shares)
    form = _by_rows if count <= p + fit_intercept else _by_columns
    return form(X, means, Y, weights, alphas, fit_intercept)


def _centred(X: Any, shares: Array) -> tuple[Any, Array]:
    """Return X in float64, and the means that are still to be taken from it."""
    if not _arrays.is_sparse(X):
        X = np.array(X, float)
        # The second round removes the rounding error of a large mean.
        for _ in range(2):
            X -= _product(shares[None], X)
        return X, np.zeros(X.shape[1])
    X = sp.csr_array(X, dtype=float)
    means = shares @ X
    # A mean above the deviation would cancel in the Gram matrix. Such a column is
    # mostly non-zero, so centring it takes little more room.
    large = np.where(2 * means**2 > shares @ X.multiply(X), means, 0)
    X = X - sp.csr_array(np.ones((len(shares), 1))) @ sp.csr_array(large[None])
    return X, shares @ X


def _by_columns(
    X: Any, means: Array, Y: Array, weights: Array, alphas: Array, fit_intercept: bool
) -> Iterator[Array]:
    """Work from the p × p Gram matrix G."""
    (n, p), total = X.shape, weights.sum()
    gram = _gram(_scaled(X, np.sqrt(weights)).T) - total * np.outer(means, means)
    # The eigenvectors of (G + shift)⁻¹ by way of a Cholesky factor, unlike those of G,
    # are as good for columns in small units as for those in large ones. Raising the
    # diagonal by its rounding error lets dependent columns be factored.
    shift = np.sqrt(alphas.min()) * np.sqrt(alphas.max())
    gram[np.diag_indices(p)] *= 1 + (p + np.sqrt(n)) * EPSILON
    gram[np.diag_indices(p)] += shift
    inverses, vectors = linalg.eigh(np.eye(p), gram)
    inverses = inverses.clip(0, 1 / shift)[:, None]
    filters = 1 / ((1 - shift * inverses).clip(0) + alphas * inverses)

    def times(rows: Any, coef: Array) -> Array:
        return np.asarray(_product(rows, coef) - _product(means[None], coef))

    leverages = np.vstack(
        [_product(times(X[rows], vectors) ** 2, filters) for rows in _blocks(n, p)]
    )
    remainders = iter((1 - weights[:, None] * (leverages + fit_intercept / total)).T)
    rotated = _product(vectors.T, _product(X.T, _scaled(Y, weights)))
    for count, stack in _filtered(rotated, filters):
        for fitted in np.hsplit(times(X, _product(vectors, stack)), count):
            yield (Y - fitted) / next(remainders)[:, None]


def _by_rows(
    X: Any, means: Array, Y: Array, weights: Array, alphas: Array, fit_intercept: bool
) -> Iterator[Array]:
    """Work from the Gram matrix K of the rows with weight.

    Here I − H is alpha·(K + alpha)⁻¹, so nothing cancels even if the fit interpolates.
    """
    kept, idle = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    roots = np.sqrt(weights[kept])
    Z = _scaled(X[kept], roots)
    values, vectors = _row_spectrum(Z, means, roots, alphas.min(), fit_intercept)
    filters = 1 / (values[:, None] + alphas)
    diagonals = iter(_product(vectors**2, filters).T)
    rotated = _product(vectors.T, _scaled(Y[kept], roots))
    for count, stack in _filtered(rotated, filters):
        for duals in np.hsplit(_product(vectors, stack), count):
            errors = Y.copy()
            errors[kept] = duals / (roots * next(diagonals))[:, None]
            if idle.size:
                coef = _product(Z.T, duals)
                errors[idle] -= _product(X[idle], coef) - _product(means[None], coef)
            yield errors


def _row_spectrum(
    Z: Any, means: Array, roots: Array, least_alpha: float, fit_intercept: bool
) -> tuple[Array, Array]:
    """Return the eigenpairs of the centred rows' Gram matrix, bar the intercept's."""
    along = _product(Z, means[:, None])[:, 0] - roots * np.sum(means**2) / 2
    gram = _gram(Z) - np.outer(along, roots) - np.outer(roots, along)
    # The intercept's direction is null. Moving its eigenvalue clear of the others
    # tells it from any other null direction.
    level, first = fit_intercept * roots / linalg.norm(roots), int(fit_intercept)
    gram -= (np.abs(gram.diagonal()).max() + least_alpha) * np.outer(level, level)
    values, vectors = linalg.eigh(gram, driver="evd")
    if EPSILON * values[-1] <= RESOLUTION * (values[first] + least_alpha):
        return values[first:], vectors[:, first:]
    # Columns in large units have drowned the others. A QR factor squares nothing.
    factor = 2 * np.sqrt(values[-1]) * level[None]
    for columns in _blocks(Z.shape[1], len(roots)):
        block = _arrays.dense(Z[:, columns]).T - np.outer(means[columns], roots)
        factor = linalg.qr(np.vstack([factor, block]), mode="r")[0][: len(roots)]
    _, singular, right = linalg.svd(factor)
    return singular[first:] ** 2, right[first:].T


def _filtered(rotated: Array, filters: Array) -> Iterator[tuple[int, Array]]:
    """Yield `rotated` times each filter, a few side by side, and how many they are."""
    step = max(WIDTH // rotated.shape[1], 1)
    for start in range(0, filters.shape[1], step):
        some = filters[:, start : start + step].T
        yield len(some), np.hstack([_scaled(rotated, each) for each in some])


def _blocks(length: int, width: int) -> Iterator[slice]:
    step = max(BLOCK // width, width)
    return (slice(start, start + step) for start in range(0, length, step))


def _scaled(A: Any, factors: Array) -> Any:
    """Return A with each row multiplied by its factor."""
    if _arrays.is_sparse(A):
        return sp.diags_array(factors) @ A
    return factors[:, None] * A


# NumPy's `@` would wake a second BLAS, whose threads then compete with SciPy's.
def _product(A: Any, B: Array) -> Array:
    if _arrays.is_sparse(A):
        return np.asarray(A @ B)
    (a, flip_a), (b, flip_b) = _by_column(A), _by_column(B)
    return np.asarray(dgemm(1.0, a, b, trans_a=flip_a, trans_b=flip_b))


def _gram(A: Any) -> Array:
    """Return A·Aᵀ, of which only the lower triangle is sure to be filled."""
    if _arrays.is_sparse(A):
        return np.asarray((A @ A.T).toarray())
    a, flip = _by_column(A)
    return np.asarray(dsyrk(1.0, a, trans=flip, lower=True))


def _by_column(A: Array) -> tuple[Array, bool]:
    """Return A or its transpose, whichever BLAS can read in place, and which it is."""
    return (A, False) if A.flags.f_contiguous else (A.T, True)
