"""Linear predictors, computed a chunk of rows at a time from the features in use."""

from typing import Any

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _limits, _rows
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._problem import _data


def linear_predictors(X: Any, coef: Any, intercept: Array, rows: Array) -> Array:
    """Return intercept + X[rows]·coef, as rows × models × outputs."""
    coef = coef.reshape(intercept.size, X.shape[1]).tocsr()
    in_use = np.zeros(X.shape[1], bool)
    in_use[coef.indices] = True
    used = np.flatnonzero(in_use)
    weights = coef[:, used].T
    if _arrays.is_sparse(X):
        X = X[:, used].tocsr()
    # A wide batch of sparse models would be huge as a dense matrix.
    if weights.shape[0] * weights.shape[1] <= max(20 * weights.nnz, _data.CHUNK):
        weights = weights.toarray()
    out = np.empty((len(rows), intercept.size))
    step = max(_data.CHUNK // max(weights.shape), 64)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        block = X[part] if _arrays.is_sparse(X) else X[np.ix_(part, used)]
        product = block.astype(FLOAT64, copy=False) @ weights
        out[start : start + step] = _arrays.dense(product) + intercept.ravel()
    return out.reshape(len(rows), len(intercept), -1)


def predict(
    X: Any,
    offset: Any,
    coef: Any,
    intercept: Array,
    names: list[str] | None,
    needs_offset: bool,
) -> Array:
    """Check new data against a fit, and return its linear predictors."""
    if len(getattr(X, "shape", (0, 0))) != 2:
        raise ValueError(
            f"X must be a matrix with one row per sample, but has shape {X.shape}; "
            "reshape a single sample to (1, -1)"
        )
    data = _data.features(X)
    (offset,) = _rows.in_memory(X, offset=offset)
    _rows.require_aligned(X=X, offset=offset)
    offset = None if offset is None else _arrays.real_array(offset, "offset")
    n, p = data.matrix.shape
    fitted = coef.shape[1] // intercept[0].size
    if names is not None and data.names is not None and data.names != names:
        raise ValueError(_difference(names, data.names))
    if p != fitted:
        raise ValueError(f"X has {p} columns, but the fit had {fitted}")
    if needs_offset and offset is None:
        raise ValueError("the fit had an offset, so predict needs one too")
    _limits.require_memory(
        8 * n * intercept.size, "predictions of shape {}", (n, *intercept.shape)
    )
    data.require_finite()
    out = linear_predictors(data.matrix, coef, intercept, np.arange(n))
    if offset is not None and np.shape(offset) == (n, *intercept.shape):
        out += _arrays.float_array(offset, "offset").reshape(out.shape)
    elif offset is not None:
        out += _data.offsets(offset, n, intercept.shape[1:]).T[:, None]
    return out.reshape(n, *intercept.shape)


def _difference(fitted: list[str], given: list[str]) -> str:
    faults = [
        f"{word} {listed(sorted(map(repr, names)))}"
        for word, names in (
            ("missing", set(fitted) - set(given)),
            ("unexpected", set(given) - set(fitted)),
        )
        if names
    ]
    return "the columns of X differ from those of the fit: " + (
        "; ".join(faults) or "they are in another order than feature_names"
    )
