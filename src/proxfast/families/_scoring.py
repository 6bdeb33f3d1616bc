"""The errors by which cross-validation compares models. Less is always better."""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast.families import _links
from proxfast.families._concordance import discordance
from proxfast.families._families import Family, LeastSquares


def mean_errors(
    scoring: str, family: Family, response: Array, weights: Array, eta: Array
) -> Array:
    """Return each model's error, from predictors of shape rows × models × outputs."""
    if isinstance(family, LeastSquares):
        return _of_residuals(scoring, weights, response.T[:, None] - eta)
    y, eta = response[: -family.outputs], eta + response[-family.outputs :].T[:, None]
    if scoring == "deviance":
        return 2 * family.loss().values(y, weights, eta.transpose(1, 2, 0))
    if not family.output_shape:
        eta = eta[..., 0]
    if scoring == "error_rate":
        wrong = _links.likeliest(family.name, eta) != y[0, :, None]
        return np.asarray(weights @ wrong / weights.sum())
    if scoring in ("auc", "concordance"):
        times, events = (-y[0], y[0]) if scoring == "auc" else y
        shares = np.array([discordance(times, events, weights, risk) for risk in eta.T])
        if np.isnan(shares).any():
            lacks = "one of the classes" if scoring == "auc" else "an event to compare"
            raise ValueError(
                f"a fold lacks {lacks}, so it has no {scoring}; use fewer folds"
            )
        return shares
    if family.classes is None:
        residuals = (y[0, :, None] - np.exp(np.minimum(eta, 300)))[..., None]
    else:
        is_own = y[0, :, None, None] == np.arange(len(family.classes))
        residuals = (is_own - _links.probabilities(family.name, eta))[
            ..., -family.outputs :
        ]
    return _of_residuals(scoring, weights, residuals)


def _of_residuals(scoring: str, weights: Array, residuals: Array) -> Array:
    losses = np.abs(residuals) if scoring == "mae" else np.square(residuals)
    return np.asarray(weights @ losses.sum(axis=-1) / weights.sum())
