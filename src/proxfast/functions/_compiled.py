"""The bases of the built-in functions."""

import inspect

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._function import Function, Symmetry, require_function
from proxfast.functions._kernels import _calls
from proxfast.functions._kernels._kernel import Kernel

DERIVED = frozenset({"shape", "dtype", "is_convex", "is_indicator"})
METHODS = frozenset({"value", "gradient", "prox"})


class CompiledFunction(Function):
    """A function whose methods are those of a compiled kernel.

    A subclass keeps each argument as an attribute of the same name, lists what it
    `_offers`, and makes its kernel in `_compiled`.
    """

    _offers: tuple[str, ...] = ("value", "prox")
    _takes_complex = False

    def __setattr__(self, name: str, value: object) -> None:
        # Kernels trust what the constructor checked, and what it derived.
        if name in vars(self) and name not in DERIVED and not name.startswith("_"):
            if name == "lam":
                value = _scalars.number(value, name)
            elif name in _parameters(type(self)):
                raise AttributeError(
                    f"{name} cannot be changed; make a new {type(self).__name__}"
                )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        shown = [
            f"{name}={brief(argument)}"
            for name in names
            if (argument := getattr(self, name, getattr(self, f"_{name}", None)))
            is not None
            and not inspect.ismethod(argument)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @property
    def has_value(self) -> bool:
        """Whether this function can be evaluated."""
        return "value" in self._offers or self._replaces("value", CompiledFunction)

    @property
    def has_gradient(self) -> bool:
        """Whether this function has a gradient."""
        offered = "gradient" in self._offers
        return offered or self._replaces("gradient", CompiledFunction)

    @property
    def has_prox(self) -> bool:
        """Whether this function has a proximal operator."""
        return "prox" in self._offers or self._replaces("prox", CompiledFunction)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        raise NotImplementedError

    def _kernel(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        if dtype.kind == "c" and not self._takes_complex:
            raise TypeError(
                f"{type(self).__name__} takes real numbers, but the problem is complex"
            )
        if self._is_customised():
            return super()._kernel(shape, dtype)
        return self._compiled(shape, dtype, repeated)

    def _per_entry(self, values: ArrayLike, name: str) -> Array:
        """Return a checked copy of one number for all entries of x, or of one each."""
        array = _arrays.number_array(values, name, real=not self._takes_complex)
        array = _arrays.finite_array(array, name).copy()
        self._conform_to(array, name)
        return array

    def _conform_to(self, array: Array, name: str) -> None:
        """Take on the shape and precision of data. A number has neither."""
        if array.ndim:
            if self.shape not in (None, array.shape):
                raise ValueError(
                    f"{name} must be a number or have shape {self.shape}, "
                    f"not {array.shape}"
                )
            self.shape = array.shape
            self.dtype = _arrays.precision(self.dtype, array.dtype)
            self._symmetry = Symmetry.NONE
        elif array.dtype.kind == "c":
            self.dtype = _arrays.precision(self.dtype, _arrays.COMPLEX64)

    def _is_customised(self) -> bool:
        """Return whether a subclass replaced a method, which solvers must then call."""
        kind, base = type(self), CompiledFunction
        inherits = kind.value is base.value and kind.gradient is base.gradient
        return not (
            inherits and kind.prox is base.prox and METHODS.isdisjoint(vars(self))
        )

    def value(self, x: ArrayLike) -> float:
        """Return f(x)."""
        return _calls.value(self, self._compiled, x)

    def gradient(self, x: ArrayLike, out: Array | None = None) -> Array:
        """Return ∇f(x).

        Parameters
        ----------
        x : array_like
            The point.
        out : ndarray, optional
            Where to write the result. It may be `x`.

        Returns
        -------
        ndarray
        """
        return _calls.gradient(self, self._compiled, x, out, False)[1]

    def prox(self, v: ArrayLike, step: float = 1.0, out: Array | None = None) -> Array:
        """Return argmin f(x) + ‖x − v‖² / (2·step).

        Parameters
        ----------
        v : array_like
            The point to move.
        step : float, default 1.0
            A positive step size.
        out : ndarray, optional
            Where to write the result. It may be `v`.

        Returns
        -------
        ndarray
        """
        return _calls.prox(self, self._compiled, v, step, out, False)[1]


class Multiple(CompiledFunction):
    """lam times a function that has no other parameter."""

    def __init__(self, lam: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam")


class Indicator(CompiledFunction):
    """A set: 0 inside and inf outside. Its prox is the projection, at any step."""

    is_indicator = True


class Rule(CompiledFunction):
    """A function that is made from others, and is no more able than they are."""

    _takes_complex = True
    _usual: Shape | None = None

    def _build_on(self, *functions: Function, same_x: bool = True) -> None:
        """Take on what the functions have in common, and their shape if `same_x`."""
        for function in functions:
            require_function(function, f"an argument of {type(self).__name__}")
        self._offers = tuple(
            ability
            for ability in ("value", "gradient", "prox")
            if all(getattr(function, f"has_{ability}") for function in functions)
        )
        self.is_convex = all(function.is_convex for function in functions)
        self.is_indicator = all(function.is_indicator for function in functions)
        dtypes = [f.dtype for f in functions if f.dtype is not None]
        self.dtype = _arrays.precision(*dtypes) if dtypes else None
        self._symmetry = Symmetry.NONE
        if same_x:
            self._symmetry = min(function._symmetry for function in functions)
            shapes = {function._fixed_shape() for function in functions} - {None}
            if len(shapes) > 1:
                raise ValueError(f"the terms take different shapes: {shapes}")
            self.shape = shapes.pop() if shapes else None
            usual = (function._usual_shape() for function in functions)
            self._usual = next(filter(None, usual), None)

    def _usual_shape(self) -> Shape | None:
        return self._usual if self.shape is None else self.shape

    def _withdraw(self, *abilities: str) -> None:
        self._offers = tuple(name for name in self._offers if name not in abilities)


def kernel_of(
    function: Function, shape: Shape, dtype: DType, repeated: bool = False
) -> Kernel:
    """Return the kernel of a function that a rule hands an array of this shape."""
    if function._fixed_shape() not in (None, shape):
        raise ValueError(
            f"{type(function).__name__} takes shape {function.shape}, "
            f"but would be given shape {shape}"
        )
    return function._kernel(shape, dtype, repeated)


def _parameters(kind: type) -> set[str]:
    """Return the arguments of a class's built-in bases."""
    built_in = [base for base in kind.__mro__ if base.__module__.startswith("proxfast")]
    return {name for base in built_in for name in inspect.signature(base).parameters}


def require_ndim(function: Function, shape: Shape, ndim: int) -> None:
    """Refuse an x that is not the vector or matrix that the function takes."""
    if len(shape) != ndim:
        kind = "vector" if ndim == 1 else "matrix"
        hint = "; AlongAxis applies it to each row or column" * (len(shape) > ndim == 1)
        raise ValueError(
            f"{type(function).__name__} takes a {kind}, not shape {shape}{hint}"
        )


def spread(values: Array, shape: Shape, dtype: DType) -> Array:
    """Return what `_per_entry` kept as a contiguous array with an entry for each."""
    if values.shape != shape:
        return np.full(shape, values, dtype)
    return _arrays.contiguous(values, dtype)


def brief(argument: object) -> str:
    """Return the repr of an argument, or of an array just its shape."""
    shape = getattr(argument, "shape", None)
    if shape is None or isinstance(argument, Function):
        return repr(argument)
    return f"<{' × '.join(map(str, shape))}>" if shape else str(argument)
