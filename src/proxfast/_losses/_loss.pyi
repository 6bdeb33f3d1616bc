from proxfast._input import Array

class Loss:
    def values(self, y: Array, weights: Array, eta: Array) -> Array: ...
