from typing import Any, Literal

from numpy.typing import NDArray

instruction_set: Literal["avx512", "avx2", "neon", "portable"]
instruction_sets: list[str]
table_sizes: dict[str, int]

def euclidean_norm(x: NDArray[Any]) -> float: ...
