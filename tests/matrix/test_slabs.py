"""A tall X whose columns do not fit the budget is read by rows, where it lies."""

import numpy as np
import pytest
from family_reference import Objective, features, response
from numpy.testing import assert_allclose
from ridge_reference import assert_ridge_optimum

import proxfast as pf
from proxfast._matrix import _matrix

pytestmark = pytest.mark.usefixtures("one_blas_thread")
# Neither size is a multiple of a slab's, or of a vector's. Every dtype holds the cells.
X = (2 * features(16_003, 19)).round()
FORMS = {
    "rows": np.array,
    "columns": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "float32 columns": lambda X: X.astype(np.float32, order="F"),
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "bool": lambda X: X > 0,
    "distant": lambda X: X + 1e6,
}


@pytest.fixture(autouse=True)
def _tight_budget(monkeypatch):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 6 * X.size)


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
@pytest.mark.parametrize("form", FORMS)
def test_any_order_and_dtype(form, family):
    held, y = FORMS[form](X), response(X / 2, {"family": family})
    held.flags.writeable = False
    model = pf.fit(held, y, 1e-3, l1_ratio=0, family=family, n_threads=2)
    assert {"rows", "subsample"} <= set(model.work["route"])
    assert "sketch" not in model.work["route"]
    assert_ridge_optimum(held, y, model, family=family)


@pytest.mark.parametrize("form", ["rows", "columns", "float32"])
def test_a_lasso_with_weights_that_skip_rows(form, rng):
    options = {"family": "poisson", "sample_weight": rng.integers(0, 4, len(X))}
    y = response(X / 2, options)
    model = pf.fit(FORMS[form](X), y, 1e-3, **options)
    assert model.converged
    assert np.count_nonzero(model.coef) > X.shape[1] / 2
    assert Objective(X, y, **options).kkt_violation(model) < 1e-3


@pytest.mark.parametrize("family", ["logistic", "cox"])
def test_a_path_takes_every_feature_once_it_reads_whole_rows(family):
    rng, options = np.random.default_rng(0), {"family": family}
    wider = rng.standard_normal((len(X), 60))
    y = response(wider, options)
    rows, columns = (
        pf.fit_path(form(wider), y, 30, alpha_min_ratio=1e-3, **options)
        for form in (np.array, np.asfortranarray)
    )
    assert rows.converged.all()
    assert_allclose(rows.objective, columns.objective, rtol=2e-6)
    # Only the second keeps a working set, whose passes count as shares of one.
    assert rows.work["passes"] != columns.work["passes"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_refused(value):
    bad = X.copy()
    bad[-1, -1] = value
    with pytest.raises(ValueError, match=r"NaN|inf"):
        pf.fit(bad, X[:, 0] > 0, 1e-3, l1_ratio=0, family="logistic")


@pytest.mark.parametrize("form", ["rows", "columns", "float32"])
@pytest.mark.parametrize(
    ("rows", "passes"), [("alike", 8), ("sorted", 8), ("periodic", 30)]
)
def test_hessians_from_a_sample_of_the_rows(rows, passes, form):
    X = features(40_000, 19)
    if rows == "sorted":
        X = X[X[:, 0].argsort()]
    elif rows == "periodic":
        # A sample takes every other stretch of 256 rows, so it sees none of the large.
        X[np.arange(len(X)) // 256 % 2 == 1, 3:] *= 30
    held, y = FORMS[form](X), response(X, {"family": "logistic"})
    model = pf.fit(held, y, 1e-4, l1_ratio=0, family="logistic")
    assert model.work["passes"] <= passes
    assert_ridge_optimum(held, y, model, family="logistic")
