"""Rules that change a function's argument by an affine map."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._linear_maps._differences import Differences
from proxfast._linear_maps._maps import LinearMap
from proxfast._native._simd import euclidean_norm
from proxfast.functions._compiled import (
    CompiledFunction,
    Rule,
    brief,
    spread,
)
from proxfast.functions._function import Function, Symmetry
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import ComposedKernel
from proxfast.functions._matrix_function import (
    MatrixFunction,
    checked_matrix,
    entry_dtype,
    is_operator,
)


class Translate(Rule):
    """A function moved by b, f(x − b).

    Its prox is b plus that of f at v − b.

    Parameters
    ----------
    function : Function
        f, whose abilities are kept.
    b : float or array_like
        One shift for all entries, or one each.

    Notes
    -----
    Cost: that of f.

    Examples
    --------
    >>> import proxfast as pf
    >>> Translate(pf.NormL1(), [1.0, 1.0]).prox([4.0, 0.5])
    array([3., 1.])
    """

    def __init__(self, function: Function, b: ArrayLike) -> None:
        self._build_on(function)
        self.function, self.b = function, self._per_entry(b, "b")
        self._shift = np.asarray(-self.b)
        self._symmetry = min(self._symmetry, Symmetry.PERMUTATIONS)

    def lipschitz(self) -> float | None:
        """Return the function's own constant."""
        return self.function.lipschitz()

    def subgradient_distance(self, x: Array, v: Array) -> Array:
        """Return the distance of each vᵢ from the subdifferential at x."""
        if self.function.is_indicator:  # x − b may round to either side of a bound.
            return super().subgradient_distance(x, v)
        return self.function.subgradient_distance(x - self.b, v)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner = self.function._kernel(shape, dtype, repeated)
        shift = spread(self._shift, shape, dtype)
        return ComposedKernel(shape, dtype, inner, None, 1, shift)


