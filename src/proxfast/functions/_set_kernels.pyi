from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._operator import SetKernel

class BoxKernel(SetKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lower: Array, upper: Array
    ) -> None: ...

class BallL0Kernel(SetKernel):
    def __init__(self, shape: Shape, dtype: DType, k: int) -> None: ...

class RoundKernel(SetKernel):
    def __init__(
        self, shape: Shape, dtype: DType, radius: float, hollow: bool
    ) -> None: ...

class SecondOrderConeKernel(SetKernel): ...

class IsotonicKernel(SetKernel):
    def __init__(self, shape: Shape, dtype: DType, sign: float) -> None: ...
