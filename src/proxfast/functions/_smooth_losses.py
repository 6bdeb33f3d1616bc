"""Smooth losses of a linear predictor Xx, summed over the samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, DType, Shape
from proxfast._losses import _rowwise
from proxfast.functions._entrywise import signs_of
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._penalties import (
    FamilyKernel,
    HuberKernel,
    SquaredHingeKernel,
)
from proxfast.functions._kernels._rules import ComposedKernel
from proxfast.functions._matrix_function import (
    MatrixFunction,
    checked_matrix,
    entry_dtype,
    response_for,
)


class PredictorLoss(MatrixFunction):
    """A loss of η = Xx, whose second derivative in each ηᵢ is at most `_curvature`."""

    _offers = ("value", "gradient")
    _takes_complex = False
    _curvature: float | None
    _has_labels = False

    def __init__(self, X: Any, y: ArrayLike) -> None:
        X = checked_matrix(X, "X", real=True)
        y = response_for(X, _arrays.float_array(y, "y"), "X", "y")
        self.shape = (X.shape[1], *y.shape[1:])
        measured = None if self._has_labels else y.dtype
        self.dtype = _arrays.precision(entry_dtype(X), measured)
        self._y = signs_of(y, "y") if self._has_labels else y.astype(FLOAT64)
        self._keep_matrix(X, "X")

    def lipschitz(self) -> float | None:
        """Return ‖X‖₂² times the loss's largest curvature, if it has one."""
        return self._curvature and self._curvature * self._squared_norm()

    def _of_predictor(self, dtype: DType) -> Kernel:
        raise NotImplementedError

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        X = self._map_for(shape, dtype)
        return ComposedKernel(shape, dtype, self._of_predictor(dtype), X, 0, None)


class LogisticLoss(PredictorLoss):
    """The logistic loss, Σ log(1 + exp(−yᵢ·ηᵢ)) for η = Xx.

    This is the loss of ``fit(family="logistic")``, summed and with no intercept.

    Parameters
    ----------
    X : array_like, sparse matrix or operator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        The labels −1 and 1, for which 0 and 1 may stand.

    Notes
    -----
    Cost: a product with X and with Xᵀ.

    Examples
    --------
    >>> LogisticLoss([[1, 0], [0, 2]], [1, 0]).gradient([0, 0])
    array([-0.5,  1. ])
    """

    _curvature = 0.25
    _has_labels = True

    def _of_predictor(self, dtype: DType) -> Kernel:
        ones = np.maximum(self._y, 0)
        return FamilyKernel(ones.shape, dtype, _rowwise.BinomialDeviance(), ones)


class PoissonLoss(PredictorLoss):
    """Half the Poisson deviance, Σ (exp ηᵢ − yᵢ − yᵢ·(ηᵢ − log yᵢ)) for η = Xx.

    This is the loss of ``fit(family="poisson")``, summed and with no intercept. It
    has no Lipschitz constant, so solvers backtrack.

    Parameters
    ----------
    X : array_like, sparse matrix or operator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        Non-negative counts or rates.

    Notes
    -----
    Cost: a product with X and with Xᵀ.

    Examples
    --------
    >>> PoissonLoss([[1, 0], [0, 2]], [3, 0]).gradient([0, 0])
    array([-2.,  2.])
    """

    _curvature = None

    def __init__(self, X: Any, y: ArrayLike) -> None:
        super().__init__(X, _arrays.non_negative_array(y, "y"))

    def _of_predictor(self, dtype: DType) -> Kernel:
        return FamilyKernel(self._y.shape, dtype, _rowwise.PoissonDeviance(), self._y)


class HuberLoss(PredictorLoss):
    """The robust loss, Σ huber(ηᵢ − yᵢ) for η = Xx.

    A residual r costs r²/2 up to |r| = delta, and delta·(|r| − delta/2) after.

    Parameters
    ----------
    X : array_like, sparse matrix or operator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        The response.
    delta : float, default 1.0
        Positive.

    Notes
    -----
    Cost: a product with X and with Xᵀ.

    Examples
    --------
    >>> HuberLoss([[1, 0], [0, 2]], [0.5, 9]).gradient([0, 0])
    array([-0.5, -2. ])
    """

    _curvature = 1.0

    def __init__(self, X: Any, y: ArrayLike, delta: float = 1.0) -> None:
        super().__init__(X, y)
        self.delta = _scalars.number(delta, "delta", positive=True)

    def _of_predictor(self, dtype: DType) -> Kernel:
        huber = HuberKernel(self._y.shape, dtype, 1, self.delta)
        shift = np.negative(self._y, dtype=dtype)
        return ComposedKernel(shift.shape, dtype, huber, None, 1, shift)


class SquaredHingeLoss(PredictorLoss):
    """The squared hinge loss, Σ max(1 − yᵢ·ηᵢ, 0)² for η = Xx.

    Parameters
    ----------
    X : array_like, sparse matrix or operator, shape (n, p)
        A contiguous float array is not copied, so do not change it afterwards.
    y : array_like, shape (n,) or (n, k)
        The labels −1 and 1, for which 0 and 1 may stand.

    Notes
    -----
    Cost: a product with X and with Xᵀ.

    Examples
    --------
    >>> SquaredHingeLoss([[1, 0], [0, 2]], [1, -1]).value_and_gradient([0, 0])
    (2.0, array([-2.,  4.]))
    """

    _curvature = 2.0
    _has_labels = True

    def _of_predictor(self, dtype: DType) -> Kernel:
        return SquaredHingeKernel(self._y.shape, dtype, 1, self._y)
