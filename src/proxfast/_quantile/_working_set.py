"""Quantile regression on a growing set of features, with its certificate.

It works on unit columns, and a y of unit spread. docs/theory.md has the gap.
"""

from typing import NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._quantile import _rows
from proxfast._quantile._columns import Columns
from proxfast._quantile._interior import Allowance
from proxfast._quantile._terms import Terms
from proxfast.families import Quantile

# With no more features than this, one violator brings in all of them.
FEW_FEATURES = 150
INTAKE = 40
# A feature at zero stays for the next alpha while its correlation is so near its limit.
RETENTION = 0.85
# An objective below this is a perfect fit, whose θ is only noise.
PERFECT = 1e-13
# What a careful solve takes for each entry of the columns and of their Gram matrix.
CAREFUL_BYTES = 80


class Point(NamedTuple):
    """Coefficients and a dual point, with what follows from them."""

    b: Array
    theta: Array
    residuals: Array
    correlations: Array
    noise: float  # what rounding may add to a correlation

    def excess(self, terms: Terms) -> Array:
        """Return how far each correlation is past its limit, beyond the noise."""
        return terms.violations(self.correlations) - self.noise


class WorkingSet:
    """Solves for one y, under any terms, and counts its `passes` over X."""

    def __init__(self, columns: Columns, y: Array, family: Quantile) -> None:
        self.columns, self.y, self.family = columns, y, family
        self.weights, self.passes = columns.weights, 0

    def solve(
        self,
        terms: Terms,
        b: Array,
        correlations: Array,
        allowance: Allowance,
        is_careful: bool = False,
    ) -> Point:
        """Go on from b and its correlations, until no feature outside violates."""
        moves, is_near = terms.lower < terms.upper, bool(b[:-1].any())
        b, chosen = np.clip(b, terms.lower, terms.upper), moves & (terms.lam == 0)
        if np.count_nonzero(chosen & (terms.ridge == 0)) > len(self.y):
            # So many can fit every row, and most are not needed for that.
            chosen[:-1] &= terms.ridge[:-1] > 0
        chosen |= moves & (b != 0)
        # No correlation of a unit column reaches one.
        candidates = moves & (terms.lam < 1)
        margins = terms.violations(correlations) + is_near * (1 - RETENTION) * terms.lam
        chosen |= self._entering(candidates & ~chosen, margins, b)
        while True:
            point = self._solve_on(chosen, terms, b, is_near, allowance, is_careful)
            b = point.b
            entering = self._entering(candidates & ~chosen, point.excess(terms), b)
            is_perfect = self.loss(point) + terms.values(b).sum() < PERFECT
            if not entering.any() or is_perfect or allowance.is_spent:
                return point
            is_near = bool(entering.sum() < np.count_nonzero(b) / 4)
            chosen |= entering

    def has_room_for_care(self, point: Point) -> bool:
        """Return whether dense factors of about a point's features fit the budget."""
        n, size = len(self.y), INTAKE + np.count_nonzero(point.b)
        return bool(CAREFUL_BYTES * size * (n + size) <= self.columns.budget)

    def loss(self, point: Point) -> float:
        """Return the mean loss."""
        return float(self.weights @ self.family.losses(point.residuals))

    def gap(self, terms: Terms, point: Point) -> float:
        """Return a bound on how far the objective is above the least."""
        b, theta, residuals, correlations, noise = point
        terms = terms.near(b)  # Dropping a bound can only lower the optimum.
        scale = terms.feasible_scale(correlations, noise)
        losses = self.weights * self.family.losses(residuals)
        gap = np.maximum(losses - scale * theta * residuals, 0).sum()
        gap += terms.fenchel_gap(b, scale * correlations, 2 * noise)
        return float(np.fmin(gap, losses.sum() + terms.values(b).sum()))

    def _entering(self, outside: Array, excess: Array, b: Array) -> Array:
        """Mark the worst violators: about as many as are in use."""
        violates = outside & (excess > 0)
        if len(b) <= FEW_FEATURES:
            return np.asarray(outside & violates.any())
        ranked = np.argsort(np.where(violates, -excess, np.inf))
        violates[ranked[INTAKE + np.count_nonzero(b) :]] = False
        return np.asarray(violates)

    def _solve_on(
        self,
        chosen: Array,
        terms: Terms,
        b: Array,
        is_near: bool,
        allowance: Allowance,
        is_careful: bool,
    ) -> Point:
        """Solve for some features, while the others stay as they are."""
        y, b, features = self.y, b.copy(), np.flatnonzero(chosen)
        if len(fixed := np.flatnonzero(~chosen & (b != 0))):
            Z, lazy = self.columns.at(fixed)
            y = y - (Z @ b[fixed] - lazy @ b[fixed])
        Z, lazy = self.columns.at(features)
        rows = _rows.Rows(Z, y, self.weights, self.family.q)
        if not chosen[:-1].any():
            b[-1], theta = self._constant(y, chosen[-1])
            residuals = y - b[-1]
        else:
            # Centres that are still in the columns are made up for by the intercept.
            own, own_terms = b[features], terms.at(features)
            own[-1] -= lazy @ own
            for tried in own_terms.near(own), own_terms:
                if is_careful:
                    found, theta = _rows.solve_carefully(rows, tried, own, allowance)
                else:
                    found, theta = _rows.solve(rows, tried, own, is_near, allowance)
                if own_terms.allows(found):
                    break
            own = found
            residuals = y - Z @ own
            own[-1] += lazy @ own
            b[features] = own
        self.passes += 1
        noise = rows.rounding * float(np.sqrt(theta @ (theta / self.weights)))
        return Point(b, theta, residuals, self.columns.correlations(theta), noise)

    def _constant(self, y: Array, has_intercept: bool) -> tuple[float, Array]:
        """Return the intercept alone, and a θ whose tied rows share the balance."""
        q, weights = self.family.q, self.weights
        level = self.family.constant(y, weights) if has_intercept else 0.0
        tied = y == level
        theta = weights * (q - (y < level)) * ~tied
        if has_intercept:
            share = np.clip(-theta.sum() / weights[tied].sum(), q - 1, q)
            theta[tied] = share * weights[tied]
        return level, theta
