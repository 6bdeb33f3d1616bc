"""The one driver of the splitting methods, and the one result."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from proxfast._errors import ConvergenceWarning, DivergenceError
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._runtime._progress import ResidualProgress
from proxfast.solvers._feasibility import least_gap
from proxfast.solvers._problem import Problem
from proxfast.solvers._stage import Stage, Start
from proxfast.solvers._tolerance import Settling, default_tol

Callback: TypeAlias = Callable[[Array], Any]

DEFAULT_MAX_ITER = 500_000
# Iterations per compiled call, which bounds the memory set aside for the history.
SLICE = 1 << 16
# Iterations after which a method is first suspected of having stalled.
FIRST_REVIEW = 1000


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a splitting solver.

    Attributes
    ----------
    x : ndarray
        The last iterate.
    objective : float
        The sum of the terms at x, or NaN if one has no value. x is a proximal point of
        g; another term that is inf there, as a set that x misses by the residual, is
        taken at its own last proximal point.
    n_iter : int
        The number of iterations run.
    converged : bool
        Whether `residual` met a positive tolerance.
    residual : float
        The method's measure of optimality, relative to the problem's scale. It is
        raised above the tolerance if x fails the test that confirms it.
    history : ndarray or None
        The objective after each iteration, if it was asked for.
    """

    x: Array = field(repr=False)
    objective: float
    n_iter: int
    converged: bool
    residual: float
    history: Array | None = field(repr=False)


class Driver:
    """Checks the options that all methods share, and runs a state until it stops."""

    def __init__(
        self,
        method: str,
        problem: Problem,
        x0: Array,
        tol: float | None,
        max_iter: int,
        history: bool,
        callback: Callback | None,
        progress: bool | None,
        max_time: float | None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        self.method, self.problem, self.x0 = method, problem, x0
        self.settling: Settling | None = None
        if tol is None:
            tol, self.settling = default_tol(problem, x0)
        self.tol = _scalars.number(tol, "tol")
        self.max_iter = _scalars.count(max_iter, "max_iter")
        self.history, self.callback = history, callback
        if progress is not None:
            progress = _scalars.switch(progress, "progress")
        self.progress = ResidualProgress(self.tol, self.max_iter, progress)
        self.max_time = math.inf
        if max_time is not None:
            self.max_time = _scalars.number(max_time, "max_time", positive=True)
        self.deadline = time.monotonic() + self.max_time
        self.objectives = [np.empty(0)]
        self.n_iter, self.residual = 0, math.inf
        self.interrupted = self.out_of_time = False
        # How far apart the constraints are, once they are known not to meet.
        self.gap: float | None = None

    @property
    def converged(self) -> bool:
        """Whether a positive tolerance is met."""
        return self.tol > 0 and self.residual <= self.tol

    def run(self, start: Start, textbook: bool) -> Result:
        """Iterate until `tol` is met, a limit is reached or the callback says so."""
        with self.progress:
            stage = Stage(start, self.problem, self.x0, self.tol, textbook)
            self._iterate(stage)
            if self.converged or self.n_iter == self.max_iter:
                self.progress.fill()
        if not (self.converged or self.interrupted) and (failure := self._failure()):
            warnings.warn(f"{self.method} {failure}", ConvergenceWarning, stacklevel=3)
        return Result(
            x=stage.solution(),
            objective=stage.objective(),
            n_iter=self.n_iter,
            converged=self.converged,
            residual=self.residual,
            history=np.concatenate(self.objectives) if self.history else None,
        )

    def _iterate(self, stage: Stage) -> None:
        """Advance the stage, and test it on the way.

        The method's own test is cheap, and must be confirmed. If it is not, or if the
        method stalls, the solve goes on in a better stage, if it may have one.
        """
        next_test, next_review, stopped = 0, FIRST_REVIEW, self.max_iter == 0
        while not stopped:
            testing = self.tol > 0 and self.n_iter >= next_test
            end = self.max_iter
            if self.tol > 0:
                end = min(end, next_review, end if testing else next_test)
            if not self._advance(stage, end, self.tol if testing else 0):
                continue
            n_iter, self.residual = self.n_iter, stage.state.residual
            stopped = self.interrupted or self.out_of_time or n_iter == self.max_iter
            refuted = False
            if self.converged and (testing or stopped):
                # Tests at growing intervals cost next to nothing.
                next_test = n_iter + 2 + stage.state.n_iter // 10
                excess = self.settling.excess(n_iter, stage) if self.settling else 0
                if excess > 1:
                    self.residual = self.tol * excess
                else:
                    self.residual = stage.confirmed_residual()
                    refuted = not self.converged
                    stopped |= self.converged
            self.progress.report(n_iter, self.residual)
            if self.tol == 0 or self.interrupted or (stopped and self.converged):
                continue
            if stopped or n_iter >= next_review:
                self.gap = least_gap(stage, self.deadline)
                stopped |= self.gap is not None and not self.converged
            if not stopped and (refuted or n_iter >= next_review):
                stage.improve(stalled=not refuted)
                next_review = n_iter + max(FIRST_REVIEW, 3 * stage.state.n_iter)

    def _advance(self, stage: Stage, end: int, tol: float) -> bool:
        """Iterate towards `end`. Return False if the stage had to begin again."""
        state = stage.state
        end = min(end, self.n_iter + (SLICE if self.callback is None else 1))
        if self.settling:
            end = min(end, self.settling.next_mark)
        earlier = self.n_iter - state.n_iter
        recorded = state.advance(end - self.n_iter, tol, self.history)
        self.n_iter = earlier + state.n_iter
        if self.history:
            self.objectives.append(recorded.copy())  # It views a whole slice.
        if self.settling and self.n_iter >= self.settling.next_mark:
            self.settling.mark(
                self.n_iter, math.nan if state.diverged else state.objective()
            )
        if state.diverged and self.n_iter < self.max_iter and stage.retry_in_double():
            return False
        if state.diverged:
            raise DivergenceError(
                f"{self.method} diverged at iteration {self.n_iter} with step "
                f"{state.step:g}: leave the step size to the solver or take a "
                "smaller one, and check that the functions return finite values. "
                "A term used by its gradient needs an x0 inside its domain"
            )
        if self.callback is not None:
            reply = self.callback(stage.solution())
            self.interrupted = reply is True or reply is np.True_
        self.out_of_time = (
            self.n_iter < self.max_iter and time.monotonic() > self.deadline
        )
        return True

    def _failure(self) -> str | None:
        """Return why the solve did not converge, unless it was not asked to."""
        if self.gap is not None:
            return (
                "found the problem infeasible: no point meets all the constraints, "
                f"which stay {self.gap:.3g} apart. Check the sets and their data"
            )
        if self.out_of_time:
            name = "max_time"
            limit = f"{self.max_time:g} s after {self.n_iter} iterations"
        elif self.tol > 0:
            name, limit = "max_iter", str(self.max_iter)
        else:
            return None
        return (
            f"reached {name}={limit} with residual {self.residual:.2g}, above "
            f"tol={self.tol:g}; raise {name}, or pass the result's x as x0 to go on"
        )
