"""A wide ridge on the principal components of its rows, which it cannot tell from X."""

from typing import Self

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._schema import Schema
from proxfast._problem import _ridge, _tuning
from proxfast._problem._problem import Problem
from proxfast._ridge._dual import Kernel
from proxfast._runtime._team import Team


def suits(problem: Problem, fits: int) -> bool:
    """Return whether so many fits are best started in the row space."""
    X, _, _, options, budget = problem
    n, p = X.shape
    # The kernel's cost and then its factors', in passes over X.
    passes = n * (1 + 15 * n / p) / 13
    return (
        _ridge.is_plain_ridge(X, options, budget)
        and not (options.target.is_quadratic or options.concave_penalty)
        and options.start is None
        and passes <= _tuning.ROW_SPACE_PASSES * fits
        and p >= max(_tuning.ROW_SPACE_WIDTH * n, _tuning.GRAM_COLUMNS + 1)
    )


class RowSpace:
    """`problem` is the same one on the components, of which there are at most n."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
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
        """Return a problem's, unless its squares leave the range of float64."""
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
