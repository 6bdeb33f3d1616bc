"""Ridge fits of many responses at many alphas, certified without being formed.

With M·V ≈ V·Λ and a right-hand side g, the fit is x = V·d, d = Vᵀg/(Λ + alpha). Then

    (M + alpha·I)·x − g = (M·V − V·Λ)·d + (V·Vᵀ − I)·g,

so two norms, measured once, bound every residual by ‖d‖ and ‖g‖.

The gains 1/(Λ + alpha) are smooth in alpha, so those of a long grid are mixtures of a
few rows, to within rounding. Then only those few need a product with the data.
"""

from collections.abc import Iterator

import numpy as np

from proxfast._inputs._arrays import EPS, Array, slices
from proxfast._ridge._system import (
    GAP_FLOOR,
    LARGEST,
    SMALLEST,
    Norms,
    System,
    dots,
)

# The most rows to mix, and the relative change that mixing may make in any gain.
LARGEST_RANK, LARGEST_DRIFT = 32, 1e-11
# Predictions that are mixed at once, which should stay in the cache.
MIXED_ENTRIES = 1 << 16


class Spectrum:
    """A system's eigenvectors, and `gains`, 1/(Λ + alpha), as a row for each alpha."""

    def __init__(self, system: System, alphas: Array) -> None:
        M, self.system, self.alphas = system.matrix, system, alphas
        values, V = np.linalg.eigh(M)
        values = np.maximum(values, 0)
        self.vectors, self.gains = V, 1 / (values + alphas[:, None])
        # A product with V rounds by no more than this, times the other factor's norm.
        rounding = (len(M) + 4) * EPS * len(M) ** 0.5
        self.defect = np.linalg.norm(M @ V - V * values) + rounding * np.linalg.norm(M)
        self.skew = np.linalg.norm(V @ V.T - np.eye(len(M)))
        self.skew += rounding * (len(M) ** 0.5 + 2)
        self.mixing = _low_rank(self.gains)
        self.skew += 0 if self.mixing is None else 2 * LARGEST_DRIFT

    def fit(self, Y: Array) -> tuple[Array, Array, Array]:
        """Return Vᵀg and the mean for each response, and the largest of its gaps."""
        sides, squares, means, rounding = self.system.sides(Y)
        turned = sides @ self.vectors
        energy, squares = turned**2, squares[:, None]
        lengths = np.sqrt(energy @ (self.gains**2).T) * (1 + self.skew)
        sizes = np.sqrt(dots(sides, sides))[:, None]
        residuals = self.defect * lengths + self.skew * sizes
        norms = Norms(squares, energy @ self.gains.T, lengths, residuals, rounding)
        gaps, objectives = self.system.bounds(norms, self.alphas)
        gaps /= np.maximum(objectives, GAP_FLOOR * squares / 2)
        gaps[~((squares > SMALLEST) & (squares < LARGEST) & (gaps >= 0))] = np.inf
        return turned, means, gaps.max(axis=1)

    def predictions(
        self, turned: Array, columns: Array
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Yield some alphas, some responses, and columns·d along a third axis."""
        every = slice(None)
        if self.mixing is None:
            for i, gains in enumerate(self.gains):
                yield slice(i, i + 1), every, (turned @ (columns * gains).T)[None]
            return
        mixtures, basis = self.mixing
        parts = np.empty((len(basis), len(turned), len(columns)))
        for out, gains in zip(parts, basis, strict=True):
            np.matmul(turned, (columns * gains).T, out=out)
        step = max(MIXED_ENTRIES // (len(mixtures) * len(columns)), 1)
        for some in slices(len(turned), step):
            mixed = mixtures @ parts[:, some].reshape(len(basis), -1)
            yield every, some, mixed.reshape(len(mixtures), -1, len(columns))


def _low_rank(gains: Array) -> tuple[Array, Array] | None:
    """Return two thin factors of the gains, if they are cheaper and as good."""
    scales = gains.max(axis=1, keepdims=True)
    if not np.isfinite(scales).all():
        return None
    left, values, right = np.linalg.svd(gains / scales, full_matrices=False)
    rank = np.count_nonzero(values > LARGEST_DRIFT / 1000 * values[0])
    if rank > LARGEST_RANK or rank * sum(gains.shape) >= gains.size:
        return None
    mixtures, basis = scales * left[:, :rank] * values[:rank], right[:rank]
    is_close = np.abs(mixtures @ basis - gains) <= LARGEST_DRIFT * gains
    return (mixtures, basis) if is_close.all() else None
