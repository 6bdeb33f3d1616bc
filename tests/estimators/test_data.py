"""Data as users hold it gives the clean result, or the refusal that `pf.fit` gives."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold

from proxfast import estimators

SUPERVISED = [n for n in estimators.__all__ if n[0].isupper() and n != "SparseCoder"]
CLASSIFIERS = [name for name in SUPERVISED if "Logistic" in name]
SEARCHES = [name for name in SUPERVISED if name.endswith("CV")]
REORDERED = "has the index labels of X in another order"


def make(name, **parameters):
    penalty = {"alphas": [0.1, 0.02]} if name in SEARCHES else {"alpha": 0.02}
    if name.startswith("Logistic"):
        penalty = {"Cs": [0.2, 1]} if name in SEARCHES else {}
    return getattr(estimators, name)(**penalty, **parameters)


def masked(values):
    mask = np.zeros(values.shape, bool)
    mask.flat[3] = True
    return np.ma.array(values, mask=mask)


def as_255(flags):
    """Return the same bools, with every other true one stored as 255."""
    stored = flags.astype(np.uint8)
    stored[::2] *= 255
    return stored.view(bool)


def labelled(values):
    return pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)


@pytest.fixture(params=SUPERVISED)
def model(request):
    return make(request.param)


@pytest.fixture
def data(model, X, Y, weights):
    y = Y if type(model).__name__.startswith("MultiTask") else Y[:, 0]
    y = y > np.median(y) if is_classifier(model) else np.abs(y)
    y = np.c_[y, Y[:, 1] > 0] if "Cox" in type(model).__name__ else y
    return {"X": X, "y": y, "sample_weight": weights}


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
@pytest.mark.parametrize("container", [np.ma.asarray, list])
def test_masks_are_refused(model, data, name, container):
    model.fit(**data)
    data[name] = container(masked(data[name]))
    for method in model.fit, model.score:
        with pytest.raises(ValueError, match=f"{name} has masked entries"):
            method(**data)


def test_predict_refuses_only_a_mask_that_hides_something(model, data, X):
    model.fit(**data)
    assert_array_equal(model.predict(np.ma.array(X, mask=False)), model.predict(X))
    with pytest.raises(ValueError, match="X has masked entries"):
        model.predict(masked(X))


@pytest.mark.parametrize("method", ["fit", "transform", "inverse_transform"])
def test_the_coder_refuses_masks(method, X):
    with pytest.raises(ValueError, match="X has masked entries"):
        getattr(estimators.SparseCoder(np.eye(8)), method)(masked(X))
    with pytest.raises(ValueError, match="dictionary has masked entries"):
        getattr(estimators.SparseCoder(masked(np.eye(8))), method)(X)


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_reordered_rows_are_refused(model, data, name):
    coef = model.fit(**data).coef_
    frames = {key: labelled(values) for key, values in data.items()}
    for method in model.fit, model.score:
        with pytest.raises(ValueError, match=f"{name} {REORDERED}"):
            method(**frames | {name: frames[name][::-1]})
    frames[name].index += 100
    assert_allclose(model.fit(**frames).coef_, coef, atol=1e-6)


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_path_checks_its_rows(name, X, y, weights):
    data = {"X": labelled(X), "y": y, "sample_weight": weights}
    with pytest.raises(ValueError, match=f"{name} {REORDERED}"):
        estimators.Lasso.path(**data | {name: labelled(data[name])[::-1]})
    with pytest.raises(ValueError, match=f"{name} has masked entries"):
        estimators.Lasso.path(**data | {name: masked(data[name])})


@pytest.mark.parametrize("name", SEARCHES)
def test_routed_groups(name, X, y):
    model, groups, y = make(name, cv=GroupKFold(3)), np.arange(63) % 7, y > np.median(y)
    y = np.c_[y, X[:, 0]] if name.startswith("MultiTask") else y
    y = np.c_[np.exp(X[:, 0]), y] if "Cox" in name else y
    names = np.array([f"a long name of hospital {g}" for g in groups], "T")
    with sklearn.config_context(enable_metadata_routing=True):
        coef = model.fit(X, y, groups=groups).coef_
        assert_array_equal(model.fit(X, y, groups=names).coef_, coef)
        with pytest.raises(ValueError, match=f"groups {REORDERED}"):
            model.fit(labelled(X), y, groups=labelled(groups)[::-1])
        with pytest.raises(ValueError, match="groups has masked entries"):
            model.fit(X, y, groups=masked(groups))


def test_a_dask_y_is_refused(X, y):
    with pytest.raises(TypeError, match="compute y first"):
        estimators.Lasso().fit(X, da.from_array(y))


@pytest.mark.parametrize("container", [np.asarray, labelled])
def test_bools_stored_as_255(model, data, container):
    clean = {key: values > np.median(values * 1.0) for key, values in data.items()}
    if is_classifier(model) or isinstance(model, estimators.GammaRegressor):
        clean["y"] = data["y"]  # A gamma y cannot be False.
    if "Cox" in type(model).__name__:
        clean["y"] = data["y"]
    odd = clean | {k: container(as_255(v)) for k, v in clean.items() if v.dtype == bool}
    expected = clone(model).fit(**clean)
    assert expected.coef_.any()
    assert_allclose(model.fit(**odd).coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.score(**odd), expected.score(**clean), atol=1e-6)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "container",
    [
        lambda labels: labels.astype("T"),
        lambda labels: pd.Categorical(labels, np.unique(labels)[::-1]),
        pa.array,
    ],
    ids=["StringDType", "categorical", "arrow"],
)
def test_labels_are_sorted_whatever_holds_them(name, count, container, X, y):
    codes = np.argsort(np.argsort(y)) * count // len(y)
    names = np.array([f"a long name of diagnosis {k}" for k in range(count)])
    expected, labels = make(name).fit(X, codes), container(names[codes])
    model = make(name).fit(X, labels)
    assert list(model.classes_) == list(names)
    assert_array_equal(model.coef_, expected.coef_)
    assert model.score(X, labels) == expected.score(X, codes)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_label_is_no_class(missing, X):
    with pytest.raises(ValueError, match="missing"):
        make("SparseLogisticRegression").fit(X, ["a", "b", missing] * 21)


def test_arrow_tables_keep_their_names(model, data, X):
    names, expected = list("abcdefgh"), clone(model).fit(**data)
    table = pa.table(dict(zip(names, X.T, strict=True)))
    assert list(model.fit(**data | {"X": table}).feature_names_in_) == names
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select(names[::-1]))


def test_numbered_columns_must_keep_their_order(model, data, X):
    frame = pd.DataFrame(X)
    model.fit(**data | {"X": frame})
    assert_allclose(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same labels in another order"):
        model.predict(frame.iloc[:, ::-1])


def test_signals_must_have_the_order_of_the_dictionary(X):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="same labels in another order"):
        estimators.SparseCoder(frame[:5]).transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize("weight", ["balanced", -1])
def test_a_bad_single_weight_is_refused(weight, X, y):
    with pytest.raises((TypeError, ValueError), match="sample_weight"):
        estimators.Lasso().fit(X, y, sample_weight=weight)


def test_a_class_of_one_row(rng):
    X = rng.normal(size=(90, 3))
    y = np.r_[2, X[1:, 0] + rng.normal(size=89) / 2 > 0]
    model = estimators.SparseLogisticRegressionCV(alphas=10, cv=KFold(3))
    with pytest.warns(UserWarning, match="class"):
        model.fit(X, y)
    assert list(model.classes_) == [0, 1, 2]
    assert np.isfinite(model.error_path_).all()
    assert np.mean(model.predict(X) == (X[:, 0] > 0)) > 0.85


def test_a_search_leaves_the_warning_filters_alone(X, y, monkeypatch):
    # They belong to the process, so other threads would see even a passing change.
    seen, solve = [], estimators._search.cross_validate

    def watched(*arguments, **options):
        seen.append(list(warnings.filters))
        return solve(*arguments, **options)

    monkeypatch.setattr(estimators._search, "cross_validate", watched)
    assert estimators.LassoCV(alphas=[1, 0.5]).fit(X, y).alpha_ == 0.5
    assert seen == [warnings.filters]
