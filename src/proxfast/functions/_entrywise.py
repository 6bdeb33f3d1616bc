"""Convex functions that sum one formula over the entries."""

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast.functions._compiled import CompiledFunction, spread
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import (
    EntropyKernel,
    HingeKernel,
    HuberKernel,
    NegLogKernel,
    PinballKernel,
)


def signs_of(labels: Array, name: str) -> Array:
    """Return −1 and 1 in float64, for labels that are those, or are 0 and 1."""
    distinct = set(np.unique(labels).tolist())
    if not (distinct <= {0, 1} or distinct <= {-1, 1}):
        raise ValueError(
            f"{name} must hold the labels 0 and 1, or −1 and 1, "
            f"but holds {sorted(distinct)[:4]}"
        )
    return np.where(labels > 0, 1.0, -1.0)


class Huber(CompiledFunction):
    """Huber's function, lam·Σ (xᵢ²/2 if |xᵢ| ≤ delta, else delta·(|xᵢ| − delta/2)).

    Its gradient is lam·x clipped to ±lam·delta.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    delta : float, default 1.0
        The positive size at which the function turns from quadratic to linear.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> Huber(delta=1.0).prox([1.0, -5.0])
    array([ 0.5, -4. ])
    """

    _offers = ("value", "gradient", "prox")

    def __init__(self, lam: float = 1.0, delta: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.delta = _scalars.number(delta, "delta", positive=True)

    def lipschitz(self) -> float:
        """Return lam, the Lipschitz constant of the gradient."""
        return self.lam

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return HuberKernel(shape, dtype, self.lam, self.delta)


class Hinge(CompiledFunction):
    """The hinge, lam·Σ max(1 − yᵢ·xᵢ, 0).

    Its prox moves each margin yᵢ·vᵢ up by step·lam, but not past 1.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    y : array_like, default 1
        The labels −1 and 1, for which 0 and 1 may stand.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> Hinge(1.0, y=[1, 1, -1]).prox([-2.0, 0.5, -3.0])
    array([-1.,  1., -3.])
    """

    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, lam: float = 1.0, y: ArrayLike = 1) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.y = signs_of(self._per_entry(y, "y"), "y")
        self.dtype = None  # Labels are exact in any precision.

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return HingeKernel(shape, dtype, self.lam, spread(self.y, shape, FLOAT64))


class Pinball(CompiledFunction):
    """The pinball loss, lam·Σ max(tau·xᵢ, (tau − 1)·xᵢ).

    On residuals y − prediction, it is least at the quantile tau.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.
    tau : float, default 0.5
        The quantile, from 0 to 1.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> Pinball(1.0, tau=0.75).prox([2.0, 0.5, -2.0])
    array([ 1.25,  0.  , -1.75])
    """

    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, lam: float = 1.0, tau: float = 0.5) -> None:
        self.lam = _scalars.number(lam, "lam")
        self.tau = _scalars.share(tau, "tau")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return PinballKernel(shape, dtype, self.lam, self.tau)


class NegLog(CompiledFunction):
    """The logarithmic barrier, −lam·Σ log xᵢ for x > 0.

    Its prox is (v + √(v² + 4·step·lam)) / 2. Off the domain the value is inf and the
    gradient NaN.

    Parameters
    ----------
    lam : float, default 1.0
        A positive multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> NegLog(2.0).prox([1.0, -1.0])
    array([2., 1.])
    """

    _offers = ("value", "gradient", "prox")
    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, lam: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam", positive=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return NegLogKernel(shape, dtype, self.lam)


class NegEntropy(CompiledFunction):
    """The negative entropy, lam·Σ xᵢ·log xᵢ for x ≥ 0.

    Its prox is t·ω(v/t − 1 − log t), for t = step·lam and Wright's omega function ω.

    Parameters
    ----------
    lam : float, default 1.0
        A positive multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> NegEntropy().prox([2.0]).round(12)
    array([1.])
    """

    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, lam: float = 1.0) -> None:
        self.lam = _scalars.number(lam, "lam", positive=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return EntropyKernel(shape, dtype, self.lam)


class KLDivergence(CompiledFunction):
    """The Kullback–Leibler divergence, lam·Σ (xᵢ·log(xᵢ/yᵢ) − xᵢ + yᵢ) for x ≥ 0.

    Its prox is t·ω(v/t + log(y/t)), for t = step·lam and Wright's omega function ω.

    Parameters
    ----------
    y : array_like
        The non-negative reference. Where it is zero, x must be.
    lam : float, default 1.0
        A positive multiplier.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> KLDivergence([2.0, 0.0]).prox([2.0, 5.0]).round(12)
    array([2., 0.])
    """

    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, y: ArrayLike, lam: float = 1.0) -> None:
        self.y = self._per_entry(_arrays.non_negative_array(y, "y"), "y")
        self.lam = _scalars.number(lam, "lam", positive=True)
        with np.errstate(divide="ignore"):
            self._log_y = np.asarray(np.log(self.y, dtype=FLOAT64))

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        y, log_y = spread(self.y, shape, FLOAT64), spread(self._log_y, shape, FLOAT64)
        return EntropyKernel(shape, dtype, self.lam, y, log_y)
