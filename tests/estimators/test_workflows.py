"""Searches, pickles, warm starts, bad parameters and the missing extra."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from proxfast import estimators


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_parallel_search_over_a_pipeline(backend, X, y):
    pipeline = make_pipeline(StandardScaler(), estimators.Lasso())
    serial = GridSearchCV(pipeline, {"lasso__alpha": [5, 0.05]}, cv=3).fit(X, y)
    with parallel_config(backend):
        parallel = clone(serial).set_params(n_jobs=2).fit(X, y)
    assert parallel.best_params_ == {"lasso__alpha": 0.05}
    restored = pickle.loads(pickle.dumps(parallel))
    assert_array_equal(restored.predict(X), serial.predict(X))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("Lasso", lambda Y: Y[:, 0]),
        ("Lasso", lambda Y: Y),
        ("MultiTaskLasso", lambda Y: Y),
        ("GroupLasso", lambda Y: Y[:, 0]),
        ("SparsePoissonRegression", lambda Y: np.abs(Y[:, 0])),
        ("SparseLogisticRegression", lambda Y: Y[:, 0] > Y[:, 1]),
        ("SparseLogisticRegression", lambda Y: Y.argmax(axis=1)),
    ],
)
def test_warm_start(name, target, X, Y):
    y, model = target(Y), getattr(estimators, name)(0.02, warm_start=True)
    cold, steps = model.fit(X, y).coef_, np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < steps
    assert_allclose(model.coef_, cold, atol=1e-3)
    assert model.fit(X[:, :3], y).coef_.shape[-1] == 3


def test_warm_start_outside_new_bounds(X, Y):
    model = estimators.Lasso(0.02, warm_start=True).fit(X, Y)
    assert model.coef_.min() < 0
    model.set_params(positive=True).fit(X, Y)
    assert_allclose(model.coef_, clone(model).fit(X, Y).coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("Lasso", "alpha", -1),
        ("Lasso", "tol", -1),
        ("Lasso", "positive", "no"),
        ("Lasso", "warm_start", "no"),
        ("LassoCV", "alphas", [1, -1]),
        ("ElasticNet", "l1_ratio", 2),
        ("ElasticNetCV", "l1_ratio", []),
        ("LassoCV", "eps", 2),
        ("GroupLasso", "feature_groups", [0, 1]),
    ],
)
def test_a_bad_parameter_is_named(name, parameter, value, X, y):
    with pytest.raises((TypeError, ValueError), match=parameter):
        getattr(estimators, name)(**{parameter: value}).fit(X, y)


def test_the_missing_extra_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import proxfast.estimators"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in run.stderr
