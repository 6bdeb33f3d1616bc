"""An exposure is an offset, its log, and rows without any drop out."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from family_reference import assert_same, features
from numpy.testing import assert_allclose

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
X, ROWS = features(), np.arange(60)
YEARS = np.where(ROWS % 7 == 3, 0, 0.5 + ROWS % 4)
y = np.random.default_rng(0).poisson(YEARS * np.exp(X[:, 0] / 2))
KEPT, POISSON = YEARS > 0, {"family": "poisson", "tol": 1e-12}
STORES = pytest.mark.parametrize(
    "store", [np.asarray, lambda A: da.from_array(A, 25)], ids=["memory", "dask"]
)


@STORES
@pytest.mark.parametrize("family", ["poisson", pf.families.NegativeBinomial(2)])
def test_it_adds_to_the_offset(store, family):
    offset, w = X[:, 1] / 3, 1 + ROWS % 2
    options = {"family": family, "alphas": 3, "tol": 1e-12, "standardize": True}
    rows = {"offset": offset, "sample_weight": w, "cv": ROWS % 3}
    found = pf.fit_cv(store(X), y, exposure=store(YEARS), **rows, **options)
    rows = {name: values[KEPT] for name, values in rows.items()}
    rows["offset"] += np.log(YEARS[KEPT])
    expected = pf.fit_cv(X[KEPT], y[KEPT], **rows, **options)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)
    assert_same(found.path[2], expected.path[2])


@STORES
def test_predictions_default_to_one_unit(store):
    path = pf.fit_path(store(X), y, 3, exposure=YEARS, **POISSON)
    assert path.null_deviance[0] == pytest.approx(path.deviance[0])
    model = path[2]
    rate = np.exp(X @ model.coef + model.intercept)
    assert_allclose(model.predict(store(X)), rate)
    assert_allclose(model.predict(store(X), exposure=YEARS), YEARS * rate)
    assert_allclose(path.predict(store(X), exposure=YEARS)[:, 2], YEARS * rate)


def test_an_offset_may_be_the_log_of_zero():
    with np.errstate(divide="ignore"):
        offset = np.log(YEARS)
    expected = pf.fit(X, y, 0.05, exposure=YEARS, **POISSON)
    model = pf.fit(X, y, 0.05, offset=offset, **POISSON)
    assert_same(model, expected)
    assert_allclose(model.predict(X, offset), expected.predict(X, exposure=YEARS))
    batch = pf.fit_batch(X, np.c_[y, y], 0.05, offset=np.c_[offset, offset], **POISSON)
    assert_same(batch[1], expected)


@STORES
@pytest.mark.parametrize("weights", [None, 1 + ROWS % 2, np.c_[ROWS, ROWS]])
def test_batches(store, weights):
    own = weights if np.ndim(weights) < 2 else ROWS
    for Y, exposure in (
        (np.c_[y, 2 * y], YEARS),
        np.stack([[y, y[::-1]], [YEARS, YEARS[::-1]]]).swapaxes(1, 2),
    ):
        options = {"exposure": exposure, "sample_weight": weights} | POISSON
        for j, model in enumerate(pf.fit_batch(X, store(Y), 0.05, **options)):
            years = exposure if exposure.ndim == 1 else exposure[:, j]
            options = {"exposure": years, "sample_weight": own} | POISSON
            assert_same(model, pf.fit(X, Y[:, j], 0.05, **options))


@STORES
def test_what_is_refused(store):
    with pytest.raises(ValueError, match=r"no exposure.*y\[3\] is 1"):
        pf.fit(store(X), y + (ROWS == 3), 0.1, exposure=YEARS, **POISSON)
    with pytest.raises(ValueError, match=r"exposure\[3\] is -0.25"):
        pf.fit(store(X), y, 0.1, exposure=YEARS - (ROWS == 3) / 4, **POISSON)
    for family in "gaussian", "gamma", pf.families.Tweedie(1.5):
        with pytest.raises(ValueError, match="exposure has no meaning"):
            pf.fit(store(X), y + 1, 0.1, exposure=YEARS, family=family)
    with pytest.raises(ValueError, match="exposure has no meaning"):
        pf.fit(X, y, 0.1).predict(store(X), exposure=YEARS)


def test_a_batch_names_the_problem_and_the_row():
    with pytest.raises(ValueError, match=r"problem 1.*y\[3\] is 1"):
        pf.fit_batch(X, np.c_[y, y + 1], 0.1, exposure=YEARS, **POISSON)


def test_its_rows_must_be_aligned():
    with pytest.raises(ValueError, match="exposure has the index labels"):
        pf.fit(pd.DataFrame(X), y, 0.1, exposure=pd.Series(YEARS)[::-1], **POISSON)
