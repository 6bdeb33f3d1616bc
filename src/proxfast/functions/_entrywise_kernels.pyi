from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._losses._loss import Loss
from proxfast.functions._operator import OperatorKernel

class HuberKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, delta: float
    ) -> None: ...

class PinballKernel(OperatorKernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float, tau: float) -> None: ...

class MarginKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, signs: Array
    ) -> None: ...

class HingeKernel(MarginKernel): ...
class SquaredHingeKernel(MarginKernel): ...
class NegLogKernel(OperatorKernel): ...

class EntropyKernel(OperatorKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        lam: float,
        y: Array | None = None,
        log_y: Array | None = None,
    ) -> None: ...

class FamilyKernel(OperatorKernel):
    def __init__(self, shape: Shape, dtype: DType, loss: Loss, y: Array) -> None: ...
