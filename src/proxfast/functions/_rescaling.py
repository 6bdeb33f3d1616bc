"""A function in other units: how curved it is in each entry, and f(units·x).

Types are matched exactly, since a subclass may have changed what is known of them.
"""

import copy
import math
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast._native._simd import euclidean_norm
from proxfast.functions import _entrywise, _nonconvex, _smooth_losses
from proxfast.functions._balls import IndBallLinf
from proxfast.functions._calculus import Regularize, Scale, Sum, Tilt
from proxfast.functions._compiled import METHODS, Rule
from proxfast.functions._composition import Translate
from proxfast.functions._duality import Conjugate, MoreauEnvelope
from proxfast.functions._function import Function
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import RescaledKernel
from proxfast.functions._least_squares import LeastSquaresLoss
from proxfast.functions._matrix_function import MatrixFunction, as_real, is_operator
from proxfast.functions._norms import NormL1, SquaredNormL2
from proxfast.functions._quadratic import Linear, Quadratic, Zero
from proxfast.functions._separable import SeparableSum
from proxfast.functions._sets import IndBox, IndNonnegative
from proxfast.functions._structured import (
    ElasticNetPenalty,
    GroupNormL2,
    SparseGroupNorm,
)

ENTRYWISE = {
    ElasticNetPenalty,
    IndBallLinf,
    IndBox,
    IndNonnegative,
    Linear,
    NormL1,
    SquaredNormL2,
    Zero,
    _entrywise.Hinge,
    _entrywise.Huber,
    _entrywise.KLDivergence,
    _entrywise.NegEntropy,
    _entrywise.NegLog,
    _entrywise.Pinball,
    _nonconvex.LogSum,
    _nonconvex.MCP,
    _nonconvex.NormL0,
    _nonconvex.SCAD,
}
# Rules whose prox couples just the entries that their function's does.
ENTRYWISE_RULES = {Conjugate, MoreauEnvelope, Regularize, Scale, Tilt, Translate}
LOSSES = {
    LeastSquaresLoss,
    _smooth_losses.HuberLoss,
    _smooth_losses.LogisticLoss,
    _smooth_losses.PoissonLoss,
    _smooth_losses.SquaredHingeLoss,
}
# Each round of probing halves the number of digits by which a curvature is wrong.
ROUNDS, PROBES = 16, 6


class Rescaled(Rule):
    """f(units·x), in double precision. Its prox needs units that are `pooled`."""

    def __init__(self, function: Function, units: Array) -> None:
        self._build_on(function)
        self.function, self.units = function, units

    def lipschitz(self) -> float | None:
        """Return a constant only where it is tight: else backtracking does better."""
        constant = (
            self.function.lipschitz() if _kind(self.function) in ENTRYWISE else None
        )
        return constant and constant * float(self.units.max()) ** 2

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype, repeated)
        units = np.repeat(self.units, 2 if dtype.kind == "c" else 1)
        return RescaledKernel(inner, units, np.unique(units))


def rescaled(function: Any, units: Array) -> Function:
    """Return f(units·x), for units that are powers of two and so round nothing."""
    kind = _kind(function)
    if kind is Zero or np.all(units == 1):
        return function  # type: ignore[no-any-return]
    if kind is Scale:
        return Scale(rescaled(function.function, units), function.factor)
    if kind is Tilt:
        inner = rescaled(function.function, units)
        return Tilt(inner, units * function.c, function.constant)
    if kind not in (LeastSquaresLoss, Quadratic):
        return Rescaled(function, units)
    columns = units.reshape(function._X.shape[1], -1)
    if np.any(columns != columns[:, :1]):
        return Rescaled(function, units)
    twin: LeastSquaresLoss | Quadratic = copy.copy(function)
    twin.dtype, rows = _arrays.double_dtype(function.dtype), np.ones(1)
    if isinstance(twin, Quadratic):
        twin._q, rows = units * twin._q, columns[:, 0]
    twin._keep_matrix(rescaled_matrix(function._X, rows, columns[:, 0]), "X")
    return twin


