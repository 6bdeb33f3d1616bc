"""Errors that depend only on the order of the predictors."""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._losses._cox import discordance


def rank_errors(
    times: Array,
    events: Array,
    weights: Array,
    eta: Array,
    needs: str,
    name: str,
    entries: Array | None = None,
) -> Array:
    """Return one minus each model's concordance. `needs` is what makes a pair."""
    shares = [
        discordance(times, events, weights, risk, entries) for risk in eta[..., 0].T
    ]
    if np.isnan(shares).any():
        raise ValueError(f"a fold lacks {needs}, so it has no {name}; use fewer folds")
    return np.array(shares)


def concordance_of(
    times: Array,
    events: Array,
    weights: Array,
    risks: Array,
    entries: Array | None = None,
) -> float:
    """Return one model's concordance, or NaN if there is no pair to compare."""
    return 1 - discordance(times, events, weights, risks, entries)


def gini(rates: Array, exposures: Array, amounts: Array) -> float:
    """Return 1 − twice the area under the Lorenz curve, with rows ordered by rate.

    The curve is the share of the amount against that of the exposure. Rows with equal
    rates make one straight stretch of it.
    """
    if not amounts.any():
        return np.nan
    ranks = np.unique(rates, return_inverse=True)[1]
    widths, rises = (np.bincount(ranks, v) / v.sum() for v in (exposures, amounts))
    return float(1 - widths @ (2 * rises.cumsum() - rises))
