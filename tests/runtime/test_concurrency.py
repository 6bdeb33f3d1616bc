"""Threads, processes, BLAS limits, progress and Ctrl-C."""

import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import proxfast as pf
from proxfast._runtime import _progress
from proxfast._runtime._threads import team_of
from regression_reference import assert_certified, problem

X, y = problem(100, 1100)
PRELUDE = """
import numpy as np, proxfast as pf
X = np.random.default_rng(0).standard_normal((100, 1100))
y = X[:, :5].sum(axis=1)
def work():
    return pf.fit_path(X, y, n_threads=2).coef.toarray()
"""
# The signal comes from another thread, once compiled code has reported some progress.
# The last report shows that the work stopped short of its end.
INTERRUPTED = """
import signal, threading
from proxfast._runtime._progress import Progress

signal.signal(signal.SIGINT, signal.default_int_handler)
seen = []
def report(self, done):
    if done:
        seen.append(done / self.total)
        if len(seen) == 1:
            threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]).start()
Progress.__call__ = report
for call in (
    lambda: pf.fit_path(X, y, 300_000, n_threads=2),
    lambda: pf.fit_cv(X, y, 30_000, n_threads=2),
    lambda: pf.fit_batch(X, np.broadcast_to(X[:, :1], (100, 300_000)), 0.1),
):
    seen.clear()
    try:
        call()
    except KeyboardInterrupt:
        assert seen[-1] < 0.9
    else:
        raise SystemExit("not interrupted")
assert work().any()
"""
FORKED = """
import multiprocessing
expected = work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.allclose(pool.apply_async(work).get(60), expected)
"""
JOBLIB = """
from joblib import Parallel, delayed
for coef in Parallel(2)(delayed(work)() for _ in range(2)):
    assert np.allclose(coef, work())
"""
PATCH = "from gevent import monkey; monkey.patch_all()\n"
GREENLETS = """
import os, gevent
from threadpoolctl import threadpool_info

def state():
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return cpus, threadpool_info()

before = state()
expected = pf.fit_path(X, y, n_threads=1).coef.toarray()
for job in [gevent.spawn(work) for _ in range(3)]:
    assert np.allclose(job.get(), expected)
assert pf.fit_cv(X, y, 20, n_threads=2).model().converged
assert state() == before
"""


def run(script, first=""):
    command = [sys.executable, "-c", first + PRELUDE + script]
    subprocess.run(command, check=True, timeout=120)


def blas_threads():
    return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}


def test_ctrl_c():
    run(INTERRUPTED)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork():
    run(FORKED)


def test_in_joblib_workers():
    run(JOBLIB)


@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="greenlet copies the C stack, the address sanitizer's guard zones included",
)
@pytest.mark.parametrize("patched_first", [True, False])
def test_under_gevent(patched_first):
    pytest.importorskip("gevent")
    if patched_first:
        run(GREENLETS, first=PATCH)
    else:
        run(PATCH + GREENLETS)


def test_limits_and_threads_are_restored_even_by_an_error():
    with threadpool_limits(2, "blas"):
        before = blas_threads(), set(threading.enumerate())
        pf.fit_path(X, y)
        with pytest.raises(ValueError, match="finite"):
            pf.fit_path(np.c_[X, y * np.nan], y)
        assert (blas_threads(), set(threading.enumerate())) == before


def test_overlapping_calls():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = blas_threads()
        paths = list(pool.map(lambda size: pf.fit_path(X, y, size), [20, 60, 40] * 2))
        assert blas_threads() == before
    for path in paths:
        assert_certified(X, y, [path[-1]])


@pytest.mark.usefixtures("two_blas_threads")
def test_the_first_holder_may_leave_first():
    before, first, second = blas_threads(), team_of(None), team_of(None)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
    assert blas_threads() == before


@pytest.mark.parametrize(
    ("call", "total"),
    [
        (lambda **more: pf.fit(X, y, 0.1, **more), 1),
        (lambda **more: pf.fit_path(X, y, 7, **more), 7),
        (lambda **more: pf.fit_cv(X, y, [9, 0.1, 0], cv=3, **more), 12),
        (lambda **more: pf.fit_batch(X, X[:, :9], 0.1, **more), 9),
    ],
)
def test_forced_progress(capsys, call, total):
    call(progress=True)
    printed = capsys.readouterr()
    assert f"{total}/{total}" in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("terminal", "patience", "progress", "shown"),
    [
        (True, -1, None, True),
        (False, -1, None, False),
        (True, 1e9, None, False),
        (True, -1, False, False),
    ],
)
def test_automatic_progress(monkeypatch, terminal, patience, progress, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "PATIENCE_SECONDS", patience)
    with _progress.Progress(10, progress) as report:
        report(3)
    assert bool(stream.getvalue()) == shown


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


def hang_up(*_):
    raise BrokenPipeError


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize(
    "stream",
    [
        None,
        closed(),
        io.BytesIO(),
        SimpleNamespace(write=len),
        SimpleNamespace(write=hang_up, flush=hang_up, isatty=lambda: True),
    ],
    ids=["none", "closed", "binary", "only write", "broken pipe"],
)
def test_no_stderr_ends_a_fit(monkeypatch, stream, progress):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "PATIENCE_SECONDS", -1)
    with _progress.Progress(10, progress) as report:
        report(3)
    assert_certified(X, y, [pf.fit_path(X, y, 7, progress=progress)[-1]])


def test_a_stream_with_only_write_gets_the_bar(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append))
    pf.fit_path(X, y, 7, progress=True)
    assert "7/7" in "".join(written)
