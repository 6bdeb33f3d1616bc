"""The choice of alpha, where rounding, repeats or rare rows could spoil it."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from family_reference import problem
from sklearn.model_selection import RepeatedKFold, ShuffleSplit

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
ROWS, ALPHAS = np.arange(60), [0.1, 0.03, 0.01]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scoring", ["auc", "concordance"])
def test_a_perfect_weighted_score_is_chosen(seed, scoring):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(60, 2)), rng.uniform(0.5, 2, 60)
    X[:, 0] = ROWS
    y = ROWS >= 30 if scoring == "auc" else np.c_[100 - ROWS, np.ones(60)]
    family = "logistic" if scoring == "auc" else "cox"
    cv = pf.fit_cv(
        X, y, [100, 1], family=family, scoring=scoring, sample_weight=weights, cv=3
    )
    assert cv.mean_error.tolist() == [0.5, 0]
    assert cv.alpha_min == cv.alpha_1se == 1


@pytest.mark.parametrize(
    "splitter",
    [
        RepeatedKFold(n_splits=5, n_repeats=8, random_state=0),
        ShuffleSplit(40, test_size=0.2, random_state=0),
    ],
)
def test_repeats_count_as_the_folds_that_fit_in_the_data(splitter):
    cv = pf.fit_cv(*problem({}), ALPHAS, cv=splitter)
    np.testing.assert_allclose(cv.standard_error, cv.fold_errors.std(axis=0) / 2)


@pytest.mark.parametrize("alphas", [1, [0.1]])
def test_one_alpha_is_an_edge(alphas):
    with pytest.warns(pf.GridEdgeWarning, match="only alpha"):
        pf.fit_cv(*problem({}), alphas)


def with_rare_site(family):
    """Return a frame whose `site` has one event, which lies in the first fold."""
    X, y = problem({"family": family})
    hit = (y[:, 1] if family == "cox" else y) > 0
    X[:, 7] = 0
    X[np.flatnonzero(hit & (ROWS % 3 == 0))[0], 7] = X[np.flatnonzero(~hit)[:9], 7] = 1
    return pd.DataFrame(X, columns=[*"abcdefg", "site"]), y


@pytest.mark.parametrize("family", ["logistic", "poisson", "cox"])
@pytest.mark.parametrize("relax", [False, True])
def test_a_separated_training_set_is_fitted_without_the_feature(family, relax):
    X, y = with_rare_site(family)
    options = {"family": family, "cv": ROWS % 3, "relax": relax, "tol": 1e-10}
    with pytest.warns(UserWarning, match="separate the training set.*: 'site'$"):
        cv = pf.fit_cv(X, y, ALPHAS, penalty_factor=[1] * 7 + [0], **options)
    without = pf.fit_cv(X.drop(columns="site"), y, ALPHAS, **options)
    np.testing.assert_allclose(cv.all_fold_errors[0], without.all_fold_errors[0], 1e-4)
    assert np.isfinite(cv.mean_error).all()
    assert "site" in cv.model().selected


@pytest.mark.parametrize("form", [np.asarray, da.from_array])
def test_a_training_set_that_is_separated_only_without_a_penalty(form):
    X, y = with_rare_site("logistic")
    X, options = form(X.to_numpy()), {"family": "logistic", "cv": ROWS % 3}
    with pytest.warns(UserWarning, match="without them: 7$"):
        cv = pf.fit_cv(X, y, [*ALPHAS, 0], **options)
    penalised = pf.fit_cv(X, y, ALPHAS, **options)
    np.testing.assert_allclose(cv.mean_error[:3], penalised.mean_error, 1e-3)
    assert cv.mean_error[2] < cv.mean_error[3] < np.inf


@pytest.mark.parametrize("form", [lambda X: X, lambda X: da.from_array(X.to_numpy())])
def test_separation_names_its_features(form):
    X, y = problem({"family": "logistic"})
    X[:, 2] = y * (ROWS < 20)
    with pytest.raises(ValueError, match=r"separate y: ('c'|2)\. "):
        pf.fit(form(pd.DataFrame(X, columns=list("abcdefgh"))), y, 0, family="logistic")


def test_every_training_set_lacks_a_class():
    X, y = problem({"family": "multinomial"})
    y[:3] = 7, 8, 9
    with pytest.warns(UserWarning, match="lacks class 7, class 8, class 9"):
        cv = pf.fit_cv(X, y, ALPHAS, family="multinomial", cv=ROWS % 3)
    pairs = [
        ((k != ROWS % 3) | (ROWS < 3), (k == ROWS % 3) & (ROWS > 2)) for k in range(3)
    ]
    expected = pf.fit_cv(X, y, ALPHAS, family="multinomial", cv=pairs)
    np.testing.assert_allclose(cv.mean_error, expected.mean_error)


@pytest.mark.parametrize(
    ("family", "lacks", "form"),
    [
        ("logistic", "class 1", np.asarray),
        ("logistic", "class 1", da.from_array),
        ("poisson", "a count above zero", np.asarray),
        ("poisson", "a count above zero", da.from_array),
        ("cox", "an event", np.asarray),
    ],
)
def test_one_fold_has_all_the_rare_rows(family, lacks, form):
    X, rare = problem({})[0], 1 * (ROWS < 3)
    y = np.c_[ROWS + 1, rare] if family == "cox" else rare
    with pytest.warns(UserWarning, match=f"training set of a fold lacks {lacks}"):
        cv = pf.fit_cv(form(X), y, ALPHAS, family=family, cv=ROWS // 20)
    assert np.isfinite([cv.mean_error, cv.standard_error]).all()


def test_a_huge_error_leaves_other_standard_errors_alone():
    X, y = problem({"family": "poisson"})
    X[0, 0] = 3000
    cv = pf.fit_cv(X, y, [1e4, 0.01], family="poisson", cv=ROWS % 3)
    assert cv.mean_error[1] > 1e200
    assert cv.standard_error[0] == pytest.approx(cv.fold_errors[:, 0].std() / 2**0.5)
