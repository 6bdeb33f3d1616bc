from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._kernels._kernel import OperatorKernel, SetKernel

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

class SimplexKernel(SetKernel):
    def __init__(
        self, shape: Shape, dtype: DType, radius: float, cap: float
    ) -> None: ...

class BallL1Kernel(SetKernel):
    def __init__(self, shape: Shape, dtype: DType, radius: float) -> None: ...

class NormLinfKernel(OperatorKernel): ...
class FlatKernel(SetKernel): ...

class PlaneKernel(FlatKernel):
    def __init__(
        self, shape: Shape, dtype: DType, normal: Array, offset: float, one_sided: bool
    ) -> None: ...

class AffineSetKernel(FlatKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        A: LinearMap,
        b: Array,
        scale: float,
        orthonormal: bool,
    ) -> None: ...
