"""Trend filtering."""

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._compiled import CompiledFunction, require_ndim
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import TrendKernel
from proxfast.functions._variation import TotalVariation1D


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
