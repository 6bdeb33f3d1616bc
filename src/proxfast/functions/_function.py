"""The base class of every function."""

from enum import IntEnum
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._kernels import _calls
from proxfast.functions._kernels._kernel import Kernel, PythonKernel


class Symmetry(IntEnum):
    """What may be done to the entries of x without changing a function's value."""

    NONE = 0
    PERMUTATIONS = 1
    SIGNED_PERMUTATIONS = 2


class Function:
    """A term of an objective.

    Subclass it in plain Python and define ``value(x)`` with ``gradient(x)``,
    ``prox(v, step)`` or both. The subclass then works in every solver.

    Attributes
    ----------
    shape : tuple of int or None
        The shape of x, if the function fixes it. Solvers then need no ``x0``.
    dtype : numpy.dtype or None
        The precision of the function's data, if it has any.
    is_convex : bool
        True by default. Rules that are exact only for convex functions ask.
    is_indicator : bool
        Whether the function is 0 on a set and inf off it. False by default.

    Examples
    --------
    >>> class NonNegative(Function):
    ...     def value(self, x):
    ...         return 0.0 if x.min() >= 0 else np.inf
    ...     def prox(self, v, step=1.0):
    ...         return np.maximum(v, 0)
    >>> NonNegative().value_and_prox([2.0, -1.0])
    (0.0, array([2., 0.]))
    """

    shape: Shape | None = None
    dtype: DType | None = None
    is_convex = True
    is_indicator = False
    # A user's function is taken on trust.
    _symmetry = Symmetry.SIGNED_PERMUTATIONS
    _takes_complex = True
    _why_no_prox = ""
    # Makes a NumPy scalar leave `a * f` to us.
    __array_ufunc__ = None

    @property
    def has_value(self) -> bool:
        """Whether this function can be evaluated."""
        return self._replaces("value", Function)

    @property
    def has_gradient(self) -> bool:
        """Whether this function has a gradient."""
        return self._replaces("gradient", Function)

    @property
    def has_prox(self) -> bool:
        """Whether this function has a proximal operator."""
        return self._replaces("prox", Function)

    def __call__(self, x: ArrayLike) -> float:
        """Return f(x)."""
        return float(self.value(_arrays.finite_array(x, "x")))

    def __mul__(self, factor: float) -> "Function":
        """Return factor·f, for a factor that is not negative."""
        from proxfast.functions._calculus import Scale

        if not isinstance(factor, Real):
            return NotImplemented
        return Scale(self, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Function":
        """Return f/divisor, for a positive divisor."""
        return self * (1 / _scalars.number(divisor, "divisor", positive=True))

    def __add__(self, other: "Function | float") -> "Function":
        """Return f + g, or f plus a constant."""
        from proxfast.functions._calculus import Tilt, add

        if isinstance(other, Function):
            return add(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        return Tilt(self, 0.0, other) if other else self

    __radd__ = __add__

    def value(self, x: Array) -> float:
        """Return f(x)."""
        raise self._lacks("value")

    def gradient(self, x: Array) -> Array:
        """Return ∇f(x)."""
        raise self._lacks("gradient")

    def prox(self, v: Array, step: float = 1.0) -> Array:
        """Return argmin f(x) + ‖x − v‖² / (2·step)."""
        raise self._lacks("prox")

    def lipschitz(self) -> float | None:
        """Return a Lipschitz constant of the gradient, or None if none is known."""
        return None

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential ∂f(x)ᵢ.

        `kkt_violation` needs this. A smooth function inherits |v − ∇f(x)|.
        """
        if not self.has_gradient:
            raise TypeError(
                f"{type(self).__name__} has neither a gradient nor a "
                "subgradient_distance; measure optimality with gradient_mapping"
            )
        distances: Array = np.abs(v - self.gradient(x))
        return distances

    def value_and_gradient(
        self, x: ArrayLike, out: Array | None = None
    ) -> tuple[float, Array]:
        """Return f(x) and ∇f(x), sharing the work.

        Parameters
        ----------
        x : array_like
            The point.
        out : ndarray, optional
            Where to write the gradient. It may be `x`.

        Returns
        -------
        value : float
        gradient : ndarray
        """
        return _calls.gradient(self, self._kernel, x, out, True)

    def value_and_prox(
        self, v: ArrayLike, step: float = 1.0, out: Array | None = None
    ) -> tuple[float, Array]:
        """Return f(point) and point = argmin f(x) + ‖x − v‖² / (2·step).

        Parameters
        ----------
        v : array_like
            The point to move.
        step : float, default 1.0
            A positive step size.
        out : ndarray, optional
            Where to write the point. It may be `v`.

        Returns
        -------
        value : float
        point : ndarray
        """
        return _calls.prox(self, self._kernel, v, step, out, True)

    def _kernel(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        """Return a new kernel, which may set up more if its use will be `repeated`."""
        return PythonKernel(self, shape, dtype)

    def _replaces(self, method: str, base: type) -> bool:
        own = getattr(self, method)
        return getattr(own, "__func__", None) is not getattr(base, method)

    def _lacks(self, ability: str) -> TypeError:
        return TypeError(
            f"{type(self).__name__} has no {ability}{self._why_no(ability)}"
        )

    def _why_no(self, ability: str) -> str:
        known = ability == "prox" and self._why_no_prox
        return f" ({self._why_no_prox})" if known else ""

    def _fixed_shape(self) -> Shape | None:
        """Return `shape` as a tuple, which a subclass may give as an int or a list."""
        if self.shape is None or type(self.shape) is tuple:
            return self.shape
        return np.broadcast_shapes(self.shape)

    def _usual_shape(self) -> Shape | None:
        """Return the shape that a solver gives x when nothing fixes one."""
        return self._fixed_shape()

    def _point(self, values: ArrayLike, name: str) -> Array:
        """Return `values` in the precision of the result. It may not be finite."""
        point = _arrays.number_array(values, name, real=not self._takes_complex)
        shape = self._fixed_shape()
        if shape is not None and point.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, not {point.shape}")
        return _arrays.contiguous(point, _arrays.precision(point.dtype, self.dtype))


def require_function(function: object, name: str) -> None:
    """Refuse all but a `Function`."""
    if isinstance(function, Function):
        return
    if isinstance(function, type) and issubclass(function, Function):
        raise TypeError(
            f"{name} must be a proxfast.Function, not the class itself: call it, as "
            f"in {function.__name__}(...)"
        )
    raise TypeError(f"{name} must be a proxfast.Function, not {function!r}")
