"""The gate for new data, and their linear predictors."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from proxfast._inputs import _arrays, _frames, _limits, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._table import as_fitted, as_matrix
from proxfast.regression import _sources

if TYPE_CHECKING:
    from proxfast.regression._results import _Fits


class RowOptions(TypedDict, total=False):
    """The keyword arguments of the methods that take new rows."""

    unseen: str


def predictions(
    fits: "_Fits",
    finish: Callable[[Array], Array],
    X: Any,
    offset: Any,
    *,
    unseen: str = "error",
) -> Array:
    """Return a function of the linear predictors, which for a Dask X is lazy."""
    _scalars.one_of(unseen, "unseen", ("error", "zero"))
    if fits.needs_offset and offset is None:
        raise ValueError("the fit had an offset, so predict needs one too")
    return _sources.apply(
        partial(_finished, fits, finish, unseen), X, offset, fits._schema()
    )


def _finished(
    fits: "_Fits", finish: Callable[[Array], Array], unseen: str, X: Any, offset: Any
) -> Array:
    return finish(_linear_predictors(fits, X, offset, unseen))


def _features(fits: "_Fits", X: Any, unseen: str) -> tuple[Matrix, Any]:
    """Return the features of new data, and the coefficients that go with them."""
    schema, coef = fits._schema(), fits.coef
    if schema.names is not None and _frames.is_frame(X):
        data, features = as_fitted(X, schema, coef.indices % schema.p, unseen)
        if len(features) < schema.p:
            starts = np.arange(0, coef.shape[1], schema.p)
            coef = coef[:, (starts[:, None] + features).ravel()]
        return data, coef
    if len(getattr(X, "shape", (0, 0))) != 2:
        raise ValueError(
            f"X must be a matrix with one row per sample, but has shape {X.shape}; "
            "reshape a single sample to (1, -1)"
        )
    data = as_matrix(X, with_factors=False)
    if data.shape[1] != schema.p:
        raise ValueError(f"X has {data.shape[1]} columns, but the fit had {schema.p}")
    return data, coef


def _linear_predictors(fits: "_Fits", X: Any, offset: Any, unseen: str) -> Array:
    (data, coef), intercept = _features(fits, X, unseen), fits.intercept
    _rows.require_aligned(X=X, offset=offset)
    offset = None if offset is None else _arrays.real_array(offset, "offset")
    n = data.shape[0]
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
