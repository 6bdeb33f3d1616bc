"""Norms, and soft thresholding."""

import math

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast.functions._compiled import CompiledFunction, Multiple
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import (
    GroupNormKernel,
    NormL1Kernel,
    NormL2Kernel,
    SquaredNormL2Kernel,
)
from proxfast.functions._kernels._sets import NormLinfKernel


class NormL1(CompiledFunction):
    """The weighted L1 norm, lam·Σ wᵢ·|xᵢ|.

    Its prox is soft thresholding at step·lam·wᵢ, which shortens a complex entry and
    keeps its phase.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    weights : array_like, optional
        Non-negative weights w, ones by default. They align with the leading axes of
        x, so one weight per row serves every column of a matrix x.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> NormL1(1.0).value_and_prox([3.0, -1.0])
    (2.0, array([2., 0.]))
    """

    _takes_complex = True

    def __init__(self, lam: float = 1.0, weights: ArrayLike | None = None) -> None:
        self.lam = _scalars.number(lam, "lam")
        given = None
        if weights is not None:
            given = _arrays.non_negative_array(weights, "weights").copy()
            self.dtype = given.dtype
        self.weights = given

    @property
    def _symmetry(self) -> Symmetry:  # type: ignore[override]
        return Symmetry.SIGNED_PERMUTATIONS if self.weights is None else Symmetry.NONE

    def subgradient_distance(self, x: ArrayLike, v: ArrayLike) -> Array:
        """Return the distance of each vᵢ from lam·wᵢ·∂|xᵢ|."""
        x, v = _arrays.finite_array(x, "x"), _arrays.finite_array(v, "v")
        weights = self._weights_for(x.shape, _arrays.real_dtype(x.dtype))
        limit = self.lam if weights is None else self.lam * weights
        at_zero = np.maximum(np.abs(v) - limit, 0)
        return np.where(x == 0, at_zero, np.abs(v - limit * np.sign(x)))

    def _weights_for(self, shape: Shape, dtype: DType) -> Array | None:
        if self.weights is None:
            return None
        if self.weights.shape == shape:
            return _arrays.contiguous(self.weights, dtype)
        try:
            spread = np.broadcast_to(self.weights.T, shape[::-1]).T
        except ValueError:
            raise ValueError(
                f"weights of shape {self.weights.shape} do not fit x of shape {shape}"
            ) from None
        return _arrays.contiguous(spread, dtype)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        weights = None
        if self.weights is not None:
            weights = self._weights_for(shape, FLOAT64 if dtype.kind == "c" else dtype)
        return l1_kernel(shape, dtype, self.lam, weights)


def l1_kernel(
    shape: Shape, dtype: DType, lam: float, weights: Array | None = None
) -> Kernel:
    """Return the kernel of the L1 norm, which for complex x has groups of two."""
    if dtype.kind == "c":
        return GroupNormKernel(shape, dtype, lam, math.prod(shape), None, weights)
    return NormL1Kernel(shape, dtype, lam, weights)


class SquaredNormL2(Multiple):
    """Half the squared Euclidean norm, (lam/2)·‖x‖².

    Its gradient is lam·x and its prox is v / (1 + step·lam).

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> SquaredNormL2(1.0).prox([3.0, -1.0])
    array([ 1.5, -0.5])
    """

    _offers = ("value", "gradient", "prox")
    _takes_complex = True

    def lipschitz(self) -> float:
        """Return lam, the Lipschitz constant of the gradient."""
        return self.lam

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return SquaredNormL2Kernel(shape, dtype, self.lam)


class NormL2(Multiple):
    """The Euclidean norm of all entries, lam·‖x‖₂.

    Its prox shortens v by step·lam, or to zero.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> NormL2(2.5).prox([3.0, -4.0])
    array([ 1.5, -2. ])
    """

    _takes_complex = True

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return NormL2Kernel(shape, dtype, self.lam)


class NormLinf(Multiple):
    """The largest magnitude, lam·max |xᵢ|.

    Its prox clips v at the level that takes step·lam off its L1 norm.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: O(n) in practice, and O(n log n) at worst.

    Examples
    --------
    >>> NormLinf(2.0).prox([4.0, -3.0, 1.0])
    array([ 2.5, -2.5,  1. ])
    """

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return NormLinfKernel(shape, dtype, self.lam)


def soft_threshold(v: ArrayLike, t: ArrayLike, out: Array | None = None) -> Array:
    """Move each entry towards zero by t: sign(v)·max(|v| − t, 0).

    Parameters
    ----------
    v : array_like
        Finite real or complex values. The result is in single precision if they are.
    t : float or array_like
        Non-negative thresholds, which broadcast to the shape of `v`.
    out : ndarray, optional
        Where to write the result. It may be `v`.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> soft_threshold([3.0, -1.0, -2.5], 1.0)
    array([ 2. ,  0. , -1.5])
    """
    if t is None or np.isscalar(t):
        return NormL1(_scalars.number(t, "t")).prox(v, out=out)
    values = _arrays.number_array(v, "v")
    dtype = _arrays.real_dtype(_arrays.precision(values.dtype))
    thresholds = _arrays.non_negative_array(t, "t", dtype)
    try:
        thresholds = np.broadcast_to(thresholds, values.shape)
    except ValueError:
        raise ValueError(
            f"t of shape {thresholds.shape} does not fit v of shape {values.shape}"
        ) from None
    return NormL1(1.0, thresholds).prox(values, out=out)
