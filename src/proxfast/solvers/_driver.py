"""The one driver of the splitting methods, and the one result."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from proxfast._errors import ConvergenceWarning, DivergenceError
from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array, DType
from proxfast.solvers._state import State

Callback: TypeAlias = Callable[[Array], Any]

DEFAULT_TOL = {FLOAT64: 1e-10, FLOAT32: 1e-6}
DEFAULT_MAX_ITER = 500_000
# Iterations per compiled call, which bounds the memory set aside for the history.
SLICE = 1 << 16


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
        Whether `residual` met the tolerance.
    residual : float
        The method's measure of optimality, relative to the problem's scale.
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

    def run(self, state: State) -> Result:
        """Iterate until `tol` is met, `max_iter` is spent or the callback says so."""
        objectives = [np.empty(0)]
        stride = SLICE if self.callback is None else 1
        stopped = False
        while not stopped and state.n_iter < self.max_iter:
            count = min(stride, self.max_iter - state.n_iter)
            recorded = state.advance(count, self.tol, self.history)
            if self.history:
                objectives.append(recorded)
            if state.diverged:
                raise DivergenceError(
                    f"{self.method} diverged at iteration {state.n_iter} with step "
                    f"{state.step:g}: leave the step size to the solver or take a "
                    "smaller one, and check that the functions return finite values. "
                    "A term used by its gradient needs an x0 inside its domain"
                )
            stopped = self.tol > 0 and state.residual <= self.tol
            if self.callback is not None:
                reply = self.callback(state.solution())
                stopped |= reply is True or reply is np.True_
        if self.tol > 0 and not stopped:
            warnings.warn(
                f"{self.method} reached max_iter={self.max_iter} with residual "
                f"{state.residual:.2g}, above tol={self.tol:g}; raise max_iter, or "
                "pass the result's x as x0 to go on",
                ConvergenceWarning,
                stacklevel=3,
            )
        return Result(
            x=state.solution(),
            objective=state.objective(),
            n_iter=state.n_iter,
            converged=state.residual <= self.tol,
            residual=state.residual,
            history=np.concatenate(objectives) if self.history else None,
        )
