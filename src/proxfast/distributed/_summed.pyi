from typing import Any

from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast.distributed._view import View

class SummedDesign(Design):
    def __init__(
        self,
        view: View,
        statistics: Array,
        count: int,
        centred: bool,
        stacked: bool,
        holds_all: bool,
        budget: int,
        resolution: float | Array,
    ) -> None: ...

class SummedLeastSquares:
    def __init__(self, *arguments: Any) -> None: ...

class SummedNewton:
    def __init__(self, *arguments: Any) -> None: ...
