"""The least-squares loss, and what it computes once from X."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._input import FLOAT32, FLOAT64, Array, DType, Shape
from proxfast._matrix._gram_columns import GramColumns
from proxfast._matrix._lanczos import largest_eigenvalue
from proxfast._matrix._maps import DenseMap, LinearMap, OperatorMap, SparseMap
from proxfast.functions._function import CompiledFunction
from proxfast.functions._kernel import Kernel
from proxfast.functions._least_squares_kernel import LeastSquaresKernel

T = TypeVar("T")

# Up to this side, a Gram matrix costs less than the passes that Lanczos would make.
GRAM_SIDE_LIMIT = 3000
# The SVD comes from the Gram matrix while eps·cond(X)² is below this.
GRAM_ERROR_LIMIT = {FLOAT64: 1e-11, FLOAT32: 1e-5}


class LeastSquaresLoss(CompiledFunction):
    """The loss ½‖y − Xx‖², both smooth and proximable.

    Its gradient is Xᵀ(Xx − y), and its prox solves (I + step·XᵀX) x = v + step·Xᵀy.

    Parameters
    ----------
    X : array_like, sparse matrix or LinearOperator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        With k columns, x has shape (p, k) and the loss sums over the k problems.

    Notes
    -----
    For dense X the prox uses a thin SVD, made once and good for every step. Its
    factors come from the smaller Gram matrix when eps·cond(X)² is below 1e-11 (1e-5
    in float32). Sparse matrices and operators are never densified: their prox runs
    conjugate gradients to rounding.

    Examples
    --------
    >>> f = LeastSquaresLoss([[1, 0], [0, 2]], [3, 4])
    >>> f.value_and_gradient([0, 0])
    (12.5, array([-3., -8.]))
    """

    shape: Shape
    dtype: DType

    def __init__(self, X: Any, y: ArrayLike) -> None:
        is_operator = hasattr(X, "matvec")
        if not (is_operator or sp.issparse(X)):
            X = _input.real_array(X, "X")
        elif np.dtype(X.dtype).kind not in "fiub":
            raise TypeError(f"X must hold real numbers, not {X.dtype}")
        _input.require_matrix_shape(X.shape, "X")
        y = _input.real_array(y, "y")
        if y.ndim not in (1, 2) or len(y) != X.shape[0] or y.size == 0:
            raise ValueError(
                f"y must be a vector or matrix with the {X.shape[0]} rows of X, "
                f"but has shape {y.shape}"
            )
        self.shape = (X.shape[1], *y.shape[1:])
        self.dtype = _input.precision(np.dtype(X.dtype), y.dtype)
        self._y = _input.float_array(y, "y", self.dtype).copy()
        if sp.issparse(X):
            X = _input.sparse_columns(X, "X", self.dtype)
            _input.require_finite(X.data, "X.data")
        elif not is_operator:
            X = _input.contiguous(X, self.dtype, any_order=True)
            _input.require_finite(X, "X")
        self._X = X
        self._reset_cache()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(X: {self._X.shape}, y: {self._y.shape})"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_cache", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_cache()

    def lipschitz(self) -> float:
        """Return ‖X‖₂², the Lipschitz constant of the gradient, by Lanczos, cached."""
        return self._once(self._lanczos, self.dtype)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        X = self._once(self._map, dtype)
        gram: LinearMap | None = None
        y = self._y.astype(dtype, copy=False)
        if repeated and X.rows >= X.columns and _has_cheap_gram(X):
            gram = self._once(self._gram, dtype)
        elif repeated and isinstance(X, DenseMap) and y.size == X.rows:
            gram = GramColumns(X)
        Xty = None if gram is None else X.product(y, transpose=True)
        return LeastSquaresKernel(
            shape, X, y, lambda: self._once(self._spectrum, dtype), gram, Xty
        )

    def _reset_cache(self) -> None:
        self._cache: dict[tuple[str, DType], Any] = {}
        self._lock = threading.RLock()

    def _once(self, make: Callable[[DType], T], dtype: DType) -> T:
        """Return make(dtype), which only the first thread to ask computes."""
        key = make.__name__, dtype
        if key not in self._cache:
            with self._lock:
                if key not in self._cache:
                    self._cache[key] = make(dtype)
        made: T = self._cache[key]
        return made

    def _map(self, dtype: DType) -> LinearMap:
        if isinstance(self._X, np.ndarray):
            return DenseMap(_input.contiguous(self._X, dtype, any_order=True))
        if sp.issparse(self._X):
            return SparseMap(self._X, dtype)
        return OperatorMap(self._X, dtype)

    def _gram(self, dtype: DType) -> DenseMap:
        X = self._once(self._map, dtype)
        assert isinstance(X, DenseMap)
        return X.smaller_gram()

    def _lanczos(self, dtype: DType) -> float:
        X = self._once(self._map, dtype)
        if _has_cheap_gram(X):
            X = self._once(self._gram, dtype)
            estimate = largest_eigenvalue(X, is_gram=True)
        else:
            estimate = largest_eigenvalue(X, is_gram=False)
        if not math.isfinite(estimate):
            raise ValueError(f"products with X are not finite in {dtype}")
        return estimate

    def _spectrum(self, dtype: DType) -> tuple[DenseMap, Array, Array] | None:
        """Return V, s² and s·Uᵀy from the thin SVD X = U·diag(s)·Vᵀ, if X is dense."""
        X = self._once(self._map, dtype)
        if not isinstance(X, DenseMap):
            return None
        y = self._y.astype(dtype, copy=False)
        gram = self._once(self._gram, dtype).array
        _input.require_finite(gram, "the Gram matrix of X")
        squares, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
        eps = np.finfo(dtype).eps
        if eps * squares[-1] >= GRAM_ERROR_LIMIT[dtype] * squares[0]:
            U, s, Vt = scipy.linalg.svd(
                X.array, full_matrices=False, check_finite=False
            )
            # Noise in place of a zero would let a long step move in the null space.
            s[s <= eps * math.sqrt(max(X.array.shape)) * s[0]] = 0
            V, squares = DenseMap(np.ascontiguousarray(Vt.T)), s.astype(FLOAT64) ** 2
            pull = (s * DenseMap(U).product(y, transpose=True).T).T
        else:
            if X.rows < X.columns:
                scaled = np.ascontiguousarray(vectors / np.sqrt(squares))
                vectors = X.product(scaled, transpose=True)
            V = DenseMap(np.ascontiguousarray(vectors))
            pull = V.product(X.product(y, transpose=True), transpose=True)
        return V, squares.astype(FLOAT64), _input.contiguous(pull, FLOAT64)


def _has_cheap_gram(X: LinearMap) -> bool:
    return isinstance(X, DenseMap) and min(X.rows, X.columns) <= GRAM_SIDE_LIMIT
