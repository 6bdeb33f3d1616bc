"""Tables, the names in reprs, and HTML."""

import io
import pickle
import sys
from dataclasses import replace
from xml.etree import ElementTree

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")

RNG = np.random.default_rng(0)
DATA = {
    "age": 1000 * RNG.standard_normal(120),
    "region": RNG.choice(["north", "east", "west"], 120).tolist(),
    "tiny": RNG.standard_normal(120) / 1000,
}
X = pd.DataFrame(DATA)
DUMMIES = pd.get_dummies(X).iloc[:, [0, 2, 3, 4, 1]].to_numpy(float)
y = DUMMIES @ [1e-3, 4, 0, -4, 300] + RNG.standard_normal(120) / 10
CLASSES = np.array(list("abc"))[np.digitize(y + RNG.normal(0, 3, 120), [-2, 2])]
SCALED = {"standardize": True}


def saved(result):
    stream = io.BytesIO()
    result.save(stream)
    stream.seek(0)
    return pf.load(stream)


def cells(result):
    rows = ElementTree.fromstring(result._repr_html_()).iter("tr")
    return [["".join(cell.itertext()) for cell in row] for row in rows]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_model(make, fit_intercept):
    frame, weights = make(DATA), np.arange(120) % 3 + 1
    model = pf.fit(
        frame, y, 0.01, sample_weight=weights, fit_intercept=fit_intercept, **SCALED
    )
    assert type(model.table()) is type(frame)
    table = pa.table(model.table()).to_pydict()
    assert list(table) == ["column", "level", "coefficient", "coefficient_per_sd"]
    assert table["column"] == ["(intercept)", "age", *["region"] * 3, "tiny"]
    assert table["level"] == [None, None, "east", "north", "west", None]
    assert table["coefficient"] == [model.intercept, *model.coef]
    assert table["coefficient_per_sd"][0] is None
    per_sd = model.coef * DUMMIES.repeat(weights, axis=0).std(axis=0)
    np.testing.assert_allclose(table["coefficient_per_sd"][1:], per_sd)
    ratios = pa.table(model.table(exp=True)).to_pydict()
    np.testing.assert_allclose(ratios["coefficient"], np.exp(table["coefficient"]))
    np.testing.assert_allclose(ratios["coefficient_per_sd"][1:], np.exp(per_sd))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_classes(make):
    model = pf.fit(make(DATA), CLASSES, 0.02, family="multinomial", **SCALED)
    table = pa.table(model.table()).to_pandas()
    assert table["class"].tolist() == list("aaaaaabbbbbbcccccc")
    assert table.column.tolist()[6:9] == ["(intercept)", "age", "region"]
    expected = np.column_stack([model.intercept, model.coef])
    np.testing.assert_array_equal(table.coefficient, expected.ravel())
    per_sd = table.coefficient_per_sd.dropna()
    np.testing.assert_allclose(per_sd, (model.coef * DUMMIES.std(axis=0)).ravel())


def test_tasks_of_an_array():
    table = pf.fit(DUMMIES, np.c_[y, -y], 0.1, multitask=True).table()
    assert table.task.tolist() == [0] * 6 + [1] * 6
    assert table.column.tolist()[:3] == ["(intercept)", "x0", "x1"]
    assert table.level.isna().all()


def test_cox_has_no_intercept():
    model = pf.fit(X, np.c_[np.exp(y), np.ones(120)], 0.1, family="cox", **SCALED)
    np.testing.assert_allclose(model.table(exp=True).coefficient, np.exp(model.coef))


def test_dask_gives_pandas():
    frame = dd.from_pandas(X[["age", "tiny"]].assign(y=y), npartitions=2)
    model = pf.fit(frame[["age", "tiny"]], frame.y, 0.01, **SCALED)
    per_sd = model.coef * DUMMIES[:, [0, 4]].std(axis=0)
    np.testing.assert_allclose(model.table().coefficient_per_sd.iloc[1:], per_sd)


def test_a_file_cannot_name_a_module_to_import():
    model = saved(replace(pf.fit(X, y, 0.1), frame_library="this"))
    assert type(model.table()) is pd.DataFrame
    assert "this" not in sys.modules


