from proxfast._input import Array
from proxfast.functions._kernel import Kernel
from proxfast.solvers._state import State

class Admm(State):
    def __init__(
        self,
        f: Kernel,
        g: Kernel,
        x0: Array,
        u0: Array,
        step: float,
        primal_scale: float,
        dual_scale: float,
        tol: float,
        adapt: bool,
    ) -> None: ...
