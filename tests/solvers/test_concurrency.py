"""Threads and Ctrl-C."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import proxfast as pf
from reference import SOLVERS, assert_close, lasso

# The timer's thread can only run if the solve has let go of the GIL.
INTERRUPTED = """
import signal, threading
import proxfast as pf

signal.signal(signal.SIGINT, signal.default_int_handler)
f = pf.LeastSquaresLoss([[1, 2], [3, 4]], [1, 1])
# The driver's own return to Python must not be what hears the signal.
pf.solvers._driver.SLICE = 10**15
for solve in (pf.ista, pf.fista, pf.admm):
    try:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        solve(f, pf.NormL1(0.1), tol=0, max_iter=10**15)
    except KeyboardInterrupt:
        print(solve(f, pf.NormL1(0.1)).converged)
"""


def test_ctrl_c_stops_a_solve_and_leaves_f_usable():
    command = [sys.executable, "-c", INTERRUPTED]
    printed = subprocess.check_output(command, text=True, timeout=120)
    assert printed.split() == ["True"] * 3


@pytest.mark.parametrize("size", [(60, 20), (20, 60)])
def test_threads_share_f_and_g(store, size):
    X, y, lam = lasso(*size)
    jobs = [(solve, X[row]) for row in (0, 1) for solve in SOLVERS]
    shared, g = pf.LeastSquaresLoss(store(X), y), pf.NormL1(lam)
    # The operator's products hold the GIL, so threads gain nothing from a long run.
    length = 10 if hasattr(store(X), "matvec") else 300
    together = Barrier(len(jobs))

    def run(f, solve, x0):
        return solve(f, g, x0, tol=0, max_iter=length, history=True).history

    def run_shared(job):
        together.wait()
        return run(shared, *job)

    with ThreadPoolExecutor(len(jobs)) as pool:
        histories = list(pool.map(run_shared, jobs))
    for job, history in zip(jobs, histories, strict=True):
        assert_close(history, run(pf.LeastSquaresLoss(store(X), y), *job), 1e-10)
