"""scikit-learn's coordinate descent, and liblinear and SAGA for classes."""

import joblib
import numpy as np
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression, lasso_path
from sklearn.model_selection import PredefinedSplit

from benchmarks.races.exchange import Answer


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
