"""An interior-point method for a sum of piecewise linear terms and a ridge.

It minimises Σᵢ max(lowᵢ·rᵢ, highᵢ·rᵢ) + Σⱼ ridgeⱼ·bⱼ²/2, for r = y − A·b. The dual
point θ lies in the box from low to high, and has Aᵀθ = ridge∘b. This is the
Frisch–Newton method of Portnoy and Koenker (1997), with Mehrotra's corrector.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from proxfast._inputs import _arrays, _limits
from proxfast._inputs._arrays import Array
from proxfast._matrix._gram import weighted_gram

MAX_STEPS, MAX_STALLS = 200, 6
# The share of the way to the boundary that a step takes.
STEP_SHARE = 0.99
# Rows that are scaled and multiplied at once, so that they stay in the cache.
SLAB = 512
# With more rows than this for each column, a fit is far from meeting all those
# that have much weight.
CAREFUL_ROWS = 4

# From a slope and a shift to the moves d of b and e of θ, where
# ridge∘d − Aᵀe = slope and A·d + e/weights = −shift.
Newton = Callable[[Array, Array], tuple[Array, Array]]


class Program(NamedTuple):
    """A's first rows are `data`, dense or sparse. Each of the rest picks one bⱼ."""

    data: Any
    picks: Array
    y: Array
    low: Array
    high: Array
    ridge: Array
    is_careful: bool = False  # whether steps may cost more, to keep their digits

    def times(self, b: Array) -> Array:
        """Return A·b."""
        return np.concatenate([self.data @ b, b[self.picks]])

    def transposed(self, theta: Array) -> Array:
        """Return Aᵀθ."""
        m, size = self.data.shape
        picked = np.bincount(self.picks, theta[m:], size)
        return np.asarray(theta[:m] @ self.data + picked)

    def value(self, b: Array) -> float:
        """Return the objective."""
        r = self.y - self.times(b)
        return float(
            np.maximum(self.low * r, self.high * r).sum() + self.ridge @ b**2 / 2
        )

    def theta(self, duals: Array) -> Array:
        """Return the mix of low and high, which keeps its digits near either."""
        return np.asarray(duals[0] * self.low + duals[1] * self.high)

    def newton_solver(self, weights: Array) -> Newton:
        """Factor a step's equations, in the space of the columns or of the rows."""
        m, size = self.data.shape
        diagonal = self.ridge + np.bincount(self.picks, weights[m:], size)
        if self.is_careful and m <= CAREFUL_ROWS * size:
            return _by_both(self, weights, diagonal)
        if size > m and (held := diagonal > 0).sum() > size - m:
            return _by_rows(self, weights, diagonal, held)
        solve_normal = _solver(_gram(self.data, weights[:m]) + np.diag(diagonal))

        def newton(slope: Array, shift: Array) -> tuple[Array, Array]:
            move = solve_normal(slope - self.transposed(weights * shift))
            return move, -weights * (self.times(move) + shift)

        return newton


class Allowance:
    """Counts the steps of one alpha against a limit, and polls for Ctrl-C at each."""

    def __init__(self, limit: int, poll: Callable[[], None]) -> None:
        self.limit, self.poll, self.steps = limit, poll, 0

    @property
    def is_spent(self) -> bool:
        """Whether no step is left."""
        return self.steps >= self.limit

    def take(self) -> None:
        """Count a step."""
        self.poll()
        self.steps += 1


class Solution(NamedTuple):
    """Coefficients, the dual point, and which rows have a residual of zero."""

    b: Array
    theta: Array
    at_kink: Array


@np.errstate(all="ignore")
def solve(program: Program, b: Array, tol: float, allowance: Allowance) -> Solution:
    """Iterate from b until the gap is `tol` of the objective, or of one if less."""
    width, r = program.high - program.low, program.y - program.times(b)
    # θ is low + width·share, and r is above − below. Each has its own partner.
    share = np.clip(-program.low / width, 0.02, 0.98)
    margin = max(float(np.median(np.abs(r[: program.data.shape[0]]))), 1e-3)
    duals = np.array([1 - share, share])
    parts = np.array([np.maximum(r, 0), np.maximum(-r, 0)]) + margin
    best, least, stalled = (b, duals, parts), np.inf, 0
    for _ in range(MAX_STEPS):
        slope = program.transposed(program.theta(duals)) - program.ridge * b
        gap = ((duals * parts) @ width).sum()
        error = gap + np.abs(slope) @ (1 + np.abs(b))
        size = parts[0] @ program.high - parts[1] @ program.low
        if error < least:
            best, least, stalled = (b, duals, parts), error, 0
        elif error < 1e-6 * max(size, 1):
            stalled += 1
        # An outlier inflates the objective, and must not loosen the fit.
        is_done = not error > tol * min(max(size, 1e-6), 1)
        if is_done or stalled == MAX_STALLS or allowance.is_spent:
            break
        allowance.take()
        move, dual_move, part_move = _direction(program, slope, duals, parts, gap)
        primal, dual = _lengths(program, duals, dual_move, parts, part_move)
        b, parts = b + primal * move, parts + primal * part_move
        duals = duals + dual * dual_move
    b, duals, parts = best
    theta = np.clip(program.theta(duals), program.low, program.high)
    return Solution(b, theta, parts.max(axis=0) < duals.min(axis=0))


