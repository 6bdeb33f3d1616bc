from typing import Literal

from proxfast._inputs._arrays import Array

instruction_set: Literal["avx2", "portable"]
table_sizes: dict[str, int]

def euclidean_norm(x: Array) -> float: ...
