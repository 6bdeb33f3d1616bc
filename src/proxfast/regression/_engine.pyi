from collections.abc import Callable

from proxfast._input import Array
from proxfast._team import Team
from proxfast.regression._family import Family
from proxfast.regression._penalty import Penalty
from proxfast.regression._solved import Solved

class Engine:
    separating: list[int] | None
    def __init__(
        self,
        family: Callable[..., Family],
        penalty: Penalty,
        team: Team,
        tol: float,
        max_iter: int,
        sharers: int,
    ) -> None: ...
    def respond(self, y: Array, products: Array | None) -> None: ...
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
