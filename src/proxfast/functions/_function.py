"""The base class of every function, and the base of the compiled ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._input import Array, DType, Shape
from proxfast.functions._kernel import Kernel, PythonKernel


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
        return float(self.value(_input.float_array(x, "x")))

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
        return self._gradient(self._kernel, x, out, with_value=True)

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
        return self._prox(self._kernel, v, step, out, with_value=True)

    def _kernel(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        """Return a new kernel, which may set up more if its use will be `repeated`."""
        return PythonKernel(self, shape, dtype)

    def _replaces(self, method: str, base: type) -> bool:
        own = getattr(self, method)
        return getattr(own, "__func__", None) is not getattr(base, method)

    def _lacks(self, ability: str) -> TypeError:
        return TypeError(f"{type(self).__name__} has no {ability}")

    def _fixed_shape(self) -> Shape | None:
        """Return `shape` as a tuple, which a subclass may give as an int or a list."""
        if self.shape is None or type(self.shape) is tuple:
            return self.shape
        return np.broadcast_shapes(self.shape)

    def _point(self, values: ArrayLike, name: str) -> Array:
        """Return `values` in the precision of the result. It may not be finite."""
        point = _input.real_array(values, name)
        shape = self._fixed_shape()
        if shape is not None and point.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, not {point.shape}")
        return _input.contiguous(point, _input.precision(point.dtype, self.dtype))

    def _gradient(
        self,
        make_kernel: Callable[[Shape, DType], Kernel],
        x: ArrayLike,
        out: Array | None,
        with_value: bool,
    ) -> tuple[float, Array]:
        if not self.has_gradient:
            raise self._lacks("gradient")
        if with_value and not self.has_value:
            raise self._lacks("value")
        point = self._point(x, "x")
        _input.require_finite(point, "x")
        kernel = make_kernel(point.shape, point.dtype)
        target = _writable(out, point, x)
        value = kernel.gradient_into(point, target, with_value)
        return value, _delivered(target, out)

    def _prox(
        self,
        make_kernel: Callable[[Shape, DType], Kernel],
        v: ArrayLike,
        step: float,
        out: Array | None,
        with_value: bool,
    ) -> tuple[float, Array]:
        if not self.has_prox:
            raise self._lacks("prox")
        if with_value and not self.has_value:
            raise self._lacks("value")
        step = _input.number(step, "step", positive=True)
        point = self._point(v, "v")
        kernel = make_kernel(point.shape, point.dtype)
        target = _writable(out, point, v)
        # Where it can, the prox's own pass over v stands in for a pass to check it.
        if not kernel.exposes_non_finite:
            _input.require_finite(point, "v")
        value = kernel.prox_into(
            point, step, target, with_value or kernel.exposes_non_finite
        )
        if not math.isfinite(value):
            _input.require_finite(point, "v")
        return value, _delivered(target, out)


def _writable(out: Array | None, point: Array, source: Any) -> Array:
    """Return `out` if a kernel can write straight into it, and else a new array."""
    if out is not None and _input.output(out, point, source).flags.carray:
        return out
    return np.empty_like(point)


def _delivered(target: Array, out: Array | None) -> Array:
    if out is None or out is target:
        return target
    out[...] = target
    return out


class CompiledFunction(Function):
    """A function whose methods are those of a compiled kernel."""

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        raise NotImplementedError

    def _kernel(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        if self._is_customised():
            return super()._kernel(shape, dtype)
        return self._compiled(shape, dtype, repeated)

    def _is_customised(self) -> bool:
        """Return whether a subclass replaced a method, which solvers must then call."""
        return any(
            self._replaces(method, CompiledFunction)
            for method in ("value", "gradient", "prox")
        )

    def value(self, x: ArrayLike) -> float:
        """Return f(x)."""
        point = self._point(x, "x")
        _input.require_finite(point, "x")
        return self._compiled(point.shape, point.dtype).value_at(point)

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
        return self._gradient(self._compiled, x, out, with_value=False)[1]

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
        return self._prox(self._compiled, v, step, out, with_value=False)[1]
