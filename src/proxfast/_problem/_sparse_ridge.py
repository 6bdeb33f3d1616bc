"""The route of a ridge on a wide sparse X, such as text, which is read by rows."""

from collections.abc import Callable, Sequence
from typing import Any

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
from proxfast._ridge._sparse_rows import ManyClasses, OneOutput, SparseRidge, measure
from proxfast._ridge._system import Fits
from proxfast._runtime._team import Team
from proxfast.families import Multinomial
from proxfast.families._family import RowLikelihood


def suits(problem: Problem, design: Design, n_alphas: int) -> bool:
    """Return whether so many alphas are best solved by a `SparseRidgeSolver`."""
    X, _, _, options, budget = problem
    target, factor = options.target, options.penalty_factor
    least = _tuning.DUAL_DESCENT_ENTRIES if n_alphas == 1 else _tuning.DUAL_PATH_ENTRIES
    rows = _tuning.SOFTMAX_DESCENT_ROWS if isinstance(target.family, Multinomial) else 0
    return (
        isinstance(X, SparseMatrix)
        and options.l1_ratio == 0
        and design.features > design.n_weighted >= rows
        and least <= X.nnz < 2**31
        # A path's grid needs the columns too, so X is held in both forms.
        and (n_alphas == 1 or 2 * X.nbytes <= budget)
        and (
            target.is_quadratic
            or isinstance(target.family, RowLikelihood | Multinomial)
        )
        and not (target.family.has_units or options.concave_penalty)
        and not options.standardize
        and options.bounds[0] is options.start is None
        and (factor is None or bool(factor.min() > 0))
    )


class SparseRidgeSolver(EngineSolver):
    """Descends on the dual. If that leaves too large a gap, the engine goes on."""

    def __init__(
        self, start: Callable[[], Engine], design: Design, problem: Problem, team: Team
    ) -> None:
        super().__init__(start, design, problem.options, problem)
        X, _, weights, options, _ = problem
        assert isinstance(X, SparseMatrix)
        self.team, self.shares = team, shares_of(weights, X.shape[0])
        factor = options.penalty_factor
        self.scales = None if factor is None else factor**-0.5
        self.A = _scaled_rows(X, self.scales)
        self.ridges = _ridges(self.A, problem, self.shares)
        is_cheap = X.nnz < _tuning.CHEAP_EPOCH
        self.goal = options.tol * (_tuning.CHEAP_EPOCH_TOL if is_cheap else 1)
        self.measured: tuple[Array, float] | None = None
        self.has_failed = False

    def deviations(self) -> Array:
        if self.started is not None or self.measured is None:
            return super().deviations()
        deviations, _ = self.measured
        if self.scales is None:
            return deviations
        return np.asarray(deviations / np.where(self.scales > 0, self.scales, 1))

    def path(self, alphas: Array) -> Solved:
        if self.has_failed:
            return super().path(alphas)
        outputs = self.design.outputs
        solved = Solved.empty(len(alphas), outputs)
        work = Work().with_route("dual descent")
        for index, alpha in enumerate(alphas):
            fits, works = self._solve(alpha)
            work = Work.total([work, *works])
            if fits is None:
                found, self.has_failed = self._by_engine(alphas[index:]), True
                solved.fill(index, [found])
                work = Work.total([work, found.work])
                break
            self.team.add_progress(1)
            fits = fits._replace(coef=self._unscaled(fits.coef))
            solved.fill(index, [fits.solved(outputs, Work())])
        return solved._replace(work=work)

    def _by_engine(self, alphas: Array) -> Solved:
        """Go on from the descent's point, or start afresh if that leads nowhere."""
        points = np.vstack([ridge.descent.point for ridge in self.ridges])
        start = np.append(self._unscaled(points[:, :-1]), points[:, -1])
        if not np.isfinite(start).all():
            return super().path(alphas)
        found = self._improved(alphas, self.engine.path(alphas, start))
        if found.gaps[0] <= self.options.tol:
            return found
        self.started = None
        self.team.add_progress(-len(alphas))
        afresh = super().path(alphas)
        best = afresh if afresh.gaps[0] < found.gaps[0] else found
        return best._replace(work=Work.total([found.work, afresh.work]))

    @np.errstate(all="ignore")
    def _unscaled(self, coef: Array) -> Array:
        return coef if self.scales is None else coef * self.scales

    def _solve(self, alpha: float) -> tuple[Fits | None, Sequence[Work]]:
        """Return a fit for each output, if all are within the goal, and the work."""
        ridges, team, is_first = self.ridges, self.team, self.measured is None
        if not alpha > 0:
            return None, []

        @np.errstate(all="ignore")
        def descend(index: int, worker: int) -> None:
            if index < len(ridges):
                ridges[index].descend(alpha, self.goal, team)
            else:  # A spare thread meanwhile measures the columns.
                self.measured = measure(self.A, self.shares, team)

        @np.errstate(all="ignore")
        def finish(index: int, worker: int) -> tuple[Fits | None, Work]:
            assert self.measured is not None
            return ridges[index].finish(self.measured[1], team)

        team.map(descend, len(ridges) + is_first)
        found, works = zip(*team.map(finish, len(ridges)), strict=True)
        fits = None
        if all(each is not None for each in found):
            fits = Fits(*map(np.concatenate, zip(*found, strict=True)))
        return fits, [*works, Work(is_first)]


def _ridges(A: Any, problem: Problem, weights: Array) -> list[SparseRidge]:
    """Return one for each task of least squares, and else just one."""
    response, (family, outputs) = problem.response, problem.options.target
    level = problem.options.fit_intercept
    if isinstance(family, Multinomial):
        y, offset = np.split(response, [-outputs.size])
        shares, loss = family.shares(y, outputs), family.loss(outputs)
        return [ManyClasses(A, loss, y, shares, offset, weights, level)]
    if isinstance(family, RowLikelihood):
        y, offset = response
        return [OneOutput(A, family.loss(outputs), y, offset, weights, level)]
    return [OneOutput(A, None, y, np.zeros(len(y)), weights, level) for y in response]


@np.errstate(all="ignore")
def _scaled_rows(X: SparseMatrix, scales: Array | None) -> Any:
    """Return X·diag(scales) as the kernels take it, copying only what must change."""
    rows, A = X.by_rows(), sp.csr_array(X.shape)
    A.data = contiguous(rows.data, FLOAT64)
    A.indices = contiguous(rows.indices, np.dtype(np.int32))
    A.indptr = contiguous(rows.indptr, np.dtype(np.int32))
    if scales is not None:
        A.data = A.data * scales[A.indices]
    return A