class Precompose(Rule, MatrixFunction):
    """A function of an affine map, f(Ax + b).

    Its gradient is Aᵀ∇f(Ax + b). It has a prox only if A is a number, or if AAᵀ is a
    multiple of the identity, as for an orthogonal transform or a choice of entries.
    For any other A, `primal_dual` takes f and A apart.

    Parameters
    ----------
    function : Function
        f.
    A : float, array_like, sparse matrix, or SciPy or PyLops operator
        A matrix of shape (m, n) multiplies the first axis of x, or all of x flattened
        if that has n entries. A contiguous float array is not copied.
    b : float or array_like, optional
        One shift for all entries of Ax, or one each.

    Notes
    -----
    AAᵀ is tested to rounding, by its product with a fixed random vector.

    Cost: that of f, and a product with A and with Aᵀ.

    Examples
    --------
    >>> import proxfast as pf
    >>> Precompose(pf.NormL1(), [[1, 0, 0], [0, 1, 0]]).prox([3.0, 0.5, 3.0])
    array([2., 0., 3.])
    """

    _why_no_prox = (
        "that needs a prox of f, and AAᵀ to be a multiple of the identity; "
        "primal_dual takes f and A apart"
    )

    def __init__(self, function: Function, A: Any, b: ArrayLike | None = None) -> None:
        self._compose(function, A, b, "A")

    @classmethod
    def _named(cls, function: Function, A: Any, name: str) -> "Precompose":
        """Return f(Ax), with errors that call the matrix by its caller's name."""
        composed = cls.__new__(cls)
        composed._compose(function, A, None, name)
        return composed

    def _compose(
        self, function: Function, A: Any, b: ArrayLike | None, name: str
    ) -> None:
        self._build_on(function)
        self.function, self._name = function, name
        self.b = None if b is None else self._per_entry(b, "b")
        self._image_shape, self._scale, self._eps = self.shape, None, 0.0
        self._symmetry = Symmetry.NONE
        self._reset_cache()
        if not (is_operator(A) or sp.issparse(A)) and np.ndim(A) == 0:
            self._scale = _scalars.signed_number(A, name)
            if not 0 < self._scale * self._scale < math.inf:
                raise ValueError(
                    f"{name} must not be zero, nor its square out of range"
                )
            return
        A = checked_matrix(A, name)
        self.dtype = _arrays.precision(self.dtype, entry_dtype(A))
        self._keep_matrix(A, name)
        self._eps = float(np.finfo(_arrays.precision(A.dtype)).eps)
        rows, columns = A.shape
        self._usual = (columns,)
        if isinstance(A, Differences):
            self._usual = A.input_shape
            self._image_shape = self._image_shape or A.output_shape
            if math.prod(self._image_shape) == rows:
                self.shape = None
                return
        if self._image_shape is None:
            return
        if self._image_shape[:1] == (rows,) and len(self._image_shape) > 1:
            self.shape = (columns, *self._image_shape[1:])
        elif math.prod(self._image_shape) == rows:
            self.shape = None
        else:
            raise ValueError(
                f"{name} has {rows} rows, but {type(function).__name__} is given "
                f"shape {self._image_shape}"
            )

    def __repr__(self) -> str:
        A = self._scale or brief(self._X)
        b = "" if self.b is None else f", b={brief(self.b)}"
        return f"{type(self).__name__}({self.function!r}, {self._name}={A}{b})"

    @property
    def has_prox(self) -> bool:
        """Whether f has a prox, and A lets it through."""
        if self._replaces("prox", CompiledFunction):
            return True
        return "prox" in self._offers and self._frame_scale() is not None

    def lipschitz(self) -> float | None:
        """Return ‖A‖₂² times the function's constant, if it has one."""
        constant = self.function.lipschitz()
        return None if constant is None else constant * self._squared_norm()

    def _squared_norm(self) -> float:
        return super()._squared_norm() if self._scale is None else self._scale**2

    def _frame_scale(self) -> float | None:
        """Return the s with AAᵀ = s²·I, if there is one."""
        return self._scale or self._once(self._probe_frame, self.dtype)

    def _probe_frame(self, dtype: DType) -> float | None:
        A = self._once(self._map, dtype)
        probe = np.random.default_rng(0).standard_normal(A.rows).astype(A.dtype)
        pulled = A.product(probe, transpose=True)
        scale = euclidean_norm(pulled) / euclidean_norm(probe)
        if A.rows > A.columns or not 0 < scale < math.inf:
            return None
        error = euclidean_norm(A.product(pulled / scale) / scale - probe)
        tight = error <= 64 * self._eps * euclidean_norm(probe)
        return scale if tight else None

    def _parts(self, shape: Shape, dtype: DType) -> tuple[Kernel, LinearMap | None]:
        """Return the kernel of f, and the map to it from an x of this shape."""
        if self._scale is not None:
            return self.function._kernel(shape, dtype), None
        rows, columns = self._X.shape
        if isinstance(self._X, Differences) and shape not in (self._usual, (columns,)):
            raise ValueError(f"{self._name} takes shape {self._usual}, not {shape}")
        if shape[:1] == (columns,):
            image = (rows, *shape[1:])
        elif math.prod(shape) == columns:
            image = (rows,)
        else:
            raise ValueError(
                f"{self._name} has {columns} columns, but x has shape {shape}"
            )
        if self._image_shape is not None:
            if math.prod(image) != math.prod(self._image_shape):
                raise ValueError(
                    f"{self._name} @ x has shape {image}, not {self._image_shape}"
                )
            image = self._image_shape
        return self.function._kernel(image, dtype), self._map_for(shape, dtype)

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        inner, A = self._parts(shape, dtype)
        shift = None if self.b is None else spread(self.b, inner.shape, dtype)
        scale = self._frame_scale() if "prox" in self._offers else self._scale
        if scale is None:  # Only a set's tolerance needs ‖A‖.
            scale = 0 if self.has_gradient else math.sqrt(self._squared_norm())
        return ComposedKernel(shape, dtype, inner, A, scale, shift, self._eps)
