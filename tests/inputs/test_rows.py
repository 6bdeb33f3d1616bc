"""Everything that has a row passes the same checks, whatever the route."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import proxfast as pf
from proxfast.estimators import Lasso
from regression_reference import assert_same_fit, problem

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
X, y = problem(60, 4)
ROWS = np.arange(60)
ORDER = np.random.default_rng(0).permutation(60)
COLUMNS = {"y": y, "sample_weight": 1.0 + ROWS % 3, "offset": np.sin(ROWS)}
INDEXES = {
    "numbers": pd.RangeIndex(60),
    "text": pd.Index([f"r{i}" for i in ROWS]),
    "mixed": pd.Index([None, "a", *range(58)]),
    "repeated": pd.Index(ROWS // 4),
    "levels": pd.MultiIndex.from_arrays([ROWS // 10, ROWS % 10]),
    "dates": pd.date_range("2020", periods=60),
}


def as_column(y):
    if isinstance(y, list):
        return [[cell] for cell in y]
    return y.to_frame() if hasattr(y, "to_frame") else y[:, None]


CALLS = {
    "fit": lambda X, y, **more: pf.fit(X, y, 0.1, **more),
    "path": lambda X, y, **more: pf.fit_path(X, y, [1, 0.1], **more)[1],
    "cv": lambda X, y, **more: pf.fit_cv(X, y, [1, 0.1], cv=3, **more).path[1],
    "batch": lambda X, y, **more: pf.fit_batch(X, as_column(y), 0.1, **more)[0],
}


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("name", COLUMNS)
def test_the_same_labels_in_another_order(call, name, index):
    frame = pd.DataFrame(X, INDEXES[index])
    given = COLUMNS | {name: pd.Series(COLUMNS[name], frame.index).iloc[ORDER]}
    remedy = r"\.loc\[" if frame.index.is_unique else "labels unique"
    with pytest.raises(ValueError, match=rf"another order.*{remedy}.*to_numpy"):
        call(frame, **given)


def test_the_alphas_of_a_batch_are_aligned_with_the_columns_of_y():
    Y = pd.DataFrame(X[:, :2], columns=["a", "b"])
    alpha = pd.Series({"b": 0.1, "a": 0.2})
    with pytest.raises(ValueError, match=r"alpha\.loc\[Y\.columns\]"):
        pf.fit_batch(X, Y, alpha)
    assert pf.fit_batch(X, Y, alpha.loc[Y.columns]).alphas.tolist() == [0.2, 0.1]


def test_an_index_that_arrow_stored_is_never_fitted():
    frame = pd.DataFrame(X).add_prefix("x").iloc[ORDER]
    table, y = pa.Table.from_pandas(frame), X[:, 0]
    for fit in (
        lambda: pf.fit(table, y, 0.1),
        lambda: pf.fit(X, table, 0.1, multitask=True),
        lambda: pf.fit_batch(X, table, 0.1),
        lambda: Lasso().fit(table, y),
    ):
        with pytest.raises(ValueError, match="pandas index that Arrow"):
            fit()
    model = pf.fit(frame, y, 0.1)
    np.testing.assert_allclose(model.predict(table), model.predict(frame))


def test_companions_are_compared_without_a_frame(call):
    weights = pd.Series(COLUMNS["sample_weight"]).iloc[ORDER]
    with pytest.raises(ValueError, match=r"sample_weight has the index labels of [yY]"):
        call(X, pd.Series(y), sample_weight=weights)


@pytest.mark.parametrize(
    "labels", [ORDER, ROWS + 1, ROWS[::-1] + 100, ROWS.astype(str)]
)
def test_equal_or_unrelated_labels_go_by_position(call, labels):
    given = {name: pd.Series(values, labels) for name, values in COLUMNS.items()}
    assert_same_fit(call(pd.DataFrame(X, ORDER), **given), call(X, **COLUMNS))


def test_folds_and_predictions_in_another_order():
    frame, labels = pd.DataFrame(X), pd.Series(ROWS % 3).iloc[ORDER]
    for cv in (labels, [(labels > 0, labels == 0)]):
        with pytest.raises(ValueError, match="cv has the index labels of X"):
            pf.fit_cv(frame, y, 3, cv=cv)
    with pytest.raises(ValueError, match="offset has the index labels of X"):
        pf.fit(X, y, 0.1).predict(frame, offset=labels)


def test_labelled_problems_tasks_and_classes_in_another_order():
    Y = pd.DataFrame({"a": y, "b": -y})
    swapped, classes = Y[["b", "a"]].abs(), np.where(y > 2, "a", "b")
    for call in (
        lambda: pf.fit_batch(X, Y, pd.Series({"b": 1, "a": 0.1})),
        lambda: pf.fit_batch(X, Y, 0.1, sample_weight=swapped),
        lambda: pf.fit_batch([pd.DataFrame(X, ORDER)] * 2, [Y.a, Y.b], 0.1),
        lambda: pf.fit_batch([pd.DataFrame(X, ORDER)] * 2, Y.T, 0.1),
        lambda: pf.fit(X, Y, 0.1, multitask=True, offset=swapped),
        lambda: pf.fit(X, classes, 0.1, family="multinomial", offset=swapped),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()


@pytest.mark.parametrize("wrap", [np.ma.array, list], ids=["array", "list"])
@pytest.mark.parametrize("name", ["X", *COLUMNS])
def test_masks_are_refused(call, name, wrap):
    given = COLUMNS | {"X": X}
    masked = np.ma.array(given[name], copy=True)
    masked[3] = np.ma.masked
    with pytest.raises(ValueError, match="masked"):
        call(**given | {name: wrap(masked)})


def test_masks_on_labels_and_in_stacks():
    labels, matrix = np.ma.array(ROWS % 2, mask=ROWS == 3), np.ma.masked_greater(X, 2)
    for call in (
        lambda: pf.fit(X, labels, 0.1, family="logistic"),
        lambda: pf.fit_batch([X], [labels], 0.1, family="logistic"),
        lambda: pf.fit_batch([matrix], [y], 0.1),
        lambda: pf.fit_cv(X, y, 3, cv=labels),
        lambda: pf.fit(X, y, 0.1).predict(list(matrix)),
    ):
        with pytest.raises(ValueError, match="masked"):
            call()


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, pd.DataFrame, sp.csr_array]
)
def test_true_is_any_byte_but_zero(call, form):
    def stored(truth):
        return (truth * (1 + np.arange(truth.size) % 255).reshape(truth.shape)).astype(
            np.uint8
        )

    A, b = problem(60, 40)[0] > 0, y > 2
    for family in ("gaussian", "logistic"):
        found = call(form(stored(A).view(bool)), stored(b).view(bool), family=family)
        assert_same_fit(found, call(form(1.0 * A), 1 * b, family=family))


def test_long_strings(rng):
    for _ in range(10):
        names = np.array(["".join(rng.choice(list("abc"), 24)) for _ in range(3)])
        labels, groups = names[np.digitize(y, [0, 4])], names[[0, 1, 2, 1]]
        found, expected = (
            pf.fit_cv(
                X,
                labels.astype(dtype),
                [0.1, 0.05],
                family="multinomial",
                cv=names[ROWS % 3].astype(dtype),
                feature_groups=groups.astype(dtype),
            )
            for dtype in (np.dtypes.StringDType(), str)
        )
        np.testing.assert_allclose(found.fold_errors, expected.fold_errors)
        assert found.path.classes.tolist() == expected.path.classes.tolist()


@pytest.mark.parametrize(
    "form",
    [
        pl.Series,
        pa.array,
        lambda values: pa.chunked_array([values]),
        lambda values: pd.Series(values, dtype="Float64"),
        lambda values: [Decimal(value) for value in values],
    ],
)
def test_other_containers(form):
    given = {name: form(values) for name, values in COLUMNS.items()}
    assert_same_fit(pf.fit(X, alpha=0.1, **given), pf.fit(X, alpha=0.1, **COLUMNS))
    found, expected = (pf.fit_cv(X, y, 3, cv=f(ROWS % 3.0)) for f in (form, np.array))
    np.testing.assert_array_equal(found.fold_errors, expected.fold_errors)


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize(
    "form", [list, pl.Series, pa.array, lambda cells: pd.Series(cells, dtype="boolean")]
)
def test_a_missing_cell_is_located(form, family):
    cells = [True, False, None, *[True] * 57]
    with pytest.raises(ValueError, match=r"y\[2\] is (nan|None|<NA>)"):
        pf.fit(X, form(cells), 0.1, family=family)


CATEGORIES = ["unused", "control", "case"]
STATUS = np.where(y > 2, "case", "control")
CATEGORICAL = pd.Categorical(STATUS, CATEGORIES)


@pytest.mark.parametrize(
    "labels",
    [
        CATEGORICAL,
        pd.Series(CATEGORICAL),
        pd.DataFrame({"y": CATEGORICAL}),
        pl.Series(STATUS, dtype=pl.Enum(CATEGORIES)),
        pa.array(CATEGORICAL),
        pa.chunked_array([pa.array(CATEGORICAL)]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_a_categorical_keeps_its_order(labels):
    model = pf.fit(X, labels, 0.02, family="logistic")
    assert_same_fit(model, pf.fit(X, y > 2, 0.02, family="logistic"))
    assert model.classes.tolist() == ["control", "case"]
    assert (model.predict(X) == STATUS).mean() > 0.9
    assert "'case' against 'control'" in repr(model)


def test_categories_in_a_batch():
    Y = pd.DataFrame({"a": CATEGORICAL, "b": CATEGORICAL[::-1]})
    batch = pf.fit_batch(X, Y, 0.02, family="logistic")
    assert_same_fit(batch[0], pf.fit(X, y > 2, 0.02, family="logistic"))
    Y["b"] = Y["b"].cat.reorder_categories(CATEGORIES[::-1])
    with pytest.raises(ValueError, match="several orders"):
        pf.fit_batch(X, Y, 0.02, family="logistic")


def test_groups_as_lists_of_columns_are_refused():
    with pytest.raises(ValueError, match="feature_groups takes a label"):
        pf.fit(X, y, 0.1, feature_groups=[[0], [1, 2, 3]])
