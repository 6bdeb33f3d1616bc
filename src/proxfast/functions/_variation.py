"""Total variation, of signals, images and volumes, and trend filtering."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, DType, Shape
from proxfast.functions._compiled import CompiledFunction, require_ndim
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import (
    TrendKernel,
    Variation1DKernel,
    VariationKernel,
)
from proxfast.functions._kernels._rules import SlicesKernel, SumKernel, ZeroKernel
from proxfast.functions._norms import l1_kernel


class TotalVariation(CompiledFunction):
    """The total variation of an array, lam·Σᵢ ‖(x[i + eₐ] − x[i] for each axis a)‖.

    x may be real or complex, and differences past the border are zero. Along one real
    axis the prox is exact. Otherwise it is iterative (Chambolle and Pock, 2011): it
    stops when its objective P = step·f(x) + ‖x − v‖²/2 has a duality gap of at most
    tol·P, beyond what rounding x costs. So x is within √(2·tol·P) of the exact point.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    axes : int or sequence of int, optional
        The axes to take differences along, by default all. Each index of the others is
        a problem of its own, as the channels of a colour image are for ``axes=(0, 1)``.
    isotropic : bool, default True
        Whether an entry's differences are joined by the L2 norm, or else the L1.
    tol : float, default 1e-6
        The positive bound on the relative gap. Below the default, float32 is no faster
        than float64.
    max_iter : int, default 1000000
        Reaching it short of `tol` is a ValueError.

    Notes
    -----
    Inside a solver, each prox starts from the one before, and grows more exact as the
    solver's residual falls. A gap above `tol` counts towards that residual.

    A large array uses as many threads as BLAS may, with the same result for any number.

    Cost: O(n) an iteration; tens to thousands of them, more as step·lam grows.

    Examples
    --------
    >>> TotalVariation(0.5).prox([[0.0, 4.0], [0.0, 4.0]]).round(2)
    array([[0.5, 3.5],
           [0.5, 3.5]])
    >>> TotalVariation(0.5, axes=0).prox([[0.0, 4.0], [2.0, 4.0]])
    array([[0.5, 4. ],
           [1.5, 4. ]])
    """

    _symmetry = Symmetry.NONE
    _takes_complex = True
    axes: tuple[int, ...] | None = None

    def __init__(
        self,
        lam: float = 1.0,
        *,
        axes: int | Sequence[int] | None = None,
        isotropic: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1_000_000,
    ) -> None:
        self.lam = _scalars.number(lam, "lam")
        if axes is not None:
            listed = np.atleast_1d(np.array(axes, object))
            self.axes = tuple(_scalars.count(axis, "axes", -64) for axis in listed)
        self.isotropic = _scalars.switch(isotropic, "isotropic")
        self.tol = _scalars.number(tol, "tol", positive=True)
        self.max_iter = _scalars.count(max_iter, "max_iter", 1)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        chosen = range(len(shape)) if self.axes is None else self.axes
        named = normalize_axis_tuple(tuple(chosen), len(shape), "axes")
        axes = sorted(axis for axis in named if shape[axis] > 1)
        if not axes or 0 in shape:
            return ZeroKernel(shape, dtype)
        if len(axes) > 1 or dtype.kind == "c":
            return VariationKernel(
                shape, dtype, self.lam, axes, self.isotropic, self.tol, self.max_iter
            )
        (axis,) = axes
        line = Variation1DKernel((shape[axis],), dtype, self.lam, None)
        return SlicesKernel(shape, dtype, line, axis)


class TotalVariation1D(CompiledFunction):
    """The total variation of a vector, lam·Σ wᵢ·|xᵢ₊₁ − xᵢ|.

    Its prox is piecewise constant, and is found directly, as a taut string.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    weights : array_like, shape (n − 1,), optional
        A non-negative w for each difference, ones by default.

    Notes
    -----
    Cost: O(n), in the worst case too.

    Examples
    --------
    >>> TotalVariation1D(1.0).prox([0.0, 1.0, 5.0, 4.0])
    array([1., 1., 4., 4.])
    """

    _symmetry = Symmetry.NONE

    def __init__(self, lam: float = 1.0, weights: ArrayLike | None = None) -> None:
        self.lam = _scalars.number(lam, "lam")
        given = None
        if weights is not None:
            given = _arrays.non_negative_array(weights, "weights")
            if given.ndim != 1:
                raise ValueError(f"weights must be a vector, not shape {given.shape}")
            self.shape, self.dtype = (len(given) + 1,), given.dtype
        self.weights = None if given is None else given.astype(FLOAT64)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 1)
        return Variation1DKernel(shape, dtype, self.lam, self.weights)


class FusedLasso(CompiledFunction):
    """The fused lasso penalty, lam·‖x‖₁ + lam_tv·Σ |xᵢ₊₁ − xᵢ|.

    Its prox is that of `TotalVariation1D`, then soft thresholding (Friedman and
    others, 2007).

    Parameters
    ----------
    lam, lam_tv : float, default 1.0
        Non-negative multipliers.

    Notes
    -----
    Cost: O(n), in the worst case too.

    Examples
    --------
    >>> FusedLasso(1.0, lam_tv=1.0).prox([0.0, 1.0, 5.0, 4.0])
    array([0., 0., 3., 3.])
    """

    _symmetry = Symmetry.NONE

    def __init__(self, lam: float = 1.0, lam_tv: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.lam_tv = _scalars.number(lam_tv, "lam_tv")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 1)
        return SumKernel(
            Variation1DKernel(shape, dtype, self.lam_tv, None),
            l1_kernel(shape, dtype, self.lam),
        )


class TotalVariation2D(TotalVariation):
    """The total variation of an image, lam·Σ ‖(xᵢ₊₁,ⱼ − xᵢⱼ, xᵢ,ⱼ₊₁ − xᵢⱼ)‖.

    This is `TotalVariation` for a real matrix, and refuses anything else.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    isotropic : bool, default True
        Whether a pixel's two differences are joined by the L2 norm, or else the L1.
    tol : float, default 1e-6
        The positive bound on the relative gap.
    max_iter : int, default 1000000
        Reaching it short of `tol` is a ValueError.

    Notes
    -----
    Cost: O(n) an iteration; tens to thousands of them, more as step·lam grows.

    Examples
    --------
    >>> TotalVariation2D(0.5).prox([[0.0, 4.0], [0.0, 4.0]]).round(2)
    array([[0.5, 3.5],
           [0.5, 3.5]])
    """

    _takes_complex = False

    def __init__(
        self,
        lam: float = 1.0,
        *,
        isotropic: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1_000_000,
    ) -> None:
        super().__init__(lam, isotropic=isotropic, tol=tol, max_iter=max_iter)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 2)
        return super()._compiled(shape, dtype, repeated)


class TrendFilter(CompiledFunction):
    """The trend filtering penalty of a vector, lam·‖diff(x, order + 1)‖₁.

    Its prox is a piecewise polynomial of degree `order`, with knots where the data
    call for them (Kim and others, 2009; Tibshirani, 2014). The points are taken to be
    evenly spaced.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    order : {0, 1, 2, 3}, default 1
        The degree of the pieces. With 0 this is `TotalVariation1D`.

    Notes
    -----
    The prox stops at a duality gap of 1e-12 of its objective, and raises a ValueError
    if it cannot get there. The gap is that of the piecewise polynomial before its
    values are rounded. Inside a solver, each prox first tries the last one's knots.

    Cost: O(n) an iteration; tens of them.

    Examples
    --------
    >>> TrendFilter(0.5).prox([0.0, 4.0, 0.0])
    array([0.5, 3. , 0.5])
    """

    _symmetry = Symmetry.NONE

    def __init__(self, lam: float = 1.0, order: int = 1) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.order = _scalars.count(order, "order")
        if self.order > 3:
            raise ValueError(f"order must be 0, 1, 2 or 3, not {order}")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 1)
        if self.order == 0:
            return TotalVariation1D(self.lam)._compiled(shape, dtype, repeated)
        return TrendKernel(shape, dtype, self.lam, self.order)