def rescaled_matrix(X: Any, rows: Array, columns: Array) -> Any:
    """Return diag(rows)·X·diag(columns) in double precision, stored as X is."""
    if is_operator(X):
        return _RescaledOperator(X, rows, columns)
    if _arrays.is_sparse(X):
        left = sp.diags_array(np.broadcast_to(rows, X.shape[0]))
        return left @ X @ sp.diags_array(columns)
    scaled = X * columns
    scaled *= rows[:, None]
    return scaled


class _RescaledOperator:
    def __init__(self, X: Any, rows: Array, columns: Array) -> None:
        self.X, self.rows, self.columns, self.shape = X, rows, columns, X.shape
        self.dtype = _arrays.double_dtype(_arrays.precision(X.dtype))

    def matvec(self, x: Array) -> Array:
        return np.asarray(self.rows * self.X.matvec(self.columns * x))

    def rmatvec(self, r: Array) -> Array:
        return np.asarray(self.columns * self.X.rmatvec(self.rows * r))


def pooled(function: Any, sizes: Array) -> Array:
    """Return each entry's size, raised to the largest that the prox couples it with."""
    kind = _kind(function)
    if kind in ENTRYWISE:
        return sizes
    if kind in (LeastSquaresLoss, Quadratic):
        return pooled_by_row(sizes, function._X.shape[1])
    if kind in ENTRYWISE_RULES:
        # `rescaled` reaches a matrix only through these two rules.
        if kind in (Scale, Tilt) or not _holds_matrix(function):
            return pooled(function.function, sizes)
    elif kind in (GroupNormL2, SparseGroupNorm):
        ends, groups = function._runs.T
        codes = np.repeat(groups, np.diff(ends, prepend=0))
        rows = sizes.reshape(len(codes), -1)
        largest = np.zeros(codes.max() + 1)
        np.maximum.at(largest, codes, rows.max(axis=1))
        return np.repeat(largest[codes], rows.shape[1]).reshape(sizes.shape)
    elif kind is SeparableSum and not any(map(_holds_matrix, function.functions)):
        blocks = list(sizes)
        if function.sizes is not None:
            blocks = np.split(sizes, np.cumsum(function.sizes)[:-1])
        parts = map(pooled, function.functions, map(np.asarray, blocks))
        return np.concatenate([part.ravel() for part in parts]).reshape(sizes.shape)
    return np.full(sizes.shape, sizes.max(initial=0))


def pooled_by_row(sizes: Array, rows: int) -> Array:
    """Return the sizes, raised to the largest in each of this many rows."""
    largest = sizes.reshape(rows, -1).max(axis=1)
    return spread_by_row(largest, sizes.shape)


