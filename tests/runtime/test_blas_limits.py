"""Holding BLAS to one thread, with stand-ins for libraries that are not installed."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from proxfast._runtime import _threads
from proxfast._runtime._threads import team_of, threads_allowed

PER_THREAD = [("mkl", "intel", True), ("openblas", "openmp", True)]
SHARED = [("openblas", "pthreads", False)]
# threadpoolctl 3.5 sets MKL's limit for the whole process.
UNCERTAIN = [("mkl", "intel", False), ("blis", "pthreads", True)]


class Library:
    """A controller of threadpoolctl's, for a library that starts with 4 threads."""

    def __init__(self, internal_api, threading_layer, per_thread):
        self.internal_api, self.threading_layer = internal_api, threading_layer
        self.state = threading.local() if per_thread else SimpleNamespace()

    @property
    def num_threads(self):
        return getattr(self.state, "limit", 4)

    def set_num_threads(self, limit):
        self.state.limit = limit


@pytest.fixture
def library(request, monkeypatch):
    library = Library(*request.param)
    monkeypatch.setattr(_threads, "_libraries", lambda: [library])
    return library


@pytest.fixture
def elsewhere():
    """Return a function that makes a call in one other thread."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


@pytest.mark.parametrize("library", PER_THREAD + SHARED + UNCERTAIN, indirect=True)
def test_every_worker_is_held(library):
    together = threading.Barrier(4, timeout=60)

    def task(*_):
        together.wait()
        return library.num_threads

    with team_of(None) as team:
        assert team.map(task, 4) == [1] * 4
    assert library.num_threads == 4


@pytest.mark.parametrize("library", PER_THREAD + SHARED + UNCERTAIN, indirect=True)
@pytest.mark.parametrize("first_in_first_out", [True, False])
def test_overlapping_callers_get_their_limits_back(
    library, elsewhere, first_in_first_out
):
    mine, theirs = team_of(None), team_of(None)
    mine.__enter__()
    elsewhere(theirs.__enter__)
    exits = [
        lambda: mine.__exit__(None, None, None),
        lambda: elsewhere(theirs.__exit__, None, None, None),
    ]
    for leave in exits if first_in_first_out else reversed(exits):
        leave()
    assert library.num_threads == elsewhere(lambda: library.num_threads) == 4


@pytest.mark.parametrize("library", PER_THREAD, indirect=True)
def test_each_caller_has_its_own_limit(library, elsewhere):
    library.set_num_threads(2)
    theirs = team_of(None)
    with team_of(None) as team:
        assert (team.size, elsewhere(theirs.__enter__).size) == (2, 4)
    assert (library.num_threads, elsewhere(lambda: library.num_threads)) == (2, 1)
    elsewhere(theirs.__exit__, None, None, None)


@pytest.mark.parametrize("library", PER_THREAD + SHARED, indirect=True)
def test_nested_calls(library):
    with team_of(1):
        with team_of(None) as inner:
            assert inner.size == threads_allowed() == 4
        assert library.num_threads == 1
    assert library.num_threads == 4


@pytest.mark.parametrize(
    ("accelerate", "openmp", "expected"),
    [
        ("", "", 8),
        ("2", "", 2),
        ("", "3,1", 3),
        ("5", "4", 4),
        ("64", "", 8),
        ("0", "many", 8),
    ],
)
def test_without_a_controller(monkeypatch, accelerate, openmp, expected):
    monkeypatch.setattr(_threads, "_libraries", list)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", accelerate)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    with team_of(None) as team:
        assert team.size == expected
