"""The solver for quantile regression, which takes a problem to units of its own."""

from functools import cached_property
from typing import Any

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import EPS, Array
from proxfast._problem._problem import Problem
from proxfast._problem._source import Solver
from proxfast._quantile._columns import Columns
from proxfast._quantile._interior import Allowance
from proxfast._quantile._terms import Terms
from proxfast._quantile._working_set import Point, WorkingSet
from proxfast._runtime._team import Team
from proxfast.families import Quantile

# The gap is relative to the objective, or to this share of the null objective. Unlike a
# square, the loss of a perfect fit is as large as the rounding in its residuals.
GAP_FLOOR = 1e-6


class QuantileSolver(Solver):
    """Solves a problem whose loss is the pinball loss."""

    def __init__(self, problem: Problem, team: Team, family: Quantile) -> None:
        X, (y, offset), weights, options, budget = problem
        design = X.design(weights, options.fit_intercept, budget)
        design.set_resolution(X.schema.resolution(options.standardize))
        design.holds_all = True  # so that it keeps no sketch
        super().__init__(design, options)
        self.team, self.start = team, options.start
        self.columns = columns = Columns(X, design, weights, team, budget)

        y = (y - offset)[columns.rows]
        self.level = family.constant(y, columns.weights) * options.fit_intercept
        sizes = np.abs(y := y - self.level)
        self.unit = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        self.null = float(columns.weights @ family.losses(y))
        self.working_set = WorkingSet(columns, y / self.unit, family)

        factor = options.factors(X.shape[1])
        self.moves = columns.varies & np.isfinite(factor)
        # What a coefficient is penalised by, for each unit of its own.
        self.scales = columns.scales * (
            columns.deviations if options.standardize else 1
        )
        self.limits = np.where(np.isfinite(factor), factor, 0) * self.scales
        lower, upper = options.bounds
        self.bounds: Any = (-np.inf, np.inf) if lower is None else (lower, upper)
        self.last: Point | None = None
        self.work = Work().with_route("interior point")

    def largest_alpha(self, l1_ratio: float) -> float:
        pulls = self._terms(0).violations(self._empty.correlations)[:-1]
        enters = (self.limits > 0) & (pulls > self._empty.noise)
        return float((pulls[enters] / self.limits[enters]).max(initial=0) / l1_ratio)

    @np.errstate(all="ignore")
    def curvatures(self) -> Array:
        # On average the loss's curvature is the density of y, about 1/(3·unit).
        found = 1 / (self.limits * self.scales * 3 * self.unit)
        return np.asarray(np.where(np.isfinite(found) & self.moves, found, 0))

    def null_loss(self) -> float:
        return self.null

    def path(self, alphas: Array) -> Solved:
        return Solved.joined([self._at(self._terms(alpha)) for alpha in alphas])

    def refit(self, solved: Solved) -> Solved:
        features = np.arange(len(self.moves))
        supports = (np.isin(features, each.features) for each in solved.split())
        return Solved.joined([self._at(self._terms(0, each)) for each in supports])

    @np.errstate(over="ignore")
    def _terms(self, alpha: float, allowed: Any = True) -> Terms:
        """Return the terms at an alpha. Features not allowed stay nearest to zero."""
        nearest, share = np.clip(0, *self.bounds), self.options.l1_ratio
        lower, upper = (
            np.where(allowed & self.moves, end, nearest)
            / self.columns.scales
            / self.unit
            for end in self.bounds
        )
        lam = share * alpha * self.limits
        ridge = (1 - share) * alpha * self.limits * (self.scales * self.unit)
        reach = np.inf if self.options.fit_intercept else 0
        own = np.minimum(lam, 1e200), np.minimum(ridge, 1e200), lower, upper
        return Terms(*map(np.append, own, (0, 0, -reach, reach)))

    @cached_property
    def _empty(self) -> Point:
        """The solution without any penalised feature."""
        terms = self._terms(0, self.limits == 0)
        return self._solve(terms, *np.zeros((2, len(terms.lam))))

    def _at(self, terms: Terms) -> Solved:
        """Return the solution, with the work that has not yet been reported."""
        point = self._empty
        enters = point.excess(terms)[:-1][self.limits > 0] > 0
        # At the largest alpha other solutions tie with the empty one, which is kept.
        if enters.any() or not terms.allows(point.b):
            point = self.last or point
            b = point.b if self.start is None else self._in_own_units(self.start)
            point = self._solve(terms, b, point.correlations)
        self.last, self.start = point, None
        solved, self.work = self._solved(terms, point), Work(route=self.work.route)
        self.team.add_progress(1)
        self.team.check()
        return solved

    def _solve(self, terms: Terms, b: Array, correlations: Array) -> Point:
        working_set, passes = self.working_set, self.working_set.passes
        allowance = Allowance(self.options.max_iter, self.team.check)
        point = working_set.solve(terms, b, correlations, allowance)
        gap = self._solved(terms, point).gaps[0]
        missed = gap > self.options.tol and not allowance.is_spent
        if missed and working_set.has_room_for_care(point):
            other = working_set.solve(
                terms, point.b, point.correlations, allowance, is_careful=True
            )
            point = other if self._solved(terms, other).gaps[0] < gap else point
        done = Work(working_set.passes - passes, allowance.steps, allowance.steps)
        self.work = Work.total([self.work, done])
        return point

    def _in_own_units(self, start: Array) -> Array:
        coef, intercept = start[:-1], start[-1] - self.level
        b = np.append(
            coef / self.columns.scales, intercept + coef @ self.columns.centres
        )
        return np.asarray(b / self.unit)

    def _solved(self, terms: Terms, point: Point) -> Solved:
        """Return a solution in the user's units."""
        b, unit, centres = point.b, self.unit, self.columns.centres
        coef = np.clip(b[:-1] * self.columns.scales * unit, *self.bounds)
        for end, bound in zip((terms.lower, terms.upper), self.bounds, strict=True):
            is_met = (b == end) & (terms.lower < terms.upper)
            coef = np.where(is_met[:-1], bound, coef)
        intercept = self.level + b[-1] * unit - coef @ centres

        loss = self.working_set.loss(point) * unit
        objective = loss + terms.values(b).sum() * unit
        gap = self.working_set.gap(terms, point) * unit
        # The loss has a slope, so it feels the rounding of these to first order.
        sizes = abs(intercept) + np.abs(coef) @ np.abs(centres) + np.abs(b).sum() * unit
        sizes *= b.any()
        gap += EPS * sizes
        size = max(objective, GAP_FLOOR * (self.null or sizes))
        features = np.flatnonzero(coef).astype(np.intc)
        return Solved(
            coef[features],
            features,
            np.array([len(features)]),
            np.array([[intercept]]),
            np.array([gap / size if size else 0.0]),
            np.array([objective]),
            np.array([loss]),
            np.sqrt([size]),
            np.array([max(self.work.steps, 1)]),
            self.work,
        )
