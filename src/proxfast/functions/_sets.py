"""Boxes, simplices and cones."""

import math

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast.functions._compiled import (
    Indicator,
    require_ndim,
)
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._sets import (
    BoxKernel,
    IsotonicKernel,
    SecondOrderConeKernel,
    SimplexKernel,
)


class IndBox(Indicator):
    """The box lower ≤ x ≤ upper.

    Parameters
    ----------
    lower, upper : float or array_like, optional
        One bound for all entries, or one each. None or an infinity is no bound.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndBox(0, 1).prox([-1.0, 0.5, 2.0])
    array([0. , 0.5, 1. ])
    """

    def __init__(
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> None:
        low = _arrays.real_array(-np.inf if lower is None else lower, "lower")
        high = _arrays.real_array(np.inf if upper is None else upper, "upper")
        self._symmetry = Symmetry.PERMUTATIONS
        self._conform_to(low, "lower")
        self._conform_to(high, "upper")
        self.lower, self.upper = (
            np.full(self.shape or (), bound, FLOAT64) for bound in (low, high)
        )
        if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
            raise ValueError(
                "the box is empty: lower must be at most upper, and neither NaN"
            )
        if self.shape is None and self.lower == -self.upper:
            self._symmetry = Symmetry.SIGNED_PERMUTATIONS

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the box's normal cone at x."""
        x, v = self._point(x, "x"), self._point(v, "v")
        lower, upper = self.lower.astype(x.dtype), self.upper.astype(x.dtype)
        pull = np.maximum(np.where(x < upper, v, 0), np.where(x > lower, -v, 0))
        return np.where((lower <= x) & (x <= upper), np.maximum(pull, 0), np.inf)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return BoxKernel(shape, dtype, self.lower, self.upper)


class IndNonnegative(IndBox):
    """The orthant x ≥ 0.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndNonnegative().prox([-1.0, 2.0])
    array([0., 2.])
    """

    def __init__(self) -> None:
        super().__init__(0.0)


class IndSimplex(Indicator):
    """The simplex Σ xᵢ = total, with 0 ≤ x ≤ cap.

    The projection is v minus a level, clipped. Condat's method finds the level, or
    under a cap a search among the kinks.

    Parameters
    ----------
    total : float, default 1.0
        The non-negative sum of all entries.
    cap : float, optional
        A positive bound on each entry.

    Notes
    -----
    Cost: O(n) in practice, and O(n log n) at worst.

    Examples
    --------
    >>> IndSimplex().prox([1.0, 0.5, -1.0])
    array([0.75, 0.25, 0.  ])
    >>> IndSimplex(cap=0.625).prox([1.0, 0.5, -1.0])
    array([0.625, 0.375, 0.   ])
    """

    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, total: float = 1.0, cap: float | None = None) -> None:
        self.total = _scalars.number(total, "total")
        self.cap = None if cap is None else _scalars.number(cap, "cap", positive=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        size, cap = math.prod(shape), self.cap or self.total
        # A cap of total/n may have been rounded down.
        if size * cap < self.total * (1 - 1e-15):
            raise ValueError(
                f"the simplex is empty: {size} entries of at most {cap} "
                f"cannot sum to {self.total}"
            )
        return SimplexKernel(shape, dtype, self.total, cap)


class IndIsotonic(Indicator):
    """The monotone vectors, x₁ ≤ x₂ ≤ … ≤ xₙ.

    The projection is isotonic regression, by pooling adjacent violators.

    Parameters
    ----------
    increasing : bool, default True
        False reverses the order.

    Notes
    -----
    Cost: O(n), in the worst case too.

    Examples
    --------
    >>> IndIsotonic().prox([1.0, 4.0, 2.0])
    array([1., 3., 3.])
    """

    _symmetry = Symmetry.NONE

    def __init__(self, increasing: bool = True) -> None:
        self.increasing = _scalars.switch(increasing, "increasing")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 1)
        return IsotonicKernel(shape, dtype, 1 if self.increasing else -1)


class IndSecondOrderCone(Indicator):
    """The cone ‖(x₂, …, xₙ)‖₂ ≤ x₁.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndSecondOrderCone().prox([0.0, 3.0, 4.0])
    array([2.5, 1.5, 2. ])
    """

    _symmetry = Symmetry.NONE

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        require_ndim(self, shape, 1)
        return SecondOrderConeKernel(shape, dtype)
