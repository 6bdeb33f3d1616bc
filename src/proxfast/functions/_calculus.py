"""Rules that scale a function, or add to it."""

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._compiled import Rule, spread
from proxfast.functions._composition import Translate
from proxfast.functions._function import Function, Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import AdjustedKernel, SumKernel, ZeroKernel
from proxfast.functions._norms import SquaredNormL2
from proxfast.functions._quadratic import Linear, Zero


class Scale(Rule):
    """A multiple of a function, factor·f(x). Write it ``factor * f``.

    Its prox is that of f at factor·step. A set stays the same set.

    Parameters
    ----------
    function : Function
        f, whose abilities are kept.
    factor : float
        Non-negative.

    Notes
    -----
    Cost: that of f.

    Examples
    --------
    >>> import proxfast as pf
    >>> (2 * pf.NormL1()).prox([3.0, -1.0])
    array([1., 0.])
    """

    def __init__(self, function: Function, factor: float) -> None:
        self._build_on(function)
        self.function, self.factor = function, _scalars.number(factor, "factor")

    def lipschitz(self) -> float | None:
        """Return factor times the function's constant, if it has one."""
        constant = self.function.lipschitz()
        return None if constant is None else self.factor * constant

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential at x."""
        factor = self.factor or float(self.is_indicator)
        if factor == 0:
            return Zero().subgradient_distance(x, v)
        return factor * self.function.subgradient_distance(x, np.divide(v, factor))

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype, repeated)
        if self.is_indicator:
            return inner
        if self.factor == 0:
            return ZeroKernel(shape, dtype)
        return AdjustedKernel(inner, factor=self.factor)


class Tilt(Rule):
    """A function plus a linear one, f(x) + Σ cᵢ·xᵢ + constant.

    Its prox is that of f at v − step·c.

    Parameters
    ----------
    function : Function
        f, whose abilities are kept.
    c : float or array_like
        One slope for all entries, or one each.
    constant : float, default 0.0
        Added to the value.

    Notes
    -----
    Cost: that of f.

    Examples
    --------
    >>> import proxfast as pf
    >>> Tilt(pf.IndNonnegative(), [1.0, -1.0]).prox([0.5, 0.5])
    array([0. , 1.5])
    """

    def __init__(self, function: Function, c: ArrayLike, constant: float = 0.0) -> None:
        self._build_on(function)
        self.function, self.c = function, self._per_entry(c, "c")
        self.constant = _scalars.signed_number(constant, "constant")
        self.is_indicator = False
        if self.c.any():
            self._symmetry = min(self._symmetry, Symmetry.PERMUTATIONS)

    def lipschitz(self) -> float | None:
        """Return the function's own constant."""
        return self.function.lipschitz()

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential at x."""
        return self.function.subgradient_distance(x, v - self.c)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype, repeated)
        slope = spread(self.c, shape, dtype)
        return AdjustedKernel(inner, slope=slope, constant=self.constant)


class Regularize(Rule):
    """A function plus a squared distance, f(x) + (rho/2)·‖x − center‖².

    With s = 1/(1 + step·rho), its prox is that of f at s·(v + step·rho·center), with
    the step s·step.

    Parameters
    ----------
    function : Function
        f, whose abilities are kept.
    rho : float, default 1.0
        Non-negative.
    center : float or array_like, optional
        The origin by default.

    Notes
    -----
    Cost: that of f.

    Examples
    --------
    >>> import proxfast as pf
    >>> Regularize(pf.NormL1(), 1.0).prox([3.0, -0.5])
    array([1., 0.])
    """

    def __init__(
        self, function: Function, rho: float = 1.0, center: ArrayLike | None = None
    ) -> None:
        self._build_on(function)
        self.function, self.rho = function, _scalars.number(rho, "rho")
        self.center = None if center is None else self._per_entry(center, "center")
        self.is_indicator = False
        if center is not None:
            self._symmetry = min(self._symmetry, Symmetry.PERMUTATIONS)

    def lipschitz(self) -> float | None:
        """Return rho plus the function's constant, if it has one."""
        constant = self.function.lipschitz()
        return None if constant is None else constant + self.rho

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential at x."""
        away = np.subtract(x, 0 if self.center is None else self.center)
        return self.function.subgradient_distance(x, v - self.rho * away)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype, repeated)
        centre = None if self.center is None else spread(self.center, shape, dtype)
        return AdjustedKernel(inner, rho=self.rho, centre=centre)


class Sum(Rule):
    """The sum of two functions, f(x) + g(x). Write it ``f + g``.

    It has a value or a gradient if both terms have. It has no prox, except that
    ``f + g`` gives a `Tilt` if a term is `Linear`, and a `Regularize` if it is
    `SquaredNormL2` or a `Translate` of that.

    Parameters
    ----------
    first, second : Function
        The terms.

    Notes
    -----
    Cost: that of f and g.

    Examples
    --------
    >>> import proxfast as pf
    >>> (pf.Huber() + pf.NegLog()).gradient([0.5, 2.0])
    array([-1.5,  0.5])
    """

    _why_no_prox = "davis_yin and admm take the terms of a sum apart"

    def __init__(self, first: Function, second: Function) -> None:
        self._build_on(first, second)
        self._withdraw("prox")
        self.first, self.second = first, second

    def lipschitz(self) -> float | None:
        """Return the sum of the terms' constants, if both have one."""
        first, second = self.first.lipschitz(), self.second.lipschitz()
        return None if first is None or second is None else first + second

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return SumKernel(
            self.first._kernel(shape, dtype, repeated),
            self.second._kernel(shape, dtype, repeated),
        )


def add(first: Function, second: Function) -> Function:
    """Return first + second, with a prox if one term is simple enough to keep it."""
    return _absorb(first, second) or _absorb(second, first) or Sum(first, second)


def _absorb(kept: Function, term: Function, factor: float = 1.0) -> Function | None:
    """Return kept + factor·term, if the term is linear or a round quadratic."""
    if type(term) is Zero:
        return kept
    if type(term) is Linear:
        return Tilt(kept, factor * term.c)
    if type(term) is SquaredNormL2:
        return Regularize(kept, factor * term.lam)
    if type(term) is Translate and type(term.function) is SquaredNormL2:
        return Regularize(kept, factor * term.function.lam, term.b)
    if type(term) is Scale:
        return _absorb(kept, term.function, factor * term.factor)
    if type(term) is Tilt and (inner := _absorb(kept, term.function, factor)):
        return Tilt(inner, factor * term.c, factor * term.constant)
    if type(term) is Regularize and (inner := _absorb(kept, term.function, factor)):
        return Regularize(inner, factor * term.rho, term.center)
    return None
