"""Functions of a matrix's singular values or eigenvalues."""

from operator import attrgetter

from proxfast._inputs import _limits
from proxfast._inputs._arrays import FLOAT64, DType, Shape
from proxfast.functions._balls import IndBallL0, IndBallL1
from proxfast.functions._compiled import (
    Rule,
    kernel_of,
    require_ndim,
)
from proxfast.functions._entrywise import NegLog
from proxfast.functions._function import Function, Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import (
    ComplexSingularValueKernel,
    EigenvalueKernel,
    SingularValueKernel,
)
from proxfast.functions._norms import NormL1
from proxfast.functions._partial_svd import LEAST_SIDE, PartialSvd
from proxfast.functions._sets import IndNonnegative


def forwarded(name: str) -> property:
    """Return a property that reads a parameter of the lifted function."""
    return property(attrgetter(f"function.{name}"))


class Lift(Rule):
    """A function of a vector, applied to the spectrum of a matrix."""

    _why_no_prox = "its function must have one, and treat all entries alike"
    _needs: Symmetry

    def __init__(self, function: Function) -> None:
        self._build_on(function, same_x=False)
        self.function = function
        if function._symmetry < self._needs:
            self._withdraw("gradient", "prox")
            self.is_convex = False

    def _on_spectrum(self, shape: Shape) -> Kernel:
        require_ndim(self, shape, 2)
        _limits.require_lapack(shape)
        return kernel_of(self.function, (min(shape),), FLOAT64)


class SingularValueLift(Lift):
    """A function of the singular values, f(σ(X)).

    For X = U·diag(σ)·Vᵀ the prox is U·diag(prox f(σ))·Vᵀ, and the gradient likewise.

    Parameters
    ----------
    function : Function
        Of the falling singular values. There is a prox or a gradient only if it ignores
        the order and the signs of its entries, which your own function is trusted to.

    Notes
    -----
    Cost: a partial SVD if f's prox keeps few values, or else a full one, and f.

    Examples
    --------
    >>> import proxfast as pf
    >>> SingularValueLift(pf.IndBallLinf(2.0)).prox([[3.0, 0.0], [0.0, 1.0]])
    array([[2., 0.],
           [0., 1.]])
    """

    _needs = Symmetry.SIGNED_PERMUTATIONS

    def lipschitz(self) -> float | None:
        """Return the function's own Lipschitz constant, if it is convex."""
        return self.function.lipschitz() if self.is_convex else None

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner, partial = self._on_spectrum(shape), None
        if min(shape) >= LEAST_SIDE and "prox" in self._offers:
            partial = PartialSvd(inner, dtype)
        kind = ComplexSingularValueKernel if dtype.kind == "c" else SingularValueKernel
        return kind(shape, dtype, inner, partial)


class EigenvalueLift(Lift):
    """A function of the eigenvalues, f(λ(X)) for symmetric X.

    For (V + Vᵀ)/2 = Q·diag(λ)·Qᵀ the prox is Q·diag(prox f(λ))·Qᵀ, and the gradient
    likewise. The value is inf at a matrix that is not symmetric.

    Parameters
    ----------
    function : Function
        Of the rising eigenvalues. There is a prox or a gradient only if it ignores the
        order of its entries, which your own function is trusted to.

    Notes
    -----
    Cost: one eigendecomposition, and f.

    Examples
    --------
    >>> import proxfast as pf
    >>> EigenvalueLift(pf.IndSimplex()).prox([[3.0, 0.0], [0.0, 1.0]])
    array([[1., 0.],
           [0., 0.]])
    """

    _needs = Symmetry.PERMUTATIONS
    _takes_complex = False

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        spectrum = self._on_spectrum(shape)
        if shape[0] != shape[1]:
            raise ValueError(
                f"{type(self).__name__} takes a square matrix, not shape {shape}"
            )
        return EigenvalueKernel(shape, dtype, spectrum)


class NuclearNorm(SingularValueLift):
    """The sum of the singular values, lam·Σ σᵢ(X).

    Its prox soft-thresholds them.

    Parameters
    ----------
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: a partial SVD if the result has low rank, or else a full one.

    Examples
    --------
    >>> NuclearNorm(2.0).prox([[3.0, 0.0], [0.0, 1.0]])
    array([[1., 0.],
           [0., 0.]])
    """

    def __init__(self, lam: float = 1.0) -> None:
        super().__init__(NormL1(lam))

    lam = forwarded("lam")


class IndBallRank(SingularValueLift):
    """The matrices of low rank, rank(X) ≤ k.

    The projection is the truncated SVD.

    Parameters
    ----------
    k : int
        The largest rank.

    Notes
    -----
    Cost: a partial SVD if the result has low rank, or else a full one.

    Examples
    --------
    >>> IndBallRank(1).prox([[3.0, 0.0], [0.0, 1.0]])
    array([[3., 0.],
           [0., 0.]])
    """

    def __init__(self, k: int) -> None:
        super().__init__(IndBallL0(k))

    k = forwarded("k")


class IndBallNuclear(SingularValueLift):
    """The ball of the nuclear norm, Σ σᵢ(X) ≤ radius.

    Parameters
    ----------
    radius : float, default 1.0
        Non-negative.

    Notes
    -----
    Cost: a partial SVD if the result has low rank, or else a full one.

    Examples
    --------
    >>> IndBallNuclear(3.0).prox([[3.0, 0.0], [0.0, 1.0]])
    array([[2.5, 0. ],
           [0. , 0.5]])
    """

    def __init__(self, radius: float = 1.0) -> None:
        super().__init__(IndBallL1(radius))

    radius = forwarded("radius")


class NegLogDet(EigenvalueLift):
    """The barrier of the positive definite matrices, −lam·log det X.

    Its gradient is −lam·X⁻¹, and its prox is that of `NegLog` on the eigenvalues.

    Parameters
    ----------
    lam : float, default 1.0
        A positive multiplier.

    Notes
    -----
    Cost: one eigendecomposition.

    Examples
    --------
    >>> NegLogDet(2.0).prox([[1.0, 0.0], [0.0, -1.0]])
    array([[2., 0.],
           [0., 1.]])
    """

    def __init__(self, lam: float = 1.0) -> None:
        super().__init__(NegLog(lam))

    lam = forwarded("lam")


class IndPSD(EigenvalueLift):
    """The positive semidefinite matrices, X = Xᵀ with λ(X) ≥ 0.

    Notes
    -----
    Cost: one eigendecomposition.

    Examples
    --------
    >>> IndPSD().prox([[4.0, 0.0], [0.0, -1.0]])
    array([[4., 0.],
           [0., 0.]])
    """

    def __init__(self) -> None:
        super().__init__(IndNonnegative())
