"""A frame with factors gives every estimator the fit of its dummies."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import proxfast as pf
from proxfast import estimators

SUPERVISED = [n for n in estimators.__all__ if n[0].isupper() and n != "SparseCoder"]
NAMES = ["age", "region[west]", "region[north]", "region[east]", "rare"]
NAMES += ["sex[f]", "sex[m]"]
N = 90


def make(name, **more):
    model = getattr(estimators, name)(**more)
    # With some ridge, dependent dummies have one solution.
    wanted = {"alpha": 0.02, "alphas": [0.1, 0.02], "Cs": [0.2, 1], "tol": 1e-12}
    wanted["l1_ratio"] = 0.5
    return model.set_params(
        **{k: wanted[k] for k in wanted.keys() & model.get_params()}
    )


@pytest.fixture
def data(rng):
    region, sex = rng.integers(3, size=N), rng.integers(2, size=N)
    age, rare = rng.normal(size=N), rng.normal(size=N) * (rng.random(N) < 0.3)
    columns = {
        "age": age,
        "region": pd.Categorical.from_codes(region, ["west", "north", "east"]),
        "rare": pd.arrays.SparseArray(rare, fill_value=0.0),
        "sex": np.array(["f", "m"])[sex],
    }
    y = np.exp((age + rare + (region == 1) - sex + rng.normal(size=N)) / 2)
    return pd.DataFrame(columns), np.c_[age, np.eye(3)[region], rare, np.eye(2)[sex]], y


@pytest.mark.parametrize(
    "model",
    [
        *map(make, SUPERVISED),
        make("RidgeCV", cv=3),
        make("LogisticRegression", solver="liblinear"),
        make("Lasso", warm_start=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_fit_of_the_dummies(model, data):
    (frame, X, y), weights = data, 1 + np.arange(N) % 3
    y = y > 1 if is_classifier(model) else y
    y = np.c_[y, np.log(y)] if "MultiTask" in type(model).__name__ else y
    y = np.c_[y, weights > 1] if "Cox" in type(model).__name__ else y
    expected = clone(model).fit(X, y, weights)
    model = pickle.loads(pickle.dumps(clone(model).fit(frame, y, weights)))
    assert list(model.feature_names_in_) == list(frame)
    assert (model.n_features_in_, list(model.coef_names_)) == (4, NAMES)
    method = "decision_function" if is_classifier(model) else "predict"
    eta, right = getattr(model, method)(frame), getattr(expected, method)(X)
    assert_allclose(eta, right, atol=1e-4, strict=True)
    assert_allclose(model.score(frame, y), expected.score(X, y), atol=1e-5)
    if "Lasso" not in type(model).__name__:
        assert_allclose(model.coef_, expected.coef_, atol=1e-4, strict=True)
    assert not hasattr(model.fit(X, y), "coef_names_")
    assert model.predict(X).shape == ((N,) if "Cox" in str(model) else y.shape)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries(convert, data):
    frame, X, y = data
    frame = convert(frame.assign(rare=X[:, 4]))
    found, expected = make("ElasticNetCV").fit(frame, y), make("ElasticNetCV").fit(X, y)
    assert_allclose(found.predict(frame), expected.predict(X), atol=1e-5)


def test_sparse_beside_dense_columns(data):
    frame, X, y = data
    frame, X = frame[["age", "rare"]], X[:, [0, 4]]
    found, expected = make("Lasso").fit(frame, y), make("Lasso").fit(X, y)
    assert_allclose(found.predict(frame), expected.predict(X), atol=1e-6)


@pytest.mark.parametrize("as_numbers", [False, True])
@pytest.mark.parametrize("groups", [None, "columns", {"age": "a", "rare": "a"}])
def test_options_by_name(data, groups, as_numbers):
    frame, X, y = data
    frame = pd.DataFrame(X, columns=NAMES) if as_numbers else frame
    options = {"feature_groups": groups, "l1_ratio": 0.5, "tol": 1e-12}
    options["penalty_factor"] = {"age": 0, "rare": 0}
    model = estimators.GroupLasso(0.05, **options).fit(frame, y)
    assert_allclose(model.coef_, pf.fit(frame, y, 0.05, **options).coef, atol=1e-6)


def test_new_rows(data):
    frame, X, y = data
    model = make("Ridge").fit(frame, y)
    new = frame[:2].assign(region=["east", "south"])
    with pytest.raises(ValueError, match="'south'"):
        model.predict(new)
    X[:2, 1:4] = [[0, 0, 1], [0, 0, 0]]
    expected = X[:2] @ model.coef_ + model.intercept_
    assert_allclose(model.predict(new, unseen="zero"), expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="'age' has a missing value"):
        model.predict(frame.assign(age=np.nan))
    with pytest.raises(TypeError, match="must be a data frame"):
        model.predict(X)


def test_in_scikit_learn_s_cross_validation(data):
    frame, X, y = data
    scores = [cross_val_score(make("GammaRegressor"), A, y, cv=3) for A in (frame, X)]
    assert_allclose(*scores, atol=1e-5)


def test_a_path(data):
    frame, X, y = data
    coefs = [estimators.enet_path(A, y, alphas=4, tol=1e-12)[1] for A in (frame, X)]
    assert_allclose(*coefs, atol=1e-5)
