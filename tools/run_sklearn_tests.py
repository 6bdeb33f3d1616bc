"""Run scikit-learn's installed tests of the classes that proxfast replaces, on ours.

    python tools/run_sklearn_tests.py [pytest options]

The run fails if a test fails that is not listed here, or if a listed one passes.
"""

import inspect
import re
import sys
import tempfile
from pathlib import Path

import pytest
import sklearn
from sklearn import decomposition, linear_model

from proxfast import estimators

REPLACED = {
    "ElasticNet": linear_model,
    "ElasticNetCV": linear_model,
    "Lasso": linear_model,
    "LassoCV": linear_model,
    "LogisticRegression": linear_model,
    "LogisticRegressionCV": linear_model,
    "MultiTaskElasticNet": linear_model,
    "MultiTaskElasticNetCV": linear_model,
    "MultiTaskLasso": linear_model,
    "MultiTaskLassoCV": linear_model,
    "Ridge": linear_model,
    "RidgeCV": linear_model,
    "SparseCoder": decomposition,
    "enet_path": linear_model,
    "lasso_path": linear_model,
    "sparse_encode": decomposition,
}
# Hundreds of tests of other things use these as any model, so only their own files run.
OWN_FILES = {
    "LogisticRegression": "test_logistic.py",
    "LogisticRegressionCV": "test_logistic.py",
    "Ridge": "test_ridge.py",
    "RidgeCV": "test_ridge.py",
}

# The tests that fail, by the row of the table in docs/estimators.md that says why. Each
# is a regular expression for the end of an id, with or without the parameters.
DIFFERENCES = {
    "`tol`": [
        r"test_logistic_cv_multinomial_score\[neg_log_loss.*",
    ],
    "`max_iter`": [
        "test_enet_coordinate_descent_raises_convergence",
        "test_max_iter",
        "test_sparse_enet_coordinate_descent",
        "test_sparse_input_convergence_warning",
        "test_multi_task_lasso_and_enet",
        r"test_warm_start\[42-\w+-False-.*",
        "test_zero_max_iter",
        "test_newton_cholesky_fallback_to_lbfgs",
        "test_lbfgs_solver_error",
    ],
    "`precompute`": [
        "test_check_input_false",
        "test_elasticnet_precompute_incorrect_gram",
        "test_enet_copy_X_False_check_input_False",
        "test_lassoCV_does_not_set_precompute",
        "test_overridden_gram_matrix",
    ],
    "`n_iter_`": [
        "test_warm_start_convergence",
        "test_ridge.py::test_n_iter",
    ],
    "`dual_gap_`": [
        "test_lasso_dual_gap",
    ],
    "`alpha=0`": [
        "test_lasso_alpha_warning",
        r"test_ridge_regression_unpenalized\[wide-42-False-.*",
        r"test_ridge_regression_unpenalized_vstacked_X\[wide-42-False-.*",
        r"test_ridge_regression_unpenalized_hstacked_X\[long-.*",
        r"test_regularization_limits_ridge_gcv\[.*-square-True-.*-zero_alpha.",
        r"test_regularization_limits_ridge_gcv\[.*-float32-wide-True-.*-zero_alpha.",
    ],
    "`positive`": [
        "test_enet_path_positive",
    ],
    "float32 X": [
        "test_enet_float_precision",
        r"test_dtype_match\[(?!.*liblinear).*",
        "test_dtype_match_cholesky",
    ],
    "the automatic grid": [
        "test_enet_l1_ratio",
        "test_uniform_targets",
    ],
    "errors": [
        "test_enet_nonfinite_params",
        "test_path_unknown_parameter",
        r"test_cv_estimators_reject_params_with_no_routing_enabled\[MultiTask.*",
        "test_ridge_individual_penalties",
        "test_raises_value_error_if_sample_weights_greater_than_1d",
    ],
    "`solver`": [
        "test_check_solver_option",
        "test_liblinear_dual_random_state",
        r"test_large_sparse_matrix\[.*-liblinear.",
        r"test_large_sparse_matrix\[.*-sag.*",
        "test_liblinear_with_large_values",
        "test_ridge_regression",
        "test_ridge_fit_intercept_sparse_error",
        "test_ridge_fit_intercept_sparse_sag",
        "test_ridge_positive_error_test",
        r"test_regularization_limits_ridge_gcv\[csr.*-svd-.*",
    ],
    "deprecations": [
        "test_path_function_deprecated_n_alphas",
        "test_l1_ratio_non_elasticnet",
        "test_penalty_none",
        "test_penalty_deprecated",
        "test_logisticregressioncv_warns_with_use_legacy_attributes",
        "test_l1_ratio_None_deprecated",
        "test_logisticregression_warns_with_n_jobs",
        "test_lr_penalty_l1ratio_incompatible",
        "test_lr_scoring_warns",
    ],
    "callbacks": [
        "test_logistic_regression_callback_support",
        "test_logistic_regression_callback_fitted_estimator",
        "test_logistic_regression_callback_support_warning",
    ],
    "`C=np.inf`": [
        "test_c_inf_no_warning",
        r"test_warm_start_newton_solver\[inf-.*",
    ],
    "a class with no weight": [
        r"test_logistic_cv_folds_with_classes_missing\[2-.*",
    ],
    "private names": [
        "test_logreg_predict_proba_multinomial",
        "test_get_default_scorer",
        "test_function_param_validation",
    ],
}
REASONS = {
    re.compile(rf"\b({'|'.join(tests)})(\[.*)?$"): row
    for row, tests in DIFFERENCES.items()
}


