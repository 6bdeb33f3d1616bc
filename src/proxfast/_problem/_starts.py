"""Cheap fits of a smaller problem, from which the engine has little left to do.

They bear on speed alone, since the engine certifies on all the data as ever.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from proxfast._engine._path import Engine
from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._design import Design
from proxfast._matrix._schema import Schema
from proxfast._options._norms import L1Norm
from proxfast._problem import _ridge, _tuning
from proxfast._problem._problem import Problem
from proxfast._problem._source import EngineSolver, Solver
from proxfast._runtime._team import Team

# Rows of coefficients and then intercepts, one for each alpha, or None if it failed.
Starts = Callable[[Problem, Design, Team, Array], Array | None]


def solver_with_starts(
    start: Callable[[], Engine],
    design: Design,
    problem: Problem,
    team: Team,
    n_alphas: int,
) -> Solver:
    """Return a solver that begins from a smaller problem's solutions, if that pays."""
    X, _, _, options, budget = problem
    n, p = design.n_weighted, design.features
    is_lasso = options.l1_ratio > 0 and options.target.family.is_quadratic
    # Under a concave penalty, a start would decide which solution is found.
    if is_lasso or options.concave_penalty:
        return EngineSolver(start, design, options, problem)
    if X.has_moments and not options.target.is_quadratic and options.start is None:
        if n_alphas == 1 and n >= _tuning.SUBSAMPLE_SHARE * _subsample_size(n, p):
            return _Started(start, design, problem, team, "subsample", _on_subsample)
        # The kernel's cost and then its factors', in passes over X.
        passes = X.shape[0] * (1 + 15 * X.shape[0] / p) / 13
        pays = passes <= _tuning.ROW_SPACE_PASSES * n_alphas
        wide = p >= _tuning.ROW_SPACE_WIDTH * X.shape[0] and p > _tuning.GRAM_COLUMNS
        if pays and wide and _ridge.is_plain_ridge(X, options, budget):
            return _Started(start, design, problem, team, "row space", _in_row_space)
    return EngineSolver(start, design, options, problem)


class _Started(EngineSolver):
    def __init__(
        self,
        start: Callable[[], Engine],
        design: Design,
        problem: Problem,
        team: Team,
        route: str,
        starts: Starts,
    ) -> None:
        super().__init__(start, design, problem.options, problem)
        self.find, self.route = partial(starts, problem, design, team), route

    def path(self, alphas: Array) -> Solved:
        starts = self.find(alphas)
        if starts is None:
            return super().path(alphas)
        parts = [self.engine.path(alphas[i : i + 1], b) for i, b in enumerate(starts)]
        solved = parts[0] if len(parts) == 1 else Solved.joined(parts)
        solved = solved._replace(work=solved.work.with_route(self.route))
        return self._improved(alphas, solved)


def _solve(problem: Problem, alphas: Array, team: Team) -> tuple[Array, Array] | None:
    """Return coefficients, by output, and intercepts, unless there is no solution."""
    engine = problem.start(problem.design(), team, len(alphas))
    solved = engine.path(alphas, None)
    team.add_progress(-len(alphas))  # They are not the user's fits.
    if engine.separating is not None:
        return None
    p = problem.X.shape[1]
    return solved.dense_coef(p).reshape(-1, p), solved.intercepts


def _subsample_size(n: int, p: int) -> int:
    return max(_tuning.SUBSAMPLE_ROWS_PER_COLUMN * p, _tuning.LEAST_SUBSAMPLE, n // 40)


def _on_subsample(
    problem: Problem, design: Design, team: Team, alphas: Array
) -> Array | None:
    """Fit a random share of the rows."""
    X, response, weights, options, budget = problem
    n, p = X.shape
    n = n if weights is None else int(np.count_nonzero(weights))
    size = _subsample_size(n, p)
    # One from each stretch, at random, since sorted or periodic data are common.
    step = n // size
    rows = step * np.arange(size) + np.random.default_rng(0).integers(0, step, size)
    if weights is not None:
        rows = np.flatnonzero(weights)[rows]
    response = response.take(rows, axis=1)
    weights = None if weights is None else weights[rows]
    if options.target.lacking(response, weights):
        return None
    sample = DenseMatrix(X.data[rows], X.schema, X.label)
    options = options._replace(tol=1e-3, max_iter=min(options.max_iter, 2000))
    found = _solve(Problem(sample, response, weights, options, budget), alphas, team)
    if found is None:
        return None
    coef, intercepts = found
    # Screening costs a pass, which is wasted if the Hessian of all costs little more.
    if not design.prepared and coef.any(axis=0).mean() > _tuning.DENSE_SUPPORT:
        design.holds_all = True
    return np.append(coef, intercepts)[None]


@np.errstate(all="ignore")
def _in_row_space(
    problem: Problem, design: Design, team: Team, alphas: Array
) -> Array | None:
    """Fit on the principal components of the rows, which a ridge cannot tell from X."""
    kernel, options = _ridge.kernel_of(problem, team), problem.options
    if not (alphas[-1] > 0 and 1e-100 < kernel.matrix.trace() < 1e100):
        return None
    values, vectors = np.linalg.eigh(kernel.matrix)
    kept = values > 1e-13 * values[-1]
    vectors, lengths = vectors[:, kept], np.sqrt(values[kept])
    components = DenseMatrix(vectors * lengths, Schema(len(lengths)), problem.X.label)
    # A ridge is the same whatever the groups.
    options = options._replace(
        norm=L1Norm(),
        standardize=False,
        penalty_factor=None,
        multitask=False,
        tol=options.tol / 100,
    )
    found = _solve(problem._replace(X=components, options=options), alphas, team)
    if found is None:
        return None
    coef, intercepts = kernel.in_features(
        found[0] / lengths @ vectors.T, found[1].ravel()
    )
    return np.hstack([each.reshape(len(alphas), -1) for each in (coef, intercepts)])
