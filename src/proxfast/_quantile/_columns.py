"""X as columns of unit norm, followed by the intercept's."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import HEAVY_MEAN, Design
from proxfast._matrix._matrix import Matrix
from proxfast._runtime._team import Team

# Columns with a smaller share of non-zeros are faster to work with as they are.
SPARSE_SHARE = 1 / 8


class Columns:
    """Reads the rows that have weight, and keeps the last columns that it read."""

    def __init__(
        self, X: Matrix, design: Design, weights: Array | None, team: Team, budget: int
    ) -> None:
        self.X, self.design, self.team, self.budget = X, design, team, budget
        weights = np.ones(X.shape[0]) if weights is None else weights
        self.rows = np.flatnonzero(shares := weights / weights.sum())
        self.weights = shares[self.rows]
        self.shifts, self.means, self.deviations = design.statistics(team)
        self.varies, self.centres = design.norms() > 0, self.shifts + self.means
        self.scales = 1 / np.where(self.varies, design.norms(), 1)
        self.held: Array | None = None

    def correlations(self, theta: Array) -> Array:
        """Return every column's product with θ, from one pass over X."""
        per_weight = np.zeros((1, self.X.shape[0]))
        per_weight[0, self.rows] = theta / self.weights
        return np.append(self.design.products(per_weight, self.team), theta.sum())

    def at(self, features: Array) -> tuple[Any, Array]:
        """Return some columns, and the centres that are still to be taken from them."""
        if self.held is None or not np.array_equal(features, self.held):
            self.held, self.found = features, self._read(features)
        return self.found

    def _read(self, features: Array) -> tuple[Any, Array]:
        own, n = features[features < len(self.scales)], len(self.rows)
        ones = np.ones((n, len(features) - len(own)))
        block: Any = next(self.X.blocks(self.rows, own, n)) if len(own) else ones[:, :0]
        share = SPARSE_SHARE if 8 * n * len(own) <= self.budget else 1 / 2
        if not (_arrays.is_sparse(block) and block.nnz < share * n * len(own)):
            Z = np.ones((n, len(features)))
            self._centre(block, own, Z[:, : len(own)])
            return Z, np.zeros(len(features))
        lazy = self.centres[own] * self.scales[own]
        is_heavy = np.abs(lazy) > HEAVY_MEAN
        light, heavy = np.flatnonzero(~is_heavy), np.flatnonzero(is_heavy)
        full = self._centre(block[:, heavy], own[heavy], np.empty((n, len(heavy))))
        scaled = sp.csr_array(block[:, light]) * self.scales[own[light]]
        parts = [sp.csr_array(part) for part in (scaled, full, ones)]
        order = np.argsort(np.r_[light, heavy, len(own) : len(features)])
        lazy = np.append(lazy * ~is_heavy, 0 * ones[0])
        return sp.hstack(parts, "csr")[:, order], lazy

    def _centre(self, block: Any, features: Array, out: Array) -> Array:
        np.subtract(_arrays.dense(block), self.shifts[features], out=out)
        out -= self.means[features]
        out *= self.scales[features]
        return out
