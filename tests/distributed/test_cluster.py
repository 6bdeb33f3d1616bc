"""A real cluster, of worker processes on loopback."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked_reference import (
    FAMILIES,
    WIDE,
    assert_same,
    assert_same_cv,
    chunked,
    die_once,
    problem,
)
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def client(shared_client, local_scheduler):
    with dask.config.set(scheduler="dask.distributed"):
        yield shared_client


def validate(X, y, family):
    labels = np.arange(X.shape[0]) % 3
    return pf.fit_cv(X, y, [0.1, 0.05], cv=labels, family=family, tol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_cross_validation_with_large_and_small_means(family):
    (X, y), mean = problem(family), 1e9
    X[:, ::2] += mean
    result = validate(chunked(X), chunked(y, 2), family)
    assert_same_cv(result, validate(X, y, family))
    # Taking the mean off again is exact, and leaves an easy problem.
    X[:, ::2] -= mean
    easy = validate(X, y, family).path.coef.toarray()
    np.testing.assert_allclose(result.path.coef.toarray(), easy, atol=1e-4)


def test_wide_data_with_large_means():
    X, y = problem(**WIDE)
    X += 1e9
    assert_same(pf.fit(chunked(X), y, 0.2, tol=1e-10), pf.fit(X, y, 0.2, tol=1e-10))


def test_frames_that_do_not_line_up():
    X, y = problem()
    X = pd.DataFrame(X, columns=list("abcdefgh"))
    frame = dd.from_pandas(X, 3)
    model = pf.fit(frame, da.from_array(y, ((80, 10, 150),)), 0.1, tol=1e-10)
    assert_same(model, pf.fit(X, y, 0.1, tol=1e-10))
    np.testing.assert_allclose(model.predict(frame).compute(), model.predict(X))


def test_parquet(tmp_path):
    X, y = problem()
    table, names = pd.DataFrame(X[:, :3], columns=list("abc")).assign(y=y), list("abc")
    dd.from_pandas(table, 4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = pf.fit(frame[names], frame.y, 0.1, tol=1e-10)
    assert_same(model, pf.fit(table[names], y, 0.1, tol=1e-10))
    assert model.n_passes == 1


def test_a_workers_error_names_the_column():
    X, y = problem()
    X[200, 5] = np.nan
    with pytest.raises(ValueError, match=r"column 5 has .*NaN"):
        pf.fit(chunked(X), y, 0.1)


@pytest.mark.parametrize("lazy", [False, True])
def test_x_of_a_batch_travels_once_to_each_worker(client, lazy, rng):
    def received(dask_worker):
        return sum(entry["total"] for entry in dask_worker.transfer_incoming_log)

    X, Y = rng.standard_normal((200, 300)), rng.standard_normal((200, 16))
    before = client.run(received)
    A = chunked(X, 1) if lazy else X
    batch = pf.fit_batch(A, da.from_array(Y, (-1, 2)), 0.1, tol=1e-10)
    assert_same(batch, pf.fit_batch(X, Y, 0.1, tol=1e-10))
    for worker, total in client.run(received).items():
        assert total - before[worker] < 1.5 * X.nbytes


@pytest.mark.parametrize(("family", "read"), [("gaussian", 1), ("logistic", 4)])
def test_a_worker_dies_in_mid_fit(client, family, read, tmp_path):
    client.wait_for_workers(2, timeout=60)
    X, y = problem(family)
    A = chunked(X).map_blocks(die_once, tmp_path, read, meta=X[:0])
    assert_same_cv(validate(A, y, family), validate(X, y, family))
    readers = (tmp_path / "reads").read_text().split()
    assert readers[read - 1] not in readers[read:]
    assert len(readers) > read
    client.wait_for_workers(2, timeout=60)


def test_rows_from_a_merge_are_paired_or_refused():
    X, y = problem("logistic")
    names = list("abcdefgh")
    table = pd.DataFrame(X, columns=names).assign(y=y, id=np.arange(len(y))[::-1])
    frame, options = dd.from_pandas(table, 4), {"family": "logistic", "tol": 1e-10}
    merged = frame.drop(columns="y").merge(frame[["id", "y"]], on="id")
    expected, kept = pf.fit(table[names], y, 0.03, **options), merged.persist()
    for A, b in (merged[names], merged.y), (kept[names].values, kept.y.values):
        assert_allclose(pf.fit(A, b, 0.03, **options).coef, expected.coef, atol=1e-4)
    for A, b in [
        (merged[names], merged.y.values),
        (merged[names].persist(), merged.y.persist()),
        (merged[names].values.persist(), merged.y.values.persist()),
    ]:
        with pytest.raises(ValueError, match="same order"):
            pf.fit(A, b, 0.03, **options)
    model = pf.fit(chunked(X).persist(), chunked(y).persist(), 0.03, **options)
    assert_allclose(model.coef, expected.coef, atol=1e-4)
