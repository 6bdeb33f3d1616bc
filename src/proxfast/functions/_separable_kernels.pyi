from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._kernel import Kernel

class SeparableKernel(Kernel): ...

class BlocksKernel(SeparableKernel):
    def __init__(self, shape: Shape, dtype: DType, kernels: list[Kernel]) -> None: ...

class SlicesKernel(SeparableKernel):
    def __init__(
        self, shape: Shape, dtype: DType, kernel: Kernel, outer: int, inner: int
    ) -> None: ...
