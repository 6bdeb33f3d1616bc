"""Problems and answers as files of plain doubles, which R reads as well as NumPy."""

import json
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from benchmarks.races.problems import Problem


@dataclass
class Answer:
    coef: object  # dense or sparse, a row for each alpha or problem
    # With k classes or tasks, a row is a flat p × k matrix, and has k intercepts.
    intercept: object = ()
    curve: object = ()  # the mean squared error of a cross-validation
    only: object = ()  # the index of the one alpha refitted, if the path is not
    result: object = None  # proxfast's own, which stays in its process


def write(folder, **arrays):
    for name, array in arrays.items():
        np.asarray(array, dtype=float).ravel("F").tofile(folder / name)


def read(folder, name, dtype=float):
    return np.fromfile(folder / name).astype(dtype, copy=False)


def write_problem(folder, problem):
    X, y = problem.X, problem.y
    (folder / "task").write_text(problem.task + "\n")
    (folder / "options").write_text(
        json.dumps(problem.options, default=np.ndarray.tolist)
    )
    # R has no JSON reader of its own.
    (folder / "model").write_text(
        f"{problem.kind}\n{problem.options.get('ties', '')}\n"
    )
    write(folder, shape=X.shape, y=y, alphas=problem.alphas)
    if scipy.sparse.issparse(X):
        write(folder, X=X.data, indices=X.indices, indptr=X.indptr)
    else:
        write(folder, X=X)
    if problem.folds is not None:
        write(folder, folds=problem.folds)
    if problem.weights is not None:
        write(folder, weights=problem.weights)
    if problem.layout:
        (folder / "layout").write_text(problem.layout)
    if problem.raw is not None:
        write(folder, raw_X=problem.raw[0].T, raw_y=problem.raw[1])


def read_problem(folder):
    task = (folder / "task").read_text().strip()
    n, p = map(int, read(folder, "shape"))
    X, y, folds, raw = read(folder, "X"), read(folder, "y"), None, None
    if (folder / "indptr").exists():
        pattern = read(folder, "indices", np.int32), read(folder, "indptr", np.int32)
        X = scipy.sparse.csc_matrix((X, *pattern), shape=(n, p))
    else:
        X = X.reshape(p, n).T
    if task == "batch" or len(y) > n:
        y = y.reshape(-1, n).T
    if task == "cv":
        folds = read(folder, "folds", int)
    if (folder / "raw_X").exists():
        raw = read(folder, "raw_X").reshape(n, p), read(folder, "raw_y")
    options = json.loads((folder / "options").read_text())
    if "feature_groups" in options:
        options["feature_groups"] = np.array(options["feature_groups"])
    layout = (folder / "layout").read_text() if (folder / "layout").exists() else None
    weights = read(folder, "weights") if (folder / "weights").exists() else None
    alphas = read(folder, "alphas")
    return Problem(task, X, y, alphas, folds, raw, options, layout, weights)


def write_answer(folder, answer):
    coef = scipy.sparse.coo_array(answer.coef)
    write(folder, size=coef.shape, rows=coef.row, columns=coef.col, values=coef.data)
    write(folder, intercept=answer.intercept, curve=answer.curve, only=answer.only)


def read_answer(folder):
    places = read(folder, "rows", int), read(folder, "columns", int)
    shape = tuple(read(folder, "size", int))
    coef = scipy.sparse.csr_array((read(folder, "values"), places), shape=shape)
    intercept, curve = read(folder, "intercept"), read(folder, "curve")
    return Answer(coef, intercept, curve, read(folder, "only", int))
