from proxfast._linear_maps._maps import DenseMap, LinearMap

class GramColumns(LinearMap):
    def __init__(self, X: DenseMap) -> None: ...
