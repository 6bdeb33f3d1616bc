from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design

class FactorDesign(Design):
    def __init__(
        self, codes: Array, p: int, weights: Array | None, centred: bool, budget: int
    ) -> None: ...
    def shares(self) -> Array: ...
    def indicator(self, level: int) -> Array: ...

class JoinedDesign(Design):
    def __init__(
        self,
        shape: tuple[int, int],
        factors: FactorDesign | None,
        parts: list[tuple[Design, Array]],
        rows: Array | None,
        centred: bool,
        budget: int,
    ) -> None: ...
