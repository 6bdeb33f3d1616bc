"""Polynomials of degree at most two."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _limits
from proxfast._inputs._arrays import FLOAT64, Array, DType, Shape
from proxfast._linear_maps._maps import DenseMap, largest_eigenvalue
from proxfast._native._simd import euclidean_norm
from proxfast.functions._compiled import CompiledFunction, spread
from proxfast.functions._function import Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._quadratic import QuadraticKernel
from proxfast.functions._kernels._rules import AdjustedKernel, ZeroKernel
from proxfast.functions._matrix_function import (
    MatrixFunction,
    checked_matrix,
    graded_order,
    is_operator,
    response_for,
)


class Zero(CompiledFunction):
    """The constant, 0.

    It fills a term that a solver has and a problem has not.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> Zero().value_and_prox([1.0, 2.0])
    (0.0, array([1., 2.]))
    """

    is_indicator = True
    _offers = ("value", "gradient", "prox")
    _takes_complex = True

    def lipschitz(self) -> float:
        """Return zero, as the gradient is constant."""
        return 0.0

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return ZeroKernel(shape, dtype)


class Linear(Zero):
    """The linear function, Σ cᵢ·xᵢ.

    Its prox is v − step·c. For complex data it is the real part of Σ conj(cᵢ)·xᵢ.

    Parameters
    ----------
    c : float or array_like
        One slope for all entries, or one each.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> Linear([1.0, -2.0]).prox([0.0, 0.0], 0.5)
    array([-0.5,  1. ])
    """

    is_indicator = False
    _symmetry = Symmetry.PERMUTATIONS

    def __init__(self, c: ArrayLike) -> None:
        self.c = self._per_entry(c, "c")

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        slope = spread(self.c, shape, dtype)
        return AdjustedKernel(ZeroKernel(shape, dtype), slope=slope)


class Quadratic(MatrixFunction):
    """The convex quadratic, xᵀQx/2 + qᵀx.

    Its gradient is Qx + q, and its prox solves (I + step·Q) x = v − step·q.

    Parameters
    ----------
    Q : array_like, sparse matrix or operator, shape (n, n)
        Positive semidefinite, which is checked if it is dense. Only its symmetric part
        counts; an operator must be symmetric.
    q : array_like, shape (n,) or (n, k), optional
        Zeros by default. With k columns, x has them too and the k values are summed.

    Notes
    -----
    The prox of a sparse Q or an operator runs conjugate gradients to rounding.

    Cost: one eigendecomposition, then O(n²).

    Examples
    --------
    >>> Quadratic([[2, 0], [0, 4]], [1, 1]).value_and_gradient([1, 1])
    (5.0, array([3., 5.]))
    """

    shape: Shape
    _offers = ("value", "gradient", "prox")
    _takes_complex = False

    def __init__(self, Q: Any, q: ArrayLike | None = None) -> None:
        Q = checked_matrix(Q, "Q", real=True)
        if Q.shape[0] != Q.shape[1]:
            raise ValueError(f"Q must be square, but has shape {Q.shape}")
        if isinstance(Q, np.ndarray):
            _limits.require_memory(12 * Q.size, "checking a Q of shape {}", Q.shape)
        q = np.zeros(Q.shape[0], np.float32) if q is None else q
        self._q = response_for(Q, _arrays.float_array(q, "q"), "Q", "q").copy()
        self.shape = self._q.shape
        self.dtype = _arrays.precision(Q.dtype, self._q.dtype)
        self._keep_matrix(Q, "Q")
        if not is_operator(Q):
            self._keep_matrix(self._X / 2 + self._X.T / 2, "Q")
            if not _may_be_semidefinite(self._X):
                raise ValueError("Q must be positive semidefinite")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(x: {self.shape})"

    def lipschitz(self) -> float:
        """Return the largest eigenvalue of Q, by Lanczos, cached."""
        return self._once(self._top_eigenvalue, self.dtype)

    def _top_eigenvalue(self, dtype: DType) -> float:
        return largest_eigenvalue(self._once(self._map, dtype), is_gram=True)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        Q, c = self._once(self._map, dtype), -self._q.astype(dtype)
        return QuadraticKernel(
            shape, dtype, Q.columns, lambda: self._once(self._spectrum, dtype), Q, c
        )

    def _spectrum(self, dtype: DType) -> tuple[DenseMap, Array, Array] | None:
        Q = self._once(self._map, dtype)
        if not isinstance(Q, DenseMap):
            return None
        _limits.require_lapack(Q.array.shape, squares=2)
        if (order := graded_order(Q.array.diagonal())) is None:
            values, vectors = scipy.linalg.eigh(
                Q.array, driver="evd", check_finite=False
            )
        else:
            graded = Q.array[np.ix_(order, order)].astype(FLOAT64)
            values, vectors = scipy.linalg.eigh(graded, driver="ev", check_finite=False)
            vectors = vectors[np.argsort(order)].astype(Q.dtype)
        V = DenseMap(np.ascontiguousarray(vectors))
        pull = V.product(-self._q.astype(dtype), transpose=True)
        return V, np.maximum(values, 0, dtype=FLOAT64), pull.astype(FLOAT64)


def _may_be_semidefinite(Q: Any) -> bool:
    """Test a dense Q to rounding, and of a sparse one the diagonal."""
    if _arrays.is_sparse(Q):
        return bool(Q.diagonal().min() >= 0)
    noise = 10 * len(Q) * np.finfo(Q.dtype).eps * euclidean_norm(Q)
    try:
        scipy.linalg.cholesky(Q + (noise or 1) * np.eye(len(Q)), check_finite=False)
    except scipy.linalg.LinAlgError:
        return False
    return True
