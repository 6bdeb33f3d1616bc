"""scikit-learn's coordinate descent, its ridge, and its solvers for GLMs."""

import joblib
import numpy as np
import scipy.sparse
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LassoCV,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    enet_path,
    lasso_path,
)
from sklearn.model_selection import PredefinedSplit

from benchmarks.races.exchange import Answer

BUILT_IN = {("batch", solver) for solver in ("Ridge", "sparse_cg", "descent")}


def limits(tol):
    return {} if tol is None else {"tol": tol, "max_iter": 1_000_000}


def path(X, y, alphas, tol, threads):
    options = limits(tol)
    if tol is not None:
        options |= {"check_input": False, "copy_X": False, "precompute": False}
        if isinstance(X, np.ndarray) and X.shape[0] > X.shape[1]:
            options |= {"precompute": X.T @ X, "Xy": X.T @ y}
    coef = lasso_path(X, y, alphas=alphas, **options)[1]
    return lambda: Answer(coef.T.reshape(len(alphas), -1))


def cv(X, y, alphas, folds, tol, threads):
    options = {"cv": PredefinedSplit(folds), "n_jobs": threads, **limits(tol)}
    model = LassoCV(alphas=alphas, fit_intercept=False, **options).fit(X, y)
    return lambda: Answer(
        model.coef_[None],
        curve=np.average(model.mse_path_, axis=1, weights=np.bincount(folds)),
        only=[np.abs(alphas - model.alpha_).argmin()],
    )


def batch(X, Y, alpha, tol, threads):
    gram = tol is not None
    model = Lasso(alpha, fit_intercept=False, precompute=gram, **limits(tol))
    parts = np.array_split(Y, threads, axis=1)
    models = joblib.Parallel(threads)(joblib.delayed(model.fit)(X, y) for y in parts)
    return lambda: Answer(np.vstack([fitted.coef_ for fitted in models]))


def model_path(problem, tol, threads):
    if problem.kind == "multitask":
        return path(problem.X, problem.y, problem.alphas, tol, threads)
    options = {"solver": "saga", "warm_start": True}
    if problem.kind == "logistic":
        # liblinear penalises the intercept, unless its column is large.
        options = {"solver": "liblinear", "intercept_scaling": 1e4}
    model = LogisticRegression(l1_ratio=1, random_state=0, **options, **limits(tol))
    X, coef, intercept = np.ascontiguousarray(problem.X), [], []
    for alpha in problem.alphas:
        model.set_params(C=1 / (len(X) * alpha)).fit(X, problem.y)
        coef.append(model.coef_.T.flatten())
        intercept.append(model.intercept_.copy())
    return lambda: Answer(np.array(coef), intercept)


def estimator(problem, solver, tol):
    """Return the estimator, and the function that gives its parameters at an alpha."""
    (n, p), options = problem.X.shape, problem.options
    total = n if problem.weights is None else problem.weights.sum()
    common = {"fit_intercept": options["fit_intercept"], **limits(tol)}
    if solver in ("Ridge", "sparse_cg"):
        solver = "auto" if solver == "Ridge" else solver
        return Ridge(solver=solver, **common), lambda alpha: {"alpha": total * alpha}
    common["warm_start"] = True
    if solver == "descent":
        common |= {"positive": "bounds" in options, "l1_ratio": options["l1_ratio"]}
        gram = n > p and not scipy.sparse.issparse(problem.X)
        return ElasticNet(precompute=gram, **common), lambda alpha: {"alpha": alpha}
    if options["family"] in ("poisson", "gamma"):
        regressor = GammaRegressor if options["family"] == "gamma" else PoissonRegressor
        return regressor(solver=solver, **common), lambda alpha: {"alpha": alpha}
    solver, _, dual = solver.partition(" ")
    if solver == "liblinear" and options["fit_intercept"]:
        # It penalises the intercept, unless its column is large.
        common["intercept_scaling"] = 100
    common |= {"l1_ratio": options["l1_ratio"], "dual": bool(dual), "random_state": 0}
    model = LogisticRegression(solver=solver, **common)
    return model, lambda alpha: {"C": 1 / (total * alpha)}


def centred_path(problem, tol):
    """Centre and weigh the rows as the estimators do, for `enet_path`, which cannot."""
    X, y, w = np.array(problem.X, order="F"), problem.y, problem.weights
    means, level = np.average(X, 0, w), np.average(y, 0, w)
    X -= means
    y = y - level
    if w is not None:
        root = np.sqrt(w / w.mean())
        X *= root[:, None]
        y = (y.T * root).T
    options = {"l1_ratio": problem.options["l1_ratio"], **limits(tol)}
    options["positive"] = "bounds" in problem.options
    coef = enet_path(X, y, alphas=problem.alphas, **options)[1]
    return Answer(coef.T.reshape(len(problem.alphas), -1), level - (means @ coef).T)


def everyday(problem, solver, tol, threads):
    whole = problem.task == "path" or problem.options.get("multitask")
    if solver == "descent" and whole and not scipy.sparse.issparse(problem.X):
        return centred_path(problem, tol)
    model, parameters = estimator(problem, solver, tol)
    coef, intercept = [], []
    for alpha in problem.alphas:
        model.set_params(**parameters(alpha))
        model.fit(problem.X, problem.y, sample_weight=problem.weights)
        if problem.task == "batch":
            return Answer(model.coef_, model.intercept_)
        coef.append(model.coef_.T.flatten())
        intercept.append(np.array(model.intercept_, ndmin=1))
    return Answer(np.array(coef), np.array(intercept))
