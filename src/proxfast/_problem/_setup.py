"""From checked data to a running engine: the budget, and the choice of design."""

import mmap
from typing import Any

import numpy as np

from proxfast._engine._path import Engine
from proxfast._engine._solved import Solved
from proxfast._engine.penalties._penalty import Penalty
from proxfast._inputs._arrays import EPS, Array, DType
from proxfast._matrix._dense import DenseDesign
from proxfast._matrix._design import Design
from proxfast._matrix._moments import Moments
from proxfast._matrix._sparse import SparseDesign
from proxfast._matrix._stacked import StackedDesign
from proxfast._problem._data import Features
from proxfast._problem._groups import cycles
from proxfast._problem._options import Options
from proxfast._runtime._team import Team

LEAST_BUDGET = 256_000_000


def workspace_budget(X: Any) -> int:
    """Return the bytes that Gram matrices and copies of X may take in all."""
    owner = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap):  # The size of a file says nothing of the memory.
        return LEAST_BUDGET
    size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
    return max(LEAST_BUDGET, int(0.6 * size))


def new_design(X: Any, weights: Array | None, options: Options, budget: int) -> Design:
    """Return the design of a dense or sparse matrix, which has yet to read it."""
    family = options.family
    # Cox's loss ignores a shift, so centring is free there.
    centred = options.fit_intercept or family.name == "cox"
    design: Design
    if isinstance(X, np.ndarray):
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        design = DenseDesign(X, weights, rows, centred, budget)
    else:
        design = SparseDesign(X, weights, centred, budget)
    design.resolution = resolution(X.dtype, options.standardize)
    if family.is_least_squares:
        return design
    has_intercept = options.fit_intercept and family.solves_for_intercept
    return StackedDesign(design, family.outputs, has_intercept, options.multitask)


def resolution(dtype: DType, standardize: bool) -> float:
    """Return the deviation, over the mean, up to which a column is constant.

    Rounding in the last two bits is never signal. `standardize` would blow any noise up
    to a feature like the others, so it allows for a few dozen operations in float64,
    and for the storage of a narrower float.
    """
    if not standardize:
        return 2 * EPS
    return max(32 * EPS, 2 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0)


def affords_gram(design: Design) -> bool:
    """Return whether two threads' moments and the Gram matrix fit the budget."""
    return isinstance(design, DenseDesign) and 32 * design.p**2 <= design.budget


def wants_gram(design: Design, n_alphas: int) -> bool:
    """Return whether one syrk over all of X beats reading it round by round."""
    n, p = design.n, design.p
    # A lone alpha needs few columns, so there it only saves passes over a large X.
    pays = n_alphas >= 10 or p <= 16 or (p <= 128 and n * p > 100_000)
    return pays and n >= p and affords_gram(design)


def new_penalty(design: Design, options: Options) -> Penalty:
    """Return the penalty that the options describe."""
    factor, (lower, upper), groups = options.penalty_factor, options.bounds, None
    if not options.family.is_least_squares:
        factor = _per_column(design, 1.0 if factor is None else factor, 0.0)
        if lower is not None:
            lower = _per_column(design, lower, -np.inf)
            upper = _per_column(design, upper, np.inf)
    if options.feature_groups is not None:
        groups = cycles(design, options.feature_groups.codes, options.multitask)
    elif options.multitask:
        groups = cycles(design, np.arange(design.features), True)
    return Penalty(
        design, options.l1_ratio, options.standardize, factor, lower, upper, groups
    )


def _per_column(design: Design, per_feature: Any, for_intercept: float) -> Array:
    values = np.full((design.outputs, design.block), for_intercept)
    values[:, : design.features] = per_feature
    return values.ravel()


def new_engine(
    penalty: Penalty, options: Options, team: Team, sharers: int = 1
) -> Engine:
    """Return one of `sharers` engines, which split the design's budget."""
    return Engine(
        options.family.compiled(), penalty, team, options.tol, options.max_iter, sharers
    )


def start_engine(
    design: Design,
    y: Array,
    options: Options,
    team: Team,
    n_alphas: int,
    moments: Moments | None = None,
) -> Engine:
    """Return an engine that is ready to solve for y. The moments may be known."""
    if moments is None and wants_gram(design, n_alphas):
        (moments,) = Moments.of([design], y, team)
    products = None if moments is None else moments.install(design)
    engine = new_engine(new_penalty(design, options), options, team)
    engine.set_response(y, products)
    return engine


def solve_path(engine: Engine, alphas: Array, options: Options, X: Features) -> Solved:
    """Return the solutions at descending alphas, which must all exist."""
    solved = engine.path(alphas, options.start)
    if engine.separating is not None:
        raise ValueError(
            "there is no finite solution, as these unpenalised features separate y: "
            f"{X.names_of(engine.separating)}. The likelihood keeps rising as they "
            "grow; penalise them, with alpha and penalty_factor above zero, or bound "
            "them"
        )
    return solved
