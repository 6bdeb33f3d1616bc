"""Total variation, of signals and of images."""

from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, DType, Shape
from proxfast.functions._compiled import CompiledFunction, require_ndim
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import Variation1DKernel, Variation2DKernel
from proxfast.functions._kernels._rules import SumKernel
from proxfast.functions._norms import l1_kernel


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


class TotalVariation2D(CompiledFunction):
    """The total variation of an image, lam·Σ ‖(xᵢ₊₁,ⱼ − xᵢⱼ, xᵢ,ⱼ₊₁ − xᵢⱼ)‖.

    Differences past the border are zero. The prox is iterative: it stops when its
    objective P = step·f(x) + ‖x − v‖²/2 has a duality gap of at most tol·P, which puts
    x within √(2·tol·P) of the exact point.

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
    Inside a solver, each prox starts from the one before, and goes beyond `tol`.

    Cost: O(n) an iteration; tens to thousands of them, more as step·lam grows.

    Examples
    --------
    >>> TotalVariation2D(0.5).prox([[0.0, 4.0], [0.0, 4.0]]).round(2)
    array([[0.5, 3.5],
           [0.5, 3.5]])
    """

    _symmetry = Symmetry.NONE

    def __init__(
        self,
        lam: float = 1.0,
        *,
        isotropic: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1_000_000,
    ) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.isotropic = _scalars.switch(isotropic, "isotropic")
        self.tol = _scalars.number(tol, "tol", positive=True)
        self.max_iter = _scalars.count(max_iter, "max_iter", 1)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 2)
        if min(shape) <= 1:
            return Variation1DKernel(shape, dtype, self.lam, None)
        return Variation2DKernel(
            shape, dtype, self.lam, self.isotropic, self.tol, self.max_iter
        )
