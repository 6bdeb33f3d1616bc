"""Rules that go through a function's prox: its conjugate, envelope and distance."""

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._compiled import Rule
from proxfast.functions._function import Function
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import (
    ConjugateKernel,
    DistanceKernel,
    EnvelopeKernel,
    RadialEnvelopeKernel,
)
from proxfast.functions._norms import NormL2


class ProxRule(Rule):
    """A rule that needs the prox of one function."""

    def _build_on_prox(self, function: Function) -> None:
        self._build_on(function)
        if not function.has_prox:
            raise TypeError(
                f"{type(self).__name__} needs a prox, "
                f"and {type(function).__name__} has none"
            )
        self.function, self.is_indicator = function, False


class Conjugate(ProxRule):
    """The convex conjugate, sup over z of ⟨x, z⟩ − f(z).

    It has only a prox, by Moreau's identity: v − step·prox_{f/step}(v/step).
    Where the result is far smaller than v, it is refined until it has lost the
    rounding of v.

    Parameters
    ----------
    function : Function
        A convex f with a prox.

    Notes
    -----
    Cost: that of f, and a few times that where v is huge.

    Examples
    --------
    >>> import proxfast as pf
    >>> Conjugate(pf.NormL1(2.0)).prox([3.0, -1.0])
    array([ 2., -1.])
    """

    def __init__(self, function: Function) -> None:
        self._build_on_prox(function)
        if not function.is_convex:
            raise TypeError(
                f"Conjugate needs a convex function, and {type(function).__name__} "
                "is not one"
            )
        self._offers = ("prox",)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return ConjugateKernel(self.function._kernel(shape, dtype))


class MoreauEnvelope(ProxRule):
    """The smoothed function, min over z of f(z) + ‖x − z‖²/(2·smoothing).

    If f is convex, its gradient is (x − prox_{smoothing·f}(x)) / smoothing. The
    envelope of a set is the squared distance from it, over 2·smoothing.

    Parameters
    ----------
    function : Function
        An f with a prox.
    smoothing : float, default 1.0
        Positive.

    Notes
    -----
    Cost: that of f's prox.

    Examples
    --------
    >>> import proxfast as pf
    >>> MoreauEnvelope(pf.NormL1()).value_and_gradient([0.5, 3.0])
    (2.625, array([0.5, 1. ]))
    """

    def __init__(self, function: Function, smoothing: float = 1.0) -> None:
        self._build_on_prox(function)
        self.smoothing = _scalars.number(smoothing, "smoothing", positive=True)
        if function.is_convex:
            self._offers += ("gradient",)
        else:
            self._withdraw("gradient")

    def lipschitz(self) -> float | None:
        """Return 1/smoothing, if there is a gradient."""
        return 1 / self.smoothing if self.has_gradient else None

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype)
        # A set's gradient is the distance from it, which is no surer than x itself.
        conjugate = None if self.function.is_indicator else ConjugateKernel(inner)
        if type(self.function) is NormL2 and not self.function._is_customised():
            lam = self.function.lam
            return RadialEnvelopeKernel(inner, self.smoothing, conjugate, lam)
        return EnvelopeKernel(inner, self.smoothing, conjugate)


class Distance(ProxRule):
    """The distance from a set, lam·min over z in it of ‖x − z‖₂.

    Its prox moves v by step·lam towards its projection, and stops there.

    Parameters
    ----------
    function : Function
        A set. Your own must say ``is_indicator = True``.
    lam : float, default 1.0
        A non-negative multiplier.

    Notes
    -----
    Cost: that of the projection.

    Examples
    --------
    >>> import proxfast as pf
    >>> Distance(pf.IndNonnegative()).value_and_prox([2.0, -4.0])
    (3.0, array([ 2., -3.]))
    """

    def __init__(self, function: Function, lam: float = 1.0) -> None:
        self._build_on_prox(function)
        if not function.is_indicator:
            raise TypeError(
                f"Distance needs a set, and {type(function).__name__} does not say "
                "is_indicator = True"
            )
        self.lam = _scalars.number(lam, "lam")
        self._offers = ("value", "prox")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return DistanceKernel(self.function._kernel(shape, dtype), self.lam)
