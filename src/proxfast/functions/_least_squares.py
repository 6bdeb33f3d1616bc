"""The least-squares loss, and the SVD that its prox uses."""

import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _limits, _scalars, _sparse
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array, DType, Shape
from proxfast._linear_maps._maps import DenseMap, GramColumns, LinearMap
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._quadratic import LeastSquaresKernel
from proxfast.functions._matrix_function import (
    MatrixFunction,
    as_real,
    checked_matrix,
    entry_dtype,
    has_cheap_gram,
    is_operator,
    response_for,
    thin_svd,
)

# The SVD comes from the Gram matrix while eps·cond(X)² is below this.
GRAM_ERROR_LIMIT = {FLOAT64: 1e-11, FLOAT32: 1e-5}


class LeastSquaresLoss(MatrixFunction):
    """The loss ½‖y − Xx‖², both smooth and proximable.

    Its gradient is Xᵀ(Xx − y), and its prox solves (I + step·XᵀX) x = v + step·Xᵀy.
    X and y may be complex, and Xᵀ is then the conjugate transpose.

    Parameters
    ----------
    X : array_like, sparse matrix, or SciPy or PyLops operator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        With k columns, x has shape (p, k) and the loss sums over the k problems.
    shape : tuple of int, optional
        The shape of an x of p entries, such as an image, which X multiplies flattened.
    real : bool, default False
        Keep x real, although X or y is complex.
    lipschitz : float, optional
        A known bound on ‖X‖₂², which saves estimating it. By default it is the square
        of an operator's ``norm_bound``, if it has one. A bound that two products show
        to be too low, or far too high, is set aside.

    Notes
    -----
    For dense X the prox uses a thin SVD, made once and good for every step. Its
    factors come from the smaller Gram matrix when eps·cond(X)² is below 1e-11 (1e-5
    in float32). Sparse matrices and operators are never densified: their prox runs
    conjugate gradients to rounding.

    Cost: one SVD, then O(p·min(n, p)).

    Examples
    --------
    >>> f = LeastSquaresLoss([[1, 0], [0, 2]], [3, 4])
    >>> f.value_and_gradient([0, 0])
    (12.5, array([-3., -8.]))
    """

    shape: Shape
    dtype: DType

    _offers = ("value", "gradient", "prox")

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        *,
        shape: Shape | None = None,
        real: bool = False,
        lipschitz: float | None = None,
    ) -> None:
        X = checked_matrix(X, "X")
        y = response_for(X, _arrays.number_array(y, "y"), "X", "y")
        self.shape = (X.shape[1], *y.shape[1:])
        if shape is not None:
            if y.ndim > 1 or math.prod(shape) != X.shape[1]:
                raise ValueError(
                    f"shape must hold the {X.shape[1]} columns of X, and y be a vector"
                )
            self.shape = np.broadcast_shapes(shape)
        if real and _arrays.precision(X.dtype, y.dtype).kind == "c":
            X, y = _real_rows(X, y)
        self.dtype = _arrays.precision(entry_dtype(X), y.dtype)
        self._y = _arrays.finite_array(y, "y", self.dtype).copy()
        self._keep_matrix(X, "X")
        if lipschitz is not None:
            self._squared_bound = _scalars.number(lipschitz, "lipschitz", positive=True)

    def lipschitz(self) -> float:
        """Return ‖X‖₂², the Lipschitz constant of the gradient, by Lanczos, cached.

        If both sides of X exceed 3,000, it may be up to 4% more.
        """
        return self._squared_norm()

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        X = self._map_for(shape, dtype)
        gram: LinearMap | None = None
        y = as_real(self._y, dtype, X.rows)
        if repeated and X.rows >= X.columns and has_cheap_gram(X):
            gram = self._once(self._gram, dtype)
        elif repeated and isinstance(X, DenseMap) and y.size == X.rows:
            gram = GramColumns(X)
        Xty = None if gram is None else X.product(y, transpose=True)
        return LeastSquaresKernel(
            shape, dtype, X, y, lambda: self._once(self._spectrum, dtype), gram, Xty
        )

    def _spectrum(self, dtype: DType) -> tuple[DenseMap, Array, Array] | None:
        """Return V, s² and s·Uᵀy from the thin SVD X = U·diag(s)·Vᵀ, if X is dense."""
        X = self._map_for(self.shape, dtype)
        if not isinstance(X, DenseMap):
            return None
        rank = min(X.rows, X.columns)
        _limits.require_lapack((rank, rank), squares=2)
        _limits.require_memory(
            max(X.columns, 4 * rank) * rank * X.dtype.itemsize,
            "the prox of a dense X of shape {}",
            self._X.shape,
        )
        y = as_real(self._y, dtype, X.rows)
        gram = self._once(self._gram, dtype).array
        _arrays.require_finite(gram, "the Gram matrix of X")
        squares, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
        eps = np.finfo(dtype).eps
        if eps * squares[-1] >= GRAM_ERROR_LIMIT[X.dtype] * squares[0]:
            _limits.require_lapack(X.array.shape)
            # Noise in place of a zero would let a long step move in the null space.
            U, s, Vt = thin_svd(X.array, float(eps) * math.sqrt(max(X.array.shape)))
            V, squares = DenseMap(np.ascontiguousarray(Vt.T)), s.astype(FLOAT64) ** 2
            pull = (s * DenseMap(U).product(y, transpose=True).T).T
        else:
            if X.rows < X.columns:
                scaled = np.ascontiguousarray(vectors / np.sqrt(squares))
                vectors = X.product(scaled, transpose=True)
            V = DenseMap(np.ascontiguousarray(vectors))
            pull = V.product(X.product(y, transpose=True), transpose=True)
        return V, squares.astype(FLOAT64), _arrays.contiguous(pull, FLOAT64)


def _real_rows(X: Any, y: Array) -> tuple[Any, Array]:
    """Return the real equations, and below them the imaginary ones."""
    y = np.concatenate([y.real, y.imag])
    if is_operator(X):
        return _RealRows(X), y
    if sp.issparse(X):
        X = _sparse.intact(X, "X")
        return sp.vstack([X.real, X.imag]), y
    return np.vstack([X.real, X.imag]), y


class _RealRows:
    """An operator on real vectors, with the real parts of its image first."""

    def __init__(self, X: Any) -> None:
        self.X, self.shape = X, (2 * X.shape[0], X.shape[1])
        self.dtype = _arrays.real_dtype(_arrays.precision(entry_dtype(X)))
        self.norm_bound = getattr(X, "norm_bound", None)

    def matvec(self, x: Array) -> Array:
        image = self.X.matvec(x)
        return np.concatenate([image.real, image.imag])

    def rmatvec(self, r: Array) -> Array:
        real, imaginary = np.split(r, 2)
        is_complex = np.issubdtype(self.X.dtype, np.complexfloating)
        pulled = self.X.rmatvec(real + 1j * imaginary if is_complex else real)
        return np.asarray(pulled).real
