"""Convex penalties that select entries alone, in groups or by rank."""

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _labels, _scalars
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast.functions._compiled import CompiledFunction
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import GroupNormKernel, SlopeKernel
from proxfast.functions._kernels._rules import AdjustedKernel, SumKernel
from proxfast.functions._norms import NormL1, l1_kernel


class ElasticNetPenalty(CompiledFunction):
    """The elastic net, lam·(l1_ratio·‖x‖₁ + (1 − l1_ratio)·‖x‖²/2).

    Its prox is soft thresholding, then division by 1 + step·lam·(1 − l1_ratio).

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    l1_ratio : float, default 0.5
        The L1 norm's share, from 0 to 1.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> ElasticNetPenalty(2.0, l1_ratio=0.5).prox([3.0, -0.5])
    array([1., 0.])
    """

    _takes_complex = True

    def __init__(self, lam: float = 1.0, l1_ratio: float = 0.5) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.l1_ratio = _scalars.share(l1_ratio, "l1_ratio")

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential ∂f(x)ᵢ."""
        ridge = self.lam * (1 - self.l1_ratio) * np.asarray(x)
        return NormL1(self.lam * self.l1_ratio).subgradient_distance(x, v - ridge)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        lasso = l1_kernel(shape, dtype, self.lam * self.l1_ratio)
        return AdjustedKernel(lasso, rho=self.lam * (1 - self.l1_ratio))


class GroupNormL2(CompiledFunction):
    """The group lasso penalty, lam·Σ w_g·‖x_g‖₂ over groups g.

    Its prox shortens each group by step·lam·w_g, or to zero.

    Parameters
    ----------
    groups : array_like
        A label of any kind for each entry of x. Labels align with the leading axes, so
        one label per row puts a matrix's whole rows in the groups.
    lam : float, default 1.0
        A non-negative multiplier.
    weights : array_like, optional
        A non-negative w for each group, in the sorted order of the labels. They are
        ones by default; `fit` uses the square roots of the groups' sizes.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> GroupNormL2(["a", "a", "b"], 2.5).prox([3.0, 4.0, 2.0])
    array([1.5, 2. , 0. ])
    """

    _symmetry = Symmetry.NONE
    _takes_complex = True

    def __init__(
        self, groups: ArrayLike, lam: float = 1.0, weights: ArrayLike | None = None
    ) -> None:
        labels, codes = _labels.encode(groups, "groups")
        self.groups = np.array(groups)
        if self.groups.ndim == 0:
            raise ValueError(f"groups must hold a label per entry, not {groups!r}")
        self.lam = _scalars.number(lam, "lam")
        given = None
        if weights is not None:
            given = _arrays.non_negative_array(weights, "weights")
            if given.shape != labels.shape:
                raise ValueError(
                    f"weights must have an entry for each of the {len(labels)} groups, "
                    f"but has shape {given.shape}"
                )
            self.dtype = given.dtype
        self.weights = None if given is None else given.astype(FLOAT64)
        codes = codes.ravel()
        ends = np.flatnonzero(np.diff(codes, append=-1)) + 1
        self._count, self._runs = len(labels), np.column_stack([ends, codes[ends - 1]])

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return self._group_kernel(shape, dtype, self.lam)

    def _group_kernel(self, shape: Shape, dtype: DType, lam: float) -> Kernel:
        if shape[: self.groups.ndim] != self.groups.shape:
            raise ValueError(
                f"groups of shape {self.groups.shape} do not fit x of shape {shape}"
            )
        return GroupNormKernel(shape, dtype, lam, self._count, self._runs, self.weights)


class SparseGroupNorm(GroupNormL2):
    """The sparse group lasso, lam·(l1_ratio·‖x‖₁ + (1 − l1_ratio)·Σ w_g·‖x_g‖₂).

    Its prox is soft thresholding, then that of `GroupNormL2`.

    Parameters
    ----------
    groups : array_like
        As in `GroupNormL2`.
    lam : float, default 1.0
        A non-negative multiplier.
    l1_ratio : float, default 0.5
        The L1 norm's share, from 0 to 1.
    weights : array_like, optional
        As in `GroupNormL2`.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> SparseGroupNorm([0, 0, 1], 2.0).prox([4.0, 0.5, 1.5])
    array([2., 0., 0.])
    """

    def __init__(
        self,
        groups: ArrayLike,
        lam: float = 1.0,
        l1_ratio: float = 0.5,
        weights: ArrayLike | None = None,
    ) -> None:
        super().__init__(groups, lam, weights)
        self.l1_ratio = _scalars.share(l1_ratio, "l1_ratio")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        lasso = l1_kernel(shape, dtype, self.lam * self.l1_ratio)
        groups = self._group_kernel(shape, dtype, self.lam * (1 - self.l1_ratio))
        return SumKernel(lasso, groups)


class SLOPE(CompiledFunction):
    """The sorted L1 norm, lam·Σ wᵢ·|x|₍ᵢ₎, where |x|₍₁₎ ≥ |x|₍₂₎ ≥ ….

    Its prox thresholds by rank, and gives clusters of entries one magnitude.

    Parameters
    ----------
    weights : array_like, shape (n,)
        Non-negative weights w that never rise.
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: a radix sort, O(n).

    Examples
    --------
    >>> SLOPE([2.0, 1.0, 1.0]).prox([-4.0, 4.0, 0.5])
    array([-2.5,  2.5,  0. ])
    """

    def __init__(self, weights: ArrayLike, lam: float = 1.0) -> None:
        given = _arrays.non_negative_array(weights, "weights")
        if given.ndim != 1 or np.any(np.diff(given) > 0):
            raise ValueError("weights must be a vector that never rises")
        self.weights = given.astype(FLOAT64)
        self.lam = _scalars.number(lam, "lam")
        self.shape, self.dtype = given.shape, given.dtype

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return SlopeKernel(shape, dtype, self.lam, self.weights)
