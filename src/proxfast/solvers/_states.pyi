from enum import IntEnum

from proxfast._inputs._arrays import Array
from proxfast._linear_maps._maps import LinearMap
from proxfast.functions._kernels._kernel import Kernel
from proxfast.solvers._problem import Evidence
from proxfast.solvers._scales import Scales

class State:
    def __init__(self, f: Kernel, g: Kernel, x0: Array, step: float) -> None: ...
    @property
    def f(self) -> Kernel: ...
    @property
    def g(self) -> Kernel: ...
    @property
    def n_iter(self) -> int: ...
    @property
    def residual(self) -> float: ...
    @property
    def step(self) -> float: ...
    @property
    def diverged(self) -> bool: ...
    def solution(self) -> Array: ...
    def evidence(self) -> Evidence: ...
    def objective(self) -> float: ...
    def advance(self, count: int, tol: float, record: bool) -> Array: ...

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

class Admm(Balanced):
    def __init__(
        self,
        f: Kernel,
        g: Kernel,
        x0: Array,
        u0: Array,
        step: float,
        scales: Scales,
        tol: float,
        adapt: bool,
    ) -> None: ...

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
        accelerate: bool,
        scales: Scales,
        tol: float,
        adapt: bool,
    ) -> None: ...
