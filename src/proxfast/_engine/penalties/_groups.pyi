from typing import Any

from proxfast._inputs._arrays import Array

def group_penalty(
    cycles: Array, spread: float, shares: Array | None, *arguments: Any
) -> Any: ...
