"""The Cox estimators, alone and in pipelines."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import proxfast as pf
from proxfast.estimators import CoxRegression, CoxRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
N = 90
STRATA, PATIENTS = np.array(list("ab"))[np.arange(N) % 2], np.arange(N) // 3


@pytest.fixture
def data(rng):
    X = rng.normal(size=(N, 4)) + 1
    y = np.empty(N, [("dead", bool), ("days", float)])
    y["dead"] = rng.random(N) < 0.7
    y["days"] = rng.exponential(np.exp(X[:, 1] - X[:, 0] + (STRATA == "a")))
    return X, y


def plain(y):
    return np.c_[y["days"], y["dead"]]


def concordance(y, risk, strata):
    earlier = (y["days"][:, None] < y["days"]) & y["dead"][:, None]
    pairs = earlier & (strata[:, None] == strata)
    return (np.sign(risk[:, None] - risk)[pairs].mean() + 1) / 2


def test_risks_curves_and_concordance(data):
    X, y = data
    cox = CoxRegression(0.02, l1_ratio=0.5).fit(X, y, strata=STRATA)
    cox = pickle.loads(pickle.dumps(cox))
    model = pf.fit(X, plain(y), 0.02, l1_ratio=0.5, family="cox", strata=STRATA)
    risk = X @ model.coef
    assert_allclose(cox.predict(X), risk)
    assert_allclose(cox.score(X, y, strata=STRATA), concordance(y, risk, STRATA))
    times, own = np.array([0.1, 1, 3]), STRATA == "b"
    events = y["days"][own & y["dead"]]
    steps = 1 / ((y["days"][own] >= events[:, None]) @ np.exp(risk[own]))
    hazards = np.outer(np.exp(risk), (events <= times[:, None]) @ steps)
    assert_allclose(cox.predict_survival(X, times, "b"), np.exp(-hazards))
    with pytest.raises(ValueError, match="strata"):
        cox.score(X, y)


@pytest.mark.parametrize("kind", [CoxRegression, CoxRegressionCV])
def test_a_frame_with_a_factor(data, kind):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abcd")).assign(site=STRATA)
    cox = kind(l1_ratio=0.5, penalty_factor={"c": 0}).fit(frame, y)
    dummies = np.c_[X, STRATA == "a", STRATA == "b"]
    same = kind(l1_ratio=0.5, penalty_factor=[1, 1, 0, 1, 1, 1]).fit(dummies, y)
    assert list(cox.coef_names_[-2:]) == ["site[a]", "site[b]"]
    assert_allclose(
        cox.predict_survival(frame, [1]), same.predict_survival(dummies, [1]), atol=1e-3
    )
    with pytest.raises(ValueError, match="strata has the index labels of X"):
        cox.fit(frame, y, strata=frame["site"][::-1])
    with pytest.raises(ValueError, match="feature names"):
        cox.predict_survival(frame[list("abcd")], [1])


def test_a_pipeline_imputes_inside_the_folds(data, rng):
    X, y = data
    X[rng.random(X.shape) < 0.2] = np.nan
    alphas, splitter = [0.1, 0.01], GroupKFold(3)
    expected = np.zeros((2, 3))
    for k, (train, test) in enumerate(splitter.split(X, groups=PATIENTS)):
        filled = np.where(np.isnan(X), np.nanmean(X[train], axis=0), X)
        path = pf.fit_path(
            filled[train], plain(y[train]), alphas, family="cox", strata=STRATA[train]
        )
        for i, model in enumerate(path):
            risk = filled[test] @ model.coef
            expected[i, k] = concordance(y[test], risk, STRATA[test])
    pipeline = make_pipeline(SimpleImputer(), CoxRegression(0.01))
    rows = {"strata": STRATA, "groups": PATIENTS}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"coxregression__alpha": alphas}, cv=splitter)
        found = search.fit(X, y, **rows).cv_results_["mean_test_score"]
        scores = cross_val_score(pipeline, X, y, cv=splitter, params=rows)
        inner = make_pipeline(SimpleImputer(), CoxRegressionCV(alphas=[0.01], cv=3))
        nested = cross_val_score(inner, X, y, cv=splitter, params=rows)
    assert_allclose(found, expected.mean(axis=1))
    assert_allclose([scores, nested], [expected[1]] * 2)
    assert cross_val_score(pipeline, X, y, cv=3).min() > 0.6


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_the_search_is_that_of_fit_cv(data, cv):
    X, y = data
    alphas, ratios = [0.3, 0.03, 0.003], [0.2, 1]
    rows = {"strata": STRATA, "groups": PATIENTS}
    cox = CoxRegressionCV(alphas=alphas, l1_ratio=ratios, cv=cv).fit(X, y, **rows)
    runs = [
        pf.fit_cv(X, plain(y), alphas, cv=cv, l1_ratio=ratio, family="cox", **rows)
        for ratio in ratios
    ]
    errors = np.array([run.fold_errors.T for run in runs])
    assert_allclose(cox.error_path_, errors)
    row, column = divmod(errors.mean(axis=2).argmin(), 3)
    assert (cox.l1_ratio_, cox.alpha_) == (ratios[row], alphas[column])
    assert_allclose(cox.coef_, runs[row].path[column].coef)


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True)])
def test_every_ratio_has_the_same_random_folds(data, cv):
    cox = CoxRegressionCV(alphas=3, l1_ratio=[1, 1], cv=cv, random_state=None)
    assert_allclose(*cox.fit(*data).error_path_)


class OnVectors:
    """Takes the vectors of scikit-learn's checks as the times of events."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, self.events(y), sample_weight)

    def score(self, X, y):
        return super().score(X, self.events(y))

    def events(self, y):
        if y is None:
            return None
        times = np.asarray(y)
        return np.c_[np.abs(times) + 1, np.ones(len(times))]


class Single(OnVectors, CoxRegression):
    pass


class Searched(OnVectors, CoxRegressionCV):
    pass


# Efron's correction counts tied rows, so only Breslow's takes a weight as repeats.
CHECKED = [
    Single(ties="breslow", tol=1e-12),
    Searched(alphas=3, ties="breslow", tol=1e-12),
]


@estimator_checks.parametrize_with_checks(CHECKED)
def test_check(estimator, check):
    check(estimator)
