"""Errors that depend only on the order of the predictors."""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._losses._cox import discordance


def rank_errors(
    times: Array, events: Array, weights: Array, eta: Array, needs: str, name: str
) -> Array:
    """Return one minus each model's concordance. `needs` is what makes a pair."""
    shares = [discordance(times, events, weights, risk) for risk in eta[..., 0].T]
    if np.isnan(shares).any():
        raise ValueError(f"a fold lacks {needs}, so it has no {name}; use fewer folds")
    return np.array(shares)
