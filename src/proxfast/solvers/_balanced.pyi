from proxfast._inputs._arrays import Array
from proxfast.functions._kernel import Kernel
from proxfast.solvers._scales import Scales
from proxfast.solvers._state import State

class Balanced(State):
    def __init__(
        self,
        f: Kernel,
        g: Kernel,
        x0: Array,
        step: float,
        scales: Scales,
        tol: float,
        adapt: bool,
    ) -> None: ...
