"""A checked pair f, g, and what a method learns from it before it iterates."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._input import Array
from proxfast._simd import euclidean_norm
from proxfast.functions._function import Function
from proxfast.functions._kernel import Kernel


def require_abilities(caller: str, f: Function, g: Function, /, **needs: str) -> None:
    """Refuse an f or g that lacks what `needs` asks, naming a solver that fits."""
    functions = {"f": f, "g": g}
    for name, function in functions.items():
        if not isinstance(function, Function):
            raise TypeError(f"{name} must be a proxfast.Function, not {function!r}")
    for name, ability in needs.items():
        if getattr(functions[name], f"has_{ability}"):
            continue
        if f.has_gradient and g.has_prox:
            advice = "use fista(f, g)"
        elif g.has_gradient and f.has_prox:
            advice = "swap the two, as in fista(g, f)"
        elif f.has_prox and g.has_prox:
            advice = "use admm(f, g)"
        else:
            advice = "fista needs a gradient and a prox, and admm two proxes"
        raise TypeError(
            f"{caller} needs the {ability} of {name}, and "
            f"{type(functions[name]).__name__} has none; {advice}"
        )


def common_point(f: Function, g: Function, x: ArrayLike | None, name: str) -> Array:
    """Return x, or zeros, in the shape and precision that f and g agree on."""
    shapes = {shape for h in (f, g) if (shape := h._fixed_shape()) is not None}
    if len(shapes) > 1:
        raise ValueError(f"f takes shape {f.shape}, but g takes shape {g.shape}")
    if x is None:
        if not shapes:
            raise ValueError(f"{name} is needed, as neither f nor g fixes its shape")
        return np.zeros(shapes.pop(), _input.precision(f.dtype, g.dtype))
    point = _input.real_array(x, name)
    if shapes and point.shape not in shapes:
        raise ValueError(f"{name} must have shape {shapes.pop()}, not {point.shape}")
    return _input.float_array(
        point, name, _input.precision(point.dtype, f.dtype, g.dtype)
    )


def gradient(kernel: Kernel, x: Array) -> Array:
    """Return the kernel's gradient at x."""
    out = np.empty_like(x)
    kernel.gradient_into(x, out)
    return out


def prox(kernel: Kernel, v: Array, step: float) -> Array:
    """Return the kernel's proximal point from v."""
    out = np.empty_like(v)
    kernel.prox_into(v, step, out)
    return out


def size_at_origin(measure: Callable[[Array], Array], like: Array) -> float:
    """Return ‖measure(0)‖, or zero if a function is undefined at the origin."""
    try:
        with np.errstate(all="ignore"):
            size = euclidean_norm(measure(np.zeros_like(like)))
    except (ArithmeticError, ValueError):
        return 0.0
    return size if math.isfinite(size) else 0.0


def secant_step(kernel: Kernel, x: Array) -> float:
    """Return the reciprocal of the curvature along the gradient at x."""
    slope = gradient(kernel, x)
    steepness = euclidean_norm(slope)
    if not 0 < steepness < math.inf:
        return 1.0
    length = 1e-3 * (euclidean_norm(x) or 1.0)
    with np.errstate(all="ignore"):
        # From the origin no length is natural, so look for one that turns the slope.
        for _ in range(100):
            nearby = np.asarray(x - length * (slope / steepness))
            turned = euclidean_norm(np.asarray(gradient(kernel, nearby) - slope))
            if not turned <= 1e-4 * steepness:
                break
            length *= 1e3
    return length / turned if 0 < turned < math.inf else 1.0
