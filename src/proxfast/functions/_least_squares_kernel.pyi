from collections.abc import Callable

from proxfast._input import Array, Shape
from proxfast._matrix._maps import LinearMap
from proxfast.functions._kernel import Kernel

class LeastSquaresKernel(Kernel):
    def __init__(
        self,
        shape: Shape,
        X: LinearMap,
        y: Array,
        spectrum: Callable[[], tuple[LinearMap, Array, Array] | None],
        gram: LinearMap | None = None,
        Xty: Array | None = None,
    ) -> None: ...
