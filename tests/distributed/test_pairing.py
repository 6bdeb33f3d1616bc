"""Rows are paired only if they can be shown to belong together."""

from itertools import product

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked_reference import chunked
from numpy.testing import assert_allclose

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
N, XS = 120, ["a", "b"]


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.standard_normal((N, 2)), columns=XS)
    return table.assign(
        y=table.a - 2 * table.b + rng.standard_normal(N),
        id=rng.permutation(N),
        group=rng.integers(5, size=N),
        w=rng.integers(1, 4, size=N),
    )


def assert_right(X, y, table):
    design = np.c_[table[XS], np.ones(len(table))]
    expected = np.linalg.lstsq(design, table.y)[0][:2]
    assert_allclose(pf.fit(X, y, 0, tol=1e-12).coef, expected, atol=1e-5)
    Y = y.to_frame() if hasattr(y, "to_frame") else y[:, None]
    assert_allclose(pf.fit_batch(X, Y, 0, tol=1e-12)[0].coef, expected, atol=1e-5)


def merged(frame, **options):
    return frame.drop(columns="y").merge(frame[["id", "y"]], on="id", **options)


SHUFFLES = {
    "merge": merged,
    "merge by tasks": lambda f: merged(f, shuffle_method="tasks"),
    "merge and filter": lambda f: merged(f).query("w > 0"),
    "merge and repartition": lambda f: merged(f).repartition(npartitions=2),
    "shuffle": lambda f: f.shuffle("group").reset_index(drop=True),
    "sort": lambda f: f.sort_values("group").reset_index(drop=True),
    "set_index": lambda f: f.set_index("group"),
}
APART = {
    "X persisted": lambda t: (t[XS].persist(), t.y),
    "y persisted": lambda t: (t[XS], t.y.persist()),
    "each persisted": lambda t: (t[XS].persist(), t.y.persist()),
    "y as an array": lambda t: (t[XS], t.y.values),
    "arrays": lambda t: (t[XS].values, t.y.values),
    "persisted arrays": lambda t: (t[XS].values.persist(), t.y.values.persist()),
    "y computed": lambda t: (t[XS], t.y.compute()),
    "persisted and computed": lambda t: (t[XS].persist(), t.y.compute().to_numpy()),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_shuffled_table_is_read_as_one(table, shuffle):
    t = SHUFFLES[shuffle](dd.from_pandas(table, 4))
    assert_right(t[XS], t.y, table)
    t = t.persist()
    assert_right(t[XS], t.y, table)
    assert_right(t[XS], t.y.values, table)
    assert_right(t[XS].to_dask_array(True), t.y.to_dask_array(True), table)


def test_a_column_computed_from_a_persisted_table(table):
    t = merged(dd.from_pandas(table, 4)).persist()
    y = t.y.compute()
    assert_allclose(pf.fit(t[XS], y, 0.1).coef, pf.fit(table[XS], table.y, 0.1).coef)
    with pytest.raises(ValueError, match="same order"):
        pf.fit(t[XS], pd.Series(y.to_numpy()[::-1], y.index, name="y"), 0.1)


def test_one_array_from_a_merge(table):
    A = merged(dd.from_pandas(table, 4))[[*XS, "y"]].to_dask_array(True)
    assert_right(A[:, :2], A[:, 2], table)


@pytest.mark.parametrize(
    ("shuffle", "apart"),
    sorted(
        {
            *product(["merge"], APART),
            *product(SHUFFLES, ["each persisted", "y computed"]),
        }
    ),
)
def test_a_shuffle_that_runs_twice_is_refused(table, shuffle, apart):
    X, y = APART[apart](SHUFFLES[shuffle](dd.from_pandas(table, 4)))
    with pytest.raises(ValueError, match=r"X and y .* order.* one Dask frame"):
        pf.fit(X, y, 0.1)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_small_file_does_not_hide_a_merge(table, tmp_path, kind):
    lookup = pd.DataFrame({"group": range(5), "z": 1.0})
    getattr(lookup, f"to_{kind}")(tmp_path / "lookup", index=False)
    lookup = getattr(dd, f"read_{kind}")(tmp_path / "lookup")
    t = merged(dd.from_pandas(table, 4)).merge(lookup, on="group")
    with pytest.raises(ValueError, match="same order"):
        pf.fit(t[[*XS, "z"]].persist(), t.y.compute().to_numpy(), 0.1)


@pytest.mark.parametrize("name", ["sample_weight", "offset", "cv"])
def test_every_column_is_paired(table, name):
    t = merged(dd.from_pandas(table, 4))
    with pytest.raises(ValueError, match=f"X and {name} are in the same order"):
        pf.fit_cv(t[XS], t.y, **{name: t.w.persist()})


def test_batches_are_paired(table):
    t = merged(dd.from_pandas(table, 4))
    for X, Y in [
        (t[XS].persist(), t[["y"]]),
        (t[XS].compute(), t[["y"]]),
        (t[XS].values, t[["y"]].values),
        (t[XS], t[["y"]].compute()),
    ]:
        with pytest.raises(ValueError, match="same order"):
            pf.fit_batch(X, Y, 0.1)
    with pytest.raises(ValueError, match="sample_weight are in the same order"):
        pf.fit_batch(t[XS], t[["y"]], 0.1, sample_weight=t.w.values)
    batch = pf.fit_batch(t[XS], t[["y"]], 0.1, sample_weight=t.w, tol=1e-12)
    model = pf.fit(table[XS], table.y, 0.1, sample_weight=table.w, tol=1e-12)
    assert_allclose(batch[0].coef, model.coef, atol=1e-5)


def test_predictions_are_paired(table):
    model = pf.fit(table[XS], table.y, 0.1, offset=table.w)
    frame = dd.from_pandas(table, 4)
    t, expected = merged(frame), model.predict(table[XS], table.w)
    assert_allclose(np.sort(model.predict(t[XS], t.w).compute()), np.sort(expected))
    for X, offset in (t[XS], t.w.persist()), (frame[XS], table.w[::-1]):
        with pytest.raises(ValueError, match=r"X and offset .* order"):
            model.predict(X, offset)


@pytest.mark.parametrize("apart", ["each persisted", "y computed"])
def test_a_unique_index_shows_the_order(table, apart):
    frame = dd.from_pandas(table, 4)
    for t in frame.set_index("id"), frame.sort_values("id"):
        assert_right(*APART[apart](t), table)
    assert_right(frame.set_index("id")[XS], table.sort_values("id").y.values, table)


@pytest.mark.parametrize("apart", APART)
def test_text_files_keep_their_order(table, tmp_path, apart):
    files = dd.from_pandas(table, 3).to_csv(tmp_path / "*.csv", index=False)
    assert_right(*APART[apart](dd.read_csv(files)), table)


def test_parquet_keeps_its_order(table, tmp_path):
    dd.from_pandas(table, 3).to_parquet(tmp_path, write_index=False)
    t = dd.read_parquet(tmp_path)
    for X, y in product([t[XS], t.persist()[XS]], [t.y, t.y.values, table.y.values]):
        assert_right(X, y, table)


def test_a_lazy_prediction_checks_the_order_again(table):
    rising = [True]

    def turned(part):
        return part.sort_index(ascending=rising[0])

    t = dd.from_pandas(table, 4).shuffle("id")
    offset = t.w.map_partitions(pd.Series.sort_index).compute()
    X = t[XS].map_partitions(turned, meta=table[XS][:0])
    model = pf.fit(table[XS], table.y, 0.1, offset=table.w)
    lazy = model.predict(X, offset)
    rising[0] = False
    with pytest.raises(ValueError, match="same order"):
        lazy.compute()


def test_persisted_arrays_and_tables_take_a_y_in_memory(table):
    y, frame = table.y.to_numpy(), dd.from_pandas(table, 3)
    assert_right(chunked(table[XS].to_numpy()).persist(), chunked(y).persist(), table)
    assert_right(frame[XS].persist(), y, table)
    assert_right(frame.fillna(0)[XS].persist(), y, table)
    assert_right(frame[XS], table.y.set_axis(table.index + 7), table)


@pytest.mark.parametrize("labels", [int, str])
def test_from_pandas_sorts_only_what_it_is_given(table, labels):
    table = table.set_index(table.id.astype(labels))
    X = dd.from_pandas(table[XS], 4)
    for y in table.y, dd.from_pandas(table.y, 3, sort=False):
        with pytest.raises(ValueError, match="same index labels in another order"):
            pf.fit(X, y, 0.1)
    for y in table.y.values, table.y.reset_index(drop=True)[::-1].add_prefix("row"):
        with pytest.raises(ValueError, match="from_pandas sorted the rows of X"):
            pf.fit(X, y, 0.1)
    assert_right(X, table.y.sort_index(), table)
    assert_right(X, dd.from_pandas(table.y, 3), table)
    assert_right(dd.from_pandas(table[XS], 4, sort=False), table.y, table)


def test_columns_are_compared_with_each_other(table):
    X = chunked(table[XS].to_numpy())
    for y in table.y, dd.from_pandas(table.y, 2):
        with pytest.raises(ValueError, match="another order"):
            pf.fit(X, y, 0.1, sample_weight=table.w[::-1])


def test_columns_are_matched_by_name(table, tmp_path):
    table[XS][:50].to_csv(tmp_path / "0.csv", index=False)
    table[XS[::-1]][50:].to_csv(tmp_path / "1.csv", index=False)
    X = dd.read_csv(tmp_path / "*.csv")
    assert_right(X, table.y, table)
    model = pf.fit(table[XS], table.y, 0.1)
    assert_allclose(model.predict(X).compute(), model.predict(table[XS]))
    batch = pf.fit_batch(table[["y"]], X, 0.01)
    expected = pf.fit_batch(table[["y"]], table[XS], 0.01)
    assert_allclose(batch.coef.toarray(), expected.coef.toarray())


def test_other_columns_are_refused(table):
    parts = [table[XS][:50], table[["a", "w"]][50:]]
    X = dd.from_map(lambda i: parts[i], [0, 1], meta=parts[0], enforce_metadata=False)
    with pytest.raises(ValueError, match=r"chunk 1 of X .* \['b'\], and adds \['w'\]"):
        pf.fit(X, table.y, 0.1)


def misdeclared(values, *lengths):
    parts = np.split(values, np.cumsum(lengths)[:-1])
    shape = (60, *values.shape[1:])
    return da.concatenate(
        [da.from_delayed(dask.delayed(p), shape, float) for p in parts]
    )


@pytest.mark.parametrize("first", [59, 61])
def test_chunks_of_other_lengths_than_declared(table, first):
    X, y = table[XS].to_numpy(), table.y.to_numpy()
    wrong_X, wrong_y = (misdeclared(v, first, N - first) for v in (X, y))
    for A, b in (wrong_X, y), (chunked(X, 2), wrong_y), (chunked(X, 3), wrong_y):
        with pytest.raises(ValueError, match="declared wrongly"):
            pf.fit(A, b, 0.1)
        with pytest.raises(ValueError, match="declared wrongly"):
            pf.fit_batch(A, b[:, None], 0.1)


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_masks_inside_a_list(table, name):
    given = {"y": list(table.y), "sample_weight": list(table.w)}
    given[name][7] = np.ma.masked
    with pytest.raises(ValueError, match=f"{name} has masked"):
        pf.fit(dd.from_pandas(table[XS], 3), alpha=0.1, **given)


@pytest.mark.parametrize("parts", [0, 3, 5])
def test_categories_keep_their_order(table, parts):
    def held(y):
        return dd.from_pandas(y, parts) if parts else y

    X, order = dd.from_pandas(table[XS], 3), ["control", "case"]
    y = pd.Series(pd.Categorical.from_codes(1 * (table.y > 0), order))
    model = pf.fit(X, held(y), 0.05, family="logistic")
    batch = pf.fit_batch(X, held(y.to_frame()), 0.05, family="logistic")
    for fitted in model, batch[0]:
        assert list(fitted.classes) == order
        assert fitted.coef[0] > 0
    with pytest.raises(ValueError, match="missing"):
        pf.fit(X, held(y.where(y.index != 100)), 0.05, family="logistic")


def test_an_x_in_memory_with_columns_in_dask(table):
    frame, X = dd.from_pandas(table, 4), table[XS]
    for y in frame.y, frame.y.values, frame.y.persist():
        assert_right(X, y, table)
        assert_right(X.to_numpy(), y, table)
    t, model = merged(frame), pf.fit(X, table.y, 0.1, offset=table.w)
    X = t[XS].compute()
    for call in [
        lambda: pf.fit(X, t.y, 0.1),
        lambda: pf.fit(X.to_numpy(), t.y.values, 0.1),
        lambda: pf.fit_cv(X, np.arange(N), cv=t.group),
        lambda: model.predict(X, t.w),
    ]:
        with pytest.raises(ValueError, match="same order"):
            call()
    with pytest.raises(ValueError, match="another order"):
        pf.fit(table[XS][::-1], frame.y, 0.1)
    with pytest.raises(ValueError, match="y must have one entry for each of the 119"):
        pf.fit(table[XS][1:], frame.y, 0.1)
    with pytest.raises(ValueError, match="y has masked"):
        pf.fit(table[XS], chunked(np.ma.masked_less(table.y.to_numpy(), 0)), 0.1)