def _direction(
    program: Program, slope: Array, duals: Array, parts: Array, gap: float
) -> tuple[Array, Array, Array]:
    """Return the corrected Newton step of b, of the duals and of the parts."""
    width, inverses = program.high - program.low, 1 / duals
    ratios = parts * inverses
    solve_step = program.newton_solver(width / (ratios[0] + ratios[1]))

    def newton(aims: Array) -> tuple[Array, Array, Array]:
        """Each part is to move by its aim, if its dual stays."""
        move, rise = solve_step(slope, aims[0] - aims[1])
        rise /= width
        dual_move = np.array([-rise, rise])
        return move, dual_move, aims - ratios * dual_move

    _, dual_move, part_move = newton(-parts)
    primal, dual = _lengths(program, duals, dual_move, parts, part_move)
    reached = (
        ((duals + dual * dual_move) * (parts + primal * part_move)) @ width
    ).sum()
    centre = (reached / gap) ** 3 * gap / (2 * len(width) * width)
    return newton((centre - dual_move * part_move) * inverses - parts)


def _lengths(
    program: Program, duals: Array, dual_move: Array, parts: Array, part_move: Array
) -> tuple[float, float]:
    """Return how far the primal and the dual can go. A ridge ties them together."""
    primal, dual = (
        STEP_SHARE / max(-(move / values).min(), STEP_SHARE)
        for values, move in ((parts, part_move), (duals, dual_move))
    )
    return (min(primal, dual),) * 2 if program.ridge.any() else (primal, dual)


def _gram(A: Any, weights: Array) -> Array:
    """Return Aᵀ·diag(weights)·A."""
    _limits.require_memory(32 * A.shape[1] ** 2, "a system of {} unknowns", A.shape[1])
    return weighted_gram(A, weights, SLAB)


def _solver(matrix: Array) -> Callable[[Array], Array]:
    """Factor a semidefinite matrix, adding as little to its diagonal as will do."""
    if not matrix.size:
        return np.asarray
    diagonal, factor = matrix.diagonal() + 1e-300, matrix
    for share in 1e-15, 1e-13, 1e-10, 1e-6:
        np.fill_diagonal(matrix, diagonal * (1 + share))
        factor, failed = scipy.linalg.lapack.dpotrf(matrix, lower=True, clean=False)
        if not failed:
            break
    return lambda side: scipy.linalg.cho_solve((factor, True), side, check_finite=False)


def _by_rows(program: Program, weights: Array, diagonal: Array, held: Array) -> Newton:
    """Solve for the move of θ first, eliminating the columns that a term holds."""
    A, picks, (m, size) = program.data, program.picks, program.data.shape
    wide, narrow, inverse = A[:, held], _arrays.dense(A[:, ~held]), 1 / diagonal[held]
    by_rows = _solver(_gram(wide.T, inverse) + np.diag(1 / weights[:m]))
    solved = by_rows(narrow)
    by_rest = _solver(narrow.T @ solved + np.diag(diagonal[~held]))

    def newton(slope: Array, shift: Array) -> tuple[Array, Array]:
        slope = slope - np.bincount(picks, weights[m:] * shift[m:], size)
        rise = -by_rows(shift[:m] + wide @ (inverse * slope[held]))
        move = np.empty(size)
        move[~held] = by_rest(slope[~held] + rise @ narrow)
        rise -= solved @ move[~held]
        move[held] = inverse * (slope[held] + rise @ wide)
        return move, np.append(rise, -weights[m:] * (move[picks] + shift[m:]))

    return newton


def _by_both(program: Program, weights: Array, diagonal: Array) -> Newton:
    """Solve for both moves at once, by LU factors.

    Where a fit meets every row, their weights dwarf those of a faint penalty, which
    is lost if the two are added.
    """
    A, picks, (m, size) = _arrays.dense(program.data), program.picks, program.data.shape
    unit = np.median((program.high - program.low)[m if len(picks) else 0 :])
    matrix = np.block(
        [[np.diag(diagonal / unit), -A.T], [A, np.diag(unit / weights[:m])]]
    )
    factors, pivots, _ = scipy.linalg.lapack.dgetrf(matrix)

    def solved(side: Array) -> Array:
        return scipy.linalg.lu_solve((factors, pivots), side, check_finite=False)

    def newton(slope: Array, shift: Array) -> tuple[Array, Array]:
        slope = slope - np.bincount(picks, weights[m:] * shift[m:], size)
        both = solved(side := np.append(slope / unit, -shift[:m]))
        move, rise = np.split(both + solved(side - matrix @ both), [size])
        return move, np.append(unit * rise, -weights[m:] * (move[picks] + shift[m:]))

    return newton
