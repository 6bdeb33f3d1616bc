"""Ridge fits of many responses at many alphas, certified without being formed.

With M·V ≈ V·Λ and a right-hand side g, the fit is x = V·d, d = Vᵀg/(Λ + alpha). Then

    (M + alpha·I)·x − g = (M·V − V·Λ)·d + (V·Vᵀ − I)·g,

so two norms, measured once, bound every residual by ‖d‖ and ‖g‖.
"""

import numpy as np

from proxfast._inputs._arrays import EPS, Array
from proxfast._ridge._system import (
    GAP_FLOOR,
    LARGEST,
    SMALLEST,
    Norms,
    System,
    dots,
)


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
