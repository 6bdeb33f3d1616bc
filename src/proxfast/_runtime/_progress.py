"""A progress bar that appears only once work has proved long."""

import sys
import time
from contextlib import suppress
from typing import Any, Self

PATIENCE_SECONDS = 2.0


class _Stderr:
    """Whatever `sys.stderr` is, as a stream whose failures cannot end a fit.

    Hosts replace it with None, close it, or put in an object that has only `write`.
    """

    def __init__(self) -> None:
        self.stream = sys.stderr

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def isatty(self) -> bool:
        with suppress(Exception):
            return self.stream.isatty()
        return False

    def write(self, text: str) -> None:
        with suppress(Exception):
            self.stream.write(text)

    def flush(self) -> None:
        with suppress(Exception):
            self.stream.flush()


class Progress:
    """Call it with the number of fits done. If `shown` is None, it judges."""

    def __init__(self, total: int, shown: bool | None) -> None:
        self.total, self.shown = total, shown
        self.start = time.monotonic()
        self.bar: Any = None

    def __call__(self, done: int) -> None:
        if self.shown is None and time.monotonic() - self.start > PATIENCE_SECONDS:
            self.shown = _Stderr().isatty() or "ipykernel" in sys.modules
        if self.shown and self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(
                total=self.total,
                initial=done,
                unit="fit",
                miniters=0,
                file=_Stderr(),
                # Otherwise tqdm fits the terminal's width only on sys.stderr itself.
                dynamic_ncols=True,
            )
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
