"""Freeze what the installed proxfast saves and pickles: ``python make.py FOLDER``.

Run it once with each release that changes the format, and never write a folder again:
later versions must open these very bytes. ``facts.pickle`` holds what the objects said
when they were made, as plain lists and numbers.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import proxfast as pf
from proxfast import estimators

PUBLIC = (
    *("alpha", "alphas", "coef", "intercept", "gap", "converged", "n_iter"),
    *("feature_names", "selected", "family", "classes", "needs_offset", "n_passes"),
    *("path", "refits", "gammas", "mean_errors", "standard_errors", "all_fold_errors"),
    *("scoring", "alpha_min", "alpha_1se", "gamma_min", "gamma_1se"),
    *("x", "objective", "residual", "history"),
)
METHODS = (
    *("predict", "predict_proba", "linear_predictor"),
    *("decision_function", "transform"),
)


def frame(n=24):
    """Return features that need no random generator, whose stream could change."""
    angles = np.outer(np.arange(1, n + 1) ** 1.5, [1.0, 2.3, 3.7, 5.1])
    return pd.DataFrame(np.sin(angles) + np.arange(4), columns=["a", "b", "c", "é"])


def results():
    import dask.array as da

    X = frame()
    A, noise = X.to_numpy(), np.cos(np.arange(len(X)) ** 2.0)
    y = 2 * A[:, 0] - A[:, 1] + noise
    Y, offset = np.c_[y, A[:, 2] - noise], noise / 3
    two, three = np.where(y > -1, "yes", "no"), np.digitize(y, [-2, 0])
    counts = np.round(np.exp(y / 2 + 1))
    survival = np.c_[np.ceil(3 * np.exp(-y / 2)), noise < 0.8]
    return {
        "model": pf.fit(X, y, 0.1, offset=offset),
        "model_empty": pf.fit(A, y, 100),
        "model_logistic": pf.fit(X, two, 0.02, family="logistic"),
        "model_object_labels": pf.fit(X, two.astype(object), 0.02, family="logistic"),
        "model_bool_labels": pf.fit(A, y > -1, 0.02, family="logistic"),
        "model_multinomial": pf.fit(X, three, 0.02, family="multinomial"),
        "model_poisson": pf.fit(X, counts, 0.05, family="poisson", offset=offset),
        "model_cox": pf.fit(X, survival, 0.02, family="cox"),
        "model_multitask": pf.fit(X, Y, 0.1, multitask=True),
        "model_dask": pf.fit(da.from_array(A, (8, 4)), y, 0.1),
        "path": pf.fit_path(X, y, 4),
        "path_cox": pf.fit_path(A, survival, 3, family="cox", ties="breslow"),
        "path_multinomial": pf.fit_path(A, three, [0.1, 0.02], family="multinomial"),
        "batch": pf.fit_batch(X, Y, [0.1, 0.2]),
        "batch_separated": pf.fit_batch(
            A, np.c_[noise > 0, A[:, 0] > 0], 0, family="logistic"
        ),
        "cv": pf.fit_cv(X, y, 4, cv=3, scoring="mae"),
        "cv_one_split": pf.fit_cv(A, y, 3, cv=[(range(16), range(16, 24))]),
        "cv_leave_one_out": pf.fit_cv(A, y, 3, cv=len(y)),
        "cv_relaxed": pf.fit_cv(X, y, 4, cv=3, relax=True),
        "cv_relaxed_logistic": pf.fit_cv(
            X, two, 4, cv=3, family="logistic", relax=True, scoring="auc"
        ),
        "cv_cox": pf.fit_cv(X, survival, 3, cv=3, family="cox"),
    }, {
        "fista": pf.fista(pf.LeastSquaresLoss(A, y), pf.NormL1(), history=True),
        "Lasso": estimators.Lasso(0.1).fit(X, y),
        "ElasticNet": estimators.ElasticNet(0.1).fit(X, Y),
        "LassoCV": estimators.LassoCV(alphas=4, cv=3).fit(X, y),
        "ElasticNetCV": estimators.ElasticNetCV(alphas=4, l1_ratio=[0.5, 1]).fit(X, y),
        "MultiTaskLasso": estimators.MultiTaskLasso(0.1).fit(X, Y),
        "GroupLasso": estimators.GroupLasso(0.1, feature_groups=[0, 0, 1, 1]).fit(X, y),
        "SparseLogisticRegression": estimators.SparseLogisticRegression().fit(X, two),
        "SparseLogisticRegressionCV": estimators.SparseLogisticRegressionCV(
            alphas=3, cv=3
        ).fit(X, three),
        "SparsePoissonRegression": estimators.SparsePoissonRegression().fit(X, counts),
        "SparseCoder": estimators.SparseCoder(
            A[:5], transform_algorithm="lasso_cd"
        ).fit(X),
    }


def facts(thing):
    """Return all that a user can see of an object, without proxfast's own types."""
    if sp.issparse(thing):
        return thing.toarray().tolist()
    if isinstance(thing, np.ndarray | np.generic):
        return thing.tolist()
    if not type(thing).__module__.startswith("proxfast"):
        return thing
    fitted = [name for name in vars(thing) if name[-1] == "_"]
    found = {"type": type(thing).__name__}
    for name in [*PUBLIC, *fitted]:
        if hasattr(thing, name) and not callable(getattr(thing, name)):
            found[name] = facts(getattr(thing, name))
    X = frame()[:3]
    offset = [[0.5, 0, -1]] if getattr(thing, "needs_offset", False) else []
    for name in METHODS:
        lacks = name == "predict_proba" and getattr(thing, "classes", True) is None
        if hasattr(thing, name) and not lacks:
            found[name] = facts(getattr(thing, name)(X, *offset))
    if hasattr(thing, "alpha_1se"):
        found["model"] = facts(thing.model("1se"))
    return found


def main(folder):
    folder.mkdir()
    with warnings.catch_warnings(action="ignore"):
        saved, others = results()
        known = {name: facts(thing) for name, thing in (saved | others).items()}
    for name, result in saved.items():
        result.save(folder / f"{name}.npz")
    (folder / "objects.pickle").write_bytes(pickle.dumps(saved | others))
    (folder / "facts.pickle").write_bytes(pickle.dumps(known))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
