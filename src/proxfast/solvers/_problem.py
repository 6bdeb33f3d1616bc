"""The terms of a problem: their abilities, and the x that they agree on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._composition import Precompose
from proxfast.functions._function import Function, require_function
from proxfast.functions._kernels._kernel import Kernel


class Problem(NamedTuple):
    """f(x) + g(x) + h(Kx), where the third term holds its K."""

    f: Function
    g: Function
    h: Precompose | None = None
    uses_prox_of_f: bool = False

    @property
    def composed(self) -> Precompose | None:
        """The third term, if its K is a matrix and not the identity."""
        return self.h if self.h is not None and self.h._scale is None else None

    @property
    def is_convex(self) -> bool:
        """Whether every term is."""
        return all(term is None or term.is_convex for term in (self.f, self.g, self.h))

    @property
    def terms_of_x(self) -> list[Function]:
        """The functions that take x itself."""
        if self.h is None or self.composed is not None:
            return [self.f, self.g]
        return [self.f, self.g, self.h.function]


class Split(NamedTuple):
    """A term's argument at x, and its own last proximal point, which should agree."""

    kernel: Kernel
    argument: Array
    point: Array


class Evidence(NamedTuple):
    """What an iteration has to show that x is optimal.

    There is a subgradient of each term with respect to x, and they should cancel. That
    of h is Kᵀ times the multiplier.
    """

    subgradients: list[Array]
    split: Split | None = None
    multiplier: Array | None = None


def require_abilities(caller: str, /, **needs: tuple[Function, str | None]) -> None:
    """Refuse a term that lacks the ability beside it, naming a solver that fits."""
    terms = {name: function for name, (function, _) in needs.items()}
    for name, function in terms.items():
        require_function(function, name)
    for name, (function, ability) in needs.items():
        if ability is not None and not getattr(function, f"has_{ability}"):
            raise TypeError(
                f"{caller} needs the {ability} of {name}, and "
                f"{type(function).__name__} has none{function._why_no(ability)}; "
                + _advice(**terms)
            )


def _advice(f: Function, g: Function, h: Function | None = None) -> str:
    if h is not None:
        return (
            "put the smooth terms in f, or Zero() if there are none; of terms with "
            "only a prox, davis_yin takes two, and primal_dual more as a SeparableSum"
        )
    if f.has_gradient and g.has_prox:
        return "use fista(f, g)"
    if g.has_gradient and f.has_prox:
        return "swap the two, as in fista(g, f)"
    if f.has_prox and g.has_prox:
        return "use admm(f, g)"
    return "fista needs a gradient and a prox, and admm two proxes"


def common_point(x: ArrayLike | None, name: str, /, **terms: Function) -> Array:
    """Return x, or zeros, in the shape and precision that the terms agree on."""
    fixed = {
        term: shape
        for term, function in terms.items()
        if (shape := function._fixed_shape()) is not None
    }
    shapes = set(fixed.values())
    if len(shapes) > 1:
        raise ValueError(
            ", but ".join(
                f"{term} takes shape {shape}" for term, shape in fixed.items()
            )
        )
    dtypes = [function.dtype for function in terms.values()]
    if x is None:
        usual = (function._usual_shape() for function in terms.values())
        shapes = shapes or {shape for shape in usual if shape is not None}
        if len(shapes) != 1:
            raise ValueError(f"{name} is needed, as no term fixes its shape")
        return np.zeros(shapes.pop(), _arrays.precision(*dtypes))
    point = _arrays.number_array(x, name)
    if shapes and point.shape not in shapes:
        raise ValueError(f"{name} must have shape {shapes.pop()}, not {point.shape}")
    return _arrays.finite_array(point, name, _arrays.precision(point.dtype, *dtypes))


def lipschitz_of(f: Function) -> float | None:
    """Return the checked Lipschitz constant of the gradient of f, if it has one."""
    if not callable(f.lipschitz):
        raise TypeError(f"f.lipschitz must be a method, not {f.lipschitz!r}")
    constant = f.lipschitz()
    return None if constant is None else _scalars.number(constant, "f.lipschitz()")


def gradient(kernel: Kernel, x: Array) -> Array:
    """Return the kernel's gradient at x."""
    out = np.empty_like(x)
    kernel.gradient_into(x, out)
    return out


def descend(kernel: Kernel, v: Array, step: float) -> Array:
    """Return the point that a gradient step from v reaches."""
    return np.asarray(v - step * gradient(kernel, v))


def prox(kernel: Kernel, v: Array, step: float) -> Array:
    """Return the kernel's proximal point from v."""
    out = np.empty_like(v)
    kernel.prox_into(v, step, out)
    return out


def product(K: LinearMap, v: Array, taker: Kernel, transpose: bool = False) -> Array:
    """Return K·v or Kᵀ·v in the shape that a kernel takes."""
    if not v.any():  # Most probes of a problem's scale are of the origin.
        return np.zeros(taker.shape, v.dtype)
    columns = (
        v.reshape(-1).view(K.dtype).reshape(K.rows if transpose else K.columns, -1)
    )
    return K.product(columns, transpose).reshape(-1).view(v.dtype).reshape(taker.shape)