def test_path_and_cv():
    cv = pf.fit_cv(pl.DataFrame(DATA), y, 8, cv=3, **SCALED)
    path, table = cv.path, cv.table()
    assert table.drop("error", "standard_error").equals(path.table())
    squares = np.square(y[:, None] - path.predict(X)).mean(axis=0)
    np.testing.assert_allclose(
        table["deviance_explained"], 1 - squares / y.var(), 0, 1e-9
    )
    for name, expected in {
        "alpha": path.alphas,
        "non_zeros": [np.count_nonzero(model.coef) for model in path],
        "gap": path.gap,
        "error": cv.mean_error,
        "standard_error": cv.standard_error,
    }.items():
        np.testing.assert_array_equal(table[name], expected)


def test_batch():
    Y = np.c_[y, y**2]
    batch = pf.fit_batch(X, Y, [0.1, 1e9])
    table = batch.table()
    assert table.problem.tolist() == [0, 1]
    assert table.non_zeros.tolist() == [np.count_nonzero(batch[0].coef), 0]
    np.testing.assert_allclose(table.deviance, np.square(Y - batch.predict(X)).mean(0))
    table.loc[0, "alpha"] = 5
    assert batch.alphas[0] == 0.1
    assert batch[0].table().coefficient_per_sd.isna().all()
    assert "strongest" not in repr(batch[0])


def test_what_is_unknown_is_null():
    path = pf.fit_path(pl.DataFrame(DATA), y, 3)
    old = replace(path, deviations=None, deviance=None, null_deviance=None)
    assert old.table()["deviance_explained"].null_count() == 3
    assert old[2].table()["coefficient_per_sd"].null_count() == 6
    assert cells(old[2])[0][-1] == "coefficient"
    constant = pf.fit_path(X, np.ones(120), [1, 0.1])
    assert constant.table().deviance_explained.isna().all()


@pytest.mark.parametrize("copy", [saved, lambda r: pickle.loads(pickle.dumps(r))])
def test_results_with_factors_are_kept_whole(copy):
    frame = pl.DataFrame(DATA)
    cv = pf.fit_cv(frame, y, 5, cv=3, relax=True, **SCALED)
    classes = pf.fit(frame, CLASSES, 0.02, family="multinomial", **SCALED)
    batch = pf.fit_batch(frame, np.c_[y, -y], 0.1)
    assert copy(cv).table().equals(cv.table())
    assert copy(cv).model().table().equals(cv.model().table())
    for result in cv.model(), cv.path, classes, batch:
        again = copy(result)
        assert again.table().equals(result.table())
        assert again._repr_html_() == result._repr_html_()
        assert again.levels == {"region": ["east", "north", "west"]}
        new = X.iloc[:2, ::-1]
        np.testing.assert_array_equal(again.predict(new), result.predict(frame[:2]))


def test_repr_names_the_strongest_columns():
    model = pf.fit(X, y, 0.01, **SCALED)
    assert np.abs(model.coef).argmax() == 4
    assert "strongest=['region', 'age', 'tiny']" in repr(model)
    assert "strongest=[0, 1]" in repr(pf.fit(DUMMIES[:, [0, 4]], y, 1e-6))


def test_names_in_html_stay_text():
    name, level, label = "<b>a</b> & $x$", "</td><i>'", "<u>"
    frame = X.replace("east", level).rename(columns={"region": name})
    y = np.where(CLASSES == "c", label, CLASSES)
    model = pf.fit(frame, y, 0.02, family="multinomial", **SCALED)
    assert [label, name, level] in [row[:3] for row in cells(model)]
    root = ElementTree.fromstring(model._repr_html_())
    assert not {"b", "i", "u"} & {element.tag for element in root.iter()}
    assert all(e.tag == "code" for e in root.iter() if "$" in (e.text or ""))


def test_html_is_short():
    wide = np.random.default_rng(1).standard_normal((120, 500))
    cv = pf.fit_cv(wide, y, 50, cv=3, l1_ratio=0)
    model = cv.model()
    strongest = np.argsort(-np.abs(model.coef) * wide.std(axis=0))[:20]
    assert [row[0] for row in cells(model)[2:]] == [f"x{j}" for j in strongest]
    assert "20 of 500" in model._repr_html_()
    alphas = [row[0] for row in cells(cv)[1:]]
    assert len(alphas) <= 12
    assert {f"{cv.alpha_min:.4g}", f"{cv.alpha_1se:.4g}"} <= set(alphas)
    assert len(cells(pf.fit(wide, y, 1e9))) == 2
