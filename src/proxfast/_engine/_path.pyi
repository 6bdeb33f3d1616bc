from collections.abc import Callable

from proxfast._engine._solved import Solved
from proxfast._engine.datafits._datafit import Datafit
from proxfast._engine.penalties._penalty import Penalty
from proxfast._inputs._arrays import Array
from proxfast._runtime._team import Team

class Engine:
    separating: list[int] | None
    def __init__(
        self,
        datafit: Callable[..., Datafit],
        penalty: Penalty,
        team: Team,
        tol: float,
        max_iter: int,
        sharers: int,
    ) -> None: ...
    def set_response(self, y: Array, products: Array | None) -> None: ...
    def largest_alpha(self, l1_ratio: float) -> float: ...
    def path(self, alphas: Array, start: Array | None) -> Solved: ...
    def refit(self, features: Array, ends: Array) -> Solved: ...

def solve_each(
    engines: list[Engine],
    responses: Array,
    products: Array | None,
    alphas: Array,
    start: Array | None,
) -> Solved: ...
