"""Cross-validation against a plain loop."""

import numpy as np
import pytest
from family_reference import KINDS, loss, mean, problem, row_options, target
from sklearn.metrics import roc_auc_score

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
ALPHAS = [0.08, 0.03, 0.01]
FOLDS = np.arange(90) % 4 % 3
SCORINGS = {
    "logistic": ["deviance", "mse", "mae", "error_rate", "auc"],
    "multinomial": ["deviance", "mse", "mae", "error_rate"],
    "poisson": ["deviance", "mse", "mae"],
    "gamma": ["deviance", "mse", "mae"],
    "efron": ["deviance", "concordance"],
    "breslow": ["deviance"],
    "multitask": ["deviance", "mae"],
    "group": ["deviance"],
    "group logistic": ["deviance"],
}


def concordance(y, w, risk):
    """Return Harrell's C. A row censored at an event's time outlives it."""
    time, event = y.T
    outlives = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = np.outer(w * event, w) * outlives
    return (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()


def error(scoring, kind, y, w, eta, test):
    if scoring == "deviance" and kind.get("family") == "cox":
        whole, training = (v.sum() * loss(kind, y, v, eta) for v in (w, w * ~test))
        return 2 * (whole - training) / w[test].sum()
    y, w, eta = y[test], w[test], eta[test]
    match scoring:
        case "deviance":
            return 2 * loss(kind, y, w, eta)
        case "auc":
            return 1 - roc_auc_score(y, eta[:, 0], sample_weight=w)
        case "concordance":
            return 1 - concordance(y, w, eta[:, 0])
        case "error_rate":
            chosen = eta.argmax(axis=1) if eta.shape[1] > 1 else eta[:, 0] > 0
            return np.average(chosen != y, weights=w)
    apart = np.abs(target(kind, y) - mean(kind, eta)) ** (2 if scoring == "mse" else 1)
    return np.average(apart.sum(axis=1), weights=w)


@pytest.mark.parametrize(
    ("name", "scoring"), [(n, s) for n in SCORINGS for s in SCORINGS[n]]
)
def test_every_scoring(name, scoring):
    options = KINDS[name] | {"standardize": True, "tol": 1e-12}
    X, y = problem(options, 90)
    w, offset = row_options(options, 90).values()
    errors, shares = [], np.bincount(FOLDS, w)
    for test in np.arange(3)[:, None] == FOLDS:
        given = {"sample_weight": w[~test], "offset": offset[~test]}
        path = pf.fit_path(X[~test], y[~test], ALPHAS, **options, **given)
        etas = [(X @ m.coef.T + m.intercept + offset).reshape(90, -1) for m in path]
        errors.append([error(scoring, options, y, w, eta, test) for eta in etas])
    average = np.average(errors, axis=0, weights=shares)
    variance = np.average((errors - average) ** 2, axis=0, weights=shares)
    given = {"sample_weight": w, "offset": offset, "scoring": scoring}
    cv = pf.fit_cv(X, y, ALPHAS, cv=FOLDS, **options, **given)
    np.testing.assert_allclose(cv.mean_error, average, rtol=1e-5)
    np.testing.assert_allclose(cv.standard_error, np.sqrt(variance / 2), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "scoring"), [("logistic", "auc"), ("efron", "concordance")]
)
def test_tied_predictions_count_a_half(name, scoring):
    X, y = problem(KINDS[name])
    cv = pf.fit_cv(X, y, [10], cv=3, scoring=scoring, **KINDS[name])
    assert cv.mean_error == pytest.approx([0.5])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "scoring"), [("logistic", "auc"), ("efron", "concordance")]
)
def test_folds_are_stratified(name, scoring, seed):
    """These scores exist only if each of six folds gets one of the six rare rows."""
    X, _ = problem({})
    rare = np.arange(60) < 6
    y = rare if name == "logistic" else np.c_[np.arange(1, 61), rare]
    given = {"cv": 6, "scoring": scoring, "random_state": seed}
    assert np.isfinite(pf.fit_cv(X, y, ALPHAS, **given, **KINDS[name]).mean_error).all()


@pytest.mark.parametrize(
    "name", ["logistic", "poisson", "gamma", "efron", "multitask", "group logistic"]
)
def test_relaxed(name):
    options = KINDS[name] | {"tol": 1e-12}
    X, y = problem(options, 90)
    plain = {k: v for k, v in options.items() if k != "feature_groups"}
    cv = pf.fit_cv(X, y, [0.05], cv=FOLDS, relax=True, **options)
    errors = []
    for test in np.arange(3)[:, None] == FOLDS:
        model = pf.fit(X[~test], y[~test], 0.05, **options)
        used = X[:, np.atleast_2d(model.coef).any(axis=0)]
        free = pf.fit(used[~test], y[~test], 0, **plain).linear_predictor(used)
        etas = [g * model.linear_predictor(X) + (1 - g) * free for g in cv.gammas]
        errors.append(
            [
                error("deviance", options, y, np.ones(90), e.reshape(90, -1), test)
                for e in etas
            ]
        )
    expected = np.average(errors, axis=0, weights=np.bincount(FOLDS))
    np.testing.assert_allclose(cv.mean_errors[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
def test_a_support_that_separates_is_not_relaxed(family):
    X, _ = problem({})
    y = X[:, :3].argmax(axis=1) if family == "multinomial" else X[:, 0] > X[:, 1]
    cv = pf.fit_cv(X, y, [1, 0.02, 0.005], cv=3, relax=True, family=family)
    assert np.isfinite(cv.mean_errors[:, 0]).all()
    assert np.isinf(cv.mean_errors[:-1, 1:]).all()
    for rule in "min", "1se":
        model = cv.model(rule)
        assert model.converged
        np.testing.assert_array_equal(model.coef, cv.path.at(model.alpha).coef)
