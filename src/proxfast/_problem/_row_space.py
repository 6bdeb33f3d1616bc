"""A wide ridge on the principal components of its rows, which it cannot tell from X."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._schema import Schema
from proxfast._matrix._sparse_matrix import SparseMatrix
from proxfast._problem import _ridge, _tuning
from proxfast._problem._problem import Problem
from proxfast._ridge._dual import Kernel
from proxfast._ridge._system import Scaling
from proxfast._runtime._team import Team


def suits(problem: Problem, fits: int) -> bool:
    """Return whether so many fits are best started in the row space."""
    X, _, _, options, budget = problem
    n, p = X.shape
    is_sparse = isinstance(X, SparseMatrix)
    # The kernel's cost and then its factors', in passes over X and the coefficients.
    pairs = 5 * X.pass_cost * (X.pass_cost / p + 50) if is_sparse else n * n * p
    passes = (pairs + 15 * n**3) / 13 / (X.pass_cost + 20 * p * is_sparse)
    return (
        (X.has_moments or is_sparse)
        and _ridge.is_plain_ridge(X, options, budget)
        and not (options.target.is_quadratic or options.concave_penalty)
        and options.start is None
        and passes <= _tuning.ROW_SPACE_PASSES * fits
        and p >= max(_tuning.ROW_SPACE_WIDTH * n, _tuning.GRAM_COLUMNS + 1)
    )


class SparseKernel:
    """A `Kernel` of a sparse X. Its centring may lose digits, so it is for starts."""

    def __init__(self, X: Any, weights: Array, scaling: Scaling) -> None:
        means = weights @ X
        deviations = np.sqrt(np.maximum(weights @ X.power(2) - means**2, 0))
        self.scales = scaling.inverse_scales(means, deviations)
        self.centres = means * scaling.centred
        self.rows = X @ sp.diags_array(self.scales)
        centres = self.centres * self.scales
        shifts = self.rows @ centres - centres @ centres / 2
        self.matrix = (self.rows @ self.rows.T).toarray() - shifts - shifts[:, None]

    def in_features(self, weights: Array, intercepts: Array) -> tuple[Array, Array]:
        """Return coefficients and intercepts that predict as weights·matrix does."""
        centring = np.outer(weights.sum(axis=1), self.centres * self.scales)
        coef = (weights @ self.rows - centring) * self.scales
        return coef, intercepts - coef @ self.centres


class RowSpace:
    """`problem` is the same one on the components, of which there are at most n."""

    def __init__(self, problem: Problem, kernel: Kernel | SparseKernel) -> None:
        values, vectors = np.linalg.eigh(kernel.matrix)
        kept = values > 1e-13 * values[-1]
        self.kernel, self.vectors = kernel, vectors[:, kept]
        self.lengths = np.sqrt(values[kept])
        schema, options = Schema(len(self.lengths)), problem.options
        self.problem = problem._replace(
            X=DenseMatrix(self.vectors * self.lengths, schema, problem.X.label),
            options=options._replace(
                standardize=False, penalty_factor=None, tol=options.tol / 100
            ),
        )

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, problem: Problem, team: Team) -> Self | None:
        """Return the row space, or None if X's squares over- or underflow."""
        kernel: Kernel | SparseKernel
        if isinstance(X := problem.X, SparseMatrix):
            shares, scaling = (
                _ridge.shares_of(problem.weights, X.shape[0]),
                _ridge.scaling_of(problem),
            )
            kernel = SparseKernel(X.by_columns(team), shares, scaling)
        else:
            kernel = _ridge.kernel_of(problem, team)
        return cls(problem, kernel) if 1e-100 < kernel.matrix.trace() < 1e100 else None

    @np.errstate(all="ignore")
    def starts(self, solved: Solved) -> Array:
        """Return coefficients for X and then intercepts, in a row for each fit."""
        rank, count = len(self.lengths), len(solved.ends)
        weights = solved.dense_coef(rank).reshape(-1, rank) / self.lengths
        found = self.kernel.in_features(
            weights @ self.vectors.T, solved.intercepts.ravel()
        )
        return np.hstack([each.reshape(count, -1) for each in found])
