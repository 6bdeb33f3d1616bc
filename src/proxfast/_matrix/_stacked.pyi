from proxfast._matrix._design import Design

class StackedDesign(Design):
    def __init__(
        self, Z: Design, outputs: int, has_intercept: bool, together: bool
    ) -> None: ...
