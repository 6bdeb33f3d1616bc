"""A fitted path, seen from its rows with weight."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._engine._solved import Solved
from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast._leverage import _rows
from proxfast._leverage._algebra import centred, trimmed_product
from proxfast._losses._loss import RowLoss
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._moments import Moments
from proxfast._options._norms import GroupNorm
from proxfast._problem._problem import Problem
from proxfast.families._family import RowLikelihood


class Fitted:
    """The penalty is alpha·Σ (l1·|β| + l2·β²/2), or has the norms of any `groups`."""

    def __init__(
        self,
        problem: Problem,
        alphas: Array,
        solved: Solved,
        deviations: Array,
        moments: Moments | None = None,
    ) -> None:
        self.problem, self.moments = problem, moments
        self.X, response, _, self.options, _ = problem
        p, options = self.X.shape[1], self.options
        self.alphas, self.solved, self.deviations = alphas, solved, deviations
        weights = problem.row_weights()
        self.rows = np.flatnonzero(weights)
        self.shares = weights[self.rows] / weights.sum()
        self.response = response[:, self.rows]
        self.y = np.ascontiguousarray(self.response[0])
        self.offset = 0.0 if options.target.is_quadratic else self.response[1]
        self.scales = deviations if options.standardize else np.ones(p)
        factors = options.factors(p)
        self.is_usable = np.isfinite(factors)
        if options.fit_intercept:
            self.is_usable &= deviations > 0
        factors = np.where(self.is_usable, factors, 0) * self.scales
        self.l1 = options.l1_ratio * factors
        self.l2 = (1 - options.l1_ratio) * factors * self.scales
        self.groups = None
        if isinstance(options.norm, GroupNorm) and options.l1_ratio > 0:
            self.groups = options.norm.codes
        lower, upper = options.bounds
        self.is_bounded = lower is not None
        self.lower = np.full(p, -np.inf) if lower is None else lower
        self.upper = np.full(p, np.inf) if upper is None else upper

    def part(self, start: int, stop: int) -> "Fitted":
        """Return some consecutive alphas."""
        own = self.alphas[start:stop], self.solved.part(start, stop)
        return Fitted(self.problem, *own, self.deviations, self.moments)

    def loss(self) -> RowLoss | None:
        """Return a new compiled loss, or None for least squares."""
        family, outputs = self.options.target
        return family.loss(outputs) if isinstance(family, RowLikelihood) else None

    def columns(self, features: Array) -> Any:
        """Return some columns in float64, dense or sparse. They may be X's own."""
        (n, p), rows = self.X.shape, self.rows
        if not isinstance(self.X, DenseMatrix):
            return next(self.X.blocks(rows, features, len(rows)))
        X = self.X.data
        if not np.array_equal(features, np.arange(p)):
            X = X[:, features]
        return np.asarray(X if len(rows) == n else X[rows], float)

    def covariances(self, features: Array) -> Array | None:
        """Return the Gram matrix of some centred columns, if the path has formed it."""
        if self.moments is None or not self.options.fit_intercept:
            return None
        return np.asarray(self.moments.covariances()[0][np.ix_(features, features)])

    @cached_property
    def _coef(self) -> Any:
        return self.solved.coef(self.X.shape[1])

    def coef(self, features: Array) -> Array:
        """Return some coefficients, as alphas × features."""
        return np.asarray(self._coef[:, features].toarray())

    def lines(self, features: Array) -> tuple[Any, Array]:
        """Return Z, as features × rows, and what has been taken from each feature.

        With an intercept, Z begins with ones, and has no large means.
        """
        lead, n = int(self.options.fit_intercept), len(self.rows)
        X, own = self.X.data if isinstance(self.X, DenseMatrix) else None, features
        if X is None or X.dtype != float or n < len(X) or 4 * len(own) < X.shape[1]:
            X, own = self.columns(features), np.arange(len(features))
        if _arrays.is_sparse(X):
            if not lead:
                return sp.csr_array(X.T), np.zeros(len(own))
            Z, rest = centred(X, self.shares)
            ones = sp.csr_array(np.ones((1, n)))
            return sp.vstack([ones, Z.T], "csr"), self.shares @ X - rest
        Z, means = np.empty((lead + len(own), n)), lead * (self.shares @ X)[own]
        Z[:lead] = 1
        _rows.transposed(X, own.astype(np.intp), means, Z[lead:])
        return Z, means

    def on_lines(self, coef: Array, means: Array) -> Array:
        """Return the coefficients of `lines`, from those of all the features in use."""
        if not self.options.fit_intercept:
            return coef
        return np.column_stack([self.solved.intercepts[:, 0] + coef @ means, coef])

    def predictors(self, coef: Array, Z: Any) -> Array:
        """Return η as alphas × rows, from coefficients `on_lines`."""
        eta = trimmed_product(coef, Z)
        if not self.options.target.is_quadratic:
            eta += self.offset
        return eta

    def derivatives(self, eta: Array) -> tuple[Array, Array | None]:
        """Return the residuals and, but for least squares, the curvatures."""
        if (loss := self.loss()) is None:
            return self.y - eta, None
        loss.hold(self.y[None], self.shares, np.zeros((1, len(self.y))))
        residuals, curvatures = np.stack([loss.derivatives(row) for row in eta], axis=1)
        return residuals, curvatures

    def penalty_gradients(self, features: Array, coef: Array) -> Array:
        """Return the gradient at each alpha. The features include all those in use."""
        slopes = np.sign(coef)
        if self.groups is not None:
            codes = self.groups[features]
            sizes = np.bincount(self.groups)[codes]
            slopes = coef * self.scales[features]
            for row in slopes:
                norms = np.sqrt(np.bincount(codes, row**2)[codes] / sizes)
                row /= np.where(norms > 0, norms, 1)
        gradients = self.l1[features] * slopes + self.l2[features] * coef
        return np.asarray(self.alphas[:, None] * gradients)

    def group_hessian(self, a: int, features: Array, coef: Array) -> Array:
        """Return the Hessian of the groups' norms at one solution, on its support."""
        assert self.groups is not None
        codes, scales = self.groups[features], self.scales[features]
        norms = np.sqrt(np.bincount(codes, (coef * scales) ** 2))[codes]
        norms[norms == 0] = 1
        units = coef * scales / norms
        across = np.eye(len(codes)) - (codes[:, None] == codes) * np.outer(units, units)
        weights = self.l1[features] * np.sqrt(np.bincount(self.groups)[codes]) / norms
        return np.asarray(self.alphas[a] * np.outer(weights, scales) * across)
