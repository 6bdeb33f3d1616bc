"""Which levels to blame for separation, whichever is a factor's reference."""

from typing import NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._options._options import Options


class Blame(NamedTuple):
    """The features that separate y, and penalty factors under which they alone do."""

    features: list[int]
    factor: Array


def blame(
    found: list[int],
    recession: Array | None,
    deviations: Array,
    options: Options,
    schema: Schema,
    alpha: float,
) -> Blame:
    """Give each free factor a reference whose rows stay where they are.

    If the reference level's own rows recede, the intercept goes with them, and all the
    other levels make up for that. They are then the ones that were `found`.
    """
    features, factor = set(found), options.factors(schema.p).copy()
    if recession is None or not options.is_centred or options.bounds[0] is not None:
        return Blame(found, factor)
    for part in schema.factors().values():
        levels = part.start + np.flatnonzero(deviations[part])
        is_held = np.isinf(factor[levels])
        is_free = alpha == 0 or not factor[levels[~is_held]].any()
        if not (is_free and is_held.sum() == 1 and features.intersection(levels)):
            continue
        moves = recession[levels]
        still = np.abs(moves + recession[-1]).argmin()
        apart = np.abs(moves - moves[still]) > 1e-4 * np.ptp(moves)
        if apart[is_held].all():
            factor[levels[is_held]], factor[levels[still]] = 0, np.inf
            features = features.difference(levels).union(levels[apart].tolist())
    return Blame(sorted(features), factor)
