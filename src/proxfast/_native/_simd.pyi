from typing import Any, Literal

from numpy.typing import NDArray

instruction_set: Literal["avx2", "neon", "portable"]
table_sizes: dict[str, int]

def euclidean_norm(x: NDArray[Any]) -> float: ...
