"""How far a point is from minimising f(x) + g(x)."""

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast.functions._function import Function
from proxfast.solvers._problem import common_point, gradient, prox, require_abilities


def gradient_mapping(f: Function, g: Function, x: ArrayLike, step: float) -> Array:
    """Return (x − prox_{step·g}(x − step·∇f(x))) / step, which is zero at an optimum.

    Parameters
    ----------
    f : Function
        A function with a gradient.
    g : Function
        A function with a prox.
    x : array_like
        The point.
    step : float
        A positive step size.

    Returns
    -------
    ndarray
        An array of the shape of x.
    """
    require_abilities("gradient_mapping", f=(f, "gradient"), g=(g, "prox"))
    step = _scalars.number(step, "step", positive=True)
    point = common_point(_arrays.number_array(x, "x"), "x", f=f, g=g)
    slope = gradient(f._kernel(point.shape, point.dtype), point)
    forward = np.asarray(point - step * slope)
    backward = prox(g._kernel(point.shape, point.dtype), forward, step)
    return np.asarray((point - backward) / step)


def kkt_violation(f: Function, g: Function, x: ArrayLike) -> float:
    """Return the largest distance of −∇f(x)ᵢ from ∂g(x)ᵢ, which is zero at an optimum.

    For g = lam·‖x‖₁ the distance is |∇fᵢ + lam·sign(xᵢ)| where xᵢ ≠ 0, and
    max(|∇fᵢ| − lam, 0) elsewhere.

    Parameters
    ----------
    f : Function
        A function with a gradient.
    g : Function
        A function with a gradient or a ``subgradient_distance``.
    x : array_like
        The point.

    Returns
    -------
    float
    """
    require_abilities("kkt_violation", f=(f, "gradient"), g=(g, None))
    point = common_point(_arrays.number_array(x, "x"), "x", f=f, g=g)
    slope = gradient(f._kernel(point.shape, point.dtype), point)
    return float(np.max(g.subgradient_distance(point, -slope), initial=0))
