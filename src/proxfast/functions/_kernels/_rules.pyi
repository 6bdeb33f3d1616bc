from proxfast._inputs._arrays import Array, DType, Shape
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._kernels._kernel import Kernel, OperatorKernel
from proxfast.functions._partial_svd import PartialSvd

class ZeroKernel(Kernel): ...

class RuleKernel(Kernel):
    def __init__(self, inner: Kernel) -> None: ...

class AdjustedKernel(RuleKernel):
    def __init__(
        self,
        inner: Kernel,
        factor: float = 1,
        slope: Array | None = None,
        rho: float = 0,
        centre: Array | None = None,
        constant: float = 0,
    ) -> None: ...

class SumKernel(RuleKernel):
    def __init__(self, first: Kernel, second: Kernel) -> None: ...

class ComposedKernel(Kernel):
    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        inner: Kernel,
        A: LinearMap | None,
        scale: float,
        shift: Array | None,
        eps: float = 0,
    ) -> None: ...

class RescaledKernel(RuleKernel):
    def __init__(self, inner: Kernel, units: Array, levels: Array) -> None: ...

class ConjugateKernel(RuleKernel): ...

class EnvelopeKernel(RuleKernel):
    def __init__(
        self, inner: Kernel, smoothing: float, conjugate: ConjugateKernel | None
    ) -> None: ...

class RadialEnvelopeKernel(EnvelopeKernel):
    def __init__(
        self,
        inner: Kernel,
        smoothing: float,
        conjugate: ConjugateKernel | None,
        lam: float,
    ) -> None: ...

class DistanceKernel(RuleKernel):
    def __init__(self, inner: Kernel, lam: float) -> None: ...

class SeparableKernel(Kernel): ...

class BlocksKernel(SeparableKernel):
    def __init__(self, shape: Shape, dtype: DType, kernels: list[Kernel]) -> None: ...

class SlicesKernel(SeparableKernel):
    def __init__(
        self, shape: Shape, dtype: DType, kernel: Kernel, axis: int
    ) -> None: ...

class SpectralKernel(OperatorKernel):
    def __init__(self, shape: Shape, dtype: DType, inner: Kernel) -> None: ...

class SingularValueKernel(SpectralKernel):
    partial: PartialSvd | None
    factorisations: int
    def __init__(
        self, shape: Shape, dtype: DType, inner: Kernel, partial: PartialSvd | None
    ) -> None: ...

class ComplexSingularValueKernel(SingularValueKernel): ...
class EigenvalueKernel(SpectralKernel): ...
