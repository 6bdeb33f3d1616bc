"""A Dask frame with factors gives the fit of its dummies, or says what it needs."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import proxfast as pf

N, XS = 240, ["age", "region", "rare", "size"]
# Not sorted, and no row has the first.
REGIONS = ["nowhere", "west", "north", "east"]
TIGHT = {"tol": 1e-13}


@pytest.fixture
def table(rng):
    region, size = rng.integers(1, 4, N), np.sort(rng.integers(3, size=N))
    age, rare = rng.normal(size=N), rng.normal(size=N) * (rng.random(N) < 0.2)
    columns = {
        "age": age,
        "region": pd.Categorical.from_codes(region, REGIONS),
        "rare": pd.arrays.SparseArray(rare, fill_value=0.0),
        "size": pd.Categorical(10 * size),
        "y": rng.poisson(np.exp(age / 3 + (region == 2) + rare / 2 - size**2 / 4)),
        "weight": rng.integers(4, size=N),
        "fold": np.arange(N) % 3,
    }
    return pd.DataFrame(columns)


def dummies(table):
    parts = [pd.get_dummies(table[[name]]).to_numpy(float) for name in XS]
    return np.hstack(parts)


def from_parts(table, change):
    """Return a frame that declares the table's dtypes, whatever its parts have."""
    parts = [change(table[start : start + 80], start) for start in (0, 80, 160)]
    parts.append(table[:0])
    return dd.from_map(
        lambda i: parts[i], range(4), meta=table[:0], enforce_metadata=False
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_cross_validation(table, family):
    frame = dd.from_pandas(table, 3)
    options = {"family": family, "standardize": True, "alpha_min_ratio": 0.1, **TIGHT}
    options["l1_ratio"] = 0.9
    with pytest.warns(pf.GridEdgeWarning):
        found, expected = (
            pf.fit_cv(X, t.y, 3, cv=t.fold, sample_weight=t.weight, **options)
            for X, t in ((frame[XS], frame), (dummies(table), table))
        )
    assert_allclose(found.path.coef.toarray(), expected.path.coef.toarray(), atol=1e-5)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)
    assert found.path.feature_names[1:3] == ["region[nowhere]", "region[west]"]


@pytest.mark.parametrize(
    ("alpha", "options"),
    [
        (0, {}),
        (0.02, {"feature_groups": "columns"}),
        (0.02, {"penalty_factor": {"region": 0}, "l1_ratio": 0.5}),
    ],
)
def test_references_and_options_by_name(table, alpha, options):
    frame = dd.from_pandas(table, 3)
    found, expected = (
        pf.fit(t[XS], t.y, alpha, family="poisson", **options, **TIGHT)
        for t in (frame, table)
    )
    assert_allclose(found.coef, expected.coef, atol=1e-5)
    assert (found.columns, found.levels) == (expected.columns, expected.levels)


def test_many_levels(table, rng):
    table["region"] = pd.Categorical(rng.integers(40, size=N), range(600))
    frame, options = dd.from_pandas(table, 2), {"l1_ratio": 0.5, **TIGHT}
    found = pf.fit_path(frame[XS], frame.y, [0.2, 0.05], **options)
    expected = pf.fit_path(dummies(table), table.y, [0.2, 0.05], **options)
    assert_allclose(found.coef.toarray(), expected.coef.toarray(), atol=1e-5)


@pytest.mark.parametrize(
    "recode",
    [
        lambda region: region.cat.reorder_categories(REGIONS[::-1]),
        lambda region: region.cat.remove_unused_categories(),
        lambda region: region.cat.add_categories("unused"),
        lambda region: region.astype(str),
    ],
)
def test_a_partition_s_own_categories_go_by_name(table, recode):
    frame = from_parts(
        table, lambda t, i: t.assign(region=recode(t.region)) if i else t
    )
    Y, options = table[["y", "weight"]], {"l1_ratio": 0.5, **TIGHT}
    expected = pf.fit_batch(dummies(table), Y, 0.02, **options)
    batch = pf.fit_batch(frame[XS], Y.to_numpy(), 0.02, **options)
    assert_allclose(batch.coef.toarray(), expected.coef.toarray(), atol=1e-5)
    model = pf.fit(frame[XS], frame.y, 0.02, **options)
    assert_allclose(model.coef, expected[0].coef, atol=1e-5)
    assert batch.feature_names == model.feature_names
    assert_allclose(model.predict(frame).compute(), model.predict(dummies(table)))


@pytest.mark.parametrize(
    ("value", "message"), [("south", "not declare: 'south'"), (None, "missing value")]
)
def test_a_cell_outside_the_categories(table, value, message):
    frame = from_parts(table, lambda t, i: t.assign(region=value) if i == 80 else t)
    with pytest.raises(ValueError, match=f"'region' of chunk 1 of X .*{message}"):
        pf.fit(frame[XS], frame.y, 0.1)


def test_unknown_categories(table):
    text = dd.from_pandas(table.astype({"region": str}), 3)
    for frame in text, text.astype({"region": "category"}):
        for function in pf.fit, pf.fit_batch:
            with pytest.raises(TypeError, match=r"'region'.*categorize\(\)"):
                function(frame[XS], frame[["y"]], 0.1)
    frame = text.categorize()
    found, expected = (pf.fit(t[XS], t.y, 0.02, **TIGHT) for t in (frame, table))
    assert_allclose(found.predict(table), expected.predict(table), atol=1e-5)


def test_a_factor_that_changes_between_passes(table, rng):
    def read(start):
        part = table[start : start + 120]
        return part.assign(region=part.region.array[rng.permutation(120)])

    frame = dd.from_map(read, [0, 120], meta=table[:0])
    with pytest.raises(ValueError, match="changed between passes"):
        pf.fit(frame[XS], frame.y, 0.02, family="poisson")


def test_predictions_need_no_categories(table):
    model = pf.fit(table[XS], table.y, 0.01)
    new = table.astype({"region": str}).assign(note="unused").iloc[:, ::-1]
    new.loc[200, "region"] = "south"
    frame, X = dd.from_pandas(new, 3), dummies(table)
    with pytest.raises(ValueError, match=r"chunk 2 of X .*'south'"):
        model.predict(frame).compute()
    X[200, 1:5] = 0
    lazy = model.predict(frame, unseen="zero")
    assert_allclose(lazy.compute(), X @ model.coef + model.intercept)


def test_a_categorized_table_that_is_then_filtered(table, tmp_path):
    table = table.astype({"region": str, "size": int}).assign(
        rare=table.rare.to_numpy()
    )
    dd.from_pandas(table, 3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).categorize()
    frame, table = (t[t.age > -1] for t in (frame, table))
    options = {"l1_ratio": 0.5, **TIGHT}
    expected = pf.fit(table[XS], table.y, 0.02, offset=table.age, **options)
    model = pf.fit(frame[XS], frame.y, 0.02, offset=frame.age, **options)
    assert_allclose(model.coef, expected.coef, atol=1e-5)
    lazy = model.predict(frame[XS], frame.age)
    assert_allclose(lazy.compute(), model.predict(table[XS], table.age))
    batches = [pf.fit_batch(t[XS], t[["y"]], 0.02, **options) for t in (frame, table)]
    assert_allclose(*(batch.coef.toarray() for batch in batches), atol=1e-5)
