"""A model's scores on any rows."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from proxfast._inputs import _frames, _labels, _rows
from proxfast._inputs._arrays import Array
from proxfast._options._target import Target, require_takes_strata
from proxfast.families._classes import has_fractions
from proxfast.families._family import Family, Outputs
from proxfast.families._survival import strata_of
from proxfast.regression import _sources
from proxfast.regression._predict import (
    linear_predictors,
    require_row_options,
)

if TYPE_CHECKING:
    from proxfast.regression._results import _Fits


def evaluate(
    fits: "_Fits",
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    strata: Any = None,
    unseen: str = "error",
) -> dict[str, float]:
    """Return the `Family.scores` of a lone model. One that is undefined is NaN."""
    require_row_options(fits, offset, exposure, unseen)
    if y is None:
        raise TypeError("y must have an entry for each row of X, not be None")
    family = fits._family()
    if strata is not None:
        require_takes_strata(family)
    elif fits.baseline is not None and fits.baseline.labels is not None:
        raise ValueError("the fit had strata, so evaluate needs them too")
    if fits.classes is not None:
        _rows.require_same_columns(fits.classes, "the model", y=y)
    eta, columns = _sources.gather(
        partial(linear_predictors, fits, unseen),
        X,
        y=y,
        sample_weight=sample_weight,
        offset=offset,
        exposure=exposure,
        strata=strata,
    )
    _rows.require_aligned(X=X, **columns)
    columns["strata"] = strata_of(columns["strata"], len(eta))
    outputs = _outputs(fits, family, columns["y"])
    eta, target = eta.reshape(len(eta), outputs.size), Target(family, outputs)
    response, weights = target.rows(len(eta), **columns)
    weights = np.ones(len(eta)) if weights is None else weights
    kept = weights > 0
    response, offsets = response[:, kept], np.zeros_like(eta[kept])
    if not target.is_quadratic:
        response, offsets = response[: -outputs.size], response[-outputs.size :].T
    given = target.offsets(columns["offset"], len(eta))
    if given is not None and (target.is_quadratic or family.has_units):
        offsets += given.T[kept]
        response += offsets.T
    return family.scores(outputs, response, weights[kept], eta[kept] + offsets, offsets)


def _outputs(fits: "_Fits", family: Family, y: Any) -> Outputs:
    """Return the form of a y, which may lack some of the model's classes."""
    classes, shape = fits.classes, fits.intercept.shape[1:]
    if classes is None:
        return Outputs(None, shape, shape) if shape else family.outputs(y, False)
    labels = _labels.label_array(y, "y")
    if labels.shape[1:] == classes.shape:
        return Outputs(classes, classes.shape, shape, grouped=True)
    is_binary = not shape and classes.tolist() == [0, 1]
    if is_binary and has_fractions(labels) and not _frames.category_orders(y):
        return Outputs(classes, grouped=True)
    _require_known(classes, labels)
    return Outputs(classes, (), shape)


def _require_known(classes: Array, labels: Array) -> None:
    distinct, codes = _labels.encode(labels, "y")
    known = set(classes.tolist())
    unknown = np.array([label not in known for label in distinct.tolist()], bool)
    for index in np.argwhere(unknown[codes])[:1].tolist():
        raise ValueError(
            f"y{index} is {distinct.tolist()[codes[tuple(index)]]!r}, which is not "
            f"among the model's classes, {classes.tolist()}"
        )
