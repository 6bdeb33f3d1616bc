"""From the knots of a homotopy to a grid of alphas."""

import numpy as np
import scipy.sparse


def interpolate(knots, coef, alphas):
    """Return a row for each alpha, from `coef`'s column for each descending knot."""
    knots = np.minimum.accumulate(knots)
    place = np.interp(-alphas, -knots, np.arange(len(knots)))
    below = place.astype(int)
    above = np.minimum(below + 1, len(knots) - 1)
    share = place - below
    return scipy.sparse.csr_array(
        (coef[:, below] * (1 - share) + coef[:, above] * share).T
    )
