"""How far each regression race is from what the machine allows.

    python -m benchmarks.limits [names] [--data DIR]

The limit is the larger of two times that no method can avoid: reading X once, and the
multiply-adds that show the answers to be right, at the speed of a large gemm.
"""

import argparse

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import ddot, dgemm

from benchmarks.races.clock import best_time, format_time
from benchmarks.races.entries.proxfast import prepare
from benchmarks.races.problems import LASSO, Unavailable
from benchmarks.races.report import print_table


def gemm_rate():
    """Return multiply-adds a second."""
    A = np.asfortranarray(np.random.default_rng(0).standard_normal((1500, 1500)))
    return 1500**3 / best_time(lambda: dgemm(1, A, A))[0]


def read_time(X):
    """Return the time to read X's bytes, from whichever cache holds them."""
    entries = np.ones(3 * X.nnz // 2) if sp.issparse(X) else X.ravel(order="K")
    return best_time(lambda: ddot(entries, entries), budget=0.3)[0]


def multiply_adds(problem, coef):
    """Count a residual and a gradient on each support, or if less, a Gram matrix."""
    n, p = problem.X.shape
    coef = sp.coo_array(coef)
    features = coef.col // (coef.shape[1] // p)
    heights = np.diff(problem.X.indptr) if sp.issparse(problem.X) else np.full(p, n)
    paths = 1 if problem.folds is None else problem.folds.max() + 1
    work = 2 * heights[features].sum(dtype=float) * paths
    if problem.kind in ("lasso", "group") and not sp.issparse(problem.X):
        work = min(work, n * len(np.unique(features)) ** 2 / 2)
    return work + (n * p * coef.shape[0] if problem.task == "batch" else 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=LASSO)
    parser.add_argument("--data", help="the folder of the real data sets")
    options = parser.parse_args()
    rate, rows = gemm_rate(), []
    for name in options.names:
        try:
            problem = LASSO[name](data=options.data)
        except Unavailable as error:
            rows.append([name, f"not run: {error}"])
            continue
        seconds, answer = best_time(prepare(problem), budget=1)
        times = {
            "memory": read_time(problem.X),
            "arithmetic": multiply_adds(problem, answer().coef) / rate,
        }
        bound = max(times, key=times.get)
        limit = times[bound]
        distance = f"{seconds / limit:.1f}×"
        rows.append([name, format_time(seconds), format_time(limit), bound, distance])
    print(f"gemm: {rate / 1e9:.0f} billion multiply-adds a second\n")
    print_table(["race", "proxfast", "limit", "set by", "distance"], rows)


if __name__ == "__main__":
    main()
