from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._kernel import Kernel

class OperatorKernel(Kernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float = 1) -> None: ...

class SetKernel(OperatorKernel): ...
