from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._runtime._team import Team

class StackedDesign(Design):
    def __init__(
        self, Z: Design, outputs: int, has_intercept: bool, together: bool
    ) -> None: ...

class JoinedDesign(Design):
    def __init__(
        self,
        shape: tuple[int, int],
        factors: Design | None,
        parts: list[tuple[Design, Array]],
        weights: Array | None,
        rows: Array | None,
        centred: bool,
        budget: int,
    ) -> None: ...
    def tabulate(self, team: Team) -> None: ...
