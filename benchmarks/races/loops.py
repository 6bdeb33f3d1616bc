"""The tasks a library has no function for, as plain loops over its path."""

from functools import partial

import numpy as np
import scipy.sparse

from benchmarks.races.exchange import Answer


def prepare(entry, problem, tol, threads, steps):
    """Return the call to time. That returns another, which gives the `Answer`."""
    if hasattr(entry, "prepare"):
        return entry.prepare(problem)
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
