"""A stage of a solve, and the better one that follows if it fails.

The first stage is the method as the user asked for it. A later one is the same method
from a new start, in double precision, and in units that make the columns alike as far
as the terms' proxes allow.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT32, Array
from proxfast.functions._composition import Precompose
from proxfast.functions._rescaling import (
    pooled,
    pooled_by_row,
    rescaled,
    rescaled_matrix,
    row_norms,
)
from proxfast.solvers._confirmation import (
    EPS,
    Confirmation,
    Standard,
    are_unlike,
    norm,
)
from proxfast.solvers._problem import Problem
from proxfast.solvers._states import State

Start: TypeAlias = Callable[[Problem, Array], State]

MAX_STAGES = 6
# Iterations after which single precision is blamed, if the columns cannot be.
SINGLE_PATIENCE = 16_000


class Stage:
    """A method's state, whose iterate times `units` is the user's x."""

    def __init__(
        self, start: Start, problem: Problem, x0: Array, tol: float, textbook: bool
    ) -> None:
        self.start, self.original, self.dtype = start, problem, x0.dtype
        self.tol = max(tol, EPS)
        self.stages_left = 1 if textbook else MAX_STAGES
        # The margin is wide enough that where columns are alike, `tol` implies it.
        eps = float(np.finfo(x0.dtype).eps)
        self.standard = Standard(self.tol ** (2 / 3), eps, norm(x0))
        self._begin(problem, x0, np.ones(()))

    def _begin(self, problem: Problem, x0: Array, units: Array) -> None:
        self.problem, self.x0, self.units = problem, x0, units
        self.state = self.start(problem, x0)
        self.stages_left -= 1
        self._latest: tuple[int, Confirmation] | None = None

    @property
    def _is_single(self) -> bool:
        return _arrays.real_dtype(self.x0.dtype) == FLOAT32

    def solution(self) -> Array:
        """Return the user's x."""
        x = self.state.solution()
        if self.units.ndim:
            x *= self.units
        return x.astype(self.dtype, copy=False)

    @np.errstate(all="ignore")
    def objective(self) -> float:
        """Return the objective at the user's x, which may have been rounded."""
        if self.x0.dtype != self.dtype and self.state.n_iter:
            rounded = np.asarray(self.solution() / self.units, self.x0.dtype)
            if math.isfinite(value := sum(self._measures().values_at(rounded))):
                return value
        if self._latest is not None and self._latest[0] == self.state.n_iter:
            return self._latest[1].objective
        return self.state.objective()

    @np.errstate(all="ignore")
    def confirmed_residual(self) -> float:
        """Return the method's residual, raised above `tol` if x is not confirmed."""
        measures = self._measures()
        excess = measures.excess()
        is_far = self.standard.start > 1e3 * norm(self.units * measures.x)
        if is_far and measures.split is not None and self.stages_left:
            # The step and the multiplier that gave this x may be absurd: try afresh.
            excess = max(excess, 2)
        if excess <= 1:
            return self.state.residual
        return self.tol * min(float(excess), 1 / EPS)

    def retry_in_double(self) -> bool:
        """Begin again if single precision may have overflowed, and say whether."""
        if not (self.stages_left and self._is_single):
            return False
        x0 = self.x0.astype(_arrays.double_dtype(self.dtype))
        self._begin(self.problem, x0, self.units)
        return True

    def improve(self, stalled: bool) -> None:
        """Go on in a better stage, if there is one."""
        if not self.stages_left:
            return
        with np.errstate(all="ignore"):
            measures = self._measures()
            units, better = self._better_units(measures), measures.better_start
        x = self.units * (measures.x if better is None else better)
        margin, eps, start = self.standard
        blames_precision = self._is_single and (
            not stalled or self.state.n_iter >= SINGLE_PATIENCE
        )
        blames_start = measures.came_from_afar
        if units is None and better is None and not (blames_precision or blames_start):
            return
        if units is None:
            units = self.units
        else:  # Unlike columns tend to be ill-conditioned too.
            margin = max(self.tol, self.tol ** (2 / 3) / 100)
        self.standard = Standard(margin, eps, min(start, norm(x)))
        x = np.asarray(x / units, _arrays.double_dtype(self.dtype))
        self._begin(_in_units(self.original, units, measures), x, units)

    def _measures(self) -> Confirmation:
        if self._latest is None or self._latest[0] != self.state.n_iter:
            measures = Confirmation(self.problem, self.state, self.units, self.standard)
            self._latest = self.state.n_iter, measures
        return self._latest[1]

    def _better_units(self, measures: Confirmation) -> Array | None:
        """Return the powers of two that even out the curvatures, if they are uneven."""
        if measures.sizes is None:
            return None
        problem, sizes, before = self.original, measures.sizes / self.units, np.empty(0)
        coupling = [problem.f, problem.g][0 if problem.uses_prox_of_f else 1 :]
        while not np.array_equal(sizes, before):
            before = sizes
            for function in coupling:
                sizes = pooled(function, sizes)
            if problem.composed is not None:
                sizes = pooled_by_row(sizes, problem.composed._X.shape[1])
        if not (np.isfinite(sizes).all() and are_unlike(sizes * self.units)):
            return None
        return _evening(sizes)


def _evening(sizes: Array) -> Array:
    """Return the powers of two that bring each size nearest to the largest."""
    return np.asarray(np.exp2(np.round(np.log2(sizes.max() / sizes))))


def _in_units(problem: Problem, units: Array, measures: Confirmation) -> Problem:
    """Return the problem of x / units."""
    f, g, h, uses_prox_of_f = problem
    if not units.ndim:
        return problem
    if h is not None:
        h = _third_term_in_units(h, units, measures)
    return Problem(rescaled(f, units), rescaled(g, units), h, uses_prox_of_f)


def _third_term_in_units(
    h: Precompose, units: Array, measures: Confirmation
) -> Precompose:
    """Return h(K·units·x), with the rows of K evened out as far as h allows."""
    if h._scale is not None:
        if np.array_equal(pooled(h.function, units), units):
            return Precompose(rescaled(h.function, units), 1.0)
        h = Precompose(h.function, sp.eye_array(units.size))
    assert measures.split is not None
    rows, columns = h._X.shape
    sizes = row_norms(h, units).reshape(measures.split.point.shape)
    sizes = np.where(sizes > 0, sizes, sizes.max() or 1)
    sizes = pooled(h.function, pooled_by_row(sizes, rows))
    gains = np.ones(sizes.shape)
    if are_unlike(sizes) and np.array_equal(sizes, pooled_by_row(sizes, rows)):
        gains = _evening(sizes)
    K = rescaled_matrix(
        h._X, gains.reshape(rows, -1)[:, 0], units.reshape(columns, -1)[:, 0]
    )
    # The shift of zero keeps the shape that h is given.
    return Precompose(rescaled(h.function, 1 / gains), K, np.zeros(gains.shape))
