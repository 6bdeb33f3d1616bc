"""Ridge, logistic and multitask estimators, and the functions, against scikit-learn."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose
from sklearn import decomposition, linear_model
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold

from proxfast import estimators

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

TIGHT = {"tol": 1e-12, "max_iter": 100_000}
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
OF_THE_SOLVER = {"n_iter_", "dual_gap_", "eps_", "solver_"}
STORAGE = [np.array, sp.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")]
STORED = pytest.mark.parametrize("store", STORAGE, ids=["dense", "sparse", "frame"])


def assert_same_fit(name, parameters, X, y, *, tight=(), atol=1e-6, **arguments):
    """Fit both, where `tight` makes scikit-learn's fit exact, and compare them."""
    ours = getattr(estimators, name)(**parameters).fit(X, y, **arguments)
    X = X.toarray() if sp.issparse(X) else X
    theirs = getattr(linear_model, name)(**parameters | dict(tight))
    theirs.fit(X, y, **arguments)
    for key in (key for key in vars(theirs) if key.endswith("_") and key[0] != "_"):
        actual, expected = getattr(ours, key), getattr(theirs, key)
        if isinstance(expected, dict):
            assert list(actual) == list(expected)
            actual, expected = list(actual.values()), list(expected.values())
        if expected is None:
            continue
        assert np.shape(actual) == np.shape(expected), key
        if key in ("classes_", "feature_names_in_"):
            assert list(actual) == list(expected)
        elif key not in OF_THE_SOLVER and None not in np.ravel(expected):
            assert_allclose(actual, expected, rtol=atol, atol=atol, err_msg=key)
    ours = pickle.loads(pickle.dumps(ours))
    method = "predict_proba" if hasattr(theirs, "classes_") else "predict"
    predicted = [getattr(each, method)(X) for each in (ours, theirs)]
    assert_allclose(*predicted, atol=10 * atol, strict=True)
    assert_allclose(ours.score(X, y), theirs.score(X, y), atol=10 * atol)
    assert np.max(ours.gap_) <= 1e-6
    return ours


@pytest.fixture(params=[2, 3], ids=["binary", "multiclass"])
def labels(request, Y, rng):
    noisy = Y - Y.mean(axis=0) + 2 * rng.normal(size=Y.shape)
    return np.array(["c", "a", "b"])[noisy[:, : request.param].argmax(axis=1)]


