"""A check of logistic Newton steps against the likelihood, where scores are skewed."""

import numpy as np

from proxfast._inputs._arrays import Array, slices

BISECTIONS = 16
# Entries of the scores that are taken at once.
BLOCK = 1 << 16


def tempered(
    scores: Array, target: Array, logits: Array, weights: Array
) -> tuple[Array, Array]:
    """Return what to multiply each estimate by, and its standard error.

    Each row z of `scores` gives a Newton step that moves the logits by a multiple of
    z/√weights. The step stops at the likelihood's maximum along that line if it would
    pass it. The statistic is then the lesser of Wald's and the root of the likelihood
    ratio, whose tail stays right when few rows carry a column.
    """
    shrinks, widenings = np.ones((2, len(scores)))
    lengths = np.linalg.norm(scores, axis=1)
    walds = scores @ target / lengths
    # Nearer to zero the two statistics agree, and their ratio would be mere rounding.
    tested = np.flatnonzero(np.abs(walds) > 1e-3)
    for part in slices(len(tested), max(BLOCK // len(logits), 1)):
        own = tested[part]
        moves = scores[own] * (walds / lengths)[own, None] / np.sqrt(weights)
        shares, gains = _line_search(moves, walds[own] ** 2, logits)
        shrinks[own] = shares
        widenings[own] = shares / np.sqrt(np.minimum(2 * gains / walds[own] ** 2, 1))
    return shrinks, widenings


def _line_search(moves: Array, slopes: Array, logits: Array) -> tuple[Array, Array]:
    """Return the best share of each move, up to all, and the log-likelihood's gain."""

    def means(eta: Array) -> Array:
        return np.asarray((1 + np.tanh(eta / 2)) / 2)

    pulls = slopes + moves @ means(logits)
    shares = np.ones(len(moves))
    for power in range(1, BISECTIONS + 1):
        is_past = np.vecdot(moves, means(logits + shares[:, None] * moves)) > pulls
        shares = np.minimum(shares + np.where(is_past, -1, 1) / 2**power, 1)
    moved = logits + shares[:, None] * moves
    rises = np.logaddexp(0, moved) - np.logaddexp(0, logits)
    return shares, shares * pulls - rises.sum(axis=1)
