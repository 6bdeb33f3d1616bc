"""pandas, polars and pyarrow frames."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import proxfast as pf
from reference import assert_close
from regression_reference import assert_same_fit, problem

X, y = problem(60, 4)
X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0
NAMES = ["dose", "count", "flag", "age"]
COLUMNS = dict(zip(NAMES, X.T, strict=True))
COLUMNS |= {"count": X[:, 1].astype(int), "flag": X[:, 2].astype(bool)}


@pytest.fixture(
    params=[pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch],
    ids=["pandas", "polars", "arrow", "record batch"],
)
def frame(request):
    return request.param


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_names_follow_into_every_result(frame):
    table, expected = frame(COLUMNS), pf.fit(X, y, 0.1)
    for model in (
        pf.fit(table, frame({"y": y})["y"], 0.1),
        pf.fit_path(table, y, [0.1])[0],
        pf.fit_cv(table, y, [9, 0.1, 0]).path[1],
        pf.fit_batch(table, frame({"y": y}), 0.1)[0],
    ):
        assert model.feature_names == NAMES
        assert_same_fit(model, expected)
        assert_close(model.predict(table), expected.predict(X), 1e-9)


def test_other_columns_at_predict(frame):
    model = pf.fit(frame(COLUMNS), y, 0.1)
    expected = model.predict(X)
    assert_close(model.predict(frame(dict(reversed(COLUMNS.items())))), expected, 1e-12)
    assert_close(model.predict(frame({"extra": ["a"] * 60} | COLUMNS)), expected, 1e-12)
    with pytest.raises(ValueError, match=r"missing.*dose"):
        model.predict(frame({name: COLUMNS[name] for name in NAMES[1:]}))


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


def test_every_bad_column_is_named(frame):
    text = COLUMNS | {"city": [f"Oslo {i}" for i in range(60)], "zip": ["0150"] * 60}
    with pytest.raises(TypeError, match=r"'city' .*identifier.*\n.*'zip' .*'0150'"):
        pf.fit(frame(text), y, 0.1)
    holes = COLUMNS | {name: np.where(y > 5, np.nan, y) for name in "uvw"}
    with pytest.raises(ValueError, match=r"column 'u' has a missing.*'v', 'w'$"):
        pf.fit(frame(holes), y, 0.1)


@pytest.mark.parametrize(
    "names", [["collect", "columns", "to_numpy", "iloc"], ["a", "a", 1, None]]
)
def test_any_names_will_do(names):
    model = pf.fit(pd.DataFrame(X, columns=pd.Index(names, object)), y, 0.1)
    assert model.feature_names == list(map(str, names))
    assert_same_fit(model, pf.fit(X, y, 0.1))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        pf.fit(pl.LazyFrame(COLUMNS), y, 0.1)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(10, 2), pl.Float32, pl.Int8])
def test_polars_dtypes(dtype):
    table = pl.DataFrame(X.round()).cast(dtype)
    assert_same_fit(pf.fit(table, y, 0.1), pf.fit(X.round(), y, 0.1))


@pytest.mark.parametrize(
    "dtypes",
    [
        ("f4", "i1", "?", "f8"),
        ("f2", "i8", "u8", "f4"),
        ("i2", "i2", "?", "i8"),
        ("?", "?", "?", "?"),
        ("f4", "f4", "f4", "f4"),
    ],
    ids=" ".join,
)
def test_pandas_columns_of_plain_dtypes(dtypes):
    columns = [each.astype(d) for each, d in zip(X.T, dtypes, strict=True)]
    table = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    values = np.array(columns, float).T
    model, expected = pf.fit(table, y, 0.1), pf.fit(values, y, 0.1)
    assert model.feature_names == NAMES
    assert_same_fit(model, expected)
    assert_close(model.predict(table), expected.predict(values), 1e-9)


def test_each_plain_column_keeps_its_own_precision(rng):
    # The first varies only in its last bit. The second varies less, and truly.
    bits = rng.integers(0, 2, 60)
    rounding = (1 + bits * np.finfo(np.float32).eps).astype(np.float32)
    table = pd.DataFrame({"rounding": rounding, "fine": 1 + 1e-9 * X[:, 0]})
    model = pf.fit(table, X[:, 0] + bits, 1e-3, standardize=True)
    assert model.coef[0] == 0
    assert model.coef[1] == pytest.approx(1e9, rel=0.2)


def test_a_missing_cell_among_plain_dtypes_names_its_column():
    table = pd.DataFrame(COLUMNS | {"city": np.r_[np.nan, y[1:]].astype(np.float32)})
    with pytest.raises(ValueError, match="'city'"):
        pf.fit(table, y, 0.1)


@pytest.mark.parametrize("formula", ["dose * age - 1", "dose + count + flag"])
def test_a_matrix_of_formulaic_keeps_its_names(formula):
    matrix = formulaic.model_matrix(formula, pd.DataFrame(COLUMNS))
    model = pf.fit(matrix, y, 0.1)
    assert model.feature_names == list(matrix.columns)
    assert_close(model.predict(matrix), model.predict(matrix.to_numpy(float)), 1e-12)