@pytest.mark.parametrize(
    "name",
    [
        "Ridge",
        "RidgeCV",
        "LogisticRegression",
        "LogisticRegressionCV",
        "MultiTaskElasticNet",
        "MultiTaskElasticNetCV",
        "MultiTaskLassoCV",
        "sparse_encode",
    ],
)
def test_parameters(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    theirs = decomposition if name == "sparse_encode" else linear_model
    assert described(estimators) == described(theirs)


@STORED
@pytest.mark.parametrize("columns", [0, [0], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge(store, columns, fit_intercept, X, Y, weights):
    parameters = {"alpha": 7.0, "fit_intercept": fit_intercept}
    for each in None, weights, 3.0:
        assert_same_fit(
            "Ridge", parameters, store(X), Y[:, columns], sample_weight=each
        )


def test_ridge_with_an_alpha_per_target(X, Y):
    assert_same_fit("Ridge", {"alpha": np.array([0.0, 3, 100])}, X, Y)
    with pytest.raises(ValueError, match="alpha has 2 values, but y has 3 columns"):
        estimators.Ridge([1, 2]).fit(X, Y)


def test_positive_ridge(X, Y):
    ours = assert_same_fit("Ridge", {"positive": True}, X, Y, tight=TIGHT, atol=1e-4)
    assert ours.coef_.min() == 0


@pytest.mark.parametrize("shape", [(150, 900), (900, 400)], ids=str)
def test_ridge_is_exact_on_many_columns(shape, rng):
    X = sp.random_array(shape, density=0.05, rng=rng, format="csr")
    assert_same_fit("Ridge", {"alpha": 0.1}, X, rng.normal(size=shape[0]))


@pytest.mark.parametrize(
    ("store", "columns", "rows"),
    [
        (0, 0, 63),
        (0, [0], 7),
        (0, [0, 1, 2], 7),
        (1, 0, 7),
        (1, [0, 1, 2], 63),
        (2, 0, 63),
    ],
)
@pytest.mark.parametrize(
    "more",
    [
        {"store_cv_results": True},
        {"fit_intercept": False},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"cv": 3},
        {"cv": 3, "alphas": [30, 0.1], "scoring": "neg_mean_squared_error"},
    ],
    ids=str,
)
def test_ridge_cv(store, columns, rows, more, X, Y, weights):
    parameters = {"alphas": [3, 0.03, 30, 0.3, 10, 1]} | more
    X, y = STORAGE[store](X[:rows]), Y[:rows, columns]
    assert_same_fit("RidgeCV", parameters, X, y, sample_weight=weights[:rows])


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_ridge_cv_with_an_alpha_per_target(scoring, X, Y, weights, rng):
    Y[:, 1] = rng.normal(size=63)
    parameters = {"alphas": [3, 0.3, 300], "scoring": scoring, "alpha_per_target": True}
    ours = assert_same_fit("RidgeCV", parameters, X, Y, sample_weight=weights)
    assert len(set(ours.alpha_)) > 1
    assert clone(ours).fit(X, Y[:, 1], weights).alpha_ == ours.alpha_[1]


@STORED
@pytest.mark.parametrize("class_weight", [None, "balanced", {"a": 3}], ids=str)
@pytest.mark.parametrize("more", [{}, {"C": np.inf}, {"fit_intercept": False}], ids=str)
def test_logistic(store, class_weight, more, X, labels, weights):
    parameters = {"C": 0.3, "class_weight": class_weight, "tol": 1e-12} | more
    for each in None, weights, 3.0:
        assert_same_fit(
            "LogisticRegression",
            parameters,
            store(X),
            labels,
            tight={"solver": "newton-cg"},
            atol=2e-5,
            sample_weight=each,
        )


@pytest.mark.filterwarnings("ignore:Inconsistent values")
@pytest.mark.parametrize(
    "more", [{"l1_ratio": 0.4}, {"l1_ratio": 1}, {"penalty": "l1"}, {"penalty": None}]
)
def test_logistic_penalties(more, X, labels):
    parameters = {"solver": "saga", "random_state": 0} | TIGHT | more
    assert_same_fit("LogisticRegression", parameters, X, labels, atol=2e-5)


@STORED
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(store, l1_ratio, X, y, weights):
    parameters = {"solver": "liblinear", "intercept_scaling": 2, "l1_ratio": l1_ratio}
    ours = assert_same_fit(
        "LogisticRegression",
        parameters | {"tol": 1e-9, "random_state": 0},
        store(X),
        y > np.quantile(y, 0.2),
        tight={"max_iter": 10_000},
        atol=1e-4,
        sample_weight=weights,
    )
    assert ours.intercept_.all()


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"use_legacy_attributes": False, "class_weight": "balanced"},
        {"refit": False, "scoring": "neg_log_loss", "fit_intercept": False},
        {"scoring": "balanced_accuracy", "l1_ratios": [0.0]},
    ],
    ids=str,
)
@STORED
def test_logistic_cv(more, store, X, labels, weights):
    assert_same_fit(
        "LogisticRegressionCV",
        {"Cs": [1, 0.01, 10, 0.1], "cv": 3, "tol": 1e-12} | more,
        store(X),
        labels,
        tight={"solver": "newton-cg"},
        atol=2e-5,
        sample_weight=weights,
    )


