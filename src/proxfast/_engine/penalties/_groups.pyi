from typing import Any

class GroupLasso:
    def __init__(self, *arguments: Any) -> None: ...
