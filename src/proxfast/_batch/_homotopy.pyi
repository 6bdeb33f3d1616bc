from proxfast._engine.penalties._penalty import PenaltyWeights
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._runtime._team import Team

def has_homotopy(weights: PenaltyWeights) -> bool: ...
def standardised(design: Design, rows: Array) -> Array: ...

class Homotopy:
    def __init__(
        self,
        weights: PenaltyWeights,
        columns: Array,
        team: Team,
        tol: float,
        max_iter: int,
    ) -> None: ...
    def follow(
        self, Y: Array, products: Array, alphas: Array
    ) -> tuple[Array, Array, Array, int]: ...
