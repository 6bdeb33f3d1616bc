"""What the two forms of ridge regression share.

With weights w that sum to one, A = √w·(X − centre)/scale and z = √w·(y − its mean),
both minimise ½‖z − A·b‖² + ½·alpha·‖b‖² over b = scale·coef. docs/theory.md derives
their gaps.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import EPS, Array
from proxfast._ridge._shifted import Shifted

# As in _engine/_rounding.pxd.
GAP_FLOOR = 1e6 * EPS
# Squares between these leave room for every product of two. The engine takes the rest.
SMALLEST, LARGEST = 1e-100, 1e100


class Scaling(NamedTuple):
    """The options that say what A is. `factor` is above zero, or None."""

    centred: bool
    standardize: bool
    factor: Array | None
    resolution: float | Array

    def inverse_scales(
        self, centres: Array, deviations: Array, columns: slice = slice(None)
    ) -> Array:
        """Return 1/scale, which is zero for a column that is left out, or else NaN."""
        resolution = self.resolution
        if isinstance(resolution, np.ndarray):
            resolution = resolution[columns]
        constant = deviations <= resolution * np.abs(centres)
        inverse = 1 / deviations if self.standardize else np.ones(len(centres))
        if self.centred or self.standardize:
            # Without centring, `standardize` leaves a constant column unpenalised.
            inverse[constant] = 0 if self.centred else np.nan
        inverse[~constant & ~(deviations**2 > SMALLEST)] = np.nan
        return inverse if self.factor is None else inverse / self.factor[columns] ** 0.5


class Fits(NamedTuple):
    """A row for each output of each solution. Gaps are absolute."""

    coef: Array
    intercepts: Array
    objectives: Array
    losses: Array
    errors: Array  # in the objectives
    gaps: Array
    nulls: Array  # the objectives at zero

    def relative_gaps(self, outputs: int = 1) -> tuple[Array, Array]:
        """Return the gap of each solution, and what that is relative to."""
        objectives, _, errors, gaps, nulls = self._totals(outputs)
        scales = np.maximum(objectives - errors, GAP_FLOOR * nulls)
        gaps = np.maximum(gaps, errors) / scales
        gaps[~((nulls > SMALLEST) & (nulls < LARGEST) & (gaps >= 0))] = np.inf
        return gaps, scales

    def _totals(self, outputs: int) -> Sequence[Array]:
        if outputs == 1:
            return self[2:]
        return [each.reshape(-1, outputs).sum(axis=1) for each in self[2:]]

    def solved(self, outputs: int, work: Work) -> Solved:
        """Return the solutions, each of which has so many consecutive rows."""
        objectives, losses, *_ = self._totals(outputs)
        gaps, scales = self.relative_gaps(outputs)
        coef = self.coef.reshape(len(gaps), -1)
        used = coef != 0
        features = np.broadcast_to(np.arange(coef.shape[1], dtype=np.intc), coef.shape)
        dense = used.all()
        return Solved(
            coef.ravel() if dense else coef[used],
            features.flatten() if dense else features[used],
            np.count_nonzero(used, axis=1).cumsum(),
            self.intercepts.reshape(-1, outputs),
            gaps,
            objectives,
            np.maximum(losses, 0),
            np.sqrt(scales),
            np.ones(len(gaps), np.intp),
            work,
        )


class Norms(NamedTuple):
    """What is known of solutions x of (M + alpha·I)·x = g, as responses × alphas."""

    squares: Array  # ‖z‖²
    products: Array  # g·x, to within lengths·residuals
    lengths: Array  # at least ‖x‖
    residuals: Array  # at least ‖(M + alpha·I)·x − g‖
    rounding: float  # in M and g


class System(ABC):
    """One Gram matrix of A, from which any response is fitted at any alpha."""

    matrix: Array
    deviations: Array  # of X's columns
    curvatures: Array  # the squared norms of A's columns
    route: str

    @property
    def is_in_range(self) -> bool:
        """Whether it can be used. If X is not finite, it cannot."""
        return bool(SMALLEST < self.matrix.trace() < LARGEST)

    @abstractmethod
    def fit(self, Y: Array, alphas: Array, shifted: Shifted) -> Fits:
        """Return a fit for each alpha. The rows of Y go with them, and may repeat."""

    @abstractmethod
    def sides(self, Y: Array) -> tuple[Array, Array, Array, float]:
        """Return each row's right-hand side, ‖z‖² and mean, and the rounding."""

    @abstractmethod
    def predicting(self, rows: Array) -> Array:
        """Return the matrix that takes a solution to some rows' centred predictions."""

    @abstractmethod
    def bounds(self, norms: Norms, alphas: Array) -> tuple[Array, Array]:
        """Return the gaps of `fit` from above, and its objectives from below."""


def centred_rows(Y: Array, weights: Array, centred: bool) -> tuple[Array, Array]:
    """Return each row less its weighted mean, and the means."""
    if not centred:
        return Y, np.zeros(len(Y))
    shifts = Y[:, weights.argmax()]
    Y = Y - shifts[:, None]
    means = Y @ weights
    Y -= means[:, None]
    return Y, shifts + means


def dots(A: Array, B: Array) -> Array:
    """Return the inner product of each pair of rows."""
    return np.asarray(np.vecdot(A, B))


def intercept_errors(coef: Array, centres: Array, intercepts: Array) -> Array:
    """Bound what the rounding in mean − coef·centres adds to each objective."""
    sizes = np.abs(coef) @ np.abs(centres) + np.abs(intercepts)
    return np.asarray((4 * EPS * sizes) ** 2 / 2)
