"""The degrees of freedom and the sample size that a path knows without X."""

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs import _rows
from proxfast._inputs._arrays import Array
from proxfast._options._norms import L1Norm
from proxfast._options._options import Options
from proxfast._problem._in_memory import InMemory
from proxfast._problem._source import Source


def counted_freedom(solved: Solved, options: Options) -> Array | None:
    """Return a lasso's count of free coefficients (Zou, Hastie and Tibshirani, 2007).

    Any other penalty shrinks them by an amount that only X can tell.
    """
    family, outputs = options.target
    if options.l1_ratio < 1 or not isinstance(options.norm, L1Norm) or outputs.shape:
        return None
    ends, (lower, upper) = solved.ends, options.bounds
    if lower is not None and upper is not None:
        values, features = solved.values, solved.features
        is_free = (lower[features] < values) & (values < upper[features])
        ends = np.append(0, is_free.cumsum())[ends]
    counts = ends.astype(float)
    counts[1:] -= ends[:-1]
    return np.asarray(counts + (options.fit_intercept and family.has_intercept))


def sample_sizes(source: Source) -> tuple[int | None, int | None]:
    """Return the number of rows with weight, and of the observations they stand for.

    Only whole weights count observations. Neither is known for a Dask X.
    """
    if not isinstance(source, InMemory):
        return None, None
    n, weights = source.problem.X.shape[0], source.problem.weights
    if weights is None:
        return n, n
    target, given = source.options.target, source.options.sample_weight
    counts = 1.0 * (weights > 0)
    if given is not None:
        counts *= _rows.per_row(given, "sample_weight", n)
    if target.has_counts:
        counts *= target.family.trials(target.shaped(source.given[2], n))
    is_whole = counts.max() < 2**53 and not (counts % 1).any()
    return int(np.count_nonzero(weights)), int(counts.sum()) if is_whole else None
