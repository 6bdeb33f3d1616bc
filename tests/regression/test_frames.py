"""pandas and polars frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxfast as pf
from reference import assert_close
from regression_reference import assert_same_fit, problem

X, y = problem(60, 4)
X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0
NAMES = ["dose", "count", "flag", "age"]
COLUMNS = dict(zip(NAMES, X.T, strict=True))
COLUMNS |= {"count": X[:, 1].astype(int), "flag": X[:, 2].astype(bool)}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


def test_names_follow_into_every_result(frame):
    table, expected = frame(COLUMNS), pf.fit(X, y, 0.1)
    for model in (
        pf.fit(table, frame({"y": y})["y"], 0.1),
        pf.fit_path(table, y, [0.1])[0],
        pf.fit_cv(table, y, [0.1]).model(),
        pf.fit_batch(table, frame({"y": y}), 0.1)[0],
    ):
        assert model.feature_names == NAMES
        assert_same_fit(model, expected)
        assert_close(model.predict(table), expected.predict(X), 1e-9)


def test_other_columns_at_predict(frame):
    model = pf.fit(frame(COLUMNS), y, 0.1)
    with pytest.raises(ValueError, match="order"):
        model.predict(frame(COLUMNS)[NAMES[::-1]])
    with pytest.raises(ValueError, match=r"missing.*age"):
        model.predict(frame(COLUMNS)[NAMES[:3]])
    with pytest.raises(ValueError, match=r"unexpected.*extra"):
        model.predict(frame(COLUMNS | {"extra": y}))


@pytest.mark.parametrize("cells", [["1.5"] * 60, [1] * 59 + [None], [True, None] * 30])
def test_text_or_a_missing_cell_names_its_column(frame, cells):
    with pytest.raises((TypeError, ValueError), match="'city'"):
        pf.fit(frame(COLUMNS | {"city": cells}), y, 0.1)


@pytest.mark.parametrize("dtype", ["Float64", object, pd.SparseDtype(float, 0)])
def test_pandas_dtypes(dtype):
    assert_same_fit(pf.fit(pd.DataFrame(X).astype(dtype), y, 0.1), pf.fit(X, y, 0.1))


def test_a_labelled_series_is_matched_by_name():
    factor = pd.Series([np.inf, 1, 2, 0], NAMES)
    model = pf.fit(pd.DataFrame(COLUMNS), y, 0.1, penalty_factor=factor[::-1])
    assert_same_fit(model, pf.fit(X, y, 0.1, penalty_factor=factor.to_numpy()))
