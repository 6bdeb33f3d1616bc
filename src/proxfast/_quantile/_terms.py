"""The penalty and bounds of each coefficient, and their half of the duality gap."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array

# A bound this many times further than a coefficient's size is as good as none.
FAR = 1e4


class Terms(NamedTuple):
    """h(b) = lam·|b| + ridge·b²/2, for lower ≤ b ≤ upper."""

    lam: Array
    ridge: Array
    lower: Array
    upper: Array

    @property
    def is_free(self) -> Array:
        """Which have no penalty and no bound."""
        is_open = np.isinf(self.lower) & np.isinf(self.upper)
        return np.asarray(is_open & (self.lam == 0) & (self.ridge == 0))

    def at(self, features: Any) -> "Terms":
        """Return the terms of some features."""
        return Terms(*(each[features] for each in self))

    def near(self, b: Array) -> "Terms":
        """Return the terms without the bounds that lie far from b."""
        reach = FAR * (1 + np.abs(b))
        return self._replace(
            lower=np.where(b - self.lower > reach, -np.inf, self.lower),
            upper=np.where(self.upper - b > reach, np.inf, self.upper),
        )

    def allows(self, b: Array) -> bool:
        """Return whether b is within the bounds."""
        return bool(((self.lower <= b) & (b <= self.upper)).all())

    def values(self, b: Array) -> Array:
        """Return h(b) for each."""
        return np.asarray(self.lam * np.abs(b) + self.ridge * b * b / 2)

    def violations(self, correlations: Array) -> Array:
        """Return how far each is past the limit that would keep its b at zero."""
        can_move = np.where(correlations > 0, self.upper > 0, self.lower < 0)
        return np.asarray(can_move * np.abs(correlations) - self.lam)

    def as_rows(self) -> tuple[Array, Array, Array, Array]:
        """Return the picks, y, low and high of the rows that stand for lam and bounds.

        A bound is a kink steeper than any correlation of a unit column, so it is exact.
        """
        kinds: list[tuple[Array, ...]] = [
            (self.lam > 0, 0 * self.lam, -self.lam, self.lam)
        ]
        for bound, sides in (self.lower, (0, 2)), (self.upper, (-2, 0)):
            finite = np.isfinite(bound)
            steep = 1 + self.lam + self.ridge * np.abs(np.where(finite, bound, 0))
            kinds.append((finite, bound, *(side * steep for side in sides)))
        has, y, low, high = map(np.concatenate, zip(*kinds, strict=True))
        return np.flatnonzero(has) % len(self.lam), y[has], low[has], high[has]

    def feasible_scale(self, correlations: Array, noise: float) -> float:
        """Return the largest s ≤ 1 at which each h*(s·c) is finite, but for noise."""
        is_open = np.isinf(np.where(correlations > 0, self.upper, self.lower))
        sizes = np.abs(correlations)
        beyond = is_open & (self.ridge == 0) & (sizes > self.lam + noise)
        return float((self.lam[beyond] / sizes[beyond]).min(initial=1))

    @np.errstate(all="ignore")
    def fenchel_gap(self, b: Array, correlations: Array, noise: float) -> float:
        """Return Σ h(b) + h*(c) − b·c, for feasible correlations c.

        An excess within the noise is charged as if b could move by twice its own size
        and that of y.
        """
        excess = np.maximum(np.abs(correlations) - self.lam, 0)
        is_close = (excess <= noise) & (self.lower < self.upper)

        def at(best: Array) -> Array:
            best = np.clip(best, self.lower, self.upper)
            drop = self.values(b) - self.values(best)
            return np.asarray(drop + correlations * (best - b))

        exact = at(
            np.where(excess > 0, np.copysign(excess, correlations) / self.ridge, 0)
        )
        charged = np.where(is_close, at(0 * b) + 2 * excess * (1 + np.abs(b)), np.inf)
        return float(np.maximum(np.fmin(exact, charged), 0).sum())
