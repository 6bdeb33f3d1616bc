"""skglm's working sets with Anderson acceleration or proximal Newton steps."""

import numpy as np
from skglm import Lasso, MultiTaskLasso, datafits, penalties, solvers
from skglm.utils.data import grp_converter

from benchmarks.races.exchange import Answer


def limits(tol):
    return {} if tol is None else {"tol": tol, "max_iter": 1000}


def path(X, y, alphas, tol, threads, estimator=Lasso):
    coef = estimator(alphas[0], fit_intercept=False, **limits(tol)).path(X, y, alphas)[
        1
    ]
    return lambda: Answer(coef.T.reshape(len(alphas), -1))


def describe(problem):
    """Return the solver's class, y, the loss, and the penalty at alpha = 1."""
    y, newton, l1 = problem.y, solvers.ProxNewton, penalties.L1(1.0)
    match problem.kind:
        case "logistic":
            return newton, 2 * y - 1, datafits.Logistic(), l1
        case "poisson":
            return newton, y, datafits.Poisson(), l1
        case "cox":
            return newton, y, datafits.Cox(problem.options["ties"] == "efron"), l1
        case "group":
            sizes = np.bincount(problem.options["feature_groups"])
            groups = grp_converter(sizes.tolist(), problem.X.shape[1])[::-1]
            penalty = penalties.WeightedGroupL2(1.0, np.sqrt(sizes), *groups)
            return solvers.GroupBCD, y, datafits.QuadraticGroup(*groups), penalty


def model_path(problem, tol, threads):
    """Where it has no path, each fit starts from the last."""
    X, (n, p) = problem.X, problem.X.shape
    if problem.kind == "multitask":
        return path(X, problem.y, problem.alphas, tol, threads, MultiTaskLasso)
    method, y, loss, penalty = describe(problem)
    intercept = problem.options.get("fit_intercept", False)
    solver = method(fit_intercept=intercept, **limits(tol))
    w, eta, rows = np.zeros(p + intercept), np.zeros(n), []
    for alpha in problem.alphas:
        penalty.alpha = alpha
        w = solver.solve(X, y, loss, penalty, w, eta)[0]  # Updates eta in place.
        rows.append(w.copy())
    return lambda: Answer(*np.hsplit(np.array(rows), [p]))
