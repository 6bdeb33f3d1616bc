from proxfast._inputs._arrays import Array

class Loss:
    def values(
        self, y: Array, weights: Array, eta: Array, details: Array | None = None
    ) -> Array: ...
    def recession_tests(self, y: Array, moves: Array) -> list[float]: ...
    def dual_point(
        self, y: Array, weights: Array, eta: Array, move: Array, s: float
    ) -> tuple[Array, float]: ...
