from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._kernel import Kernel
from proxfast.functions._operator import OperatorKernel

class NormL1Kernel(Kernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, weights: Array | None
    ) -> None: ...

class SquaredNormL2Kernel(Kernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float) -> None: ...

class NormL2Kernel(OperatorKernel): ...

class GroupNormKernel(OperatorKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        lam: float,
        count: int,
        runs: Array | None,
        weights: Array | None,
    ) -> None: ...

class SlopeKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, weights: Array | None
    ) -> None: ...
