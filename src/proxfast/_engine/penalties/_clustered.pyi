from typing import Any

class SortedL1:
    def __init__(self, *arguments: Any) -> None: ...

class Fusion:
    def __init__(self, lam: float, lam_tv: float, *arguments: Any) -> None: ...
