from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design

class DenseDesign(Design):
    def __init__(
        self,
        X: Array,
        weights: Array | None,
        rows: Array | None,
        centred: bool,
        budget: int,
    ) -> None: ...
