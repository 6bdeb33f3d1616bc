"""Saving, loading and pickling."""

import io
import json
import os
import pickle
import stat
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import LeavePOut

import proxfast as pf
from regression_reference import problem

FORMAT_1 = Path(__file__).parents[1] / "stored/format1"
# Enough rows that half of y outweighs a header and the models.
X, y = problem(1499, 5)
FRAME = pd.DataFrame(X, columns=list("abcdé"))
MAKERS = {
    "model": lambda: pf.fit(FRAME, y, 0.1, offset=y / 2),
    "empty model": lambda: pf.fit(X, y, 100),
    "path": lambda: pf.fit_path(FRAME, y, 5),
    "classes": lambda: pf.fit(X, np.where(y > 2, "a", "b"), 0.1, family="logistic"),
    # A file holds the distinct event times, of which these are few.
    "cox": lambda: pf.fit(X, np.c_[np.ceil(abs(y)), y > 0], 0.01, family="cox"),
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
    if isinstance(value, tuple):
        return type(value), list(map(contents, value))
    if hasattr(value, "save"):
        # Each row's fold is never stored, which test_cv_groups.py checks.
        kept = vars(value).keys() - {"folds"}
        return type(value), {name: contents(getattr(value, name)) for name in kept}
    return value


def saved(result):
    stream = io.BytesIO()
    result.save(stream)
    return stream.getvalue()


def rewritten(maker="path", fields=(), **arrays):
    """Return a file with other header fields or arrays. None drops an array."""
    old, stream = dict(np.load(io.BytesIO(saved(MAKERS[maker]())))), io.BytesIO()
    old["header"] = json.dumps(json.loads(str(old["header"])) | dict(fields))
    kept = {name: array for name, array in (old | arrays).items() if array is not None}
    np.savez_compressed(stream, **kept)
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


@pytest.mark.parametrize("name", ["model_logistic", "cv_relaxed", None])
def test_a_flipped_bit_is_refused_or_harmless(name):
    """Flip a bit in each byte of the directory, and in a sample of the rest."""
    whole = (FORMAT_1 / f"{name}.npz").read_bytes() if name else saved(MAKERS["cox"]())
    expected, messages = contents(pf.load(io.BytesIO(whole))), []
    directory = whole.index(b"PK\x01\x02")
    for position in [*range(0, directory, 17), *range(directory, len(whole))]:
        damaged = bytearray(whole)
        damaged[position] ^= 64
        try:
            assert contents(pf.load(io.BytesIO(damaged))) == expected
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
    ("maker", "fields", "arrays"),
    [
        ("path", {}, {"gap": [0.0]}),
        ("path", {}, {"gap": [-1.0] * 5}),
        ("path", {}, {"gap": [np.nan] * 5}),
        ("path", {}, {"gap": [None] * 5}),
        ("path", {}, {"indices": [99]}),
        ("path", {}, {"header": "{}"}),
        ("path", {}, {"header": "[" * 100_000}),
        ("path", {}, {"alphas": np.arange(5.0)}),
        ("path", {}, {"intercept": [np.inf] * 5}),
        ("path", {}, {"intercept": ["1"] * 5}),
        ("path", {}, {"n_iter": None}),
        ("path", {"kind": "Model"}, {}),
        ("path", {"needs_offset": "no"}, {}),
        ("path", {"feature_names": "abcde"}, {}),
        ("path", {"family": "logistic"}, {}),
        ("classes", {"family": "poisson"}, {}),
        ("classes", {"n_features": 10**12}, {}),
        ("classes", {}, {"classes": ["a", "a"]}),
        ("classes", {}, {"classes": ["a", "b", "c"]}),
        ("classes", {}, {"indptr": [0, 1], "indices": [0], "data": [np.nan]}),
        ("classes", {}, {"indptr": [0, 2], "indices": [0, 0], "data": [1.0, 1.0]}),
        ("cox", {}, {"reference": None}),
        ("cv", {}, {"mean_errors": np.full((1, 3), np.nan)}),
        ("cv", {}, {"all_fold_errors": np.ones((10, 1, 2))}),
    ],
)
def test_inconsistent_contents(maker, fields, arrays):
    with pytest.raises(ValueError, match="damaged"):
        pf.load(rewritten(maker, fields, **arrays))


def declaring(shape):
    """Return a file whose coefficients claim a shape, and have no entries."""
    claim, stream = io.BytesIO(), io.BytesIO()
    form = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(claim, form)
    with zipfile.ZipFile(rewritten()) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, claim.getvalue() if name == "data.npy" else old.read(name)
            )
    return stream


@pytest.mark.parametrize(
    "make",
    [
        lambda: rewritten(junk=np.zeros(10**6)),
        lambda: rewritten(data=np.zeros(10**6)),
        lambda: rewritten(alphas=np.zeros(10**6)),
        lambda: rewritten(header=" " * 2_000_000),
        lambda: declaring((10**12,)),
    ],
)
def test_damage_is_found_before_anything_large_is_inflated(make):
    stream = make()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            pf.load(stream)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_newer_files():
    with pytest.raises(ValueError, match=r"version 999.*newer"):
        pf.load(rewritten(format_version=999))
    with pytest.raises(ValueError, match=r"knots.*newer"):
        pf.load(rewritten(fields={"knots": [1, 2]}))


def test_a_stream_at_an_offset():
    first, second, stream = MAKERS["model"](), MAKERS["path"](), io.BytesIO()
    first.save(stream)
    offset = stream.tell()
    second.save(stream)
    stream.seek(offset)
    assert contents(pf.load(stream)) == contents(second)
    stream.seek(0)
    with pytest.raises(ValueError, match="an earlier result"):
        pf.load(stream)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    model, pipe = MAKERS["model"](), tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        model.save(pipe)
        assert contents(pf.load(reader)) == contents(model)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@pytest.mark.skipif(os.name != "posix", reason="needs user ids")
def test_a_read_only_file_is_kept(tmp_path, monkeypatch):
    model, user = MAKERS["model"](), os.geteuid()
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o777)
    Path("kept").write_bytes(b"old")
    Path("kept").chmod(0o444)
    os.seteuid(user or 65534)  # Root may write to anything.
    try:
        with pytest.raises(PermissionError, match=": 'kept'"):
            model.save("kept")
    finally:
        os.seteuid(user)
    assert Path("kept").read_bytes() == b"old"


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"cv": 12},
        {"cv": [0] + [1] * 11},
        {"cv": LeavePOut(3)},
        {"cv": np.arange(12) % 3, "sample_weight": np.arange(12) < 4},
    ],
)
def test_errors_that_give_rows_away_are_not_saved(options):
    cv = pf.fit_cv(X[:12], y[:12], [9, 0.1], **options)
    loaded = pf.load(io.BytesIO(saved(cv)))
    assert cv.fold_errors is not None
    assert contents(loaded)[1] == contents(cv)[1] | {"all_fold_errors": None}


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        pf.load(tmp_path / "absent.npz")
