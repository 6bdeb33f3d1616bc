from proxfast._inputs._arrays import Array
from proxfast._runtime._team import Team

HEAVY_MEAN: int

class NonFiniteColumn(ValueError): ...

class Design:
    n: int
    p: int
    outputs: int
    block: int
    features: int
    height: int
    n_weighted: int
    budget: int
    prepared: bool
    holds_all: bool
    allows_corrections: bool
    works_by_gram: bool
    def statistics(self, team: Team) -> Array: ...
    def deviations(self) -> Array: ...
    def norms(self) -> Array: ...
    def products(self, responses: Array, team: Team) -> Array: ...
    def set_resolution(self, resolution: float | Array) -> None: ...
    def tabulate(self, team: Team) -> None: ...
    def gram_of(self, features: Array, team: Team) -> Array: ...
