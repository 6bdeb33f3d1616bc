"""The sparse fit that debiasing starts from: the lasso's features, refitted."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._options._options import OptionArguments
from proxfast._problem._grid import Grid
from proxfast._problem._in_memory import InMemory
from proxfast._problem._source import EngineSolver, Solver
from proxfast.inference._nodewise import DEPENDENT

GRID = Grid(100, 1e-4)
# The support may take this share of the rows.
LARGEST_SUPPORT = 1 / 3
# With so many rows for each column, or rows of the rarer class, all are refitted.
ROWS_PER_COLUMN, CASES_PER_COLUMN = 5, 10
# The path ends at twice the size of the best support so far, and this many more.
PATIENCE = 20
# The most ways in which one solution is cut down.
THRESHOLDS = 24
# A loss below this share of the null model's is an exact fit.
EXACT = 1e-13
# Beyond this, a row's weight would be lost to rounding beside the others'.
LARGEST_LOGIT = 30
# Firth's fit ends when no leverage moves by more than this, or after so many rounds.
LEVERAGE_TOL, FIRTH_ROUNDS = 1e-4, 50


class Logistic(NamedTuple):
    """A logistic fit, as the weighted least squares that its next Newton step is."""

    logits: Array
    weights: Array
    response: Array
    fits: list[Solved]


def choose_support(
    columns: Array, y: Array, options: OptionArguments
) -> tuple[Array, list[Solved]]:
    """Return the support with the least risk inflation criterion, and the fits.

    That is −2·log-likelihood + 2·log p·size, of its refit (Foster and George, 1994).
    It seldom admits noise, which would make the residuals too small. The candidates are
    the largest coefficients along the lasso's path, as correlated features enter it in
    bunches. If there are rows enough for every column, nothing needs choosing.
    """
    p, n = columns.shape
    room = n / ROWS_PER_COLUMN
    if options["family"] == "logistic":
        room = min(y.sum(), n - y.sum()) / CASES_PER_COLUMN
    if p <= 2 * room and len(every := _independent(columns, np.arange(p))) <= room:
        return every, []
    if options["family"] == "logistic":
        # A trace of each class in every row gives a separating support a finite refit.
        y = _with_pseudocounts(y, np.full(n, 1 / n))

    source = InMemory(columns.T, y, options, None, None)
    largest = min(p, int(LARGEST_SUPPORT * n))

    def search(solver: Solver) -> tuple[Array, list[Solved]]:
        # An engine that has refitted cannot go on with its path.
        assert isinstance(solver, EngineSolver)
        refitter = EngineSolver(
            solver.start, solver.design, solver.options, solver.problem
        )
        least, best = np.inf, np.empty(0, np.intc)
        fits: list[Solved] = []
        for solved in solver.stretches(GRID.values(solver)):
            last = solved.at(len(solved.ends) - 1)
            candidates = _thresholded(last, min(len(last.values), largest))
            refits = refitter.refit(candidates)
            fits += solved, refits
            sizes = np.diff(candidates.ends, prepend=0)
            scores = _deviances(refits, n, solver) + 2 * np.log(p) * sizes
            if scores[index := int(scores.argmin())] < least:
                least, best = scores[index], candidates.at(index).features
            if len(last.values) >= min(largest, 2 * len(best) + PATIENCE):
                break
        return _independent(columns, best), fits

    return source.run(search, GRID.size)


def _thresholded(solution: Solved, largest: int) -> Solved:
    """Return a solution cut down to its largest coefficients, from none of them up."""
    order = np.argsort(-np.abs(solution.values), kind="stable")
    sizes = np.unique(np.geomspace(1, largest + 1, THRESHOLDS).round().astype(int)) - 1
    return Solved.joined(
        [
            solution._replace(
                values=solution.values[kept],
                features=solution.features[kept],
                ends=np.array([len(kept)]),
            )
            for kept in (np.sort(order[:size]) for size in sizes)
        ]
    )


def _deviances(refits: Solved, n: int, solver: Solver) -> Array:
    """Return −2·log-likelihood, up to a constant, with any variance profiled out."""
    if not solver.options.target.is_quadratic:
        return 2 * n * refits.losses
    # What an exact fit leaves is rounding, which must not decide.
    return np.asarray(
        n * np.log(np.maximum(refits.losses, EXACT * refits.root_scales**2))
    )


def _independent(columns: Array, support: Array) -> Array:
    """Return the support, without any columns that are combinations of the others."""
    R, order = scipy.linalg.qr(columns[support].T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > DEPENDENT * np.sqrt(len(R)))
    return np.sort(support[order[:rank]])


def firth(columns: Array, y: Array, options: OptionArguments) -> Logistic:
    """Return Firth's (1993) logistic fit, which is finite even where y is separated.

    It is the plain fit once each row has half its leverage added to each class.
    """
    (size, n), has_intercept = columns.shape, options["fit_intercept"]
    terms = np.vstack([columns, np.ones((int(has_intercept), n))]).T
    X = columns.T if size else np.zeros((n, 1))
    leverages, fits = np.full(n, terms.shape[1] / n), []
    for _ in range(FIRTH_ROUNDS):
        counts = _with_pseudocounts(y, leverages)
        source = InMemory(X, counts, options, None, None)
        fits.append(solved := source.run(lambda solver: solver.path(np.zeros(1)), 1))
        eta = X @ solved.dense_coef(X.shape[1])[0] + solved.intercepts[0]
        logits = np.clip(eta + options["offset"], -LARGEST_LOGIT, LARGEST_LOGIT)
        means = 1 / (1 + np.exp(-logits))
        weights = means / (1 + np.exp(logits))
        basis = np.linalg.qr(terms * np.sqrt(weights)[:, None])[0]
        earlier, leverages = leverages, np.square(basis).sum(axis=1)
        if np.abs(leverages - earlier).max() <= LEVERAGE_TOL:
            break
    scores = counts[:, 1] - means * counts.sum(axis=1)
    return Logistic(logits, weights, eta + scores / weights, fits)


def _with_pseudocounts(y: Array, extra: Array) -> Array:
    return np.asarray(np.column_stack([1 - y, y]) + extra[:, None] / 2)
