"""Data that change between passes are noticed, and another order is no change."""

from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked_reference import assert_same, assert_same_cv, problem

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
XS = list("abcdefgh")
OPTIONS = {"family": "logistic", "tol": 1e-10}


@pytest.fixture
def table():
    X, y = problem("logistic")
    rows = np.arange(240)
    return pd.DataFrame(X, columns=XS).assign(
        y=np.where(y, "yes", "no"), w=1.0 + rows % 4, offset=rows / 240, fold=rows % 3
    )


def changing(table, change):
    """Return a frame whose last partition is changed from its second read on."""
    reads = Counter()

    def read(start):
        reads[start] += 1
        part = table[start : start + 80].reset_index(drop=True)
        return change(part, reads[start]) if start == 160 and reads[start] > 1 else part

    return dd.from_map(read, [0, 80, 160], meta=table[:0]), reads


def validate(t):
    columns = {"sample_weight": t.w, "offset": t.offset, "cv": t.fold}
    return pf.fit_cv(t[XS], t.y, 3, alpha_min_ratio=0.2, **columns, **OPTIONS)


def reordered(part, seed):
    return part.sample(frac=1, random_state=seed, ignore_index=True)


CHANGES = {
    "one cell": lambda t, _: t.assign(c=t.c + 1e-3 * (t.index == 17)),
    "a NaN": lambda t, _: t.assign(c=t.c.where(t.index != 17)),
    "a row fewer": lambda t, _: t[1:],
    **{
        f"the order of {name}": lambda t, k, name=name: t.assign(
            **{name: reordered(t[name], k)}
        )
        for name in ["a", "y", "w", "offset", "fold"]
    },
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed_in_its_pass(table, change):
    frame, reads = changing(table.assign(b=1e9 * table.b), CHANGES[change])
    with pytest.raises(ValueError, match=r"changed between passes.*persist"):
        validate(frame)
    assert max(reads.values()) == 2


def test_another_order_is_no_change(table):
    assert_same_cv(validate(changing(table, reordered)[0]), validate(table))


def test_rounding_is_no_change(table):
    t, _ = changing(table, lambda t, k: t.assign(a=t.a * (1 + k % 2 * 4e-16)))
    expected = pf.fit(table[XS], table.y, 0.03, **OPTIONS)
    assert_same(pf.fit(t[XS], t.y, 0.03, **OPTIONS), expected)


def test_another_order_of_x_alone_is_a_change(table):
    X, y = changing(table, reordered)[0][XS], dd.from_pandas(table.y, chunksize=80)
    with pytest.raises(ValueError, match="changed between passes"):
        pf.fit(X, y, 0.03, **OPTIONS)


def test_dealt_folds_must_keep_their_rows(table):
    t = changing(table, reordered)[0]
    with pytest.raises(ValueError, match=r"another order.*fold labels"):
        pf.fit_cv(t[XS], t.y, 3, cv=3, **OPTIONS)
