"""The one place that decides how many threads run, and holds BLAS to one meanwhile."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from proxfast._runtime._team import Team

# Accelerate's own limit, and the customary one. joblib sets both in its workers.
LIMIT_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")


@cache
def _libraries() -> list[Any]:
    """Return the controllers of the BLAS libraries that have threads to limit."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if getattr(library, "threading_layer", None) != "disabled"
    ]


def _scope(library: Any) -> int | None:
    """Return the thread that a limit set now would bind, or None for all threads.

    MKL and OpenMP keep a limit per thread. Other libraries are taken to as well, since
    if that is wrong a hold only ends early, whereas the opposite mistake would leave a
    caller at one thread.
    """
    shared = library.internal_api == "openblas" and library.threading_layer != "openmp"
    return None if shared else threading.get_ident()


def _set_limit(library: Any, limit: int) -> None:
    library.set_num_threads(limit)
    # Otherwise OpenBLAS's controller would ignore the next thread to set it.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


@dataclass
class _Hold:
    """One library held to one thread, in one scope.

    Overlapping calls share a hold: if each restored the limit that it found, the last
    could leave BLAS at one thread.
    """

    library: Any
    original: int
    holders: int = 0

    def begin(self) -> None:
        if self.original > 1:
            _set_limit(self.library, 1)

    def end(self) -> None:
        if self.original > 1:
            _set_limit(self.library, self.original)


_lock = threading.Lock()
_holds: dict[tuple[Any, int | None], _Hold] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Every thread that calls BLAS must enter this itself."""
    holds, taken = _holds, []
    try:
        with _lock:
            for library in _libraries():
                key = library, _scope(library)
                if key not in holds:
                    holds[key] = _Hold(library, library.num_threads)
                holds[key].holders += 1
                taken.append(key)
                if holds[key].holders == 1:
                    holds[key].begin()
        yield
    finally:
        with _lock:
            for key in taken:
                holds[key].holders -= 1
                if not holds[key].holders:
                    holds.pop(key).end()


def threads_allowed() -> int:
    """Return how many threads BLAS may use in this thread, when it is not held."""
    limits = []
    with _lock:
        for library in _libraries():
            hold = _holds.get((library, _scope(library)))
            limits.append(hold.original if hold else library.num_threads)
    return min(limits) if limits else _limit_from_environment()


def _limit_from_environment() -> int:
    """Stand in for a BLAS that cannot be asked, such as Apple's Accelerate."""
    # OpenMP's variable may list a limit for each level of nesting.
    texts = [os.environ.get(name, "").split(",")[0].strip() for name in LIMIT_VARIABLES]
    limits = [int(text) for text in texts if text.isdecimal() and int(text)]
    return min([*limits, os.cpu_count() or 1])


def _forget_holds() -> None:
    """Start afresh in a forked child, where the holding threads do not exist."""
    global _lock, _holds
    for (library, scope), hold in _holds.items():
        if scope == _scope(library):
            hold.end()
    _lock, _holds = threading.Lock(), {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_holds)


@contextmanager
def team_of(n_threads: int | None) -> Iterator[Team]:
    """Yield a team, by default of as many threads as BLAS is allowed."""
    with one_blas_thread():
        team = Team(n_threads or threads_allowed(), one_blas_thread)
        try:
            yield team
        finally:
            team.close()
