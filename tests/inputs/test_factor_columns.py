"""However a frame stores a factor, it gives the same levels and the same fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import proxfast as pf

CODES = np.arange(30) % 3
Y = CODES + np.random.default_rng(0).normal(size=30)
TEXT = np.array(["b", "a", "c"])[CODES].tolist()
BANDS = pd.cut(CODES, [-1, 0, 1, 2])


def encoded(codes, dictionary):
    return pa.DictionaryArray.from_arrays(codes, dictionary)


def in_arrow(column):
    return pa.table({"f": column})


def in_pandas(column):
    return in_arrow(column).to_pandas(types_mapper=pd.ArrowDtype)


def categorical(levels):
    return pd.Categorical.from_codes(CODES, levels)


CHUNKS = [encoded(CODES[:9], list("bac")), encoded(2 - CODES[9:], list("cab"))]
REPEATS = encoded(np.where(np.arange(30) == 0, 4, CODES), ["b", "a", "c", None, "b"])


@pytest.mark.parametrize(
    ("frame", "plain"),
    [
        (in_arrow(pa.array(TEXT, pa.string_view())), TEXT),
        (in_arrow(pa.array(BANDS)), BANDS),
        (in_arrow(pa.chunked_array(CHUNKS)), categorical(list("bac"))),
        (in_arrow(REPEATS), categorical(list("bac"))),
        (in_pandas(pa.chunked_array(CHUNKS)), categorical(list("bac"))),
        (in_pandas(encoded(CODES, [75, 13, 69])), categorical([75, 13, 69])),
        (in_pandas(encoded(CODES, ["75", "13", "69"])), categorical([75, 13, 69])),
    ],
)
def test_arrow_storage_gives_the_fit_of_plain_pandas(frame, plain):
    plain = pd.DataFrame({"f": plain})
    model, expected = pf.fit(frame, Y, 0.01), pf.fit(plain, Y, 0.01)
    assert list(model.feature_names) == list(expected.feature_names)
    assert_allclose(model.coef, expected.coef)
    assert_allclose(expected.predict(frame), expected.predict(plain))


def test_a_null_in_a_dictionary_is_a_missing_value():
    with pytest.raises(ValueError, match="missing value in row 2"):
        pf.fit(in_arrow(encoded(CODES, ["a", "b", None])), Y, 0.01)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_without_rows_is_refused_as_an_array_is(library):
    frame = library({"f": TEXT, "x": Y**2})
    model = pf.fit(frame, Y, 0.01)
    with pytest.raises(ValueError, match="X must not be empty"):
        model.predict(frame[:0])
