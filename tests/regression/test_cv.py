"""Cross-validation, against a plain loop over the folds."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import proxfast as pf
from reference import assert_close
from regression_reference import assert_same_fit, option_sets, problem

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
ALPHAS = np.geomspace(3, 0.02, 10)


def assert_equals_loop(cv, X, y, pairs, loss=np.square, fit=pf.fit, **options):
    weights = options.pop("sample_weight", np.ones(len(y)))
    y = y - options.pop("offset", 0)
    errors, shares = [], []
    for train, test in pairs:
        models = [
            fit(X[train], y[train], alpha, sample_weight=weights[train], **options)
            for alpha in cv.path.alphas
        ]
        losses = [loss(y[test] - X[test] @ m.coef - m.intercept) for m in models]
        errors.append(np.average(losses, axis=1, weights=weights[test]))
        shares.append(weights[test].sum())
    mean = np.average(errors, axis=0, weights=shares)
    variance = np.average((errors - mean) ** 2, axis=0, weights=shares)
    error = np.sqrt(variance / (len(errors) - 1))
    np.testing.assert_allclose(cv.mean_error, mean, rtol=1e-6)
    np.testing.assert_allclose(cv.standard_error, error, rtol=1e-6)
    best = mean.argmin()
    assert cv.alpha_1se == cv.path.alphas[mean <= mean[best] + error[best]].max()
    assert mean[cv.path.alphas == cv.alpha_min] == pytest.approx(mean[best])


def test_every_option(data, options):
    X, y = data
    # Three folds of the tall problem are large enough to be fitted from moments.
    pairs = list(KFold(3).split(X))
    for form in (np.asarray, sp.csr_array):
        cv = pf.fit_cv(form(X), y, ALPHAS, cv=pairs, **options)
        assert_equals_loop(cv, X, y, pairs, **options)
    assert_same_fit(cv.model(), pf.fit(X, y, cv.alpha_min, **options))
    assert_same_fit(cv.model("1se"), pf.fit(X, y, cv.alpha_1se, **options))


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize(("scoring", "loss"), [("mse", np.square), ("mae", np.abs)])
def test_tall_folds(rng, scoring, loss, n_threads):
    X, y = problem(3000, 21)
    labels, given = rng.integers(0, 4, 3000), option_sets(3000, 21)["together"]
    X[:, 5] += 1e5
    X[:, 6] *= labels == 0  # constant in one training set
    cv = pf.fit_cv(X, y, 10, cv=labels, scoring=scoring, n_threads=n_threads, **given)
    pairs = [(labels != k, labels == k) for k in range(4)]
    assert_equals_loop(cv, X, y, pairs, loss, **given)


def test_errors_too_small_for_moments(rng):
    X = problem(300, 5)[0]
    y = X.sum(axis=1) + 1e-6 * rng.standard_normal(300)
    cv = pf.fit_cv(X, y, np.geomspace(1, 1e-6, 10), cv=KFold(3))
    assert_equals_loop(cv, X, y, KFold(3).split(X))


@pytest.mark.parametrize(
    "splitter", [ShuffleSplit(3, random_state=0), TimeSeriesSplit(3)]
)
def test_splitters_and_their_pairs(data, splitter):
    X, y = data
    for cv in (splitter, splitter.split(X)):
        assert_equals_loop(pf.fit_cv(X, y, ALPHAS, cv=cv), X, y, splitter.split(X))


def test_text_labels_and_leave_one_out():
    X, y = problem(15, 4)
    for cv in (15, list("abcdefghijklmno")):
        assert_equals_loop(pf.fit_cv(X, y, ALPHAS, cv=cv), X, y, KFold(15).split(X))


def test_a_count_shuffles_by_random_state(data):
    default = pf.fit_cv(*data, ALPHAS).mean_error
    assert_close(pf.fit_cv(*data, ALPHAS, random_state=0).mean_error, default, 0)
    assert not np.allclose(pf.fit_cv(*data, ALPHAS, random_state=1).mean_error, default)


def test_relaxed(data):
    X, y = data
    cv = pf.fit_cv(X, y, ALPHAS, cv=KFold(3), relax=True)

    def blend(X, y, alpha, gamma=cv.gamma_min, **options):
        model = pf.fit(X, y, alpha)
        used = model.coef != 0
        refit = np.linalg.lstsq(np.c_[X[:, used], np.ones(len(y))], y)[0]
        model.coef[used] = gamma * model.coef[used] + (1 - gamma) * refit[:-1]
        model.intercept = gamma * model.intercept + (1 - gamma) * refit[-1]
        return model

    assert_same_fit(cv.model(), blend(X, y, cv.alpha_min))
    assert_same_fit(cv.model("1se"), blend(X, y, cv.alpha_1se, cv.gamma_1se))
    for gamma, found in zip([0, 0.25, 0.5, 0.75, 1], cv.mean_errors, strict=True):
        errors = [
            [y[b] - blend(X[a], y[a], alpha, gamma).predict(X[b]) for alpha in ALPHAS]
            for a, b in KFold(3).split(X)
        ]
        np.testing.assert_allclose(found, np.square(errors).mean(axis=(0, 2)), 1e-6)


@pytest.mark.filterwarnings("error::proxfast.GridEdgeWarning")
def test_edge_warning(rng):
    X, y = problem()
    pf.fit_cv(X, y)
    with pytest.warns(pf.GridEdgeWarning, match="smallest"):
        pf.fit_cv(X, y, [2, 1, 0.5])
    with pytest.warns(pf.GridEdgeWarning, match="largest"):
        pf.fit_cv(X, rng.standard_normal(60), [10, 1e-3, 1e-4])


def test_unconverged_folds_warn(data):
    with pytest.warns(pf.ConvergenceWarning, match="folds"):
        pf.fit_cv(*data, [0.01], max_iter=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("cv", cv) for cv in (1, 61, 2.5, "five", [0, 1], [0] * 60, [([0], [60])])],
        ("cv", [0, 1, np.nan] * 20),
        ("cv", [([], [1, 2])]),
        ("scoring", "r2"),
        ("relax", "yes"),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        pf.fit_cv(*problem(), **{name: value})
