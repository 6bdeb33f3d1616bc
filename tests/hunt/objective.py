"""The documented objective in long double, written without the engine.

A point is a (p + 1) × k table: the coefficients, then a row of intercepts. Those are
the intercepts of the centred columns, which keeps large means out of the sums.
"""

import numpy as np

from hunt.losses import LONG, Cox, loss_on, weighted_mean
from hunt.penalties import Fused, penalty_of

EPS = np.finfo(float).eps


class Objective:
    """The objective of a problem, at any alpha, and zero outside `support` if given."""

    def __init__(self, problem, support=None):
        options, kept = problem.options, problem.weights > 0
        X, p, k = problem.X[kept].astype(LONG), problem.X.shape[1], problem.outputs
        self.w = problem.weights[kept].astype(LONG) / problem.weights.sum(dtype=LONG)
        self.loss, self.penalty = loss_on(problem, kept), penalty_of(options, p, k)
        self.offset, self.has_intercept = problem.offset[kept], problem.has_intercept
        if problem.is_centred or options.get("standardize"):
            X = np.where(np.ptp(X, axis=0) <= 4 * EPS * abs(X[0]), X[0], X)
        mean = weighted_mean(X, self.w)
        self.centre = mean * problem.is_centred
        self.Z = np.c_[X - self.centre, np.ones(len(X))]
        self.scale = np.ones((p + 1, 1), LONG)
        if options.get("standardize"):
            self.scale[:p, 0] = np.sqrt(self.w @ (X - mean) ** 2)
        if "fused" in options:
            self.penalty = Fused(options, self.scale)

        self.lower, self.upper = np.full((2, p + 1, k), [[[-np.inf]], [[np.inf]]])
        if "bounds" in options:
            self.lower[:p].T[:], self.upper[:p].T[:] = options["bounds"]
        held = np.tile(self.penalty.excluded[:, None], k)
        held[-1] = not self.has_intercept
        if support is not None:
            held[:p] |= ~np.atleast_2d(support).T
        self.lower[held] = self.upper[held] = 0

    def point(self, model):
        coef = np.atleast_2d(model.coef).T.astype(LONG)
        shift = self.has_intercept * self.centre @ coef
        # No constant changes Cox's loss.
        intercept = 0 if isinstance(self.loss, Cox) else model.intercept
        return np.vstack([coef, intercept + shift])

    def clip(self, point):
        return np.clip(point, self.lower, self.upper)

    def eta(self, point):
        used = point.any(axis=1)
        return self.Z[:, used] @ point[used] + self.offset

    def value(self, point, alpha):
        penalty = self.penalty.value(self.scale * point)
        return self.loss.value(self.eta(point)) + alpha * penalty

    def floor(self):
        """Return the least denominator of a gap."""
        point = np.zeros(self.lower.shape, LONG)
        for coef in (0, self.clip(point)[:-1]):
            point[:-1], point[-1] = coef, 0
            point[-1] = self.has_intercept * self.loss.null_intercept(self.eta(point))
            if (null := self.value(point, 0)) > 0:
                return 1e6 * EPS * null
        return 0

    def rounding(self, point, alpha=0):
        """Return what it may cost to round an optimal point to float64."""
        sizes = (abs(self.Z) + np.r_[abs(self.centre), 0]) @ abs(point)
        error = 2 * EPS * (sizes + abs(self.offset))
        variance = (
            1 if isinstance(self.loss, Cox) else self.loss.variance(self.eta(point))
        )
        cost = (self.w @ (variance * error**2)).sum()
        # Neighbours that are tied in standard units cannot be quite so in the user's.
        if isinstance(self.penalty, Fused) and np.ptp(self.scale):
            sizes = abs(self.scale * point)[self.penalty.chain].sum()
            cost += alpha * self.penalty.edge * 4 * EPS * sizes
        return cost

    def owed_to_rounding(self, start, point):
        """Return how much of a move's gain might come from the last digit of X.

        Columns that differ only there are certified as dependent, but in long double
        vast coefficients of opposite signs make a feature of their difference.
        """
        error = EPS * abs(self.Z) @ abs(point - start)
        return (abs(self.loss.gradient(self.eta(start))) * error).sum()
