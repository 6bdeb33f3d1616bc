"""The default tolerance, and what more is asked of a solve where it is a loose one.

Under total variation the residual of an image falls only as a power of the number of
iterations. Ten digits would take hours, and change no pixel that the noise has not.
"""

import math

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array
from proxfast.functions._compiled import Rule
from proxfast.functions._variation import TotalVariation
from proxfast.solvers._problem import Problem, product
from proxfast.solvers._stage import Stage

DEFAULT_TOL = {FLOAT64: 1e-10, FLOAT32: 1e-6}
IMAGE_SIZE, IMAGE_TOL = 64 * 64, 1e-5
# The share of itself by which a settled objective has moved, over the last quarter of
# the iterations. If its error falls as 1/k², about that much is left.
SETTLED = 1e-4
# An objective that has moved by more than this share may be on its way to zero.
VANISHING = 0.1
# Iterations before which any fall may be just the approach to a bright background.
APPROACH = 100
FIRST_MARK = 2


class Settling:
    """Watches the objective, since a loose residual alone proves too little.

    The residual is relative to x and to ∇f(0), which a bright background can make up.
    """

    def __init__(self, tight_tol: float) -> None:
        self.tight_tol, self.next_mark = tight_tol, FIRST_MARK
        self.marks: list[tuple[int, float]] = []

    def mark(self, n_iter: int, objective: float) -> None:
        """Note the objective, and when to do so next."""
        self.marks.append((n_iter, objective))
        self.next_mark = n_iter + max(FIRST_MARK, n_iter // 5)

    def excess(self, n_iter: int, stage: Stage) -> float:
        """Return the objective's move over what is allowed, so at most 1 if settled.

        The usual tolerance does instead, as it must where the objective vanishes or
        has no value, but not at first, nor while the objective creeps one way.
        """
        usual = stage.state.residual / self.tight_tol
        now = stage.state.objective()
        if not 0 < abs(now) < math.inf:
            return usual
        old = sum(4 * then <= 3 * n_iter for then, _ in self.marks)
        moves = [abs(value - now) for _, value in self.marks[old - 1 :]]
        if not (old and math.isfinite(sum(moves))):
            return max(usual, 2) if n_iter < APPROACH else usual
        share = max(moves) / abs(now)
        creeps = share < VANISHING and moves == sorted(moves, reverse=True)
        if creeps or n_iter < APPROACH:
            return share / SETTLED
        return min(usual, share / SETTLED)


def default_tol(problem: Problem, x: Array) -> tuple[float, Settling | None]:
    """Return the tolerance, with a watch on the objective if it is the loose one."""
    tol = DEFAULT_TOL[_arrays.real_dtype(x.dtype)]
    if x.size >= IMAGE_SIZE and _is_image(problem, x):
        return IMAGE_TOL, Settling(tol)
    return tol, None


def _is_image(problem: Problem, x: Array) -> bool:
    """Return whether the terms treat x as an image, and not as coefficients."""
    # The prox of a signal's variation is exact, and its solves converge quickly.
    has_sides = sum(side > 1 for side in x.shape) > 1
    if has_sides and any(map(_has_variation, problem.terms_of_x)):
        return True
    h = problem.composed
    if h is None or h._X.shape[1] != x.size:
        return False
    if has_sides:
        return True
    # A flat image shows in K, which differences it along more than one axis.
    kernel, K = h._parts(x.shape, x.dtype)
    assert K is not None
    sums = np.abs(product(K, np.ones_like(x), kernel))
    rounding = np.finfo(x.dtype).eps * math.sqrt(h._squared_norm())
    return bool(np.count_nonzero(sums <= rounding) > 1.5 * x.size)


def _has_variation(function: object) -> bool:
    """Return whether this is the total variation of an image, or is built on one."""
    if isinstance(function, TotalVariation):
        return True
    if isinstance(function, tuple | list):
        return any(map(_has_variation, function))
    return isinstance(function, Rule) and _has_variation(list(vars(function).values()))
