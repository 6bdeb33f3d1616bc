from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._runtime._team import Team

class StackedDesign(Design):
    def __init__(
        self, Z: Design, outputs: int, has_intercept: bool, together: bool
    ) -> None: ...
