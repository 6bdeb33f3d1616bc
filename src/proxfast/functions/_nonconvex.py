"""Non-convex penalties. Each prox is a global minimiser, at every step size."""

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._compiled import CompiledFunction, Multiple
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import (
    LogSumKernel,
    McpKernel,
    NormL0Kernel,
    ScadKernel,
)


class NormL0(Multiple):
    """The number of non-zero entries, lam·#{i: xᵢ ≠ 0}.

    Its prox keeps the entries with |vᵢ| > √(2·step·lam), and zeroes the rest.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> NormL0(2.0).prox([3.0, -2.0, 1.0])
    array([3., 0., 0.])
    """

    is_convex = False

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return NormL0Kernel(shape, dtype, self.lam)


class MCP(CompiledFunction):
    """The minimax concave penalty, Σ ∫₀^|xᵢ| max(lam − s/gamma, 0) ds.

    That is lam·|x| − x²/(2·gamma) up to |x| = gamma·lam, and constant after (Zhang,
    2010). Its prox is firm thresholding, which turns hard at step = gamma.

    Parameters
    ----------
    lam : float, default 1.0
        The non-negative slope at zero.
    gamma : float, default 3.0
        Positive. The larger it is, the nearer the penalty is to the L1 norm.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> MCP(1.0, gamma=3.0).prox([0.5, 2.0, 4.0])
    array([0. , 1.5, 4. ])
    """

    is_convex = False
    _knee = 0.0  # where the slope starts to fall, over lam

    def __init__(self, lam: float = 1.0, gamma: float = 3.0) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.gamma = _scalars.number(gamma, "gamma", positive=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return McpKernel(shape, dtype, self.lam, self._knee, self.gamma)


class SCAD(CompiledFunction):
    """The SCAD penalty, Σ ∫₀^|xᵢ| min(lam, max(gamma·lam − s, 0)/(gamma − 1)) ds.

    That is lam·|x| up to |x| = lam, a parabola up to gamma·lam, and constant after
    (Fan and Li, 2001).

    Parameters
    ----------
    lam : float, default 1.0
        The non-negative slope at zero.
    gamma : float, default 3.7
        Above 1. The larger it is, the nearer the penalty is to the L1 norm.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> SCAD(1.0, gamma=3.0).prox([1.5, 2.5, 4.0])
    array([0.5, 2. , 4. ])
    """

    is_convex = False
    _knee = 1.0

    def __init__(self, lam: float = 1.0, gamma: float = 3.7) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.gamma = _scalars.number(gamma, "gamma")
        if self.gamma <= 1:
            raise ValueError(f"gamma must be above 1, not {self.gamma}")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return ScadKernel(shape, dtype, self.lam, self._knee, self.gamma)


class LogSum(CompiledFunction):
    """The log-sum penalty, lam·Σ log(1 + |xᵢ|/eps).

    Its prox is zero or the larger root of a quadratic, whichever is better.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    eps : float, default 1.0
        The positive size at which the penalty turns from linear to logarithmic.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> LogSum(1.0, eps=1.0).prox([0.5, 1.5])
    array([0., 1.])
    """

    is_convex = False

    def __init__(self, lam: float = 1.0, eps: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.eps = _scalars.number(eps, "eps", positive=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return LogSumKernel(shape, dtype, self.lam, self.eps)
