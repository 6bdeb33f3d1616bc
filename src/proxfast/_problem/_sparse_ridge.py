"""The route of one ridge on a wide sparse X, such as text, which is read by rows."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from proxfast._engine._path import Engine
from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import FLOAT64, Array, contiguous
from proxfast._matrix._design import Design
from proxfast._matrix._sparse_matrix import SparseMatrix
from proxfast._problem import _tuning
from proxfast._problem._problem import Problem
from proxfast._problem._ridge import shares_of
from proxfast._problem._source import EngineSolver
from proxfast._ridge._sparse_rows import SparseRidge
from proxfast._runtime._team import Team
from proxfast.families._family import RowLikelihood


def suits(problem: Problem, design: Design) -> bool:
    """Return whether one alpha is best solved by a `SparseRidgeSolver`."""
    X, _, _, options, _ = problem
    target, factor = options.target, options.penalty_factor
    return (
        isinstance(X, SparseMatrix)
        and options.l1_ratio == 0
        and design.features > design.n_weighted
        and _tuning.DUAL_DESCENT_ENTRIES <= X.nnz < 2**31
        and (target.has_moments or isinstance(target.family, RowLikelihood))
        and not (target.family.has_units or options.concave_penalty)
        and not options.standardize
        and options.bounds[0] is options.start is None
        and (factor is None or bool(factor.min() > 0))
    )


class SparseRidgeSolver(EngineSolver):
    """Descends on the dual. If that leaves too large a gap, the engine goes on."""

    problem: Problem

    def __init__(
        self, start: Callable[[], Engine], design: Design, problem: Problem, team: Team
    ) -> None:
        super().__init__(start, design, problem.options, problem)
        self.team, self.spreads = team, np.empty(0)

    def deviations(self) -> Array:
        return self.spreads if self.started is None else super().deviations()

    def path(self, alphas: Array) -> Solved:
        factor, p = self.options.penalty_factor, self.design.features
        scales = None if factor is None else factor**-0.5
        ridge = _ridge_of(self.problem, scales, alphas[0])
        is_cheap = ridge.A.nnz < _tuning.CHEAP_EPOCH
        goal = self.options.tol * (_tuning.CHEAP_EPOCH_TOL if is_cheap else 1)
        with np.errstate(all="ignore"):
            start, fits, self.spreads, work = ridge.solve(goal, self.team)
            if scales is not None:
                start[:p] *= scales
                self.spreads /= scales
        work = work.with_route("dual descent")
        if fits is not None:
            self.team.add_progress(1)
            return fits._replace(coef=start[None, :p]).solved(1, work)
        solved = self.engine.path(alphas, start if np.isfinite(start).all() else None)
        solved = solved._replace(work=Work.total([work, solved.work]))
        return self._improved(alphas, solved)


def _ridge_of(problem: Problem, scales: Array | None, alpha: float) -> SparseRidge:
    """Return the problem on X·diag(scales), copying only arrays that must change."""
    X, response, weights, options, _ = problem
    assert isinstance(X, SparseMatrix)
    n, (family, outputs) = X.shape[0], options.target
    rows, A = X.by_rows(), sp.csr_array(X.shape)
    A.data = contiguous(rows.data, FLOAT64)
    A.indices = contiguous(rows.indices, np.dtype(np.int32))
    A.indptr = contiguous(rows.indptr, np.dtype(np.int32))
    if scales is not None:
        with np.errstate(all="ignore"):
            A.data = A.data * scales[A.indices]
    loss = family.loss(outputs) if isinstance(family, RowLikelihood) else None
    offset = np.zeros(n) if loss is None else response[1]
    shares = shares_of(weights, n)
    return SparseRidge(
        A, loss, response[0], offset, shares, alpha, options.fit_intercept
    )
