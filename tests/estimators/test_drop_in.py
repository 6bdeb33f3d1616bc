"""Where scikit-learn has the class, changing the import changes nothing."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose
from sklearn import decomposition, linear_model
from sklearn.model_selection import GroupKFold, ShuffleSplit

from proxfast import estimators

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
OF_THE_SOLVER = {"n_iter_", "dual_gap_", "eps_"}


def assert_same_fit(name, parameters, X, y, **arguments):
    ours = getattr(estimators, name)(**parameters).fit(X, y, **arguments)
    theirs = getattr(linear_model, name)(**parameters, **TIGHT).fit(X, y, **arguments)
    fitted = {key for key in vars(theirs) if key.endswith("_")}
    assert {key for key in vars(ours) if key.endswith("_")} == fitted | {"gap_"}
    for key in fitted:
        actual, expected = getattr(ours, key), getattr(theirs, key)
        assert np.shape(actual) == np.shape(expected), key
        if key not in OF_THE_SOLVER:
            assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, err_msg=key)
    assert ours.coef_.any()
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4, strict=True)
    return ours, theirs


@pytest.mark.parametrize(
    "name",
    [
        "Lasso",
        "ElasticNet",
        "LassoCV",
        "ElasticNetCV",
        "MultiTaskLasso",
        "QuantileRegressor",
        "SparseCoder",
    ],
)
def test_parameters(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [
            (p.name, p.kind, None if p.name == "dictionary" else p.default)
            for p in parameters
        ]

    theirs = decomposition if name == "SparseCoder" else linear_model
    assert described(estimators) == described(theirs)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("columns", [0, [0], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("more", [{}, {"positive": True}, {"fit_intercept": False}])
@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_one_alpha(name, columns, more, convert, X, Y, weights):
    ours, theirs = assert_same_fit(
        name, {"alpha": 0.1} | more, convert(X), Y[:, columns], sample_weight=weights
    )
    assert type(ours.sparse_coef_) is type(theirs.sparse_coef_)
    assert_allclose(ours.sparse_coef_.toarray(), np.atleast_2d(ours.coef_))


@pytest.mark.parametrize("columns", [[0], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_multitask(columns, fit_intercept, X, Y):
    parameters = {"alpha": 0.2, "fit_intercept": fit_intercept}
    assert_same_fit("MultiTaskLasso", parameters, X, Y[:, columns])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"alphas": 7, "eps": 0.05, "positive": True, "n_jobs": 2}),
        ("LassoCV", {"alphas": [0.1], "fit_intercept": False}),
        ("ElasticNetCV", {"alphas": 9, "cv": ShuffleSplit(3, random_state=0)}),
        ("ElasticNetCV", {"alphas": 9, "l1_ratio": [0.2, 1.0, 0.7], "cv": 4}),
        ("ElasticNetCV", {"alphas": [0.01, 1, 0.1], "l1_ratio": [0.2, 0.9]}),
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_search(name, parameters, weighted, X, y, weights):
    assert_same_fit(name, parameters, X, y, sample_weight=weights if weighted else None)


def test_groups_are_routed_to_the_splitter(X, y):
    parameters, groups = {"alphas": 5, "cv": GroupKFold(3)}, np.arange(63) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        assert_same_fit("LassoCV", parameters, X, y, groups=groups)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        estimators.LassoCV(**parameters).fit(X, y, groups=groups)


@pytest.mark.parametrize("routing", [False, True])
def test_a_generator_of_folds(routing, X, y):
    splitter = ShuffleSplit(3, random_state=0)
    theirs = linear_model.LassoCV(alphas=5, cv=splitter, **TIGHT).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=routing):
        ours = estimators.LassoCV(alphas=5, cv=splitter.split(X)).fit(X, y)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 4])
def test_a_grid_of_no_length(count, X, y):
    ours, theirs = (
        module.LassoCV(alphas=count, eps=1).fit(X, y)
        for module in (estimators, linear_model)
    )
    assert_allclose(ours.alphas_, theirs.alphas_, rtol=1e-12, strict=True)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-4, strict=True)
    assert not ours.coef_.any()


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize("columns", [0, [0, 1]], ids=str)
def test_path(name, columns, X, Y):
    ours, theirs = (
        getattr(module, name).path(
            X, Y[:, columns], alphas=6, eps=0.01, return_n_iter=True, tol=1e-11
        )
        for module in (estimators, linear_model)
    )
    for actual, expected in zip(ours[:3], theirs[:3], strict=True):
        assert_allclose(actual, expected, atol=1e-6, strict=True)
    assert len(ours[3]) == 6


def test_positive_path_of_several_tasks(X, Y):
    """scikit-learn refuses this, so the optimality conditions judge it."""
    alphas, coefs, _ = estimators.lasso_path(X, Y, alphas=4, positive=True, tol=1e-12)
    assert coefs.min() == 0 < coefs.max()
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        pulls = np.maximum(X.T @ (Y - X @ coef) / len(X), 0)
        norms = np.linalg.norm(coef, axis=1, keepdims=True)
        assert np.linalg.norm(pulls, axis=1).max() <= alpha * (1 + 1e-5)
        assert_allclose(pulls * norms, alpha * coef, atol=1e-5 * alpha)


def test_dual_gap_is_in_the_units_of_the_objective(X, Y):
    model = estimators.MultiTaskLasso(30.0).fit(X, 100 * Y)
    primal = np.square(100 * Y - model.predict(X)).sum() / (2 * 63)
    primal += 30 * np.linalg.norm(model.coef_, axis=0).sum()
    assert model.gap_ > 0
    assert_allclose(model.dual_gap_, model.gap_ * primal)
    assert_allclose(model.eps_, 63 * 1e-6 * primal)


def test_solver_parameters_never_loosen_accuracy(X, Y):
    loose = estimators.MultiTaskLasso(0.01, tol=0.5, max_iter=1, selection="random")
    default = estimators.MultiTaskLasso(0.01).fit(X, Y)
    assert_allclose(loose.fit(X, Y).coef_, default.coef_, rtol=1e-13)
    assert estimators.MultiTaskLasso(0.01, tol=0).fit(X, Y).gap_ <= 1e-12


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"transform_algorithm": "lars", "transform_n_nonzero_coefs": 3},
        {"transform_algorithm": "threshold", "transform_alpha": 0.3},
        {"transform_algorithm": "lasso_lars"},
        {"transform_algorithm": "lasso_cd", "transform_alpha": 0.4, "split_sign": True},
        {"transform_algorithm": "lasso_cd", "positive_code": True, "n_jobs": 1},
    ],
    ids=str,
)
def test_coder(parameters, X, rng):
    atoms = rng.normal(size=(12, 8))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    ours = estimators.SparseCoder(atoms, **parameters)
    theirs = decomposition.SparseCoder(atoms, transform_max_iter=100_000, **parameters)
    code = ours.transform(X)
    assert code.any()
    assert_allclose(code, theirs.transform(X), atol=1e-5, strict=True)
    assert_allclose(ours.inverse_transform(code), theirs.inverse_transform(code))
    assert len(ours.fit(X).get_feature_names_out()) == code.shape[1]
