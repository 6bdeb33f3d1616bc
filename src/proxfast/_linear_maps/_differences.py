"""Finite differences as a linear operator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast._linear_maps._maps import DifferenceMap, LinearMap, TransposedMap


class Differences:
    """The forward differences of an array, (Dx)[…, j] = diff(x, order, axes[j]).

    Dx has the shape of x and one more axis, which holds a point's differences.
    Those that would pass the border are zero. So `AlongAxis(NormL2())` of Dx is the
    isotropic total variation, and `NormL1()` of it the anisotropic one.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of x.
    order : int, default 1
        How many times to difference along each axis.
    axes : int or tuple of int, optional
        The axes to difference along, all by default.

    Attributes
    ----------
    input_shape, output_shape : tuple of int
        The shapes of x and Dx.
    shape : tuple of int
        The shape of D as a matrix, which multiplies x flattened in C order.
    norm_bound : float
        An upper bound on ‖D‖₂, which is attained if `order` is 1.
    dtype : dtype
        float64, in which SciPy's solvers then work. A product or a solve has the
        precision of the other data, and is complex if they are.

    Notes
    -----
    `D @ x` takes an array of `input_shape`, a flat vector or a matrix of such columns,
    and answers in kind. `D.T` and `D.H` do the same from `output_shape`. SciPy's
    iterative solvers and `aslinearoperator` accept all three.

    Examples
    --------
    >>> D = Differences((2, 2))
    >>> (D @ [[0, 1], [4, 9]]).tolist()
    [[[4.0, 1.0], [8.0, 0.0]], [[0.0, 5.0], [0.0, 0.0]]]
    >>> D.shape, round(D.norm_bound, 6)
    ((8, 4), 2.0)
    """

    dtype = FLOAT64

    def __init__(
        self,
        shape: int | Sequence[int],
        order: int = 1,
        axes: int | Sequence[int] | None = None,
    ) -> None:
        sides: Any = shape if np.ndim(shape) else [shape]
        self._sides = tuple(_scalars.count(n, "each side of shape", 1) for n in sides)
        self._order = _scalars.count(order, "order", 1)
        ndim = len(self._sides)
        chosen: Any = range(ndim) if axes is None else axes
        self._axes = normalize_axis_tuple(chosen, ndim, "axes")
        if not self._axes:
            raise ValueError("there must be at least one axis to difference along")

    def __repr__(self) -> str:
        return f"Differences({self._sides}, order={self._order}, axes={self._axes})"

    @property
    def input_shape(self) -> Shape:
        """The shape of x."""
        return self._sides

    @property
    def output_shape(self) -> Shape:
        """The shape of Dx."""
        return (*self._sides, len(self._axes))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of D as a matrix."""
        return math.prod(self.output_shape), math.prod(self._sides)

    @property
    def norm_bound(self) -> float:
        """An upper bound on ‖D‖₂."""
        # First differences of n points have norm 2·cos(π/2n), and of fewer points less.
        lengths = [n for a in self._axes if (n := self._sides[a]) > self._order]
        norms = [(2 * math.cos(math.pi / (2 * n))) ** self._order for n in lengths]
        return math.hypot(*norms) * (1 + 4 * self._order * _arrays.EPS)

    @property
    def T(self) -> "Adjoint":
        """The transpose, which is also `H`."""
        return Adjoint(self)

    H = T

    def matvec(self, x: ArrayLike) -> Array:
        """Return Dx."""
        return self._product(x, transpose=False)

    def rmatvec(self, x: ArrayLike) -> Array:
        """Return Dᵀx."""
        return self._product(x, transpose=True)

    matmat, rmatmat = matvec, rmatvec

    def __matmul__(self, x: ArrayLike) -> Array:
        return self.matvec(x)

    def _map(self, dtype: DType) -> LinearMap:
        """Return the compiled map in a real precision."""
        return DifferenceMap(self._sides, self._order, self._axes, dtype)

    def _product(self, values: ArrayLike, transpose: bool) -> Array:
        x = _arrays.number_array(values, "x")
        way = -1 if transpose else 1
        source, target = (self.input_shape, self.output_shape)[::way]
        rows, columns = self.shape[::way]
        if x.shape != source:
            if x.ndim > 2 or x.shape[:1] != (columns,):
                raise ValueError(
                    f"x must have shape {source}, or be a vector or matrix of "
                    f"{columns} rows, but has shape {x.shape}"
                )
            target = (rows, *x.shape[1:])
        elif x.ndim == 1:  # A signal is also a flat vector, as SciPy expects.
            target = (rows,)
        dtype = _arrays.precision(x.dtype)
        real = _arrays.real_dtype(dtype)
        block = _arrays.contiguous(x, dtype).view(real).reshape(columns, -1)
        return self._map(real).product(block, transpose).view(dtype).reshape(target)


class Adjoint:
    """The transpose of `Differences`."""

    def __init__(self, D: Differences) -> None:
        self.T = self.H = D
        self.shape, self.dtype, self.norm_bound = D.shape[::-1], D.dtype, D.norm_bound

    def __repr__(self) -> str:
        return f"{self.T!r}.T"

    def matvec(self, x: ArrayLike) -> Array:
        return self.T.rmatvec(x)

    def rmatvec(self, x: ArrayLike) -> Array:
        return self.T.matvec(x)

    matmat, rmatmat, __matmul__ = matvec, rmatvec, matvec

    def _map(self, dtype: DType) -> LinearMap:
        return TransposedMap(self.T._map(dtype))
