from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._operator import OperatorKernel, SetKernel

class SimplexKernel(SetKernel):
    def __init__(
        self, shape: Shape, dtype: DType, radius: float, cap: float
    ) -> None: ...

class BallL1Kernel(SetKernel):
    def __init__(self, shape: Shape, dtype: DType, radius: float) -> None: ...

class NormLinfKernel(OperatorKernel): ...