@pytest.mark.parametrize("legacy", [True, False])
def test_logistic_cv_of_l1_ratios(legacy, X, labels):
    parameters = {"Cs": [0.3, 1, 3], "l1_ratios": [0.2, 0.8], "cv": 2, "solver": "saga"}
    parameters |= {"scoring": "neg_log_loss", "use_legacy_attributes": legacy}
    assert_same_fit("LogisticRegressionCV", parameters | TIGHT, X, labels, atol=2e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_folds_that_lack_a_class(fit_intercept, X):
    y = np.repeat([0, 1, 2], 21)
    parameters = {"Cs": [0.1, 1], "cv": KFold(3), "scoring": "neg_brier_score"}
    parameters |= {"use_legacy_attributes": False, "fit_intercept": fit_intercept}
    ours = estimators.LogisticRegressionCV(**parameters, tol=1e-10).fit(X, y)
    theirs = linear_model.LogisticRegressionCV(**parameters, **TIGHT).fit(X, y)
    assert_allclose(ours.scores_, theirs.scores_, atol=1e-4)


@pytest.mark.parametrize("name", ["RidgeCV", "LogisticRegressionCV"])
def test_metadata_reaches_the_splitter_and_the_scorer(name, X, y, weights):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("r2" if name == "RidgeCV" else "neg_log_loss")
        parameters = {"cv": GroupKFold(3), "scoring": scorer}
        scorer.set_score_request(sample_weight=True)
        tight = {}
        if name != "RidgeCV":
            parameters |= {"Cs": [0.1, 1], "tol": 1e-12}
            y, tight = y > np.median(y), NEWTON
        metadata = {"groups": np.arange(63) % 7, "sample_weight": weights}
        assert_same_fit(name, parameters, X, y, tight=tight, atol=2e-5, **metadata)


def test_sparse_coefficients_predict_and_restart(X, labels):
    model = estimators.LogisticRegression(l1_ratio=1, warm_start=True).fit(X, labels)
    expected, steps = model.predict_proba(X), model.n_iter_
    assert sp.issparse(model.sparsify().coef_)
    assert_allclose(model.predict_proba(sp.csr_array(X)), expected)
    assert model.fit(X, labels).n_iter_ < steps


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Ridge", {"alpha": -1}),
        ("RidgeCV", {"alphas": [0, 1]}),
        ("RidgeCV", {"alphas": []}),
        ("RidgeCV", {"alpha_per_target": True, "cv": 3}),
        ("LogisticRegression", {"C": 0}),
        ("LogisticRegression", {"penalty": "l3"}),
        ("LogisticRegression", {"l1_ratio": 2}),
        ("LogisticRegression", {"solver": "liblinear"}),
        ("LogisticRegressionCV", {"Cs": [1, -1]}),
        ("LogisticRegressionCV", {"l1_ratios": 0.5}),
    ],
    ids=str,
)
def test_refusals_name_the_parameter(name, parameters, X):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        getattr(estimators, name)(**parameters).fit(X, np.arange(63) % 3)


@STORED
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("MultiTaskElasticNet", {"alpha": 0.3}),
        ("MultiTaskElasticNet", {"l1_ratio": 0.1, "fit_intercept": False}),
        ("MultiTaskLassoCV", {"alphas": 6}),
        ("MultiTaskElasticNetCV", {"alphas": 6, "l1_ratio": [0.3, 0.9], "cv": 3}),
    ],
    ids=str,
)
def test_multitask(store, name, parameters, X, Y, weights):
    assert_same_fit(
        name, parameters | TIGHT, store(X), Y, atol=1e-5, sample_weight=weights
    )


@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
@pytest.mark.parametrize("columns", [0, [0], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("more", [{"n_alphas": 7}, {"alphas": [0.1, 1, 0.3]}], ids=str)
def test_paths(name, columns, more, X, Y):
    ours = getattr(estimators, name)(X, Y[:, columns], **more, **TIGHT)
    theirs = getattr(linear_model, name)(X, Y[:, columns], **more, **TIGHT)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_allclose(actual, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"algorithm": "lasso_cd", "alpha": 0.3, "positive": True},
        {"algorithm": "omp", "n_nonzero_coefs": 2},
        {"algorithm": "threshold"},
    ],
    ids=str,
)
def test_sparse_encode(more, X, rng):
    atoms = rng.normal(size=(6, 8))
    expected = decomposition.sparse_encode(X, atoms, **more)
    actual = estimators.sparse_encode(X, atoms, **more)
    assert_allclose(actual, expected, atol=1e-5, strict=True)
