from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._losses._loss import Loss
from proxfast.functions._kernels._kernel import Kernel, OperatorKernel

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

class NormL0Kernel(OperatorKernel): ...

class FoldedKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, level: float, knee: float, gamma: float
    ) -> None: ...

class McpKernel(FoldedKernel): ...
class ScadKernel(FoldedKernel): ...

class LogSumKernel(OperatorKernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float, eps: float) -> None: ...

class TrendKernel(OperatorKernel):
    def __init__(self, shape: Shape, dtype: DType, lam: float, order: int) -> None: ...
    @property
    def solves(self) -> int: ...

class Variation1DKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, weights: Array | None
    ) -> None: ...

class VariationKernel(OperatorKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        lam: float,
        axes: list[int],
        isotropic: bool,
        tol: float,
        max_iter: int,
    ) -> None: ...
    @property
    def steps(self) -> int: ...
