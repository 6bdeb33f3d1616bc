"""The published scores, against scikit-learn's."""

import dask.array as da
import numpy as np
import pytest
from family_reference import KINDS, problem, row_options
from sklearn import metrics

import proxfast as pf
from proxfast.regression._evaluate import evaluate

W = row_options({})["sample_weight"]
WEIGHTED = {"sample_weight": W}


def scores(model, X, y, **options):
    return evaluate(model._as_fits(), X, y, **options)


def fitted(options, **rows):
    X, y = problem(options)
    return pf.fit(X, y, 0.02, **options, **rows), X, y


@pytest.mark.parametrize("options", [{}, {"multitask": True}])
def test_least_squares(options):
    rows = row_options(options) | WEIGHTED
    model, X, y = fitted(options, **rows)
    pair = y, model.predict(X, rows["offset"])
    assert scores(model, X, y, **rows) == pytest.approx(
        {
            "mse": metrics.mean_squared_error(*pair, **WEIGHTED),
            "mae": metrics.mean_absolute_error(*pair, **WEIGHTED),
            "r2": metrics.r2_score(*pair, **WEIGHTED),
        }
    )


@pytest.mark.parametrize("store", [np.asarray, lambda X: da.from_array(X, 25)])
def test_logistic(store):
    model, X, y = fitted(KINDS["logistic"])
    p = model.predict_proba(X)[:, 1]
    assert scores(model, store(X), y, **WEIGHTED) == pytest.approx(
        {
            "deviance": 2 * metrics.log_loss(y, p, **WEIGHTED),
            "log_loss": metrics.log_loss(y, p, **WEIGHTED),
            "accuracy": metrics.accuracy_score(y, p > 0.5, **WEIGHTED),
            "brier": metrics.brier_score_loss(y, p, **WEIGHTED),
            "auc": metrics.roc_auc_score(y, p, **WEIGHTED),
        }
    )


def test_counts_score_as_their_trials():
    model, X, y = fitted(KINDS["logistic"])
    counts = np.c_[W, y + 1]
    single = np.r_[X, X], np.repeat([0, 1], 60)
    expected = scores(model, *single, sample_weight=counts.T.ravel())
    found, trials = scores(model, X, counts), counts.sum(axis=1)
    shares = scores(model, X, (y + 1) / trials, sample_weight=trials)
    assert shares == pytest.approx(found)
    assert found.pop("deviance") < expected.pop("deviance")
    assert found == pytest.approx(expected)


def test_y_may_lack_a_class_but_not_add_one():
    model, X, y = fitted(KINDS["logistic"])
    found = scores(model, X, 0 * y)
    assert np.isnan(found["auc"])
    assert found["accuracy"] == pytest.approx(1 - model.predict(X).mean())
    with pytest.raises(ValueError, match=r"y\[7\] is 2"):
        scores(model, X, np.where(np.arange(60) == 7, 2, y))


@pytest.mark.parametrize(
    ("name", "power"), [("poisson", 1), ("tweedie", 1.4), ("gamma", 2)]
)
def test_amounts(name, power):
    model, X, y = fitted(KINDS[name])
    mean, found = model.predict(X), scores(model, X, y, **WEIGHTED)
    deviance = metrics.mean_tweedie_deviance(y, mean, power=power, **WEIGHTED)
    share = metrics.d2_tweedie_score(y, mean, power=power, **WEIGHTED)
    assert found["deviance"] == pytest.approx(deviance)
    assert found["deviance_explained"] == pytest.approx(share)
    pairs = W * y @ np.sign(mean[:, None] - mean) @ W
    assert found["gini"] == pytest.approx(pairs / (W @ y) / W.sum())


def test_the_null_model_keeps_the_exposure():
    options, (X, y) = KINDS["negative binomial"], problem(KINDS["negative binomial"])
    path = pf.fit_path(X, y, 3, exposure=W + 1, **options)
    found = scores(path[2], X, y, exposure=W + 1)["deviance_explained"]
    assert found == pytest.approx(1 - path.deviance[2] / path.deviance[0], rel=1e-5)


def test_cox():
    model, X, y = fitted(KINDS["efron"])
    (time, event), risk = y.T, model.predict(X)
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    right = np.average(
        1 + np.sign(risk[:, None] - risk), weights=event[:, None] * later
    )
    expected = {"deviance": model.deviance, "concordance": right / 2}
    assert scores(model, X, y) == pytest.approx(expected)
