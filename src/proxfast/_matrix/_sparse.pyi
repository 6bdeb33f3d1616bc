from typing import Any

from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._runtime._team import Team

class SparseDesign(Design):
    def __init__(
        self, X: Any, weights: Array | None, centred: bool, budget: int
    ) -> None: ...

def transposed(
    values: Array, columns: Array, starts: Array, p: int, team: Team
) -> tuple[Array, Array, Array]: ...
