"""The adaptive lasso (Zou, 2006): a pilot ridge, and the penalty factors that it gives.

Everything here sees one training set alone. In particular the pilot's alpha follows
from a formula, since one tuned on all the rows would tell each fold of those it scores.
"""

from typing import NamedTuple

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import Array
from proxfast._options._norms import GroupNorm, L1Norm
from proxfast._options._options import Options
from proxfast._problem._source import Solver


class Adapted(NamedTuple):
    """Penalty factors, with the gap and the work of their pilot."""

    factor: Array
    # The median effect over the largest: how much further down the path must go.
    depth: float
    gap: float
    work: Work


def pilot_options(options: Options) -> Options:
    """Return the options of the pilot, which does not depend on the units of X."""
    return options._replace(
        norm=L1Norm(), l1_ratio=0.0, standardize=True, multitask=False, start=None
    )


def pilot_alphas(solver: Solver) -> Array:
    """Return the pilot's one alpha, the Hessian's trace over n.

    For least squares that is p/n: the best ridge if signal and noise are equally
    strong, and small enough for the pilot to be √n-consistent.
    """
    return np.array([solver.curvatures().sum() / solver.design.n_weighted or 1.0])


def adapted(options: Options, pilot: Solved, deviations: Array) -> Adapted:
    """Divide the given factors by the pilot's sizes, relative to its largest effect."""
    p, norm = len(deviations), options.norm
    given = options.factors(p)
    groups = norm.codes if isinstance(norm, GroupNorm) else np.arange(p)
    coef, facts = pilot.dense_coef(p).reshape(-1, p), (pilot.gaps.item(), pilot.work)
    effects = _sizes(coef * deviations, groups)
    penalised = effects[(given > 0) & (effects > 0)]
    if not len(penalised):
        return Adapted(given, 1.0, *facts)
    largest = penalised.max()
    if options.standardize:
        # A constant column has no effect to measure, and no penalty to scale.
        sizes = np.where(_sizes(deviations[None], groups) > 0, effects, largest)
    else:
        sizes = _sizes(coef, groups)
    with np.errstate(all="ignore"):
        factor = np.where(given > 0, given * (largest / sizes), 0)
    return Adapted(factor, float(np.median(penalised) / largest), *facts)


def _sizes(values: Array, groups: Array) -> Array:
    """Return for each feature the root mean square over its group and all outputs."""
    counts = np.bincount(groups) * len(values)
    norms = np.zeros(len(counts))
    np.hypot.at(norms, groups, np.hypot.reduce(values, axis=0))
    return np.asarray((norms / np.sqrt(counts))[groups])
