"""From checked data to a running engine: budgets, threads, and the choice of design."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from proxfast._errors import ConvergenceWarning
from proxfast._input import Array
from proxfast._matrix._dense import DenseDesign
from proxfast._matrix._design import Design, NonFiniteColumn
from proxfast._matrix._moments import Moments
from proxfast._matrix._sparse import SparseDesign
from proxfast._progress import Progress
from proxfast._team import Team
from proxfast._threads import team_of
from proxfast.regression._data import Features
from proxfast.regression._engine import Engine
from proxfast.regression._gaussian import Gaussian
from proxfast.regression._options import Options
from proxfast.regression._penalty import Penalty

LEAST_BUDGET = 256_000_000
# Entries of X times fits, below which starting threads costs more than it saves.
THREADED_WORK = 2_000_000


def workspace_budget(X: Any) -> int:
    """Return the bytes that Gram matrices and copies of X may take in all."""
    size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
    return max(LEAST_BUDGET, int(0.6 * size))


@contextmanager
def working(X: Features, options: Options, fits: int, size: int) -> Iterator[Team]:
    """Yield the team for some fits of a given size, and show their progress."""
    with ExitStack() as stack:
        team = Team(1)
        if fits * size > THREADED_WORK / 10:
            threads = options.n_threads if fits * size > THREADED_WORK else 1
            team = stack.enter_context(team_of(threads))
        team.report = progress = Progress(fits, options.progress)
        finished = False
        try:
            yield team
            finished = True
        except NonFiniteColumn as error:
            raise X.not_finite(error.args[0]) from None
        finally:
            progress.close(finished)


def new_design(X: Any, weights: Array | None, options: Options, budget: int) -> Design:
    """Return the design of a dense or sparse matrix, which has yet to read it."""
    if not isinstance(X, np.ndarray):
        return SparseDesign(X, weights, options.fit_intercept, budget)
    rows = None if weights is None or weights.all() else np.flatnonzero(weights)
    return DenseDesign(X, weights, rows, options.fit_intercept, budget)


def affords_gram(design: Design) -> bool:
    """Return whether two threads' moments and the Gram matrix fit the budget."""
    return isinstance(design, DenseDesign) and 32 * design.p**2 <= design.budget


def wants_gram(design: Design, n_alphas: int) -> bool:
    """Return whether one syrk over all of X beats reading it round by round."""
    return (
        design.n >= design.p and (design.p <= 128 or n_alphas >= 10)
    ) and affords_gram(design)


def new_penalty(design: Design, options: Options) -> Penalty:
    """Return the penalty that the options describe."""
    lower, upper = options.bounds
    return Penalty(
        design, options.l1_ratio, options.standardize, options.penalty_factor, lower, upper
    )


def new_engine(penalty: Penalty, options: Options, team: Team, sharers: int = 1) -> Engine:
    """Return one of `sharers` engines, which split what the design left of its budget."""
    return Engine(Gaussian, penalty, team, options.tol, options.max_iter, sharers)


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
        moments = Moments.of(design, y, team)
    products = None if moments is None else moments.install(design)
    engine = new_engine(new_penalty(design, options), options, team)
    engine.respond(y, products)
    return engine


def warn_unconverged(gaps: Array, options: Options, what: str) -> None:
    """Warn the caller's caller if any gap is above the tolerance."""
    missed = np.count_nonzero(~(gaps <= options.tol))
    if missed:
        warnings.warn(
            f"{missed} of {gaps.size} {what} stopped with a duality gap of up to "
            f"{gaps.max():.2g}, above tol={options.tol:g}. Either max_iter="
            f"{options.max_iter} is too small, or the columns are too nearly dependent "
            "for float64 at this alpha and tol",
            ConvergenceWarning,
            stacklevel=3,
        )
