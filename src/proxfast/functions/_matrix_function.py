"""What functions of a matrix share: its checks, its maps and its norm."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from proxfast._inputs import _arrays, _limits, _scalars, _sparse
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array, DType, Shape
from proxfast._linear_maps._differences import Adjoint, Differences
from proxfast._linear_maps._maps import (
    DenseMap,
    LinearMap,
    OperatorMap,
    SparseMap,
    largest_eigenvalue,
)
from proxfast._native._simd import euclidean_norm
from proxfast.functions._compiled import CompiledFunction
from proxfast.functions._function import Symmetry

T = TypeVar("T")

# Up to this side, a Gram matrix costs less than the passes that Lanczos would make.
GRAM_SIDE_LIMIT = 3000
# Random products that size up an operator's columns.
PROBES = 12
# A bound on a norm is of no use if it is this many times what one probe finds.
LOOSE = 4


def is_operator(X: Any) -> bool:
    """Return whether X is known only by its products."""
    return hasattr(X, "matvec")


def checked_matrix(X: Any, name: str, *, real: bool = False) -> Any:
    """Return an array, a sparse matrix or an operator that holds numbers."""
    if not (is_operator(X) or sp.issparse(X)):
        X = _arrays.number_array(X, name, real=real)
    else:
        _arrays.number_array(np.empty(0, X.dtype), name, real=real)
    _arrays.require_matrix_shape(X.shape, name)
    _limits.require_blas(_real_parts(X.dtype) * max(X.shape), name, X.shape)
    return X


def entry_dtype(X: Any) -> DType:
    """Return the dtype that X brings to a solve. Differences are exact in any."""
    return FLOAT32 if isinstance(X, Differences | Adjoint) else np.dtype(X.dtype)


def response_for(X: Any, y: Array, X_name: str, y_name: str) -> Array:
    """Return y if it is a vector or a matrix with the rows of X."""
    if y.ndim not in (1, 2) or len(y) != X.shape[0] or y.size == 0:
        raise ValueError(
            f"{y_name} must be a vector or matrix with the {X.shape[0]} rows of "
            f"{X_name}, but has shape {y.shape}"
        )
    _limits.require_blas(_real_parts(y.dtype) * y.size // len(y), y_name, y.shape)
    return y


def _real_parts(dtype: DType) -> int:
    """Return how many numbers BLAS sees in one entry."""
    return 2 if np.dtype(dtype).kind == "c" else 1


def as_real(values: Array, dtype: DType, rows: int) -> Array:
    """Return C-ordered values in `dtype`, as the real matrix that a map sees."""
    real = values.astype(dtype, copy=False).view(_arrays.real_dtype(dtype))
    return real.reshape(rows, -1)


def has_cheap_gram(X: LinearMap) -> bool:
    """Return whether the smaller Gram matrix of X is worth forming."""
    return isinstance(X, DenseMap) and min(X.rows, X.columns) <= GRAM_SIDE_LIMIT


def is_plausible_norm(X: LinearMap, bound: float) -> bool:
    """Return whether two products find ‖X‖₂ to be neither above nor far below this.

    The methods mend a bound that is a little low as they go. One that is far too high
    would slow them, and loosen the tests that are relative to it.
    """
    probe = np.random.default_rng(0).standard_normal(X.columns).astype(X.dtype)
    image = X.product(probe)
    if not 0 < (length := euclidean_norm(image)) < math.inf:
        return False
    gain = euclidean_norm(X.product(image / length, transpose=True))
    return 0.999 * gain <= bound <= LOOSE * gain


def column_squares(X: Any) -> Array:
    """Return the squared norm of each column; of an operator, to a small factor."""
    squares: Array
    if is_operator(X):
        rng, squares = np.random.default_rng(0), np.zeros(X.shape[1])
        for _ in range(PROBES):
            probe = rng.standard_normal(X.shape[0]).astype(_arrays.precision(X.dtype))
            squares += np.square(np.abs(X.rmatvec(probe)), dtype=FLOAT64) / PROBES
    elif _arrays.is_sparse(X):
        squares = np.ravel(abs(X).astype(FLOAT64).power(2).sum(axis=0))
    else:
        parts = (X.real, X.imag) if X.dtype.kind == "c" else (X,)
        squares = np.sum([np.einsum("ij,ij->j", A, A, dtype=FLOAT64) for A in parts], 0)
    return squares


def graded_order(squares: Array) -> Array | None:
    """Return the columns from the longest down, if they differ a hundredfold.

    In that order the QR algorithm keeps the digits of the short ones in practice,
    where divide and conquer, which is faster, loses them.
    """
    positive = squares[squares > 0]
    if positive.size and positive.max() > 1e4 * float(positive.min()):
        return np.argsort(-squares, kind="stable")
    return None


def thin_svd(X: Array, noise: float) -> tuple[Array, Array, Array]:
    """Return U, s and Vᴴ, with zeros in s for what is only a relative `noise` in X."""
    squares = column_squares(X)
    if (order := graded_order(squares)) is None:
        U, s, Vh = scipy.linalg.svd(X, full_matrices=False, check_finite=False)
        s[s <= noise * s[0]] = 0
        return U, s, Vh
    graded = X[:, order].astype(_arrays.double_dtype(X.dtype), copy=False)
    U, s, Vh = scipy.linalg.svd(
        graded, full_matrices=False, check_finite=False, lapack_driver="gesvd"
    )
    if s[-1] <= noise * s[0]:
        # A long column must not pass the others off as its rounding.
        balanced = X / np.sqrt(np.where(squares > 0, squares, 1))
        values = scipy.linalg.svdvals(balanced, check_finite=False)
        s[values <= noise * values[0]] = 0
    U, Vh = (part.astype(X.dtype, copy=False) for part in (U, Vh))
    return U, s, Vh[:, np.argsort(order)]


class MatrixFunction(CompiledFunction):
    """A function that holds a matrix, and what has been computed from it."""

    dtype: DType
    _symmetry = Symmetry.NONE
    _takes_complex = True
    # What the user, or else the operator, says that ‖X‖₂² is at most.
    _squared_bound: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_cache", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_cache()

    def _keep_matrix(self, X: Any, name: str) -> None:
        """Hold a `checked_matrix` in the function's precision, uncopied if it is so."""
        self._X, self._squared_bound = X, None
        if is_operator(X) and (bound := getattr(X, "norm_bound", None)) is not None:
            bound = _scalars.number(bound, f"{name}.norm_bound")
            self._squared_bound = bound * bound
        dtype = self.dtype if self._is_complex() else _arrays.real_dtype(self.dtype)
        if sp.issparse(X):
            X = _sparse.by_columns(_sparse.checked(X, name, dtype), dtype)
            _arrays.require_finite(X.data, f"{name}.data")
        elif not is_operator(X):
            X = _arrays.contiguous(X, dtype, any_order=True)
            _arrays.require_finite(X, name)
        self._X = X
        self._reset_cache()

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

    def _is_complex(self) -> bool:
        return np.issubdtype(self._X.dtype, np.complexfloating)

    def _map_for(self, shape: Shape, dtype: DType) -> LinearMap:
        """Return the real map that multiplies an x of this shape and dtype."""
        columns = _real_parts(dtype) * math.prod(shape) // self._X.shape[1]
        _limits.require_blas(columns, "x", shape)
        if self._is_complex() and math.prod(shape) > self._X.shape[1]:
            # Real and imaginary parts alternate within a row of x, not between rows.
            from scipy.sparse.linalg import aslinearoperator

            X = self._X if is_operator(self._X) else aslinearoperator(self._X)
            return OperatorMap(X, dtype)
        return self._once(self._map, dtype)

    def _map(self, dtype: DType) -> LinearMap:
        X, real = self._X, _arrays.real_dtype(dtype)
        if isinstance(X, Differences | Adjoint):
            return X._map(real)
        if is_operator(X):
            return OperatorMap(X, dtype if self._is_complex() else real)
        if self._is_complex():
            # On pairs of real numbers, a + bi acts as [[a, −b], [b, a]].
            kron: Any = sp.kron if sp.issparse(X) else np.kron
            turn = np.array([[0, -1], [1, 0]], real)
            X = kron(X.real, np.eye(2, dtype=real)) + kron(X.imag, turn)
            if sp.issparse(X):
                X = _sparse.by_columns(_sparse.checked(X, "X", real), real)
        if sp.issparse(X):
            return SparseMap(X, real)
        return DenseMap(_arrays.contiguous(X, real, any_order=True))

    def _gram(self, dtype: DType) -> DenseMap:
        X = self._once(self._map, dtype)
        assert isinstance(X, DenseMap)
        return X.smaller_gram()

    def _squared_norm(self) -> float:
        return self._once(self._lanczos, self.dtype)

    def _column_squares(self, dtype: DType) -> Array:
        return column_squares(self._X)

    def _lanczos(self, dtype: DType) -> float:
        X = self._once(self._map, dtype)
        bound = self._squared_bound
        if bound is not None and is_plausible_norm(X, math.sqrt(bound)):
            return bound
        if has_cheap_gram(X):
            X = self._once(self._gram, dtype)
            estimate = largest_eigenvalue(X, is_gram=True)
        else:
            rough = min(X.rows, X.columns) > GRAM_SIDE_LIMIT
            estimate = largest_eigenvalue(X, is_gram=False, rough=rough)
        if not math.isfinite(estimate):
            raise ValueError(f"products with X are not finite in {dtype}")
        return estimate
