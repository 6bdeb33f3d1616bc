"""Norms, and soft thresholding."""

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._input import Array, DType, Shape
from proxfast.functions._function import CompiledFunction
from proxfast.functions._kernel import Kernel
from proxfast.functions._norm_kernels import NormL1Kernel, SquaredNormL2Kernel


class NormL1(CompiledFunction):
    """The weighted L1 norm, lam·Σ wᵢ·|xᵢ|.

    Its prox is soft thresholding at step·lam·wᵢ.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    weights : array_like, optional
        Non-negative weights w, ones by default. They align with the leading axes of
        x, so one weight per row serves every column of a matrix x.

    Examples
    --------
    >>> NormL1(1.0).value_and_prox([3.0, -1.0])
    (2.0, array([2., 0.]))
    """

    def __init__(self, lam: float = 1.0, weights: ArrayLike | None = None) -> None:
        self.lam = _input.number(lam, "lam")
        self.weights: Array | None = None
        if weights is not None:
            self.weights = _input.non_negative_array(weights, "weights").copy()
            self.dtype = self.weights.dtype

    def __repr__(self) -> str:
        weights = "" if self.weights is None else f", weights={self.weights!r}"
        return f"{type(self).__name__}({self.lam}{weights})"

    @property
    def has_gradient(self) -> bool:
        """False: the norm has a kink at zero."""
        return self._replaces("gradient", CompiledFunction)

    def subgradient_distance(self, x: ArrayLike, v: ArrayLike) -> Array:
        """Return the distance of each vᵢ from lam·wᵢ·∂|xᵢ|."""
        x, v = _input.float_array(x, "x"), _input.float_array(v, "v")
        weights = self._weights_for(x.shape, x.dtype)
        limit = self.lam if weights is None else self.lam * weights
        at_zero = np.maximum(np.abs(v) - limit, 0)
        return np.where(x == 0, at_zero, np.abs(v - limit * np.sign(x)))

    def _weights_for(self, shape: Shape, dtype: DType) -> Array | None:
        if self.weights is None:
            return None
        try:
            spread = np.broadcast_to(self.weights.T, shape[::-1]).T
        except ValueError:
            raise ValueError(
                f"weights of shape {self.weights.shape} do not fit x of shape {shape}"
            ) from None
        return _input.contiguous(spread, dtype)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return NormL1Kernel(shape, dtype, self.lam, self._weights_for(shape, dtype))


class SquaredNormL2(CompiledFunction):
    """Half the squared Euclidean norm, (lam/2)·‖x‖².

    Its gradient is lam·x and its prox is v / (1 + step·lam).

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Examples
    --------
    >>> SquaredNormL2(1.0).prox([3.0, -1.0])
    array([ 1.5, -0.5])
    """

    def __init__(self, lam: float = 1.0) -> None:
        self.lam = _input.number(lam, "lam")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.lam})"

    def lipschitz(self) -> float:
        """Return lam, the Lipschitz constant of the gradient."""
        return self.lam

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return SquaredNormL2Kernel(shape, dtype, self.lam)


def soft_threshold(v: ArrayLike, t: ArrayLike, out: Array | None = None) -> Array:
    """Move each entry towards zero by t: sign(v)·max(|v| − t, 0).

    Parameters
    ----------
    v : array_like
        Finite values. The result is float32 if they are, and otherwise float64.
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
        return NormL1(_input.number(t, "t")).prox(v, out=out)
    values = _input.real_array(v, "v")
    thresholds = _input.non_negative_array(t, "t", _input.precision(values.dtype))
    try:
        thresholds = np.broadcast_to(thresholds, values.shape)
    except ValueError:
        raise ValueError(
            f"t of shape {thresholds.shape} does not fit v of shape {values.shape}"
        ) from None
    return NormL1(1.0, thresholds).prox(values, out=out)
