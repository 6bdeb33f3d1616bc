"""Balls about the origin, and the sphere. `Translate` moves them."""

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._compiled import Indicator
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._sets import BallL0Kernel, BallL1Kernel, RoundKernel
from proxfast.functions._sets import IndBox


class Ball(Indicator):
    """A set that has only a radius."""

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = _scalars.number(radius, "radius")


class IndBallL0(Indicator):
    """The k-sparse arrays, #{i: xᵢ ≠ 0} ≤ k.

    The projection keeps the k largest magnitudes, and among equals the first.

    Parameters
    ----------
    k : int
        The most non-zero entries.

    Notes
    -----
    Cost: O(n), in the worst case too.

    Examples
    --------
    >>> IndBallL0(2).prox([1.0, -3.0, 1.0])
    array([ 1., -3.,  0.])
    """

    is_convex = False

    def __init__(self, k: int) -> None:
        self.k = _scalars.count(k, "k")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return BallL0Kernel(shape, dtype, self.k)


class IndBallL1(Ball):
    """The ball ‖x‖₁ ≤ radius.

    The projection is soft thresholding, at a level found by Condat's method.

    Parameters
    ----------
    radius : float, default 1.0
        Non-negative.

    Notes
    -----
    Cost: O(n) in practice, and O(n log n) at worst.

    Examples
    --------
    >>> IndBallL1(2.0).prox([3.0, -2.0, 0.5])
    array([ 1.5, -0.5,  0. ])
    """

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return BallL1Kernel(shape, dtype, self.radius)


class IndBallL2(Ball):
    """The ball ‖x‖₂ ≤ radius.

    Parameters
    ----------
    radius : float, default 1.0
        Non-negative.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndBallL2(2.5).prox([3.0, -4.0])
    array([ 1.5, -2. ])
    """

    _takes_complex = True

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return RoundKernel(shape, dtype, self.radius, False)


class IndBallLinf(IndBox):
    """The ball max |xᵢ| ≤ radius.

    Parameters
    ----------
    radius : float, default 1.0
        Non-negative.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndBallLinf(2.0).prox([3.0, -1.0])
    array([ 2., -1.])
    """

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = _scalars.number(radius, "radius")
        super().__init__(-self.radius, self.radius)


class IndSphere(Ball):
    """The sphere ‖x‖₂ = radius.

    The projection of zero lies on the first axis.

    Parameters
    ----------
    radius : float, default 1.0
        Non-negative.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndSphere(10.0).prox([3.0, -4.0])
    array([ 6., -8.])
    """

    is_convex = False
    _takes_complex = True

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        if self.radius and 0 in shape:
            raise ValueError("the sphere is empty, as x has no entries")
        return RoundKernel(shape, dtype, self.radius, True)
