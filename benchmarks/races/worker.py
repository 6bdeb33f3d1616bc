"""The process in which a Python contestant runs; entries/glmnet.R is its twin.

Its arguments are the problem's folder, the entry, its steps and its solver. It says
"ready" (or "missing"), then serves lines of "tol threads repeat": it solves once,
writes the answer and says the time; if asked to repeat, it goes on to say the best of
more times.
"""

import importlib
import os
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse

from benchmarks.races import exchange, loops
from benchmarks.races.clock import best_time
from benchmarks.races.contestants import CORES


def corner(problem, n=200, p=30):
    """Return the first rows and columns of a problem, at two of its alphas."""
    X, y = np.asfortranarray(problem.X[:n, :p]), np.asfortranarray(problem.y[:n])
    options = dict(problem.options)
    if problem.kind == "group":
        options["feature_groups"] = options["feature_groups"][:p]
    return replace(problem, X=X, y=y, alphas=problem.alphas[[40, 60]], options=options)


def everyday_corner(problem, n=200, p=5):
    """Return the first rows and columns, as one fit under a strong penalty."""
    small = loops.rows_of(replace(problem, X=problem.X[:, :p]), slice(n))
    options = dict(problem.options)
    if "feature_groups" in options:
        options["feature_groups"] = options["feature_groups"][:p]
    y = small.y[:, 0] if problem.task == "batch" else small.y
    layout = "CSR" if problem.has_factors else problem.layout
    small = replace(small, layout=layout)
    return replace(small, task="fit", y=y, alphas=np.array([0.1]), options=options)


def miniature(problem):
    """Return a tiny problem of the same kind, on which to pay for compilation."""
    if problem.kind == "everyday":
        return everyday_corner(problem)
    if problem.kind != "lasso":
        return corner(problem)
    X = np.random.default_rng(0).standard_normal((30, 60)).T
    y = X[:, :4] + X[:, 4:8] if problem.task == "batch" else X.sum(axis=1)
    X = scipy.sparse.csc_matrix(X) if scipy.sparse.issparse(problem.X) else X
    alphas = np.abs(X.T @ y).max() / 60 * np.array([0.05, 0.02])[: len(problem.alphas)]
    return replace(problem, X=X, y=y, alphas=alphas, folds=np.arange(60) % 3, raw=None)


def serve(folder, name, steps, solver):
    # Libraries print too, so the replies keep the pipe to themselves.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    try:
        entry = importlib.import_module(f"benchmarks.races.entries.{name}")
    except ImportError as error:
        print("missing", str(error).partition("\n")[0], file=replies)
        return
    problem = exchange.read_problem(folder)
    threads = CORES if problem.task == "batch" else 1  # Starts joblib's processes.
    loops.prepare(entry, miniature(problem), None, threads, steps, solver)()()
    print("ready", file=replies)
    for line in sys.stdin:
        tol, threads, repeat = line.split()
        tol = None if tol == "None" else float(tol)
        run = loops.prepare(entry, problem, tol, int(threads), steps, solver)
        start = time.perf_counter()
        finish = run()
        seconds = time.perf_counter() - start
        print(seconds, file=replies)
        exchange.write_answer(folder, finish())
        print(best_time(run)[0] if repeat == "True" else seconds, file=replies)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4])
