"""Rows that dominate a column, so that its coefficient is another without them.

Leverage sees only the support, and takes the columns' scales as fixed. But without an
outlying entry, a feature may enter, leave, or be standardised quite differently.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import EPS, Array
from proxfast._leverage._algebra import BLOCK, centred
from proxfast._leverage._fitted import Fitted
from proxfast._leverage._newton import Estimate
from proxfast._ridge._kernels import moments

# An entry dominates if it holds this share of its column's variance.
SHARE = 0.2
# The change in a row's η that may go unseen, in typical left-out residuals.
UNSEEN = 0.25


class _Entries(NamedTuple):
    """Columns of one number for each dominant entry."""

    rows: Array
    features: Array
    values: Array  # less the means
    means: Array


@np.errstate(all="ignore")
def dominated(fitted: Fitted, estimate: Estimate) -> Array | None:
    """Mark the η, of alphas × rows, that a column's change would move too far."""
    features = _suspects(fitted)
    if not len(features):
        return None
    used, shares = np.flatnonzero(fitted.solved.uses(fitted.X.shape[1])), fitted.shares
    Z, centres = fitted.lines(used)
    eta = fitted.predictors(fitted.on_lines(fitted.coef(used), centres), Z)
    del Z  # It is a copy of the columns in use.
    residuals, curvatures = fitted.derivatives(eta)
    typical = np.ones(len(eta)) if curvatures is None else curvatures @ shares
    # The other features make up for most of a change in one, as they come to fit
    # every row. Only this share of the curvature is left to oppose its penalty.
    spare = (1 - estimate.degrees_of_freedom / len(shares)).clip(EPS)
    stiffness = typical * spare if fitted.options.standardize else typical
    weighted, moves = (residuals * shares).T, np.zeros(eta.shape[::-1])
    step = max(BLOCK // (8 * len(eta)), 1)
    for start in range(0, len(features), step):
        some = features[start : start + step]
        given = fitted.columns(some)
        columns, rest = centred(given, shares)
        found = sp.coo_array(columns)
        values = found.data - rest[found.col]
        sizes = shares[found.row] * values**2
        kept = sizes > SHARE * fitted.deviations[some[found.col]] ** 2
        rows, places, means = found.row[kept], found.col[kept], shares @ given
        entries = _Entries(rows, some[places], values[kept, None], means[places, None])
        slopes = columns.T @ weighted - np.outer(rest, weighted.sum(axis=0))
        coef = fitted.coef(some).T[places]
        unseen = _unseen(fitted, entries, coef, slopes[places], weighted, stiffness)
        np.add.at(moves, rows, unseen)
    misses = np.nanmedian(np.abs(fitted.derivatives(estimate.eta)[0]), axis=1)
    scale = 1.5 * misses / typical
    if curvatures is not None:
        scale = scale.clip(0.1, 1)
    return np.asarray(~(np.abs(moves) <= UNSEEN * scale).T)


def _suspects(fitted: Fitted) -> Array:
    """Return the features whose range leaves room for a dominant entry."""
    features = np.flatnonzero(fitted.is_usable & (fitted.deviations > 0))
    if not len(features):
        return features
    columns, shares = fitted.columns(features), fitted.shares
    reach = _farthest(columns, shares) / fitted.deviations[features]
    return np.asarray(features[shares.max() * reach**2 > SHARE])


def _farthest(columns: Any, shares: Array) -> Array:
    """Return each column's largest distance from its mean."""
    means = shares @ columns
    if isinstance(columns, np.ndarray) and columns.flags.c_contiguous:
        return np.asarray(moments(columns, shares, means)[2])  # NumPy is slow by rows.
    low, high = (_arrays.dense(v).ravel() for v in (columns.min(0), columns.max(0)))
    return np.asarray(np.maximum(high - means, means - low))


def _unseen(
    fitted: Fitted,
    entries: _Entries,
    coef: Array,
    slopes: Array,
    weighted: Array,
    curvature: Array,
) -> Array:
    """Return how far each entry's η moves beyond the smooth step, at each alpha.

    It solves for the entry's feature alone, without the row: once as the refit would,
    and once with the sign and the scale that the step assumes.
    """
    rows, features, values, means = entries
    share, variance = fitted.shares[rows, None], fitted.deviations[features, None] ** 2
    values = values / (1 - share)  # now less the other rows' mean
    means = means - share * values
    kept = 1 - share * (1 - share) * values**2 / variance
    kept = np.where(kept > 1e-13, kept, 1e-20)  # which rounding cannot tell from none
    total = weighted.sum(axis=0)
    slopes = slopes + values * (share * total - weighted[rows])
    squares = variance * kept
    if not fitted.options.fit_intercept:
        slopes = slopes + means * (total - weighted[rows])
        squares, values = squares + (1 - share) * means**2, values + means
    squares = squares * curvature
    pull, alphas = slopes + squares * coef, (1 - share) * fitted.alphas
    l1, l2 = alphas * fitted.l1[features, None], alphas * fitted.l2[features, None]
    lower, upper = fitted.lower[features, None], fitted.upper[features, None]
    moves = ((coef != 0) | (l1 == 0)) & (lower < coef) & (coef < upper)
    smooth = np.where(moves, (pull - l1 * np.sign(coef)) / (squares + l2), coef)
    if fitted.options.standardize:
        l1, l2 = l1 * np.sqrt(kept / (1 - share)), l2 * kept / (1 - share)
    solved = np.sign(pull) * (np.abs(pull) - l1).clip(0) / (squares + l2)
    return np.asarray(values * (solved.clip(lower, upper) - smooth))
