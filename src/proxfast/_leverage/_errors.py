"""Each row's own error, from the predictors that leave it out."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._inputs._arrays import Array
from proxfast._leverage import _rows
from proxfast._options._target import Target
from proxfast.families._family import RowLikelihood


def row_errors(
    target: Target, scoring: str, y: Array, shares: Array, eta: Array
) -> Array:
    """Return errors whose weighted mean is the score. They and η are alphas × rows."""
    family, outputs = target
    if not isinstance(family, RowLikelihood):
        misses = y - eta
        return np.asarray(
            (np.abs if scoring == "mae" else np.square)(misses, out=misses)
        )
    if scoring == "deviance":
        return _rows.deviances(family.loss(outputs), y, eta)
    if scoring == "auc":
        return np.array([_discordances(y, shares, row) for row in eta])
    # Each row of the identity is the weights of one fold.
    folds: Any = sp.eye_array(len(y), format="csr")
    return len(y) * family.scorers(outputs)[scoring](y[None], folds, eta.T[..., None]).T


def _discordances(y: Array, shares: Array, eta: Array) -> Array:
    """Return 1 − AUC plus each row's influence on it, which spread as DeLong's do."""
    ranks = np.unique(eta, return_inverse=True)[1]
    share = shares @ y / shares.sum()
    if not 0 < share < 1:
        raise ValueError("the rows that can be left out lack a class, so have no auc")
    masses = (np.bincount(ranks, shares * each) for each in (1 - y, y))
    # The share of each class that lies below each row, with half of the ties.
    failures, successes = (((m.cumsum() - m / 2) / m.sum())[ranks] for m in masses)
    error = np.average(successes, weights=shares * (1 - y))
    influences = y * (1 - failures - error) / share
    return np.asarray(error + influences + (1 - y) * (successes - error) / (1 - share))
