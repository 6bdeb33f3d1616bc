from typing import Any

class Newton:
    def __init__(self, *arguments: Any) -> None: ...
