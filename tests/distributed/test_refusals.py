"""Bad data are named, and what is not supported is refused before it is read."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from chunked_reference import FAMILIES, WIDE, Source, chunked, problem
from sklearn.model_selection import KFold

import proxfast as pf
from proxfast import estimators

CALLS = {
    "fit": lambda X, y: pf.fit(X, y, 0.1),
    "logistic": lambda X, y: pf.fit_path(X, y > 1, family="logistic"),
    "cv": pf.fit_cv,
    "no weight": lambda X, y: pf.fit(X, y, 0.1, sample_weight=np.arange(len(y)) < 50),
    "batch": lambda X, y: pf.fit_batch(X, y[:, None], 0.1),
    "predict": lambda X, y: pf.fit(*problem(), 0.1).predict(X).compute(),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("kind", ["dense", "sparse", "frame"])
def test_a_bad_cell_names_its_column(call, value, kind):
    X, y = problem()
    X[200, 5] = value
    A, name = chunked(X), "5"
    if kind == "sparse":
        A = A.map_blocks(sp.csr_array)
    elif kind == "frame":
        A, name = dd.from_pandas(pd.DataFrame(X, columns=list("abcdefgh")), 3), "'f'"
    with pytest.raises(ValueError, match=f"chunk 2 of X .* column {name} has"):
        CALLS[call](A, y)


def test_a_nan_in_wide_data():
    X, y = problem(**WIDE)
    X[70, 800] = np.nan
    with pytest.raises(ValueError, match=r"column 800 has .*NaN"):
        pf.fit(chunked(X), y, 0.1)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset", "cv"])
@pytest.mark.parametrize("flaw", ["nan", "short", "masked"])
def test_a_bad_companion_is_named(family, name, flaw):
    X, y = problem(family)
    rows = np.arange(240.0)
    given = {"y": 1.0 * y, "sample_weight": rows, "offset": 0 * rows, "cv": rows % 3}
    given[name] = {
        "nan": np.where(rows == 200, np.nan, given[name]),
        "short": given[name][:-1],
        "masked": np.ma.array(given[name], mask=rows == 200),
    }[flaw]
    given[name] = chunked(given[name], 2)
    with pytest.raises(ValueError, match=rf"\b{name} (must|has)"):
        pf.fit_cv(chunked(X), family=family, **given)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(240) // 80, {"family": "logistic"}, "class"),
        (np.zeros(240), {"family": "logistic"}, "class"),
        (np.zeros(240), {"family": "poisson"}, "y"),
        (np.arange(240) - 1, {"family": "poisson"}, "negative"),
        (np.ones((240, 2)), {}, "y"),
        (np.arange(240), {"sample_weight": np.zeros(240)}, "sample_weight"),
        (np.arange(240), {"sample_weight": np.arange(240) - 1}, "sample_weight"),
        (np.arange(240), {"cv": np.zeros(240)}, "two folds"),
        (np.arange(240), {"cv": np.arange(240)}, "at most 100 folds"),
    ],
)
def test_bad_problems(y, options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_cv(chunked(problem()[0]), y, **options)


def test_no_rows():
    with pytest.raises(ValueError, match="empty"):
        pf.fit(da.zeros((0, 3)), da.zeros(0), 0.1)


def test_a_column_of_text_is_named():
    frame = dd.from_pandas(pd.DataFrame({"a": [1.0, 2, 3], "town": list("xyz")}), 2)
    with pytest.raises(TypeError, match=r"'town'.*categorize\(\)"):
        pf.fit(frame, [1, 2, 4], 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "multinomial"}, "multinomial"),
        ({"family": "cox"}, "cox"),
        ({"multitask": True}, "multitask"),
        ({"multitask": np.True_}, "multitask"),
        ({"family": "logistic", "scoring": "auc"}, "auc"),
        ({"cv": KFold(3)}, "splitter"),
        ({"cv": [(np.arange(99), np.arange(99, 240))]}, "pairs"),
        ({"cv": 101}, "at most 100 folds"),
        ({"scoring": "best"}, "scoring"),
    ],
)
def test_unsupported_options(options, message):
    X, y = map(Source, problem("logistic"))
    with pytest.raises((TypeError, ValueError), match=message):
        pf.fit_cv(X.array, y.array, **options)
    assert not X.reads
    assert not y.reads


@pytest.mark.parametrize(
    "name", [n for n in estimators.__all__ if n[0].isupper() and n != "SparseCoder"]
)
def test_estimators(name):
    X, y = problem("logistic")
    source = Source(X)
    with pytest.raises(TypeError, match="Dask"):
        getattr(estimators, name)().fit(source.array, y)
    assert not source.reads


def test_a_fitted_estimator():
    X, y = problem()
    source, lasso = Source(X), estimators.Lasso().fit(X, y)
    with pytest.raises(TypeError, match="Dask"):
        lasso.predict(source.array)
    assert not source.reads


@pytest.mark.parametrize("method", ["fit", "transform", "inverse_transform"])
def test_the_sparse_coder(method):
    source = Source(problem()[0])
    with pytest.raises(TypeError, match="Dask"):
        getattr(estimators.SparseCoder(np.eye(8)), method)(source.array)
    assert not source.reads


def test_other_collections():
    X, y = problem()
    for call in pf.fit, pf.fit_batch:
        with pytest.raises(TypeError, match="Dask array or frame"):
            call(dask.delayed(X), y[:, None], 0.1)


def test_a_huge_shared_x():
    def unread(block):
        raise AssertionError

    X = da.zeros((10**7, 100), chunks=(10**6, 100)).map_blocks(unread, meta=np.eye(0))
    with pytest.raises(ValueError, match=r"8\.0 GB, whole on every worker"):
        pf.fit_batch(X, da.zeros((10**7, 2)), 0.1)


def test_a_huge_shared_frame(monkeypatch):
    monkeypatch.setattr("proxfast.distributed._batch.LARGEST_SHARED", 10_000)
    X, y = problem()
    with pytest.raises(ValueError, match="whole on every worker"):
        pf.fit_batch(dd.from_pandas(pd.DataFrame(X), 3), y[:, None], 0.1)
