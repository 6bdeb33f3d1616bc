"""The test that a problem's constraints cannot all be met.

The multiplier of such a problem grows without end, but so for a long while does that
of a hard one. So the test looks for the two points of the terms' domains that are
nearest each other. If they are apart, the line between them is normal to a plane that
separates the domains.
"""

import math
import time
from contextlib import suppress

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._rescaling import column_squares_of
from proxfast.solvers._confirmation import EPS, norm
from proxfast.solvers._problem import Problem, product, prox
from proxfast.solvers._scales import TINY
from proxfast.solvers._stage import Stage

STEPS = 400
# A gap of less than this share of the points' size may be the rounding of the data.
LEAST_GAP = 1e-6
# The cosine below which no entry of x can narrow the gap.
SQUARE = 1e-8
# A slope above this share of its terms is no rounding: short rows of K give such.
ROUNDING = 1e-14


def least_gap(stage: Stage, deadline: float) -> float | None:
    """Return the distance between the domains, if it is shown not to be zero."""
    problem = stage.original
    if not problem.is_convex or not (problem.uses_prox_of_f or problem.h is not None):
        return None
    x = stage.solution()
    with np.errstate(all="ignore"), suppress(ArithmeticError, ValueError):
        return _search(problem, x.astype(_arrays.double_dtype(x.dtype)), deadline)
    return None


def _search(problem: Problem, x: Array, deadline: float) -> float | None:
    """Minimise the distance of Kx from one domain, over the other, by FISTA."""
    g, h = problem.g._kernel(x.shape, x.dtype), problem.composed
    if h is None:
        term = problem.terms_of_x[-1 if problem.h else 0]
        other, K = term._kernel(x.shape, x.dtype), None
    else:
        other, K = h._parts(x.shape, x.dtype)
    gain = 1.0 if h is None else math.sqrt(h._squared_norm()) or 1.0
    ahead, count = x, 0
    for _ in range(STEPS):
        image = ahead if K is None else product(K, ahead, other)
        miss = np.asarray(image - _into_domain(other, image))
        gap = norm(miss)
        if not gap > LEAST_GAP * norm(image):
            return None
        slope = miss if K is None else product(K, miss, g, transpose=True)
        before, x = x, _into_domain(g, np.asarray(ahead - slope / gain**2))
        # Each entry is judged by its own column: a short one moves little, but can.
        lengths = 1.0 if h is None else np.sqrt(column_squares_of(h, x.shape))
        moves = np.abs(x - ahead) * gain**2
        unseen = EPS * np.abs(x) * (lengths > 0) * gain**2
        allowed = min(SQUARE * gap, ROUNDING * (gap + gain * norm(x))) * lengths
        if np.all(moves <= allowed) and np.all(unseen <= SQUARE * gap * lengths):
            return gap
        if time.monotonic() > deadline:
            return None
        uphill = np.sum(np.conj(ahead - x) * (x - before)).real > 0
        count = 0 if uphill else count + 1
        ahead = np.asarray(x + count / (count + 3) * (x - before))
    return None


def _into_domain(kernel: Kernel, v: Array) -> Array:
    """Return the point nearest v where the term is finite."""
    return prox(kernel, v, TINY) if kernel.value_at(v) == math.inf else v
