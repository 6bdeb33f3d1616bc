from typing import Any

from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design

class SparseDesign(Design):
    def __init__(
        self, X: Any, weights: Array | None, centred: bool, budget: int
    ) -> None: ...
