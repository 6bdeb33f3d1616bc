"""Cross-validation that keeps groups of rows together."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, RepeatedKFold

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
ALPHAS = [0.3, 0.1, 0.03]
N = 120


@pytest.fixture
def data(rng):
    X = rng.normal(size=(N, 4))
    return X, X[:, 0] + rng.normal(size=N), rng.integers(30, size=N)


def is_whole(folds, groups):
    return len(set(zip(folds, groups, strict=True))) == len(set(groups))


def test_errors_are_those_of_a_loop_over_whole_groups(data):
    X, y, groups = data
    cv = pf.fit_cv(X, y, ALPHAS, cv=4, groups=groups, tol=1e-12)
    assert is_whole(cv.folds, groups)
    assert np.ptp(np.bincount(cv.folds)) <= np.bincount(groups).max()
    for fold, errors in enumerate(cv.fold_errors):
        test = cv.folds == fold
        path = pf.fit_path(X[~test], y[~test], ALPHAS, tol=1e-12)
        expected = [np.mean((each.predict(X[test]) - y[test]) ** 2) for each in path]
        np.testing.assert_allclose(errors, expected, rtol=1e-5)
    other = pf.fit_cv(X, y, ALPHAS, cv=4, groups=groups, random_state=1)
    assert not is_whole(cv.folds, other.folds)


def test_events_are_spread_evenly(data, rng):
    X, _, groups = data
    events = np.isin(np.arange(N), np.unique(groups, return_index=True)[1][:8])
    y = np.c_[rng.exponential(size=N), events]
    cv = pf.fit_cv(X, y, ALPHAS, cv=4, groups=groups, family="cox")
    assert is_whole(cv.folds, groups)
    assert np.bincount(cv.folds[events]).tolist() == [2] * 4


def test_matched_pairs_score_their_conditional_likelihood(data):
    X, pairs = data[0] + (np.arange(N) % 2)[:, None] / 2, np.arange(N) // 2
    y, options = np.c_[np.ones(N), np.arange(N) % 2], {"family": "cox", "tol": 1e-12}
    cv = pf.fit_cv(X, y, [0.03], cv=3, groups=pairs, strata=pairs, **options)
    for fold, (error,) in enumerate(cv.fold_errors):
        test = cv.folds == fold
        model = pf.fit(X[~test], y[~test], 0.03, strata=pairs[~test], **options)
        control, case = (X[test] @ model.coef).reshape(-1, 2).T
        assert error == pytest.approx(np.logaddexp(0, control - case).mean(), rel=1e-5)


def test_a_training_set_that_lacks_a_class_takes_a_whole_group(data):
    X, _, _ = data
    groups, y = np.arange(N) // 4, np.arange(N) < 2
    with pytest.warns(UserWarning, match="took the group of one such row"):
        cv = pf.fit_cv(X, y, ALPHAS, cv=3, groups=groups, family="logistic")
    np.testing.assert_array_equal(cv.folds < 0, groups == 0)


def test_a_splitter_is_given_the_groups(data):
    X, y, groups = data
    cv = pf.fit_cv(X, y, ALPHAS, cv=GroupKFold(3), groups=groups)
    for fold, (_, test) in enumerate(GroupKFold(3).split(X, y, groups)):
        np.testing.assert_array_equal(np.flatnonzero(cv.folds == fold), test)


@pytest.mark.parametrize("cv", [np.arange(N) % 3, [(range(50), range(50, N))]])
def test_folds_that_split_a_group_are_refused(data, cv):
    X, y, _ = data
    with pytest.raises(ValueError, match=r"cv splits the group '[ab]'"):
        pf.fit_cv(X, y, ALPHAS, cv=cv, groups=["a", "b"] * (N // 2))


def test_groups_are_checked_as_rows_are(data):
    X, y, groups = data
    for bad, message in [
        (groups[:4], "one label for each of the 120 rows.*feature_groups"),
        (np.r_[np.nan, groups[1:]], "groups has missing labels"),
        (np.ma.masked_equal(groups, groups[0]), "groups.*mask"),
        (pd.Series(groups)[::-1], "groups has the index labels of X"),
        (groups % 3, "more folds than the 3 groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            pf.fit_cv(pd.DataFrame(X), y, ALPHAS, groups=bad)


def test_the_rows_folds_stay_in_memory(data):
    X, y, _ = data
    cv, file = pf.fit_cv(X, y, ALPHAS, sample_weight=np.arange(N)), io.BytesIO()
    assert cv.folds[0] == -1
    assert set(cv.folds[1:]) == set(range(10))
    cv.save(file)
    assert pf.load(io.BytesIO(file.getvalue())).folds is None
    assert pickle.loads(pickle.dumps(cv)).folds is None
    assert cv.folds is not None
    repeated = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    assert pf.fit_cv(X, y, ALPHAS, cv=repeated).folds is None


@pytest.mark.parametrize("text", [False, True])
def test_dask_keeps_a_group_whole_across_chunks(rng, text):
    # With a column for each group, only a split group can be predicted.
    groups = rng.permutation(N) % 30
    X, y = np.eye(30)[groups], rng.normal(size=30)[groups]
    labels = groups.astype(str) if text else groups - 9

    def errors(rows, chunk, labels, seed=0):
        lazy = da.from_array(X[rows], (chunk, -1))
        options = {"groups": labels[rows], "random_state": seed, "fit_intercept": False}
        return pf.fit_cv(lazy, y[rows], [1e-3], cv=3, **options)

    cv = errors(np.arange(N), 50, labels)
    np.testing.assert_allclose(cv.mean_error, np.mean(y**2))
    same = errors(rng.permutation(N), 70, labels.astype(object if text else float))
    np.testing.assert_allclose(same.fold_errors, cv.fold_errors)
    other = errors(np.arange(N), 50, labels, seed=1)
    assert not np.allclose(other.fold_errors, cv.fold_errors)


def test_dask_and_few_groups_or_fold_labels(data):
    X, y, groups = data
    lazy, held = da.from_array(X, (60, -1)), da.from_array(groups, 40)
    with pytest.warns(UserWarning, match="fell into only"):
        pf.fit_cv(lazy, y, ALPHAS, groups=held % 6)
    with pytest.raises(ValueError, match="groups needs a count as cv"):
        pf.fit_cv(lazy, y, ALPHAS, cv=groups % 3, groups=groups)
    assert is_whole(pf.fit_cv(X, y, ALPHAS, groups=held).folds, groups)
