"""Ridge's exact leave-one-out residuals, at many alphas from one eigendecomposition.

With H the matrix that takes y to the fitted values, the model fitted without row i
misses it by (y − Hy)ᵢ / (1 − Hᵢᵢ). Only the smaller Gram matrix of X is formed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg

from proxfast._inputs import _arrays, _limits
from proxfast._inputs._arrays import EPS, Array, slices
from proxfast._leverage._algebra import blocks, centred, gram, product, scaled, triangle

# Responses to multiply at once, for BLAS to run at full speed.
WIDTH = 128
# The relative error that rounding may leave in a shifted eigenvalue.
RESOLUTION = 1e-7
# Below this, 1 − Hᵢᵢ has lost too many digits to the subtraction.
LEAST_REMAINDER = 1e-5
# Rows whose alphas are within this share of each other are served by one power series.
BAND = 0.02


def smoother_of(
    X: Any, weights: Array, alphas: Array, fit_intercept: bool, G: Array | None = None
) -> "Smoother":
    """Prepare the fits that minimise ``Σ wᵢ·(yᵢ − b₀ − xᵢ·β)² + alpha·‖β‖²``.

    The centred columns' weighted Gram matrix G may be known. It is overwritten.
    """
    count, p = int(np.count_nonzero(weights)), X.shape[1]
    if count <= fit_intercept:
        raise ValueError("leave-one-out needs 2 rows with weight, but got 1 sample")
    side = min(count, p)
    _limits.require_memory(32 * side**2, "leave-one-out on X of shape {}", X.shape)
    _limits.require_lapack((side, side))
    form = _ByRows if count <= p + fit_intercept else _ByColumns
    return form(X, weights, alphas, fit_intercept, G)


class Smoother(ABC):
    """Directions that alpha damps by the *filters* 1/(values + alpha·slopes)."""

    values: Array
    slopes: Array
    vectors: Array

    def __init__(
        self,
        X: Any,
        weights: Array,
        alphas: Array,
        fit_intercept: bool,
        G: Array | None = None,
    ) -> None:
        self.known_gram = G
        self.given, self.weights, self.alphas = X, weights, alphas
        self.fit_intercept, self.total = fit_intercept, weights.sum()
        self.shares = fit_intercept * weights / self.total
        self.X, self.means = centred(X, self.shares)
        self._decompose()

    @abstractmethod
    def _decompose(self) -> None: ...

    @abstractmethod
    def residuals(self, Y: Array, shrinks: Array | None = None) -> Iterator[Array]:
        """Yield the left-out rows' errors, as rows × a few alphas × columns of Y.

        The fit without a row has alpha times that row's entry of `shrinks`.
        """

    def degrees_of_freedom(self) -> Array:
        """Return the trace of H at each alpha."""
        kept = self.values[:, None] * self._filters(self.alphas)
        return np.asarray(self.fit_intercept + kept.sum(axis=0))

    def _filters(self, alphas: Array) -> Array:
        return np.asarray(1 / (self.values[:, None] + np.outer(self.slopes, alphas)))

    def _times(self, rows: Any, coef: Array) -> Array:
        out = product(rows, coef)
        return out - product(self.means[None], coef) if self.means.any() else out

    def _stretches(self, Y: Array) -> list[slice]:
        return slices(len(self.alphas), max(WIDTH // Y.shape[1], 1))

    def _filtered(
        self,
        rows: Any,
        times: Callable[[Any, Array], Array],
        alphas: Array,
        shrinks: Array | None,
    ) -> Array:
        """Return times(rows, filters), in which each row has filters of its own.

        At alpha·(1 − δ), a filter f becomes f·Σₘ (δ·alpha·slope·f)ᵐ.
        """
        if shrinks is None:
            return times(rows, self._filters(alphas))
        bands = np.log(shrinks.max() / shrinks) // BAND
        if bands.any():
            members = [np.flatnonzero(bands == band) for band in np.unique(bands)]
            parts = [
                self._filtered(rows[m], times, alphas, shrinks[m]) for m in members
            ]
            return np.vstack(parts)[np.concatenate(members).argsort()]
        middle = (shrinks.min() + shrinks.max()) / 2
        deltas, filters = 1 - shrinks[:, None] / middle, self._filters(middle * alphas)
        ratios = np.outer(self.slopes, middle * alphas) * filters
        out, powers = times(rows, filters), deltas
        while np.abs(powers).max() > 10 * EPS:
            filters = filters * ratios
            out += powers * times(rows, filters)
            powers = powers * deltas
        return out


class _ByColumns(Smoother):
    """Works from the p × p Gram matrix G."""

    def _gram(self) -> Array:
        if np.ptp(self.weights):
            G = gram(scaled(self.X, np.sqrt(self.weights)).T)
        else:
            G = self.weights[0] * gram(self.X.T)
        G -= self.total * np.outer(self.means, self.means)
        return G

    def _decompose(self) -> None:
        (n, p), alphas = self.X.shape, self.alphas
        G = self._gram() if self.known_gram is None else self.known_gram
        # The eigenvectors of (G + shift)⁻¹ by way of a Cholesky factor, unlike those of
        # G, are as good for columns in small units as for those in large ones. Raising
        # the diagonal by its rounding error lets dependent columns be factored.
        shift = np.sqrt(alphas.min()) * np.sqrt(alphas.max())
        G[np.diag_indices(p)] *= 1 + (p + np.sqrt(n)) * EPS
        G[np.diag_indices(p)] += shift
        inverses, self.vectors = linalg.eigh(np.eye(p), G)
        self.slopes = inverses.clip(0, 1 / shift)
        self.values = (1 - shift * self.slopes).clip(0)

    def _rotated(self, Y: Array) -> tuple[Array, Array]:
        """Return Y centred, and its products with the directions."""
        Y, _ = centred(Y, self.shares)
        return Y, product(self.vectors.T, product(self.X.T, scaled(Y, self.weights)))

    def _remainders(self, shrinks: Array | None) -> Array:
        """Return 1 − Hᵢᵢ, as rows × alphas."""
        out = np.empty((len(self.weights), len(self.alphas)), order="F")
        for rows in blocks(*self.X.shape):
            squares = self._times(self.X[rows], self.vectors) ** 2
            own = None if shrinks is None else shrinks[rows]
            out[rows] = self._filtered(squares, product, self.alphas, own)
        out += self.fit_intercept / self.total
        out *= -self.weights[:, None]
        out += 1
        return out

    def residuals(self, Y: Array, shrinks: Array | None = None) -> Iterator[Array]:
        (Y, rotated), remainders = self._rotated(Y), self._remainders(shrinks)
        is_lost = remainders < LEAST_REMAINDER
        remainders[is_lost] = 1
        lone = np.flatnonzero(is_lost.any(axis=1))
        exactly = self._of_lone_rows(Y, lone) if len(lone) else None

        def fitted(rows: Any, filters: Array) -> Array:
            return self._times(rows, product(self.vectors, _outer(filters, rotated)))

        for some in self._stretches(Y):
            alphas = self.alphas[some]
            fits = self._filtered(self.X, fitted, alphas, shrinks)
            errors = Y[:, None] - fits.reshape(len(Y), len(alphas), -1)
            errors /= remainders[:, some, None]
            own = np.ones(len(lone)) if shrinks is None else shrinks[lone]
            for a, lost in enumerate(is_lost[lone, some].T if exactly else ()):
                for shrink in np.unique(own[lost]):
                    assert exactly is not None
                    alike = own == shrink
                    errors[lone[alike], a] = exactly(shrink * alphas[a])[alike]
            yield errors

    def _of_lone_rows(self, Y: Array, lone: Array) -> Callable[[float], Array]:
        """Return the errors of some rows of leverage near 1, as a function of alpha.

        The fit to all the other rows misses them by e, with a covariance K. Their
        left-out errors are (K⁻¹e)ᵢ / (K⁻¹)ᵢᵢ, in which nothing cancels.
        """
        weights = self.weights.copy()
        weights[lone] = 0
        rest = _ByColumns(self.given, weights, self.alphas, self.fit_intercept)
        Y, rotated = rest._rotated(Y)
        turned = rest._times(rest.X[lone], rest.vectors)
        level = np.full(len(lone), np.sqrt(self.fit_intercept / rest.total))
        noise = np.vstack([level, np.diag(self.weights[lone] ** -0.5)])

        def errors(alpha: float) -> Array:
            filters = rest._filters(np.array([alpha]))
            misses = Y[lone] - product(turned, filters * rotated)
            upper = np.linalg.qr(np.vstack([np.sqrt(filters) * turned.T, noise]), "r")
            root = linalg.solve_triangular(upper, np.eye(len(lone)))
            duals = product(root, product(root.T, misses))
            return np.asarray(duals / (root**2).sum(axis=1, keepdims=True))

        return errors


class _ByRows(Smoother):
    """Works from the Gram matrix K of the rows with weight.

    Here I − H is alpha·(K + alpha)⁻¹, so nothing cancels even if the fit interpolates.
    """

    def _decompose(self) -> None:
        self.kept = np.flatnonzero(self.weights)
        self.roots = roots = np.sqrt(self.weights[self.kept])
        self.Z = Z = scaled(self.X[self.kept], roots)
        means, least, first = self.means, self.alphas.min(), int(self.fit_intercept)
        along = product(Z, means[:, None])[:, 0] - roots * np.sum(means**2) / 2
        K = gram(Z) - np.outer(along, roots) - np.outer(roots, along)
        # The intercept's direction is null. Moving its eigenvalue clear of the others
        # tells it from any other null direction.
        level = first * roots / linalg.norm(roots)
        K -= (np.abs(K.diagonal()).max() + least) * np.outer(level, level)
        values, vectors = linalg.eigh(K, driver="evd")
        if EPS * values[-1] > RESOLUTION * (values[first] + least):
            # Columns in large units have drowned the others.
            parts = (
                _arrays.dense(Z[:, columns]).T - np.outer(means[columns], roots)
                for columns in blocks(Z.shape[1], len(roots))
            )
            top = 2 * np.sqrt(values[-1]) * level[None]
            _, singular, right = linalg.svd(triangle(chain([top], parts), len(roots)))
            values, vectors = singular**2, right.T
        self.values, self.vectors = values[first:], vectors[:, first:]
        self.slopes = np.ones(len(self.values))

    def residuals(self, Y: Array, shrinks: Array | None = None) -> Iterator[Array]:
        Y, _ = centred(Y, self.shares)
        kept, idle = self.kept, np.flatnonzero(self.weights == 0)
        rotated = product(self.vectors.T, scaled(Y[kept], self.roots))
        own = None if shrinks is None else shrinks[kept]
        diagonals = self._filtered(self.vectors**2, product, self.alphas, own)
        diagonals *= self.roots[:, None]

        def duals(rows: Array, filters: Array) -> Array:
            return product(rows, _outer(filters, rotated))

        for some in self._stretches(Y):
            solve = partial(self._filtered, self.vectors, duals, self.alphas[some])
            found = solve(own)
            shape = -1, len(self.alphas[some]), Y.shape[1]
            errors = np.empty((len(Y), *shape[1:]))
            errors[kept] = found.reshape(shape) / diagonals[:, some, None]
            if idle.size:
                coef = product(self.Z.T, found if own is None else solve(None))
                fits = self._times(self.X[idle], coef)
                errors[idle] = Y[idle, None] - fits.reshape(shape)
            yield errors


def _outer(filters: Array, rotated: Array) -> Array:
    """Return `rotated` times each column of the filters, side by side."""
    return (filters[:, :, None] * rotated[:, None]).reshape(len(rotated), -1)