def tested_in(path):
    """Return the replaced names whose tests in this file are run."""
    return {name for name in REPLACED if OWN_FILES.get(name, path.name) == path.name}


def mentions(text, ours):
    """Return whether any of these names is a word of the text."""
    return not ours.isdisjoint(re.findall(r"\w+", text))


def names_our_classes(function, ours):
    """Return whether its body names one, or calls a helper in its file that does."""
    function = inspect.unwrap(function)
    names = set(function.__code__.co_names) - {function.__name__}
    helpers = filter(inspect.isfunction, map(function.__globals__.get, names))
    return not names.isdisjoint(ours) or any(
        names_our_classes(helper, ours)
        for helper in helpers
        if helper.__module__ == function.__module__
    )


def uses_our_classes(item):
    """Return whether a test names one of them, or is given one as a parameter."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    ours = tested_in(item.path)
    return mentions(repr(parameters), ours) or names_our_classes(item.function, ours)


class Selection:
    """A pytest plugin that drops the other tests and marks the expected failures."""

    def pytest_collection_modifyitems(self, items):
        """Change the collected tests in place."""
        items[:] = filter(uses_our_classes, items)
        for item in items:
            for pattern, row in REASONS.items():
                if pattern.search(item.nodeid):
                    item.add_marker(pytest.mark.xfail(reason=row, strict=True))


def main():
    """Return pytest's exit code."""
    manual = (Path(__file__).parents[1] / "docs/estimators.md").read_text("utf-8")
    if missing := [row for row in DIFFERENCES if f"\n| {row}" not in manual]:
        return f"docs/estimators.md lists no difference for {missing}"
    for name, module in REPLACED.items():
        setattr(module, name, getattr(estimators, name))
    package = Path(sklearn.__file__).parent
    files = [
        str(path)
        for path in sorted(package.rglob("test_*.py"))
        if mentions(path.read_text("utf-8"), tested_in(path))
    ]
    # Neither project's pytest settings apply, and nothing is written beside the tests.
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "pytest.ini")
        settings.touch()
        options = ["-q", "-c", str(settings), f"--rootdir={package}"]
        options += ["-p", "no:cacheprovider", *sys.argv[1:]]
        return pytest.main([*options, *files], plugins=[Selection()])


if __name__ == "__main__":
    sys.exit(main())
