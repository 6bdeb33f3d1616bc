"""From a point just inside the boundary to one that meets its equations exactly."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import EPS, Array
from proxfast._quantile._interior import Program, Solution
from proxfast._quantile._terms import Terms

# A sparse system with more entries than this is not made dense.
DENSE_ENTRIES = 2**22
REFINEMENTS = 3


def primal(program: Program, terms: Terms, found: Solution) -> Array:
    """Return coefficients that meet their zeros, bounds and kinks, if no worse."""
    m, b = program.data.shape[0], found.b.copy()
    pinned = program.picks[found.at_kink[m:]]
    b[pinned] = program.y[m:][found.at_kink[m:]]
    trials = [b, found.b]
    free, rows = np.setdiff1d(range(len(b)), pinned), np.flatnonzero(found.at_kink[:m])
    if len(free) and len(rows):
        A, moved = program.data[rows], b.copy()
        moved[free] += _least_squares(A[:, free], program.y[rows] - A @ b, 1e-10)
        trials.insert(0, moved)
    allowed = program.value(found.b) * (1 + 1e-9) + 1e-15
    trials = [np.clip(each, terms.lower, terms.upper) for each in trials]
    return next((each for each in trials if program.value(each) <= allowed), trials[-1])


def dual(program: Program, found: Solution, rounding: float) -> Array:
    """Return a θ in its box with Aᵀθ = 0 on the columns without a ridge.

    First only the rows at a kink move. If they are not enough, all do. What is left
    may be `rounding` times the size of θ.
    """
    theta, low, high = found.theta, program.low, program.high
    if not program.ridge.any():
        ends = np.where(theta - low < high - theta, low, high)
        theta = np.where(found.at_kink, theta, ends)
    theta, error = _projected(program, theta, found.at_kink, rounding)
    if error <= rounding:
        return theta
    other, its_error = _projected(program, found.theta, low < high, rounding)
    return other if its_error < error else theta


def _projected(
    program: Program, theta: Array, moves: Array, rounding: float
) -> tuple[Array, float]:
    """Move some rows, each by the room that it has. Return θ and its relative error."""
    (m, size), low, high = program.data.shape, program.low, program.high
    columns, rows = np.flatnonzero(program.ridge == 0), np.flatnonzero(moves)
    picks = sp.eye_array(size, format="csr")[program.picks[moves[m:]]][:, columns]
    A, theta = program.data[rows[rows < m]][:, columns], theta.copy()
    A = (
        sp.vstack([A, picks])
        if _arrays.is_sparse(A)
        else np.vstack([A, picks.toarray()])
    )
    for done in range(REFINEMENTS + 1):
        excess = program.transposed(theta)[columns]
        scale = np.sqrt(theta[:m] @ (theta[:m] / (high - low)[:m])) + 1e-300
        error = float(np.abs(excess).max(initial=0) / scale)
        if error <= rounding / 4 or done == REFINEMENTS or not len(rows):
            break
        room = np.sqrt(np.minimum(theta - low, high - theta)[rows])
        theta[rows] -= room * _least_squares(A.T * room, excess, 16 * EPS)
        theta = np.clip(theta, low, high)
    return theta, error


def _least_squares(A: Any, side: Array, cutoff: float) -> Array:
    """Return the shortest x that brings A·x nearest to the side."""
    if _arrays.is_sparse(A) and A.shape[0] * A.shape[1] > DENSE_ENTRIES:
        from scipy.sparse.linalg import lsmr  # which is slow to import

        found = lsmr(A, side, atol=EPS, btol=EPS, conlim=1 / cutoff)
    else:
        A = _arrays.dense(A)
        found = scipy.linalg.lstsq(A, side, cutoff, lapack_driver="gelsy")
    return np.asarray(found[0])
