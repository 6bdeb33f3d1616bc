"""Counts and proportions of classes give what their single trials give."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from family_reference import assert_same, features
from numpy.testing import assert_allclose
from scipy.special import softmax, xlogy

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
X, FOLDS, TIGHT = features(), np.arange(60) % 3, {"tol": 1e-12}
LAZY = da.from_array(X, (29, 8))


def draw(k, seed=0):
    """Return counts, of which some rows have no trials."""
    rng = np.random.default_rng(seed)
    return rng.multinomial(rng.integers(0, 7, 60), softmax(X[:, :k], axis=1))


def trials_of(counts):
    """Return the row and the class of each trial."""
    return np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])


def as_proportions(counts):
    trials = counts.sum(axis=1)
    return counts[:, 1] / np.maximum(trials, 1), trials


@pytest.mark.parametrize(("family", "k"), [("binomial", 2), ("multinomial", 3)])
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_counts_fit_as_their_trials(family, k, alpha, rng):
    counts, w = draw(k), rng.uniform(0.5, 2, 60)
    rows, labels = trials_of(counts)
    options = {"family": family, "standardize": True}
    single = pf.fit(X[rows], labels, alpha, sample_weight=w[rows], **options, **TIGHT)
    model = pf.fit(X, counts, alpha, sample_weight=w, **options, **TIGHT)
    assert model.converged
    assert_allclose(model.predict_proba(X), single.predict_proba(X), atol=1e-5)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    least = single.objective + (w @ xlogy(counts, shares)).sum() / w[rows].sum()
    assert model.objective == pytest.approx(least, rel=1e-9)
    for tol in 0.5, 1e-2:
        rough = pf.fit(X, counts, alpha, sample_weight=w, tol=tol, **options)
        assert rough.objective - rough.gap * rough.gap_scale <= least + 1e-12


@pytest.mark.parametrize("store", [X, LAZY], ids=["memory", "dask"])
@pytest.mark.parametrize("scoring", ["mse", "mae", "error_rate"])
def test_cross_validation(store, scoring):
    counts = draw(2)
    (rows, labels), (shares, trials) = trials_of(counts), as_proportions(counts)
    options = {"family": "logistic", "scoring": scoring, "alphas": [0.1, 0.01]} | TIGHT
    expected = pf.fit_cv(X[rows], labels, cv=FOLDS[rows], **options)
    for y, weights in (counts, None), (shares, trials):
        found = pf.fit_cv(store, y, cv=FOLDS, sample_weight=weights, **options)
        assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)


@pytest.mark.parametrize(
    ("family", "k", "scoring"), [("logistic", 2, "auc"), ("multinomial", 3, "mse")]
)
def test_scores_in_memory(family, k, scoring):
    rows, labels = trials_of(draw(k))
    options = {"family": family, "scoring": scoring, "alphas": [0.1, 0.01]} | TIGHT
    expected = pf.fit_cv(X[rows], labels, cv=FOLDS[rows], **options)
    found = pf.fit_cv(X, draw(k), cv=FOLDS, **options)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)


@pytest.mark.parametrize("store", [np.asarray, da.from_array])
@pytest.mark.parametrize(("family", "k"), [("logistic", 2), ("multinomial", 3)])
def test_batches(family, k, store):
    for other in draw(k, 1), draw(k)[:, ::-1]:
        Y = np.stack([draw(k), other], axis=1)
        batch = pf.fit_batch(X, store(Y), 0.02, family=family, **TIGHT)
        for j, model in enumerate(batch):
            assert_same(model, pf.fit(X, Y[:, j], 0.02, family=family, **TIGHT))


def test_a_frame_names_the_classes(tmp_path):
    table = pd.DataFrame(draw(2), columns=["lost", "won"])
    expected = pf.fit(X, draw(2), 0.02, family="logistic", **TIGHT)
    lazy = dd.from_pandas(pd.DataFrame(X).join(table), npartitions=2)
    for A, y in (X, table), (lazy[list(range(8))], lazy[["lost", "won"]]):
        pf.fit(A, y, 0.02, family="logistic", **TIGHT).save(tmp_path / "model")
        model = pf.load(tmp_path / "model")
        assert list(model.classes) == ["lost", "won"]
        assert_same(model, expected)


@pytest.mark.parametrize("store", [X, LAZY], ids=["memory", "dask"])
def test_two_floats_are_labels_unless_they_could_be_proportions(store):
    y, options = FOLDS % 2, {"family": "logistic", "sample_weight": FOLDS + 1}
    assert list(pf.fit(store, y + 0.5, 0.1, **options).classes) == [0.5, 1.5]
    assert list(pf.fit(store, y / 2, 0.1, family="logistic").classes) == [0, 0.5]
    with pytest.raises(ValueError, match="two labels or proportions"):
        pf.fit(store, y / 2, 0.1, **options)


@pytest.mark.parametrize("store", [X, LAZY], ids=["memory", "dask"])
def test_what_is_refused(store):
    counts, (shares, trials) = draw(2), as_proportions(draw(2))
    with pytest.raises(ValueError, match=r"trials.*sample_weight"):
        pf.fit(store, shares, 0.1, family="logistic")
    with pytest.raises(ValueError, match="lacks class 1"):
        pf.fit(store, counts * [1, 0], 0.1, family="logistic")
    counts[7, 1], shares[7] = -2, 1.25
    with pytest.raises(ValueError, match=r"y\[7, 1\] is -2"):
        pf.fit(store, counts, 0.1, family="logistic")
    with pytest.raises(ValueError, match=r"y\[7\] is 1.25"):
        pf.fit(store, shares, 0.1, family="logistic", sample_weight=trials)


def test_a_mixed_row_is_not_separated():
    x, counts = [[-1.0], [0.0], [1.0]], np.array([[3, 0], [1, 1], [0, 3]])
    with pytest.raises(ValueError, match="separate"):
        pf.fit(x, counts, 0, family="logistic")
    counts[0, 1] = 1
    assert pf.fit(x, counts, 0, family="logistic").converged
