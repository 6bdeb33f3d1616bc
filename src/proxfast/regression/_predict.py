"""The gate for new data, and their linear predictors."""

from typing import Any

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _limits, _rows
from proxfast._inputs._arrays import Array
from proxfast._matrix._table import as_matrix


def linear_predictors(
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
    data = as_matrix(X)
    _rows.require_aligned(X=X, offset=offset)
    offset = None if offset is None else _arrays.real_array(offset, "offset")
    n, p = data.shape
    fitted = coef.shape[1] // intercept[0].size
    if (
        names is not None
        and data.schema.names is not None
        and data.schema.names != names
    ):
        raise ValueError(_difference(names, data.schema.names))
    if p != fitted:
        raise ValueError(f"X has {p} columns, but the fit had {fitted}")
    if needs_offset and offset is None:
        raise ValueError("the fit had an offset, so predict needs one too")
    _limits.require_memory(
        8 * n * intercept.size, "predictions of shape {}", (n, *intercept.shape)
    )
    data.require_finite()
    out = data.predictors(coef, intercept, np.arange(n))
    if offset is not None and np.shape(offset) == (n, *intercept.shape):
        out += _arrays.float_array(offset, "offset").reshape(out.shape)
    elif offset is not None:
        out += _rows.offsets(offset, n, intercept.shape[1:]).T[:, None]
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
