"""The steps and sizes that a method learns from a problem before it iterates."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._native._simd import euclidean_norm
from proxfast.functions._kernels._kernel import Kernel
from proxfast.solvers._problem import gradient

Prox: TypeAlias = Callable[[Array, float], Array]

# Steps beyond any problem's own, within the range of float32.
TINY, HUGE = 1e-30, 1e30


class Scales(NamedTuple):
    """What a problem says of its own size. Zero stands for nothing known."""

    step: float
    length: float
    slope: float
    origin_is_optimal: bool


def size_at_origin(measure: Callable[[Array], Array], like: Array) -> float:
    """Return ‖measure(0)‖, or zero if a function is undefined at the origin."""
    try:
        with np.errstate(all="ignore"):
            size = euclidean_norm(measure(np.zeros_like(like)))
    except (ArithmeticError, ValueError):
        return 0.0
    return size if math.isfinite(size) else 0.0


def secant_step(kernel: Kernel, x: Array) -> float | None:
    """Return the reciprocal of the curvature along the gradient at x, if any."""
    slope = gradient(kernel, x)
    steepness = euclidean_norm(slope)
    if not 0 < steepness < math.inf:
        return None
    size = euclidean_norm(x)
    length, factor = 1e-3 * (size or 1.0), None
    least = 1e3 * math.sqrt(np.finfo(x.dtype).eps) * size
    with np.errstate(all="ignore"):
        # From the origin no length is natural, so look for one that turns the slope,
        # but not around.
        for _ in range(100):
            nearby = np.asarray(x - length * (slope / steepness))
            turned = euclidean_norm(np.asarray(gradient(kernel, nearby) - slope))
            if turned <= 1e-4 * steepness and factor != 1e-3:
                factor = 1e3
            elif not turned < steepness and factor != 1e3 and length > least:
                factor = 1e-3
            else:
                break
            length *= factor
    return length / turned if 0 < turned < math.inf else None


def prox_step(proxes: Sequence[Prox], x: Array) -> float | None:
    """Return the step at which a prox moves a point of the problem by a tenth.

    This gives a step its units where no term has curvature. The points tried, the
    largest first, are x and the `landmarks`.
    """
    origin = np.zeros_like(x)
    largest, *others = sorted(
        [x, *landmarks(proxes, origin)], key=euclidean_norm, reverse=True
    )
    size = euclidean_norm(largest)
    with np.errstate(all="ignore"), suppress(ArithmeticError, ValueError):
        for start in (largest, origin, *others) if size else ():
            steps = [_telling_step(prox, start, size) for prox in proxes]
            if any(steps):
                return min(filter(None, steps))
    return None


def landmarks(proxes: Sequence[Prox], origin: Array) -> list[Array]:
    """Return points that show how large a problem is, whatever the start.

    They are the nearest to the origin where a term is least or finite, and those where
    one term's pull from the origin is stopped by another's domain.
    """
    paths = [partial(prox, origin) for prox in proxes]
    paths += [
        partial(_stopped, stop, path)
        for stop in proxes
        for prox, path in zip(proxes, paths, strict=True)
        if prox is not stop
    ]
    with np.errstate(all="ignore"), suppress(ArithmeticError, ValueError):
        return [end for path in paths if (end := _end_of(path)) is not None]
    return []


def _stopped(stop: Prox, path: Callable[[float], Array], step: float) -> Array:
    return stop(path(step), min(step, 1 / step))


def _end_of(path: Callable[[float], Array]) -> Array | None:
    """Return the point, other than zero, where a path settles as its step runs out."""
    for step in HUGE, TINY:
        point = path(step)
        size = euclidean_norm(point)
        if size and euclidean_norm(np.asarray(path(step / 100) - point)) < 0.1 * size:
            return point
    return None


def _telling_step(prox: Prox, start: Array, size: float) -> float | None:
    """Return the step that moves by a tenth of `size`, or half as far as any can."""
    still = prox(start, TINY)

    def reach(step: float) -> float:
        return euclidean_norm(np.asarray(prox(start, step) - still))

    target = min(0.1 * size, reach(HUGE) / 2)
    if not target > 100 * np.finfo(start.dtype).eps * size:
        return None
    short, long = TINY, HUGE
    for _ in range(9):
        step = math.sqrt(short * long)
        short, long = (step, long) if reach(step) < target else (short, step)
    return step
