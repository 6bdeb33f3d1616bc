from proxfast._input import Array, DType, Shape
from proxfast.functions._kernel import Kernel

class NormL1Kernel(Kernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, weights: Array | None
    ) -> None: ...

class SquaredNormL2Kernel(Kernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float) -> None: ...
