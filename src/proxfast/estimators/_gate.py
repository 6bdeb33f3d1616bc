"""The checks of `proxfast.fit` that must come before scikit-learn's.

Its validation turns everything into arrays, and so drops masks and index labels.
"""

from typing import Any

from proxfast._inputs import _arrays, _labels, _rows, _sparse


def matrix(X: Any, name: str = "X") -> Any:
    """Return a matrix that scikit-learn will neither misread, load nor crash on."""
    if _arrays.is_lazy(X):
        raise TypeError(
            f"the estimators would load a Dask {name} whole; use proxfast.fit, "
            f"fit_path or fit_cv, or compute {name} first"
        )
    _arrays.require_unmasked(X, name)
    return _sparse.intact(X, name) if _arrays.is_sparse(X) else X


def rows(X: Any, y: Any, sample_weight: Any, **metadata: Any) -> tuple[Any, Any, Any]:
    """Return X, y and the weights, if their rows and the metadata's belong together."""
    _rows.require_aligned(X=X, y=y, sample_weight=sample_weight, **metadata)
    return matrix(X), per_row(y, "y"), per_row(sample_weight, "sample_weight")


def per_row(values: Any, name: str) -> Any:
    """Return dense values as a plain array, and anything else for later checks."""
    values = matrix(values, name)
    is_array = hasattr(values, "__array__") or isinstance(values, list | tuple)
    return _labels.label_array(values, name) if is_array else values


def tasks(Y: Any, estimator: Any) -> _arrays.Array:
    """Return a multitask estimator's y as a dense matrix."""
    if Y.ndim == 1:
        single = "Lasso" if "l1_ratio" not in estimator.get_params() else "ElasticNet"
        single += "CV" if hasattr(estimator, "cv") else ""
        raise ValueError(f"y needs a column for each task; for a vector, use {single}")
    return _arrays.dense(Y)
