from proxfast._input import Array

class Loss:
    def values(
        self, y: Array, weights: Array, eta: Array, details: Array | None = None
    ) -> Array: ...
    def worst_setbacks(self, y: Array, moves: Array) -> list[float]: ...
