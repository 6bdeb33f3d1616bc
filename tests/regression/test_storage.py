"""Saving, loading and pickling."""

import io
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import proxfast as pf
from regression_reference import problem

DATA = Path(__file__).with_name("data")
X, y = problem(1009, 5)
FRAME = pd.DataFrame(X, columns=list("abcdé"))
MAKERS = {
    "model": lambda: pf.fit(FRAME, y, 0.1, offset=y / 2),
    "empty model": lambda: pf.fit(X, y, 100),
    "path": lambda: pf.fit_path(FRAME, y, 5),
    "batch": lambda: pf.fit_batch(FRAME, np.c_[y, -y], [0.1, 1]),
    "cv": lambda: pf.fit_cv(X, y, [1, 0.1, 0], scoring="mae"),
    "relaxed": lambda: pf.fit_cv(FRAME, y, [9, 0.1, 0], relax=True),
}


@pytest.fixture(params=MAKERS)
def result(request):
    return MAKERS[request.param]()


def contents(value):
    if sp.issparse(value):
        return type(value), contents(value.toarray())
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if hasattr(value, "save"):
        return type(value), {name: contents(v) for name, v in vars(value).items()}
    return value


def saved(result):
    stream = io.BytesIO()
    result.save(stream)
    return stream.getvalue()


def rewritten(**changes):
    stream = io.BytesIO()
    np.savez(stream, **dict(np.load(io.BytesIO(saved(MAKERS["path"]())))) | changes)
    stream.seek(0)
    return stream


def test_round_trips(result, tmp_path):
    file = tmp_path / "fit"
    result.save(file)
    assert list(tmp_path.iterdir()) == [file]
    for source in (file, str(file), io.BytesIO(saved(result))):
        assert contents(pf.load(source)) == contents(result)
    assert contents(pickle.loads(pickle.dumps(result))) == contents(result)


def test_no_pickle_and_no_training_data(result):
    with np.load(io.BytesIO(saved(result)), allow_pickle=False) as archive:
        assert sum(array.nbytes for array in archive.values()) < y.nbytes / 2


def test_a_failed_write_keeps_the_old_file(result, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    file = tmp_path / "fit.npz"
    file.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        result.save(file)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == b"old"


def test_truncated(result):
    whole = saved(result)
    for length in range(0, len(whole), 37):
        with pytest.raises(ValueError, match="damaged"):
            pf.load(io.BytesIO(whole[:length]))


def test_a_flipped_byte_is_refused_or_harmless():
    path = MAKERS["path"]()
    whole, messages = saved(path), []
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 0x55
        try:
            assert contents(pf.load(io.BytesIO(damaged))) == contents(path)
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert all("damaged" in message for message in messages)


@pytest.mark.parametrize("method", [0, 12, 14, 93], ids=["none", "bz2", "lzma", "zstd"])
def test_a_damaged_compression_method(method):
    # LZMA reads a long header from the member before it finds any fault.
    whole = saved(pf.fit_path(X, y, 5000))
    damaged = bytearray(whole)
    directory_entry = whole.rindex(b"data.npy") - 46
    damaged[directory_entry + 10] = method
    with pytest.raises(ValueError, match="damaged"):
        pf.load(io.BytesIO(damaged))


@pytest.mark.parametrize(
    "changes",
    [{"gap": [0.0]}, {"indices": [99]}, {"header": "{}"}, {"gap": [None] * 5}],
    ids=["short", "indices", "header", "pickled"],
)
def test_inconsistent_contents(changes):
    with pytest.raises(ValueError, match="damaged"):
        pf.load(rewritten(**changes))


def test_newer_format():
    with pytest.raises(ValueError, match=r"version 999.*newer"):
        pf.load(rewritten(format_version=999))


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        pf.load(tmp_path / "absent.npz")


# These files must load for ever, so never write them again. They hold fits of
# y = (2, 4, 6, 8) to the columns a = (1, 2, 3, 4) and b = (1, 0, 0, 1).
@pytest.mark.parametrize(
    ("kind", "alphas", "coef", "intercept"),
    [
        (pf.Model, [0.625], [[1.5, 0]], [1.25]),
        (pf.Path, [2.5, 0.625], [[0, 0], [1.5, 0]], [5, 1.25]),
        (pf.Batch, [0.625, 1.25], [[1.5, 0], [-1, 0]], [1.25, -2.5]),
    ],
)
def test_format_1(kind, alphas, coef, intercept):
    result = pf.load(DATA / f"format1_{kind.__name__}.npz")
    assert type(result) is kind
    models = [result] if kind is pf.Model else list(result)
    assert [model.alpha for model in models] == alphas
    np.testing.assert_allclose([model.coef for model in models], coef)
    np.testing.assert_allclose([model.intercept for model in models], intercept)
    assert all(m.converged and m.feature_names == ["a", "b"] for m in models)


def test_format_1_relaxed_cross_validation():
    cv = pf.load(DATA / "format1_CrossValidation.npz")
    assert cv.path.alphas.tolist() == [10, 0.625]
    assert (cv.alpha_min, cv.gamma_min, cv.scoring) == (0.625, 0, "deviance")
    np.testing.assert_allclose(cv.mean_error, [80 / 9, 0], atol=1e-12)
    np.testing.assert_allclose(cv.path[1].coef, [1.5, 0])
    np.testing.assert_allclose(cv.model().coef, [2, 0])
