from collections.abc import Callable
from typing import TypeAlias

from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._kernels._kernel import Kernel

_Spectrum: TypeAlias = Callable[[], tuple[LinearMap, Array, Array] | None]

class QuadraticKernel(Kernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        columns: int,
        spectrum: _Spectrum,
        Q: LinearMap | None,
        c: Array,
    ) -> None: ...

class LeastSquaresKernel(QuadraticKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        X: LinearMap,
        y: Array,
        spectrum: _Spectrum,
        gram: LinearMap | None,
        Xty: Array | None,
    ) -> None: ...
