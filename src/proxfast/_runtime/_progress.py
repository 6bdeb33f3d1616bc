"""A progress bar that appears only once work has proved long."""

import math
import sys
import time
from contextlib import suppress
from typing import Any, ClassVar, Self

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

    layout: ClassVar[dict[str, Any]] = {"unit": "fit"}

    def __init__(self, total: int, shown: bool | None) -> None:
        self.total, self.shown = total, shown
        self.start = time.monotonic()
        self.bar: Any = None
        self.note = ""

    def __call__(self, done: int) -> None:
        if self.shown is None and time.monotonic() - self.start > PATIENCE_SECONDS:
            self.shown = _Stderr().isatty() or "ipykernel" in sys.modules
        if self.shown and self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(
                total=self.total,
                initial=done,
                postfix=self.note,
                miniters=0,
                file=_Stderr(),
                # Otherwise tqdm fits the terminal's width only on sys.stderr itself.
                dynamic_ncols=True,
                **self.layout,
            )
        if self.bar is not None:
            self.bar.set_postfix_str(self.note, refresh=False)
            self.bar.update(done - self.bar.n)

    def __enter__(self) -> Self:
        if self.shown:
            self(0)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.bar is not None:
            if kind is None:
                self.finish()
            self.bar.close()

    def finish(self) -> None:
        """Show that all the work is done."""
        self(self.total)


class ResidualProgress(Progress):
    """The bar of a splitting solve, which fills as the residual falls to `tol`.

    It counts digits, or else iterations where those will run out first.
    """

    layout: ClassVar[dict[str, Any]] = {
        "bar_format": "{l_bar}{bar}| {elapsed}{postfix}"
    }

    def __init__(self, tol: float, max_iter: int, shown: bool | None) -> None:
        super().__init__(100, shown)
        self.tol, self.max_iter, self.done = tol, max_iter, 0

    def report(self, n_iter: int, residual: float) -> None:
        """Show where the solve stands."""
        share = n_iter / self.max_iter
        if residual <= self.tol:
            share = 1
        elif self.tol > 0 and residual < 1:
            share = max(share, math.log(residual) / math.log(self.tol))
        # A residual within `tol` is yet to be confirmed.
        self.done = max(self.done, min(int(100 * share), 99))
        self.note = f"iteration {n_iter}, residual {residual:.1e}, tol {self.tol:g}"
        self(self.done)

    def finish(self) -> None:
        """Leave the bar where it is: a solve may end short of `tol`."""

    def fill(self) -> None:
        """Show that the solve has done what was asked."""
        super().finish()
