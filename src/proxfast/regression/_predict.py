"""The gate for new data, and their linear predictors."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _frames, _limits, _rows, _scalars
from proxfast._inputs._arrays import Array, Shape
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._table import as_fitted, as_matrix
from proxfast._options._target import (
    checked_offset,
    log_exposure,
    require_takes_exposure,
)
from proxfast.regression import _sources

if TYPE_CHECKING:
    from proxfast.regression._results import _Fits


class RowOptions(TypedDict, total=False):
    """The keyword arguments of the methods that take new rows."""

    exposure: ArrayLike | None
    unseen: str


def predictions(
    fits: "_Fits",
    finish: Callable[[Array], Array],
    X: Any,
    offset: Any,
    *,
    exposure: Any = None,
    unseen: str = "error",
) -> Array:
    """Return a function of the linear predictors, which for a Dask X is lazy."""
    require_row_options(fits, offset, exposure, unseen)
    method = partial(_finished, fits, finish, unseen)
    return _sources.apply(method, X, fits._schema(), offset=offset, exposure=exposure)


def require_row_options(fits: "_Fits", offset: Any, exposure: Any, unseen: str) -> None:
    """Refuse options for new rows that do not suit the fit."""
    _scalars.one_of(unseen, "unseen", ("error", "zero"))
    if exposure is not None:
        require_takes_exposure(fits._family())
    if fits.needs_offset and offset is None:
        raise ValueError("the fit had an offset, so predict needs one too")


def _finished(
    fits: "_Fits",
    finish: Callable[[Array], Array],
    unseen: str,
    X: Any,
    offset: Any = None,
    exposure: Any = None,
) -> Array:
    eta = linear_predictors(fits, unseen, X)
    _rows.require_aligned(X=X, offset=offset, exposure=exposure)
    if offset is not None:
        check = partial(_offsets, eta.shape)
        eta += checked_offset(fits._family(), offset, check)
    if exposure is not None:
        eta += _log_exposures(eta.shape, exposure)
    return finish(eta)


def _offsets(shape: Shape, offset: Any) -> Array:
    """Return an offset, shared or for each model, to add to predictors of a shape."""
    offset, (n, _, *outputs) = _arrays.real_array(offset, "offset"), shape
    if offset.shape == shape:
        return _arrays.float_array(offset, "offset")
    shared = _rows.offsets(offset, n, tuple(outputs)).T
    return shared[:, None] if outputs else shared


def _log_exposures(shape: Shape, exposure: Any) -> Array:
    exposure = _arrays.float_array(exposure, "exposure")
    if exposure.shape == shape:
        return log_exposure(exposure)
    return log_exposure(_rows.per_row(exposure, "exposure", shape[0]))[:, None]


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
            "reshape a single sample to (1, -1), or keep a frame's row as a frame, "
            "as X.iloc[[0]] does"
        )
    data = as_matrix(X, with_factors=False)
    if data.shape[1] != schema.p:
        raise ValueError(f"X has {data.shape[1]} columns, but the fit had {schema.p}")
    return data, coef


def linear_predictors(fits: "_Fits", unseen: str, X: Any) -> Array:
    """Return intercept + X·coef, as rows × models (× k), for an X in memory."""
    (data, coef), intercept = _features(fits, X, unseen), fits.intercept
    n = data.shape[0]
    _limits.require_memory(
        8 * n * intercept.size, "predictions of shape {}", (n, *intercept.shape)
    )
    data.require_finite()
    out = data.predictors(coef, intercept, np.arange(n))
    return out.reshape(n, *intercept.shape)