def spread_by_row(values: Array, shape: Shape) -> Array:
    """Return a value for each column of a matrix, for each entry that it multiplies."""
    return values.repeat(math.prod(shape) // len(values)).reshape(shape)


def column_squares_of(function: MatrixFunction, shape: Shape) -> Array:
    """Return the squared norm of the column that each entry of x multiplies."""
    return spread_by_row(
        function._once(function._column_squares, function.dtype), shape
    )


def gram_product(function: MatrixFunction, x: Array) -> Array:
    """Return AᵀAx, for the function's matrix A."""
    A = function._map_for(x.shape, x.dtype)
    image = A.product(as_real(x, x.dtype, A.columns))
    return A.product(image, transpose=True).ravel().view(x.dtype).reshape(x.shape)


def row_norms(function: MatrixFunction, weights: Array) -> Array:
    """Return about how far each entry of Ax moves, if those of x move by `weights`."""
    dtype, rng = function.dtype, np.random.default_rng(0)
    A, unit = function._map_for(weights.shape, dtype), weights.max()
    squares: Array = np.zeros(())
    for _ in range(PROBES):
        move = np.asarray(rng.standard_normal(weights.shape) * (weights / unit))
        image = A.product(as_real(move, dtype, A.columns)).ravel().view(dtype)
        squares = squares + np.square(np.abs(image), dtype=FLOAT64)
    return np.asarray(unit * np.sqrt(squares / PROBES))


def curvatures(function: Any, x: Array) -> Array | float:
    """Return the diagonal of a smooth function's Hessian near x, to a small factor."""
    kind = _kind(function)
    if kind in LOSSES:
        squares = column_squares_of(function, x.shape)
        if kind is LeastSquaresLoss:
            return squares
        # A Poisson loss has no bound, and is as curved as its mean.
        return squares * float(function._curvature or function._y.mean() or 1)
    if kind is Quadratic and not is_operator(function._X):
        return spread_by_row(np.abs(function._X.diagonal(), dtype=FLOAT64), x.shape)
    if kind in ENTRYWISE and (constant := function.lipschitz()) is not None:
        return float(constant)
    if kind is Scale:
        return float(function.factor) * curvatures(function.function, x)
    if kind is Tilt:
        return curvatures(function.function, x)
    if kind is Translate:
        return curvatures(function.function, np.asarray(x - function.b, x.dtype))
    if kind is Regularize:
        return curvatures(function.function, x) + float(function.rho)
    if kind is Sum:
        return curvatures(function.first, x) + curvatures(function.second, x)
    if kind is Rescaled:
        inner = curvatures(function.function, np.asarray(function.units * x))
        return np.asarray(function.units**2 * inner)
    return _probed_curvatures(function._kernel(x.shape, x.dtype), x)


def _probed_curvatures(kernel: Kernel, x: Array) -> Array:
    """Equilibrate the Hessian from differences of gradients, in random directions.

    This is the method of Bradley and Murray (2011). An entry whose gradient never
    changes has the curvature zero.
    """

    def gradient(point: Array) -> Array:
        out = np.full_like(x, np.nan)
        with suppress(ArithmeticError, ValueError):
            kernel.gradient_into(np.asarray(point, x.dtype), out)
        return out

    rng, slope = np.random.default_rng(0), gradient(x)
    share = longest = float(np.finfo(x.dtype).eps) ** 0.25 / math.sqrt(x.size)
    roots, curved = np.ones(x.shape), np.zeros(x.shape, bool)
    for count in range(ROUNDS):
        # A Newton step gives a length where x is still close to the origin.
        lengths = np.maximum(roots * np.abs(x), curved * np.abs(slope) / roots)
        length = share * (euclidean_norm(np.asarray(lengths)) or 1)
        squares = np.zeros(x.shape)
        for _ in range(PROBES):
            move = length * rng.uniform(-1, 1, x.shape) / roots
            turn = (gradient(x + move) - slope) / roots / length
            squares += np.abs(turn) ** 2 * (3 / PROBES)
        if not np.isfinite(squares).all():  # A probe left the domain.
            share /= 1e3
            continue
        curved = squares > 0
        # A slope that did not turn may have rounded, so it is probed further out.
        hidden = ~curved & (slope != 0) & (count < ROUNDS // 2)
        factors = np.where(curved, squares**0.25, np.where(hidden, 1e-3, 1))
        roots = roots * factors
        if factors.min() > 1 / 4 and factors.max() < 4:
            break
        share = min(10 * share, longest) if curved.any() else 1e3 * share
    return np.where(curved, roots**2, 0)


def _kind(function: Any) -> type | None:
    """Return the type of a function, unless one of its methods has been replaced."""
    return type(function) if METHODS.isdisjoint(vars(function)) else None


def _holds_matrix(function: Any) -> bool:
    if _kind(function) in ENTRYWISE_RULES:
        return _holds_matrix(function.function)
    if _kind(function) is SeparableSum:
        return any(map(_holds_matrix, function.functions))
    return _kind(function) in (LeastSquaresLoss, Quadratic)
