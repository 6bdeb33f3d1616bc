"""Every way to hold the same rows gives the same fit and the same predictions."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from chunked_reference import Source, assert_same, assert_same_cv, chunked, problem
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
TIGHT = {"tol": 1e-10}


def unknown(values, parts=3):
    return chunked(values, parts)[chunked(np.ones(len(values), bool), parts)]


def cut(values, *rows):
    return da.from_array(values, (rows, *values.shape[1:]))


def with_long_indices(block):
    X = sp.csc_array(block)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def pydata():
    return pytest.importorskip("sparse", reason="Intel macOS lacks its llvmlite")


LAYOUTS = {
    "one chunk": lambda X, y: (chunked(X, 1), chunked(y, 1)),
    "a deep tree": lambda X, y: (chunked(X, 18), chunked(y, 18)),
    "uneven": lambda X, y: (cut(X, 1, 200, 39), cut(y, 1, 200, 39)),
    "empty": lambda X, y: (cut(X, 0, 100, 0, 140, 0), cut(y, 50, 0, 190)),
    "unlike": lambda X, y: (chunked(X, 3), chunked(y, 7)),
    "unlike, but as many": lambda X, y: (chunked(X), cut(y, 80, 10, 150)),
    "NumPy y": lambda X, y: (chunked(X), y),
    "list y": lambda X, y: (chunked(X), y.tolist()),
    "column y": lambda X, y: (chunked(X), chunked(y[:, None], 2)),
    "split columns": lambda X, y: (da.from_array(X, (100, 3)), y),
    "unknown": lambda X, y: (unknown(X), unknown(y)),
    "unknown and unlike": lambda X, y: (unknown(X), unknown(y, 4)),
    "unknown, but as many": lambda X, y: (unknown(X), cut(y, 80, 10, 150)),
    "unknown y": lambda X, y: (cut(X, 80, 10, 150), unknown(y)),
    "CSR": lambda X, y: (chunked(X).map_blocks(sp.csr_matrix), y),
    "COO": lambda X, y: (cut(X, 100, 0, 140).map_blocks(sp.coo_array), y),
    "split CSC": lambda X, y: (da.from_array(X, (100, 3)).map_blocks(sp.csc_array), y),
    "long indices": lambda X, y: (chunked(X).map_blocks(with_long_indices), y),
    "pydata COO": lambda X, y: (chunked(X).map_blocks(pydata().COO), y),
    "pydata GCXS": lambda X, y: (chunked(X).map_blocks(pydata().GCXS), y),
}


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, family):
    X, y = problem(family)
    A, b = LAYOUTS[layout](X, y)
    model = pf.fit(A, b, 0.03, family=family, **TIGHT)
    assert_same(model, pf.fit(X, y, 0.03, family=family, **TIGHT))
    assert_allclose(model.linear_predictor(A).compute(), model.linear_predictor(X))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_a_batch(layout):
    X, y = problem()
    A, Y = LAYOUTS[layout](X, y)[0], np.c_[y, -y]
    assert_same(pf.fit_batch(A, Y, 0.03, **TIGHT), pf.fit_batch(X, Y, 0.03, **TIGHT))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("dtype", ["f4", "i2", "?", ">f8"])
def test_dtypes(dtype, family):
    X, y = problem(family)
    X, options = X.astype(dtype), {"family": family, **TIGHT}
    expected = pf.fit(X.astype(float), y, 0.03, **options)
    assert_same(pf.fit(chunked(X), y, 0.03, **options), expected)


def test_whole_columns_are_recut_into_rows():
    X, y = problem()
    with dask.config.set({"array.chunk-size": "4KiB"}):
        A = da.from_array(X, (-1, 1))
        model = pf.fit(A, y, 0.03, **TIGHT)
        assert model.predict(A).numblocks[0] > 1
    assert_same(model, pf.fit(X, y, 0.03, **TIGHT))


def test_zarr(tmp_path):
    X, y = problem()
    zarr.create_array(tmp_path / "X", data=X, chunks=(70, 5))
    path = pf.fit_path(da.from_zarr(tmp_path / "X"), y, 5, **TIGHT)
    assert_same(path, pf.fit_path(X, y, 5, **TIGHT))


@pytest.fixture
def table():
    X, y = problem("logistic")
    table = pd.DataFrame(X[:, :4], columns=list("abcd"))
    table = table.astype({"b": "float32", "d": "Float64"})
    return table.assign(
        e=X[:, 4] > 0,
        f=pd.array(X[:, 5].astype(int), "Int64"),
        label=np.where(y, "yes", "no"),
        fold=np.array(list("uvw"))[np.arange(240) % 3],
        weight=np.arange(240) % 4,
        row=np.arange(240),
    )


def validate(table):
    return pf.fit_cv(
        table[list("abcdef")],
        table["label"],
        3,
        family="logistic",
        cv=table["fold"],
        sample_weight=table["weight"],
        alpha_min_ratio=0.1,
        penalty_factor=pd.Series([1, 2, 1, 3, 0.5, 1], list("fedcba")),
        **TIGHT,
    )


@pytest.mark.parametrize("labels", ["str", "category"])
def test_frames(table, labels):
    table = table.astype({"label": labels, "fold": labels})
    assert_same_cv(validate(dd.from_pandas(table, 3)), validate(table))


def test_filtered_parquet(table, tmp_path):
    dd.from_pandas(table, 4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame, table = (t[(t.row >= 70) & (t.c > -1)] for t in (frame, table))
    result = validate(frame)
    assert_same_cv(result, validate(table))
    model, names = result.model(), list("abcdef")
    assert_array_equal(
        model.predict(frame[names]).compute(), model.predict(table[names])
    )
    assert_array_equal(
        model.predict(frame[list(table)[::-1]]).compute(), model.predict(table[names])
    )
    with pytest.raises(ValueError, match="missing columns"):
        model.predict(frame[["row", "weight"]])


def test_columns_of_one_frame_share_its_reads(table):
    reads = []

    def read(start):
        reads.append(start)
        return table[start : start + 80]

    result = validate(dd.from_map(read, [0, 80, 160], meta=table[:0]))
    assert len(reads) == 3 * result.n_passes


def test_parquet_takes_one_pass(table, tmp_path):
    dd.from_pandas(table, 12).to_parquet(tmp_path)
    frame, names = dd.read_parquet(tmp_path), list("bcdef")
    model = pf.fit(frame[names], frame["a"], 0.03, **TIGHT)
    assert_same(model, pf.fit(table[names], table["a"], 0.03, **TIGHT))
    assert model.n_passes == 1


def test_rows_are_paired_by_position_and_not_by_index(table):
    frame = dd.from_pandas(table, 3)
    with pytest.raises(ValueError, match="y must have one entry for each"):
        pf.fit(frame[frame.c > 0][list("bc")], frame["a"], 0.03)
    X, y = table[list("bc")], table["a"]
    model = pf.fit(
        frame[frame.row > 9][list("bc")], frame.a[frame.row < 230], 0, **TIGHT
    )
    assert_same(model, pf.fit(X[10:], y[:230], 0, **TIGHT))


@pytest.mark.parametrize(
    "y_of",
    [
        lambda y: y,
        lambda y: dd.from_pandas(y, 5),
        lambda y: dd.from_pandas(y.to_frame(), 3),
        lambda y: dd.from_pandas(y.astype("Float64"), 2),
        lambda y: chunked(y.to_numpy(), 2),
    ],
)
def test_a_frame_with_any_y(table, y_of):
    X, y = table[list("bcdef")], table["a"]
    model = pf.fit(dd.from_pandas(X, 3), y_of(y), 0.03, **TIGHT)
    assert_same(model, pf.fit(X, y, 0.03, **TIGHT))


def test_a_batch_of_frames(table):
    X, Y, frame = list("cef"), list("abd"), dd.from_pandas(table, 3)
    expected = pf.fit_batch(table[X], table[Y], 0.03, **TIGHT)
    assert_same(pf.fit_batch(frame[X], frame[Y], 0.03, **TIGHT), expected)
    assert_same(pf.fit_batch(frame[X], table[Y], 0.03, **TIGHT), expected)
    assert_same(pf.fit_batch(table[X], frame[Y], 0.03, **TIGHT), expected)


def test_a_list_of_frames_keeps_its_names(table):
    X, Y = [table[list("ab")], 2 * table[list("ab")]], np.stack([table.c, -table.c])
    expected = pf.fit_batch(X, Y, 0.03, **TIGHT)
    assert_same(pf.fit_batch(X, chunked(Y, 2), 0.03, **TIGHT), expected)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "linear_predictor"])
@pytest.mark.parametrize("family", ["logistic", "multinomial"])
def test_predictions_are_lazy(method, family, rng):
    X, y = problem(family)
    offset = rng.standard_normal(240)
    labels = np.array(["no", "yes", "perhaps"])[y]
    path = pf.fit_path(X, labels, [0.1, 0.01], family=family, offset=offset)
    for fitted in path, path[1]:
        source = Source(X)
        lazy = getattr(fitted, method)(source.array, chunked(offset, 2))
        expected = getattr(fitted, method)(X, offset)
        assert (source.passes, lazy.shape) == (0, expected.shape)
        assert lazy.dtype == expected.dtype
        same = assert_array_equal if method == "predict" else assert_allclose
        same(lazy.compute(), expected)
        assert source.passes == 1
