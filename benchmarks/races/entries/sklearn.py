"""scikit-learn's coordinate descent."""

import joblib
import numpy as np
from sklearn.linear_model import Lasso, LassoCV, lasso_path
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
    return lambda: Answer(coef.T)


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
