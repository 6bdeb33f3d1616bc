from typing import Any

class SortedL1:
    def __init__(self, *arguments: Any) -> None: ...
