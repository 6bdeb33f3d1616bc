"""The one driver of the splitting methods, and the one result."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from proxfast._errors import ConvergenceWarning, DivergenceError
from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array, DType
from proxfast.solvers._problem import Problem
from proxfast.solvers._stage import Stage, Start

Callback: TypeAlias = Callable[[Array], Any]

DEFAULT_TOL = {FLOAT64: 1e-10, FLOAT32: 1e-6}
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
        dtype: DType,
        tol: float | None,
        max_iter: int,
        history: bool,
        callback: Callback | None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        self.method = method
        self.tol = _scalars.number(
            DEFAULT_TOL[_arrays.real_dtype(dtype)] if tol is None else tol, "tol"
        )
        self.max_iter = _scalars.count(max_iter, "max_iter")
        self.history = history
        self.callback = callback

    def run(self, start: Start, problem: Problem, x: Array, textbook: bool) -> Result:
        """Iterate until `tol` is met, `max_iter` is spent or the callback says so.

        The method's own test is cheap, and must be confirmed. If it is not, or if the
        method stalls, the solve goes on in a better stage, unless it has to keep to
        the `textbook` iterates.
        """
        stage = Stage(start, problem, x, self.tol, textbook)
        objectives = [np.empty(0)]
        stride = SLICE if self.callback is None else 1
        n_iter, next_test, next_review = 0, 0, FIRST_REVIEW
        residual, stopped, interrupted = math.inf, self.max_iter == 0, False
        while not stopped:
            state, testing = stage.state, self.tol > 0 and n_iter >= next_test
            end = min(n_iter + stride, self.max_iter)
            if self.tol > 0:
                end = min(end, next_review, end if testing else next_test)
            earlier, tol = n_iter - state.n_iter, self.tol if testing else 0
            recorded = state.advance(end - n_iter, tol, self.history)
            n_iter = earlier + state.n_iter
            if self.history:
                objectives.append(recorded)
            if state.diverged and n_iter < self.max_iter and stage.retry_in_double():
                continue
            if state.diverged:
                raise DivergenceError(
                    f"{self.method} diverged at iteration {n_iter} with step "
                    f"{state.step:g}: leave the step size to the solver or take a "
                    "smaller one, and check that the functions return finite values. "
                    "A term used by its gradient needs an x0 inside its domain"
                )
            if self.callback is not None:
                reply = self.callback(stage.solution())
                interrupted = reply is True or reply is np.True_
            stopped = interrupted or n_iter == self.max_iter
            residual = state.residual
            passed = self.tol > 0 and residual <= self.tol and (testing or stopped)
            if passed:
                residual = stage.confirmed_residual()
                stopped |= residual <= self.tol
                # Tests at growing intervals cost next to nothing.
                next_test = n_iter + 2 + state.n_iter // 10
            if not stopped and self.tol > 0 and (passed or n_iter >= next_review):
                stage.improve(stalled=not passed)
                next_review = n_iter + max(FIRST_REVIEW, 3 * stage.state.n_iter)
        if residual > self.tol > 0 and not interrupted:
            warnings.warn(
                f"{self.method} reached max_iter={self.max_iter} with residual "
                f"{residual:.2g}, above tol={self.tol:g}; raise max_iter, or "
                "pass the result's x as x0 to go on",
                ConvergenceWarning,
                stacklevel=3,
            )
        return Result(
            x=stage.solution(),
            objective=stage.objective(),
            n_iter=n_iter,
            converged=self.tol > 0 and residual <= self.tol,
            residual=residual,
            history=np.concatenate(objectives) if self.history else None,
        )
