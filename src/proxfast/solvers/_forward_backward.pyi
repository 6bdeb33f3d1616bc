from enum import IntEnum

from proxfast._inputs._arrays import Array
from proxfast.functions._kernel import Kernel
from proxfast.solvers._state import State

class StepRule(IntEnum):
    FIXED = 0
    GUARDED = 1
    BACKTRACKING = 2

class ForwardBackward(State):
    def __init__(
        self,
        f: Kernel,
        g: Kernel,
        x0: Array,
        step: float,
        rule: StepRule,
        scale: float,
        accelerate: bool,
        restart: bool,
        f_has_value: bool,
    ) -> None: ...
