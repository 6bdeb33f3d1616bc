"""The one place that decides how many threads run, and holds BLAS to one meanwhile."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from proxfast._team import Team


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _yield_control() -> None:
    """Let another thread set the limit next. OpenBLAS's controller would ignore it."""
    for library in _blas().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _BlasHold:
    """Holds BLAS to one thread for as long as anyone asks.

    The limit is global, so overlapping calls must share one: each restoring what it
    found would leave BLAS stuck at one thread.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.allowed = 1
        self.limit: Any = None

    def __enter__(self) -> int:
        with self.lock:
            if self.holders == 0:
                self.allowed = self.threads_allowed()
                self.limit = _blas().limit(limits=1)
                _yield_control()
            self.holders += 1
            return self.allowed

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self.limit.restore_original_limits()
                _yield_control()

    def threads_allowed(self) -> int:
        """Return how many threads BLAS may use when it is not held."""
        if self.holders:
            return self.allowed
        # A library built without threads says nothing of what the user allows.
        counts = (
            library.num_threads
            for library in _blas().lib_controllers
            if getattr(library, "threading_layer", None) != "disabled"
        )
        return min(counts, default=os.cpu_count() or 1)

    def forget_holders(self) -> None:
        """Start afresh in a forked child, where the holding threads do not exist."""
        self.lock = threading.Lock()
        if self.holders:
            self.holders = 0
            self.limit.restore_original_limits()


_hold = _BlasHold()
threads_allowed = _hold.threads_allowed
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_hold.forget_holders)


@contextmanager
def team_of(n_threads: int | None) -> Iterator[Team]:
    """Yield a team, by default of as many threads as BLAS is allowed."""
    with _hold as allowed:
        team = Team(n_threads or allowed)
        try:
            yield team
        finally:
            team.close()
