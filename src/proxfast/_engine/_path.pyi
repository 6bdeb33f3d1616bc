from collections.abc import Callable
from typing import Any

from proxfast._engine._solved import Solved
from proxfast._engine.penalties._penalty import PenaltyWeights
from proxfast._inputs._arrays import Array
from proxfast._runtime._team import Team

class Outgrown(Exception): ...

class Engine:
    separating: list[int] | None
    recession: Array | None
    first_loss: float
    may_outgrow: bool
    def __init__(
        self,
        weights: PenaltyWeights,
        make_penalty: Callable[..., Any],
        make_datafit: Callable[..., Any],
        team: Team,
        tol: float,
        max_iter: int,
        sharers: int,
    ) -> None: ...
    def set_response(self, y: Array, products: Array | None) -> None: ...
    def largest_alpha(self, l1_ratio: float) -> float: ...
    def curvatures(self) -> Array: ...
    def path(
        self, alphas: Array, start: Array | None, with_hazards: bool = False
    ) -> Solved: ...
    def refit(self, features: Array, ends: Array) -> Solved: ...

def solve_each(
    engines: list[Engine],
    responses: Array,
    products: Array | None,
    alphas: Array,
    start: Array | None,
    without: Array | None = None,
) -> Solved: ...
def expand(
    values: Array, features: Array, deviations: Array, outputs: int
) -> tuple[Array, Array]: ...
