"""Race the prox of TrendFilter against Clarabel, on 100,000 points.

Run it as ``python -m benchmarks.trend``. Clarabel runs once, at its defaults on one
thread, and its time leaves out CVXPY's. One formula judges both answers.
"""

from time import perf_counter

import cvxpy as cp
import numpy as np

import proxfast as pf
from benchmarks.duel import compared, report, timed

N = 100_000
CASES = [(1, 1e3), (2, 1e4)]


def race(v, order, lam):
    def objective(x):
        return np.sum((x - v) ** 2) / 2 + lam * np.abs(np.diff(x, order + 1)).sum()

    prox = pf.TrendFilter(lam, order).prox
    ours, found = timed(prox, v, repeats=3, clock=perf_counter)
    x = cp.Variable(N)
    cost = cp.sum_squares(x - v) / 2 + lam * cp.norm1(cp.diff(x, order + 1))
    problem = cp.Problem(cp.Minimize(cost))
    problem.solve(cp.CLARABEL, max_threads=1)
    theirs, peer = problem.solver_stats.solve_time, f"Clarabel ({problem.status})"
    note = compared(objective(x.value), objective(found))
    report(f"order {order}, lam {lam:g}", ours, peer, theirs, note)


if __name__ == "__main__":
    time = np.linspace(0, 1, N)
    noise = 0.3 * np.random.default_rng(0).standard_normal(N)
    for order, lam in CASES:
        race(np.sin(12 * time) + 3 * abs(time - 0.4) + noise, order, lam)
