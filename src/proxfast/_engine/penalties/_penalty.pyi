from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._runtime._team import Team

class PenaltyWeights:
    def __init__(
        self,
        design: Design,
        l1_ratio: float,
        standardize: bool,
        factor: Array | None,
        norm_factor: Array | None,
        lower: Array | None,
        upper: Array | None,
    ) -> None: ...
    def prepare(self, team: Team) -> None: ...
