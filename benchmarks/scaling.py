"""Measure time and peak memory at the races' sizes, and at ten times those.

Each measurement has a process of its own. Memory is the peak resident size during the
call, less that before it (which holds the data) and the result. It needs Linux. Time
is the best of three calls, as a virtual machine may be slow to supply new pages.
"""

import argparse
import ctypes
import multiprocessing
import re
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

import proxfast as pf

from .races.problems import labels, predictor, response, skewed_sparse, visits


class Case(NamedTuple):
    task: str
    storage: str  # "sparse", or a dtype and an order
    grows: str
    rows: int
    columns: int
    ratio: float
    problems: int = 1


CASES = {
    "wide": Case("path", "float64 F", "columns", 500, 20_000, 0.01),
    "wide-float32": Case("path", "float32 C", "columns", 500, 20_000, 0.01),
    "wide-int8": Case("path", "int8 C", "columns", 500, 20_000, 0.01),
    "tall": Case("path", "float64 F", "rows", 50_000, 300, 1e-4),
    "tall-float32": Case("path", "float32 C", "rows", 50_000, 300, 1e-4),
    "tall-int8": Case("path", "int8 C", "rows", 50_000, 300, 1e-4),
    "cv-tall": Case("cv", "float64 F", "rows", 50_000, 300, 1e-4),
    "sparse": Case("path", "sparse", "columns", 10_000, 50_000, 0.02),
    "batch": Case("batch", "float64 F", "problems", 128, 512, 0.05, 5000),
    "survival": Case("survival", "float64 C", "rows", 100_000, 91, 1e-3),
    "cox-narrow": Case("cox", "float64 C", "rows", 100_000, 12, 1e-3),
    "logistic-narrow": Case("logistic", "float64 C", "rows", 100_000, 12, 1e-3),
}


def design(rng, case):
    n, p = case.rows, case.columns
    if case.storage == "sparse":
        return skewed_sparse(rng, n, p, 20 * p)
    dtype, order = case.storage.split()
    X, column = np.empty((n, p), dtype, order), rng.standard_normal(n)
    for j in range(p):
        column = 0.6 * column + 0.8 * rng.standard_normal(n)
        X[:, j] = np.rint(16 * column) if dtype == "int8" else column
    return X


def intervals(rng, X):
    """Draw (start, stop] rows in seven strata, with half as many event times."""
    n, start = len(X), rng.random(len(X))
    stop = start + rng.exponential(np.exp(-predictor(rng, X, X.shape[1], 1)))
    y = np.column_stack([start, stop, rng.random(n) < 0.5])
    return y, {"family": "cox", "strata": np.arange(n) % 7}


def model(rng, case):
    """Return X, y and the options of a case that is not least squares."""
    if case.task == "survival":  # the race's synthetic stand-in
        A, y = visits(rng, case.rows)
        i, j = np.triu_indices(A.shape[1], 1)
        X = np.ascontiguousarray(np.c_[A, A[:, i] * A[:, j]])
        return X, y[:, [2, 0, 1]], {"family": "cox", "strata": y[:, 3]}
    X = design(rng, case)
    return X, *(intervals(rng, X) if case.task == "cox" else labels(rng, X, X.shape[1]))


def prepare(case):
    """Return X, and the call to measure."""
    rng = np.random.default_rng(0)
    if case.task in ("survival", "cox", "logistic"):
        X, y, options = model(rng, case)
        options |= {"alpha_min_ratio": case.ratio, "progress": False}
        return X, lambda: pf.fit_path(X, y, 50, **options)
    X = design(rng, case)
    if case.task == "batch":
        Y = np.column_stack([response(rng, X, 10) for _ in range(case.problems)])
        sample = Y[:, :500] - Y[:, :500].mean(axis=0)
        alpha = case.ratio * np.median(np.abs(X.T @ sample).max(axis=0)) / case.rows
        return X, lambda: pf.fit_batch(X, Y, alpha, progress=False)
    y = response(rng, X, 200 if case.storage == "sparse" else 40)
    fit = pf.fit_cv if case.task == "cv" else pf.fit_path
    return X, lambda: fit(X, y, alpha_min_ratio=case.ratio, progress=False)


def size_of(value):
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple):
        return sum(map(size_of, value))
    if sp.issparse(value) or hasattr(value, "save"):
        return sum(map(size_of, vars(value).values()))
    return 0


def resident(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def measure(case):
    """Return the seconds, and the bytes of X, the result and the workspace."""
    warnings.simplefilter("ignore", pf.GridEdgeWarning)
    X, call = prepare(case)
    # Freed pages that the allocator kept would be reused unseen.
    getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident("VmRSS"), time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    size = size_of(result)
    workspace = resident("VmHWM") - before - size
    del result
    seconds = min(seconds, *timeit.repeat(call, number=1, repeat=2))
    return seconds, size_of(X), size, max(workspace, 0)


def main():
    parser = argparse.ArgumentParser("benchmarks.scaling", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the dimension that grows"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    print(
        "| case | size | time, s | growth | X, MB | result, MB | workspace, MB "
        "| budget, MB | within |\n|---|---|--:|--:|--:|--:|--:|--:|---|"
    )
    spawn = multiprocessing.get_context("spawn")
    for name in arguments.cases or CASES:
        base, times = CASES[name], []
        length = max(round(arguments.scale * getattr(base, base.grows)), 1)
        for factor in (1, 10):
            case = base._replace(**{base.grows: factor * length})
            with ProcessPoolExecutor(1, spawn) as pool:
                seconds, data, result, workspace = pool.submit(measure, case).result()
            times.append(seconds)
            budget = max(256e6, 0.6 * data)
            cells = [
                name,
                f"{case.rows:,} × {case.columns:,}"
                + (f", {case.problems:,} problems" if case.task == "batch" else ""),
                f"{seconds:.3f}",
                f"{seconds / times[0]:.1f}×" if factor > 1 else "",
                *(f"{size / 1e6:.0f}" for size in (data, result, workspace, budget)),
                "yes" if workspace <= budget else "**no**",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
