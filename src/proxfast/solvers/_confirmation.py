"""The test that confirms a method's own: optimality, entry by entry.

A method's residual is a Euclidean norm, relative to ∇f(0) or to x. One large column
can make up all of the first, and a far start all of the second. Here each entry of the
residual is divided by its size, the root of its own curvature, and counts as no less
than its rounding. The square of that is about what moving the entry would still gain.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._native._simd import euclidean_norm
from proxfast.functions._rescaling import (
    column_squares_of,
    curvatures,
    gram_product,
    row_norms,
)
from proxfast.solvers._problem import Problem, gradient, prox
from proxfast.solvers._scales import TINY, landmarks
from proxfast.solvers._states import State

# Columns are unlike if one is this many times as long as another.
UNLIKE = 16
# A method sees a slope that is this many times its defect.
SEEN = 10
# A move is recovered if this share of it is missed. A valley would hide far more.
RECOVERED = 1e-4
EPS, TINIEST = sys.float_info.epsilon, sys.float_info.min


class Standard(NamedTuple):
    """What x is held to.

    `margin` bounds relative errors. x is returned with the rounding `eps`, and may owe
    its size to a start as far as `start` from the origin.
    """

    margin: float
    eps: float
    start: float


class Penalty(NamedTuple):
    """A term at x. Its `rise` is from the origin, and its `size` that or its value."""

    size: float
    rise: float
    slope: Array
    is_convex: bool


def norm(x: Array) -> float:
    """Return the Euclidean norm of an array in any layout."""
    return euclidean_norm(np.ascontiguousarray(x))


def are_unlike(sizes: Array) -> bool:
    """Return whether the sizes, other than zeros, differ by enough to matter."""
    positive = sizes[sizes > 0]
    return bool(positive.size and positive.max() > UNLIKE * positive.min())


class Confirmation:
    """Measures of a state's iterate, in the units of the problem that the state solves.

    The user's x is `units` times the iterate. `sizes` is None if nothing has curvature.
    Overflow and 0/0 are expected, so the caller silences NumPy.
    """

    def __init__(
        self, problem: Problem, state: State, units: Array, standard: Standard
    ) -> None:
        self.problem, self.state, self.units = problem, state, units
        self.margin, self.eps, self.start = standard
        # Errors of the first order in the objective are overestimates.
        self.gap_margin = self.margin**0.6
        self.x, self.objective = state.solution(), state.objective()
        self.subgradients, self.split, self.multiplier = state.evidence()
        self.own_defect = np.abs(sum(self.subgradients))  # as the method sees it
        self.origin = np.zeros(self.x.shape, self.x.dtype)
        self.own_eps = float(np.finfo(self.x.dtype).eps)
        # Steps and multipliers keep the scale of such a start.
        self.came_from_afar = self.start > UNLIKE * norm(units * self.x)
        kernels = [state.f, state.g, *(self.split[:1] if self.split else ())]
        self.terms = list(zip(problem.terms_of_x, kernels, strict=False))
        self.smooth = [kernel for term, kernel in self.terms if term.has_gradient]
        self.rough = [kernel for _, kernel in self.terms if kernel not in self.smooth]
        self._measure_smooth_terms()
        self._choose_sizes()

    def _measure_smooth_terms(self) -> None:
        """Sum their curvatures, and their gradients at x and, if defined, at zero."""
        self.curvatures = np.zeros(self.x.shape)
        self.slope, self.first_slope = self.origin.copy(), self.origin.copy()
        for i, (function, kernel) in enumerate(self.terms):
            if kernel in self.smooth:
                self.curvatures += curvatures(function, self.x)
                # A gradient is surer than the subgradient that a prox implies.
                self.subgradients[i] = gradient(kernel, self.x)
                self.slope += self.subgradients[i]
                with suppress(ArithmeticError, ValueError):
                    if math.isfinite(norm(slope := gradient(kernel, self.origin))):
                        self.first_slope += slope

    def _choose_sizes(self) -> None:
        sizes, h = np.sqrt(self.curvatures) / self.units, self.problem.composed
        self.unlike, self.dual_step, self.angle = are_unlike(sizes), 0.0, 1.0
        if h is not None and not self.unlike:
            squares = column_squares_of(h, self.x.shape)
            roots = np.sqrt(np.where(squares > 0, squares, 1))
            moves = self.x, _nudge(self.x, roots)
            self.angle = _angle(*(gram_product(h, move) / roots for move in moves))
            if self.angle < 1 or are_unlike(np.sqrt(squares) / self.units):
                # K holds the data, and h acts with the curvature of the dual step.
                self.dual_step = 1 / (self.state.step * h._squared_norm())
                sizes = np.sqrt(self.curvatures + self.dual_step * squares) / self.units
                self.unlike = are_unlike(sizes)
        self.sizes: Array | None = None
        if (curved := sizes[sizes > 0]).size:
            self.sizes = np.asarray(np.maximum(sizes, curved.min()) * self.units)

    def excess(self) -> float:
        """Return the error of x over what is allowed, so at most 1 if x will do."""
        if self.better_start is not None:
            return 1 / self.margin
        excess = self._flat_error() if self.sizes is None else self._error(self.sizes)
        return 1 / self.margin if math.isnan(excess) else excess

    @cached_property
    def better_start(self) -> Array | None:
        """A point that is plainly better than x, or free of its rounding."""
        if not self.x.size or not all(term.is_convex for term, _ in self.terms):
            return None
        best, least = None, self.objective - self.margin * abs(self.objective)
        with suppress(ArithmeticError, ValueError):
            for point in self._rivals():
                values = self.values_at(point)
                value = sum(values) + self.margin * sum(map(abs, values))
                if value < least:
                    best, least = point, value
        return self.origin if best is None and self._is_adrift() else best

    def values_at(self, point: Array) -> list[float]:
        """Return the value of each term."""
        kernels = [kernel for _, kernel in self.terms]
        if (h := self.problem.composed) is not None:
            kernels.append(h._kernel(point.shape, point.dtype))
        return [kernel.value_at(point) for kernel in kernels]

    def _rivals(self) -> Iterator[Array]:
        """Yield the origin, if x may have strayed, and long steps on linear terms."""
        if self.start or self.problem.h is not None:
            yield prox(self.state.g, self.origin, TINY)
        if self.start:
            # A wide X leaves most of a start in place, which a fit from zero shows up.
            for term, kernel in self.terms:
                if term.has_prox and kernel in self.smooth:
                    yield prox(kernel, self.origin, self.state.step)
        if self.smooth and self.sizes is None:
            for step in (self.state.step * 1e3**power for power in range(1, 9)):
                ahead = np.asarray(self.x - step * self.slope)
                yield from (prox(kernel, ahead, step) for kernel in self.rough)

    def _is_adrift(self) -> bool:
        """Return whether a start left x so far out that it rounds the problem away."""
        if not self.start > norm(self.units * self.x) / 100:
            return False
        if self.sizes is None:
            length, own = norm(self.x), self._own_length
        elif not self.first_slope.any():
            return False
        else:
            slopes = self.first_slope, self.slope
            length = norm(self.sizes * self.x)
            own = max(norm(slope / self.sizes) for slope in slopes)
        return length > own * max(self.margin / self.eps / 4, 100) > 0

    @cached_property
    def _own_length(self) -> float:
        """How far from the origin the problem lies, or zero if it does not say."""
        proxes = [partial(prox, kernel) for term, kernel in self.terms if term.has_prox]
        lengths = [norm(point) for point in landmarks(proxes, self.origin)]
        if self.problem.composed is not None and self.split is not None:
            kernel, _, point = self.split
            images = landmarks([partial(prox, kernel)], np.zeros_like(point))
            lengths += [norm(image) / self._gain for image in images]
        return max(lengths, default=0)

    @property
    def _gain(self) -> float:
        """‖K‖, or 1."""
        h = self.problem.composed
        return 1.0 if h is None else math.sqrt(h._squared_norm()) or 1.0

    def _flat_error(self) -> float:
        """Judge the split, which is all there is to go by without curvature."""
        if self.split is None:
            return 0
        pull = max(map(norm, self.subgradients))
        # A term known only by its prox may be steep in a way that only its value shows.
        scale = pull * norm(self.x)
        if math.isfinite(self.objective):
            scale += abs(self.objective)
        error = self._split_cost() / (self.gap_margin * scale + TINIEST)
        if self.start and self.start > UNLIKE * self._own_length > 0:
            # x may be far longer than the problem, and is then no measure.
            miss = norm(self.split.argument - self.split.point) / self._gain
            miss += self.own_eps * self.state.step * pull
            error = max(error, miss / (self.margin * self._own_length))
        return float(error)

    def _error(self, sizes: Array) -> float:
        """Judge what the subgradients fail to cancel, over each entry's size."""
        x = self.x
        scaled_x = np.abs(x) * sizes
        defect = np.abs(sum(self.subgradients)) / sizes
        defect = np.maximum(defect, self._rounding(sizes) * scaled_x)
        length, first = norm(scaled_x), norm(self.first_slope / sizes)
        scale = max(first, norm(self.slope / sizes))
        if self.dual_step and self.multiplier is not None:
            scale = max(scale, norm(self.multiplier) / math.sqrt(self.dual_step))
        stiffness = min(max(1, 1 / (self.state.step * sizes.max() ** 2)), x.size)
        noise = 16 * EPS * stiffness * max(length, scale)
        pull = max(norm(part / sizes) for part in self.subgradients)
        if not self.came_from_afar:  # Else two terms may pull hard against each other.
            scale = max(scale, pull)
        # If the origin is optimal for the smooth terms, only x has a size.
        allowed = np.asarray(self.margin * max(scale, 0 if first else length) + TINIEST)

        angle = min(self.angle, self._angle_of_loss(sizes))
        lopsided = self.unlike or angle < 1
        if lopsided:
            allowed = np.fmin(allowed, self._allowance(sizes, angle, noise))
        errors = [
            norm(defect / allowed),
            self.own_eps * pull / (self.margin * scale + TINIEST),
        ]
        costs = any(kernel.value_at(x) > 0 for kernel in self.rough)
        if lopsided or costs or self._penalties:
            # The duality gap to first order, which sees a slope along a flat valley.
            gap = float((defect * scaled_x).sum())
            budget = self.gap_margin * abs(self.objective)
            rounding = 100 * noise * length
            affordable = budget + rounding
            errors.append(gap / affordable if affordable > 0 else 0)
            if rounding > budget:
                errors.append(self._drowned_error(sizes))
        # Where x and the objective both vanish, nothing gives the split a scale.
        vanishes = (
            max(length * first, abs(self.objective)) < self.margin * first * first
        )
        if (self.unlike or self.dual_step) and not vanishes:
            errors.append(self._split_error(allowed / sizes, noise))
        return math.nan if math.isnan(sum(errors)) else max(errors)

    @cached_property
    def _penalties(self) -> list[Penalty]:
        """The terms without a gradient that add to the objective, as sets do not."""
        terms = [(*term, self.x) for term in self.terms]
        if (h := self.problem.composed) is not None and self.split is not None:
            terms.append((h, self.split.kernel, self.split.argument))
        found = []
        for (term, kernel, point), slope in zip(terms, self.subgradients, strict=False):
            value = 0 if term.has_gradient else kernel.value_at(point)
            if not 0 < abs(value) < math.inf:
                continue
            rise = 0.0
            with suppress(ArithmeticError, ValueError):  # It may be undefined there.
                rise = value - kernel.value_at(np.zeros_like(point))
            if value > 0 or rise > 0:
                found.append(Penalty(max(value, rise), rise, slope, term.is_convex))
        return found

    def _drowned_error(self, sizes: Array) -> float:
        """Judge the part of a convex penalty whose slope the method cannot see.

        Rounding is no excuse if the loss has a valley. That slope alone says where to
        go along it, so all that part might yet be gained.
        """
        at_stake, lengths = 0.0, np.abs(self.x)
        defect = np.maximum(self.own_defect, self.own_eps * lengths / self.state.step)
        for penalty in (penalty for penalty in self._penalties if penalty.is_convex):
            slope = np.abs(penalty.slope)
            lost = np.where(slope < SEEN * defect, np.minimum(slope, defect), 0)
            at_stake += min(float((lost * lengths).sum()), penalty.size)
            # A subgradient accounts for all the rise, so this one was rounded away.
            if (slope * lengths).sum() < penalty.rise / 2:
                at_stake += penalty.rise
        affordable = self.gap_margin * abs(self.objective)
        if at_stake > affordable > 0 and self._may_have_valley(sizes):
            return float(at_stake / affordable)
        return 0

    def _may_have_valley(self, sizes: Array) -> bool:
        """Return whether a move cannot be recovered from how it turns the gradient."""
        from scipy.sparse.linalg import LinearOperator, cg  # which is slow to import

        move = (_nudge(self.x, sizes) * sizes).ravel()

        def curve(direction: Array) -> Array:
            scale = norm(move) / (norm(direction) or 1)
            turn = self._turn(scale * direction.reshape(sizes.shape) / sizes)
            return np.ravel(turn / sizes / scale)

        hessian = LinearOperator((move.size, move.size), curve, dtype=move.dtype)
        with suppress(ArithmeticError, ValueError):
            found, _ = cg(hessian, curve(move), rtol=100 * self.own_eps, maxiter=100)
            return not norm(found - move) < RECOVERED * norm(move)
        return True

    def _turn(self, move: Array) -> Array:
        """Return what a move adds to the gradient of the smooth terms."""
        nearby = np.asarray(self.x + move, self.x.dtype)
        return np.asarray(sum(gradient(k, nearby) for k in self.smooth) - self.slope)

    def _allowance(self, sizes: Array, angle: float, noise: float) -> Array:
        """Return the defects that are small beside the objective, and beside x.

        One direction may hold nearly all of the first gradient, and little of those.
        """
        left = np.asarray(math.sqrt(2 * abs(self.objective)))
        exact_fit = left <= 4 * noise
        if self.x.any():
            left = np.fmin(left, sizes / self.units * norm(self.units * self.x))
        # Between nearly parallel columns a defect means an error 1/angle times larger.
        harmless = max(self.margin, 1e-6) * angle * left
        allowed = np.minimum(self.margin * left + 100 * noise, harmless)
        return np.asarray(allowed + noise * (1 if exact_fit else angle / 8) + TINIEST)

    def _rounding(self, sizes: Array) -> Array | float:
        """Return the share of each scaled entry of x that its defect may be off by."""
        eps = self.own_eps
        if len(self.smooth) == len(self.subgradients):
            return eps
        # A prox implies a subgradient by how far it moves, over the step.
        return np.asarray(eps * np.maximum(1, 1 / (self.state.step * sizes**2)))

    def _angle_of_loss(self, sizes: Array) -> float:
        """Return the `_angle` of the smooth terms."""
        with suppress(ArithmeticError, ValueError):
            turn = self._turn(_nudge(self.x, sizes))
            return _angle((self.slope - self.first_slope) / sizes, turn / sizes)
        return 1

    def _split_error(self, reach: Array, noise: float) -> float:
        """Judge how far a term is from its proximal point, if x may move by `reach`."""
        if self.split is None or self.split.kernel in self.smooth:
            return 0
        _, argument, point = self.split
        if (h := self.problem.composed) is not None:
            reach = row_norms(h, reach).reshape(point.shape)
        excess = norm(np.where(reach > 0, np.abs(argument - point) / reach, 0))
        affordable = self.margin * abs(self.objective) + noise * noise + TINIEST
        # A set has no value to show the cost of a miss, but its multiplier has.
        price = self.subgradients[0] if self.multiplier is None else self.multiplier
        cost = self._split_cost() or abs(np.sum(price.conj() * (argument - point)).real)
        return max(excess, float(cost) / affordable)

    def _split_cost(self) -> float:
        """Return what a term's value at x differs by from that at its own point."""
        assert self.split is not None
        kernel, argument, point = self.split
        cost = abs(kernel.value_at(argument) - kernel.value_at(point))
        return cost if cost < math.inf else 0


def _nudge(x: Array, sizes: Array) -> Array:
    """Return a move of a few hundredths of x, in a direction that has no pattern."""
    direction = np.sin(np.arange(1.0, x.size + 1) ** 2).reshape(x.shape)
    length = 0.05 * norm(sizes * x) / math.sqrt(x.size)
    return np.asarray(length * direction / sizes, x.dtype)


def _angle(first: Array, second: Array) -> float:
    """Return about the angle between columns if all are nearly parallel, and else 1.

    Columns that are far from centred are. Two products with their Gram matrix then
    meet at the square of that angle.
    """
    if first.ndim == 0 or len(first) < 2:
        return 1
    first, second = (part.reshape(len(part), -1)[:, 0] for part in (first, second))
    first, second = first / norm(first), second / norm(second)
    sine = norm(second - (first.conj() * second).sum() * first)
    return math.sqrt(max(sine, 1e-8)) if sine < 3e-3 else 1
