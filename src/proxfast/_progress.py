"""A progress bar that appears only once work has proved long."""

import sys
import time
from typing import Any, Self

PATIENCE_SECONDS = 2.0


class Progress:
    """Call it with the number of fits done. If `shown` is None, it judges."""

    def __init__(self, total: int, shown: bool | None) -> None:
        self.total, self.shown = total, shown
        self.start = time.monotonic()
        self.bar: Any = None

    def __call__(self, done: int) -> None:
        if self.shown is None and time.monotonic() - self.start > PATIENCE_SECONDS:
            in_terminal = sys.stderr is not None and sys.stderr.isatty()
            self.shown = in_terminal or "ipykernel" in sys.modules
        if self.shown and self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(total=self.total, initial=done, unit="fit", miniters=0)
        if self.bar is not None:
            self.bar.update(done - self.bar.n)

    def __enter__(self) -> Self:
        if self.shown:
            self(0)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.bar is not None:
            if kind is None:
                self(self.total)
            self.bar.close()
