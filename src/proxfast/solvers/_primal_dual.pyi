from proxfast._inputs._arrays import Array
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._kernel import Kernel
from proxfast.solvers._balanced import Balanced
from proxfast.solvers._scales import Scales

class PrimalDual(Balanced):
    def __init__(
        self,
        f: Kernel,
        g: Kernel,
        h: Kernel,
        K: LinearMap | None,
        norm: float,
        x0: Array,
        step: float,
        lipschitz: float | None,
        smooth: bool,
        scales: Scales,
        tol: float,
        adapt: bool,
    ) -> None: ...
