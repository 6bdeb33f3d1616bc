from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._operator import OperatorKernel

class Variation1DKernel(OperatorKernel):
    def __init__(
        self, shape: Shape, dtype: DType, lam: float, weights: Array | None
    ) -> None: ...

class Variation2DKernel(OperatorKernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        lam: float,
        isotropic: bool,
        tol: float,
        max_iter: int,
    ) -> None: ...
