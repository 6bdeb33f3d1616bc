"""The tasks a library has no function for, as plain loops over its path."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks.races.exchange import Answer
from benchmarks.races.objective import largest_alpha, mean_losses
from benchmarks.races.problems import as_held


def prepare(entry, problem, tol, threads, steps, solver=""):
    """Return the call to time. That returns another, which gives the `Answer`."""
    if hasattr(entry, "prepare"):
        threadpool_limits(threads)  # which proxfast's own threads follow
        return entry.prepare(as_held(problem))
    if problem.kind == "everyday":
        return prepare_everyday(entry, problem, tol, threads, steps, solver)
    X, y, alphas = problem.X, problem.y, problem.alphas
    if problem.kind != "lasso":
        return partial(entry.model_path, problem, tol, threads)
    path = partial(entry.path, tol=tol, threads=threads)
    if problem.task == "cv":
        if hasattr(entry, "cv"):
            return partial(entry.cv, X, y, alphas, problem.folds, tol, threads)
        return partial(cv, path, X, y, alphas, problem.folds)
    if problem.task == "batch":
        if hasattr(entry, "batch"):
            return partial(entry.batch, X, y, alphas[0], tol, threads)
        return partial(batch, path, X, y, alphas)
    if steps > 1:
        grid = np.geomspace(np.abs(X.T @ y).max() / len(y), alphas[0], steps)
        return partial(last_of_path, path, X, y, grid)
    return partial(path, X, y, alphas)


def last_of_path(path, X, y, alphas):
    finish = path(X, y, alphas)
    return lambda: Answer(finish().coef[len(alphas) - 1 :])


def cv(path, X, y, alphas, folds):
    squares = np.zeros(len(alphas))
    for label in np.unique(folds):
        test = folds == label
        train = X.T.compress(~test, axis=1).T  # Stays in Fortran order.
        coef = path(train, y[~test], alphas)().coef
        squares += ((coef @ X[test].T - y[test]) ** 2).sum(axis=1)
    finish = path(X, y, alphas)
    return lambda: Answer(finish().coef, curve=squares / len(y))


def batch(path, X, Y, alphas):
    rows = [path(X, y, alphas)().coef for y in Y.T]
    return lambda: Answer(scipy.sparse.vstack(list(map(scipy.sparse.csr_array, rows))))


def prepare_everyday(entry, problem, tol, threads, steps, solver):
    task, solve = problem.task, partial(entry.everyday, solver=solver, tol=tol)
    if steps > 1:
        y = problem.y[:, 0] if task == "batch" else problem.y
        top = largest_alpha(problem.X, y, problem.options) / problem.options["l1_ratio"]
        grid = np.geomspace(max(top, 2 * problem.alphas[0]), problem.alphas[0], steps)
        solve = partial(last_of_grid, solve, grid)
    problem = as_held(problem, getattr(entry, "TAKES_FACTORS", False))
    if task in ("fit", "path") or (task, solver) in getattr(entry, "BUILT_IN", ()):
        threadpool_limits(threads)
        run = partial(solve, problem, threads=threads)
    else:
        threadpool_limits(1)
        loop = every_fold if task == "cv" else every_response
        run = partial(loop, partial(solve, threads=1), problem, threads)

    def timed():
        answer = run()
        return lambda: answer

    return timed


def last_of_grid(solve, grid, problem, threads):
    answer, last = solve(replace(problem, alphas=grid), threads=threads), len(grid) - 1
    return Answer(answer.coef[last:], answer.intercept[last:])


def in_threads(function, items, threads):
    if threads == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def dense(coef):
    return coef.toarray() if scipy.sparse.issparse(coef) else coef


def rows_of(problem, rows):
    X = problem.X if scipy.sparse.issparse(problem.X) else np.asarray(problem.X)
    weights = None if problem.weights is None else problem.weights[rows]
    return replace(problem, task="path", X=X[rows], y=problem.y[rows], weights=weights)


def every_fold(solve, problem, threads):
    def deviance(label):
        answer = solve(rows_of(problem, problem.folds != label))
        test = rows_of(problem, problem.folds == label)
        models = dense(answer.coef), answer.intercept, problem.options["family"]
        return 2 * mean_losses(test.X, repeat(test.y), *models, test.weights)

    errors = in_threads(deviance, np.unique(problem.folds), threads)
    curve = np.average(errors, 0, np.bincount(problem.folds, problem.weights))
    return replace(solve(replace(problem, task="path")), curve=curve)


def every_response(solve, problem, threads):
    fits = [replace(problem, task="fit", y=y.copy()) for y in problem.y.T]
    answers = in_threads(solve, fits, threads)
    coef = np.vstack([dense(answer.coef) for answer in answers])
    return Answer(coef, np.vstack([answer.intercept for answer in answers]))
