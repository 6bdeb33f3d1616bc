"""Half-spaces, and the solutions of linear equations."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _limits, _scalars
from proxfast._inputs._arrays import FLOAT64, DType, Shape
from proxfast._native._simd import euclidean_norm
from proxfast.functions._compiled import (
    Indicator,
)
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._sets import AffineSetKernel, PlaneKernel
from proxfast.functions._matrix_function import (
    MatrixFunction,
    as_real,
    checked_matrix,
    response_for,
    thin_svd,
)


class Plane(Indicator):
    """A set that the hyperplane a·x = b defines."""

    _one_sided: bool

    def __init__(self, a: ArrayLike, b: float = 0.0) -> None:
        self.a = self._per_entry(a, "a")
        self.b = _scalars.signed_number(b, "b")
        normal = self.a.astype(FLOAT64)
        length = euclidean_norm(normal)
        if self.shape is None or length == 0:
            raise ValueError("a must be an array with a non-zero entry")
        self._normal, self._offset = normal / length, self.b / length

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        return PlaneKernel(shape, dtype, self._normal, self._offset, self._one_sided)


class IndHalfspace(Plane):
    """The half-space a·x ≤ b.

    Parameters
    ----------
    a : array_like
        The outward normal, in the shape of x.
    b : float, default 0.0
        The bound.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndHalfspace([0, 2], 2).prox([5.0, 3.0])
    array([5., 1.])
    """

    _one_sided = True


class IndHyperplane(Plane):
    """The hyperplane a·x = b.

    Parameters
    ----------
    a : array_like
        The normal, in the shape of x.
    b : float, default 0.0
        The level.

    Notes
    -----
    Cost: O(n).

    Examples
    --------
    >>> IndHyperplane([0, 2], 2).prox([5.0, -3.0])
    array([5., 1.])
    """

    _one_sided = False


class IndAffine(MatrixFunction):
    """The solutions of Ax = b.

    Equations may repeat or depend on others. Having no solution is a ValueError.

    Parameters
    ----------
    A : array_like, sparse matrix, or SciPy or PyLops operator, shape (m, n)
        Real or complex.
    b : array_like, shape (m,) or (m, k)
        With k columns, x has shape (n, k).

    Notes
    -----
    Dense equations are replaced by orthonormal ones. The others are never densified:
    their projection runs conjugate gradients to rounding, which takes one step if the
    rows are orthonormal.

    Cost: one SVD, then O(n·m).

    Examples
    --------
    >>> IndAffine([[1, 1, 0]], [2]).prox([0.0, 0.0, 7.0]).round(12)
    array([1., 1., 7.])
    """

    is_indicator = True

    def __init__(self, A: Any, b: ArrayLike) -> None:
        A = checked_matrix(A, "A")
        if isinstance(A, np.ndarray):
            _limits.require_lapack(A.shape)
            _limits.require_memory(24 * A.size, "the SVD of A, of shape {},", A.shape)
        b = response_for(A, _arrays.number_array(b, "b"), "A", "b")
        b = _arrays.finite_array(b, "b")
        self.shape = (A.shape[1], *b.shape[1:])
        given = _arrays.precision(A.dtype, b.dtype)
        # Orthonormal rows are needed to the precision of the arithmetic.
        self.dtype = _arrays.double_dtype(given)
        self._keep_matrix(A, "A")
        self._b = b.astype(self.dtype)
        self._orthonormal = isinstance(A, np.ndarray)
        if self._orthonormal or sp.issparse(A):
            self._equilibrate()
        if self._orthonormal:
            self._orthonormalise(float(np.finfo(given).eps))
        self.dtype = given

    def __repr__(self) -> str:
        return f"{type(self).__name__}(x: {self.shape})"

    def _equilibrate(self) -> None:
        """Scale the equations alike, so that their units do not decide the rank."""
        sizes = _arrays.dense(abs(self._X).max(axis=1)).ravel()
        factors = 1 / np.where(sizes > 0, sizes, 1)
        self._keep_matrix(self._X * factors[:, None], "A")
        self._b = np.ascontiguousarray((self._b.T * factors).T)

    def _orthonormalise(self, eps: float) -> None:
        share = eps * max(self._X.shape)
        U, s, Vt = thin_svd(self._X, share)
        noise, rank = share * s[0], max(1, np.count_nonzero(s))
        U, s, Vt = U[:, :rank], s[:rank], Vt[:rank] * (s[0] > 0)
        along = U.conj().T @ self._b * (s[0] > 0)
        level = np.ascontiguousarray((along.T / np.where(s > 0, s, 1)).T)
        if euclidean_norm(self._b - U @ along) > 100 * noise * euclidean_norm(level):
            raise ValueError("the set is empty: A @ x = b has no solution")
        self._keep_matrix(Vt, "A")
        self._b = level

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        double = _arrays.double_dtype(dtype)
        A = self._map_for(shape, double)
        scale = (
            1
            if self._orthonormal
            else math.sqrt(self._once(self._lanczos, double) or 1)
        )
        b = as_real(self._b, double, A.rows)
        return AffineSetKernel(shape, dtype, A, b, scale, self._orthonormal)
