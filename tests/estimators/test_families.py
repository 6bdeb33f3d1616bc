"""The estimators that scikit-learn lacks, against its nearest models or optimality."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_val_score

from proxfast import estimators


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"a": 3.0}], ids=str)
def test_logistic(count, class_weight, X, y):
    labels = np.array(list("abc"))[np.argsort(np.argsort(y)) ** 2 * count // 63**2]
    shared = {"l1_ratio": 0.7, "class_weight": class_weight, "tol": 1e-10}
    total = 63 + (2 * np.sum(labels == "a") if isinstance(class_weight, dict) else 0)
    ours = estimators.SparseLogisticRegression(0.05, **shared).fit(X, labels)
    theirs = LogisticRegression(
        C=1 / (total * 0.05), solver="saga", max_iter=20_000, random_state=0, **shared
    ).fit(X, labels)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5, strict=True)
    assert ours.intercept_.shape == theirs.intercept_.shape
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("scoring", "scorer", "to_error"),
    [
        ("deviance", "neg_log_loss", lambda score: -2 * score),
        ("auc", "roc_auc", lambda score: 1 - score),
    ],
)
def test_logistic_search(scoring, scorer, to_error, X, y):
    labels, alphas = y > np.median(y), [0.1, 0.03, 0.001]
    search = estimators.SparseLogisticRegressionCV(alphas=alphas, scoring=scoring)
    models = [estimators.SparseLogisticRegression(a, tol=1e-10) for a in alphas]
    scores = np.array([cross_val_score(m, X, labels, scoring=scorer) for m in models])
    assert_allclose(search.fit(X, labels).error_path_, to_error(scores), atol=1e-4)
    best = models[scores.mean(axis=1).argmax()].fit(X, labels)
    assert search.alpha_ == best.alpha
    assert_allclose(search.coef_, best.coef_, atol=1e-4)


def test_poisson(X, weights, rng):
    counts, shared = rng.poisson(np.exp(X[:, 0] / 2)), {"alpha": 0.1, "tol": 1e-10}
    ours = estimators.SparsePoissonRegression(l1_ratio=0, **shared)
    theirs = PoissonRegressor(solver="newton-cholesky", **shared)
    for model in ours, theirs:
        model.fit(X, counts, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)
    assert_allclose(*(m.score(X, counts, weights) for m in (ours, theirs)), rtol=1e-5)


def test_group_lasso_is_optimal(X, y):
    groups = np.array(list("ababcccd"))
    model = estimators.GroupLasso(0.3, feature_groups=groups, tol=1e-12).fit(X, y)
    correlation = X.T @ (y - model.predict(X)) / len(y)
    assert 0 < np.count_nonzero(model.coef_) < 8
    for label in "abcd":
        coef, own = model.coef_[groups == label], correlation[groups == label]
        limit = 0.3 * np.sqrt(len(coef))
        if coef.any():
            assert_allclose(own, limit * coef / np.linalg.norm(coef), atol=1e-5)
        else:
            assert np.linalg.norm(own) <= limit
