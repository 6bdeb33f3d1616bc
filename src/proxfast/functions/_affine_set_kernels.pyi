from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._operator import SetKernel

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
