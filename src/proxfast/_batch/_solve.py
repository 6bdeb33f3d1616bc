"""Many problems in memory: responses on one X, or a stack of separate ones."""

from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from proxfast._batch._choice import Choices
from proxfast._batch._lockstep import Lockstep, can_share
from proxfast._batch._responses import Responses
from proxfast._engine._path import Engine, solve_each
from proxfast._engine._solved import Solved, Work
from proxfast._inputs import _arrays, _frames, _limits, _rows
from proxfast._inputs._arrays import Array, slices
from proxfast._matrix._dense_matrix import DenseMatrix, readable
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._moments import Moments
from proxfast._matrix._schema import Schema
from proxfast._matrix._table import as_matrix
from proxfast._options._options import (
    PER_ROW,
    OptionArguments,
    Options,
    check_options,
    with_references,
)
from proxfast._problem import _ridge, _row_space, _tuning
from proxfast._problem._baseline import Baseline
from proxfast._problem._delta import (
    of_problem,
    pilot_delta,
    require_delta_for_each,
    varies_by_problem,
    with_family,
)
from proxfast._problem._in_memory import needs_own_solver, solver_for
from proxfast._problem._orthonormal import missed, second_try
from proxfast._problem._problem import (
    Engines,
    Problem,
    affords_gram,
    require_room,
    tabulate,
)
from proxfast._problem._running import Running
from proxfast._ridge._shifted import Shifted
from proxfast._runtime._team import Team
from proxfast.families import Huber

# From some problems, their responses and a worker's number, to their solutions.
Solve = Callable[[slice, Array, int], Solved]
# From their responses, their alphas and a worker's number, to a start for each.
Starts = Callable[[Array, Array, int], Array]


class SolvedBatch(NamedTuple):
    """The solutions of a batch, and what they are of."""

    alphas: Array
    solved: Solved
    schema: Schema
    options: Options
    n_passes: int | None = None
    baseline: Baseline | None = None
    choices: Choices | None = None


class Matrices(NamedTuple):
    """A shared X, or the first of a stack and the stack."""

    first: Matrix
    stack: Array | None

    def of(self, problem: int) -> Matrix:
        """Return a problem's X."""
        if self.stack is None:
            return self.first
        return DenseMatrix(self.stack[problem], self.first.schema, f"X[{problem}]")

    @property
    def budget(self) -> int:
        """The bytes of workspace for all the problems."""
        if self.stack is None:
            return self.first.budget
        return DenseMatrix(self.stack, self.first.schema, "X").budget


def check_and_solve(
    X: Any, Y: Any, alpha: Any, options: OptionArguments
) -> SolvedBatch:
    """Return the fits of a batch as the user gives it."""
    matrices = check_matrices(X)
    require_aligned_problems(X, Y, alpha, options, matrices.stack is not None)
    return solve_batch(
        matrices, Y, alpha, check_options(options, Y, matrices.first.schema, axes=2)
    )


def require_aligned_problems(
    X: Any, Y: Any, alpha: Any, options: OptionArguments, stacked: bool
) -> None:
    """Refuse labelled rows, or labelled problems, that come in different orders."""
    own = {name: options.get(name) for name in PER_ROW}
    if _frames.is_frame(Y):
        _rows.require_same_columns(_frames.column_names(Y), "Y", **own)
    if not stacked:
        _rows.require_aligned(X=X, Y=Y, **own)
        if hasattr(Y, "iloc") and Y.ndim == 2:
            _rows.require_aligned(**{"Y.columns": Y.iloc[:0].T}, alpha=alpha)
        return
    tables = {name: values for name, values in own.items() if _frames.is_frame(values)}
    _rows.require_aligned(Y=Y, alpha=alpha, **tables)
    if isinstance(X, list | tuple) and any(map(_frames.is_frame, X)):
        for index, matrix in enumerate(X):
            rows = {
                name: _rows_of(each, index) for name, each in (own | {"Y": Y}).items()
            }
            _rows.require_aligned(X=matrix, **rows)


def _rows_of(values: Any, problem: int) -> Any:
    """Return what goes with the rows of one problem in a stack."""
    if isinstance(values, list | tuple):
        return values[problem] if problem < len(values) else None
    return values.iloc[:0].T if hasattr(values, "iloc") and values.ndim == 2 else values


def check_matrices(X: Any) -> Matrices:
    """Return a checked X, shared or stacked."""
    frames = []
    if isinstance(X, list | tuple):
        if any(map(_arrays.is_lazy, X)):
            raise TypeError("a list of Dask collections would be loaded; stack them")
        frames = [as_matrix(x) for x in X if _frames.is_frame(x)]
        if any(frame.schema.names != frames[0].schema.names for frame in frames):
            raise ValueError(
                "the frames in X must have the same columns and levels, in order"
            )
        tables = (frame.toarray(np.arange(frame.shape[0])) for frame in frames)
        X = _arrays.real_array(
            [next(tables) if _frames.is_frame(x) else x for x in X], "X"
        )
    if len(getattr(X, "shape", ())) != 3:
        return Matrices(as_matrix(X), None)
    _limits.require_blas(max(X.shape[1:]), "X", X.shape)
    require_room(X.shape[1], X.shape[2], 1)
    _limits.require_memory(40 * X.shape[0], "a batch of {} problems", X.shape[0])
    X = _arrays.real_array(X, "X")
    if len(X) == 0:
        raise ValueError("X must hold at least one problem")
    first = as_matrix(X[0])
    first.schema = frames[0].schema if frames else first.schema
    matrices = Matrices(first, readable(X))
    if not np.isfinite([X.min(initial=0), X.max(initial=0)]).all():
        for problem in range(len(X)):
            matrices.of(problem).require_finite()
    return matrices


def solve_batch(
    matrices: Matrices, Y: Any, alpha: Any, options: Options
) -> SolvedBatch:
    """Return the fits of a batch whose X and options are checked."""
    X, stack = matrices
    n, p = X.shape
    require_room(n, p, options.target.outputs.size)
    responses = Responses(Y, alpha, options, n, None if stack is None else len(stack))
    count, unpenalised = len(responses.alphas), not responses.alphas.any()
    absent = partial(X.absent_levels, responses.shared_weights)
    options = with_references(options, X.schema, absent, unpenalised)
    each = max(X.pass_cost, _tuning.LEAST_FIT)
    if stack is None and _ridge.is_direct(X, options, X.budget, count):
        each = X.pass_cost // 2
    with Running(X, options, count, each) as team:
        batch = _Batch(matrices, responses, options, team)
        shared = stack is None and responses.weights is None
        if varies_by_problem(options.target.family):
            options = batch.options = batch.with_deltas()
            shared = False
        plan = batch.directly() if shared else None
        if needs_own_solver(options):
            plan = batch.by_solvers()
        if plan is None:
            size, solve = batch.together() if shared else batch.separately()
            plan = min(size, _tuning.LARGEST_CHUNK), solve
        size, solve = plan
        # Several chunks for each thread even out their work, unless it is products.
        chunks = team.size * (1 if batch.shares_products or team.size == 1 else 4)
        chunks = max(chunks, -(-count // (max(size, 1) * team.size)) * team.size)
        size = max(1, -(-count // chunks))
        solved = batch.collect(solve, size)
        baseline = (
            batch.baseline(solved) if options.target.family.takes_strata else None
        )
        return SolvedBatch(responses.alphas, solved, X.schema, options, None, baseline)


class SharedDesign:
    """One design for so many fits of any responses, and an engine for each worker."""

    def __init__(self, problem: Problem, team: Team, fits: int) -> None:
        X, options = problem.X, problem.options
        self.design = design = problem.design()
        pays = _tuning.GRAM_COLUMNS_PER_PROBLEM * fits >= design.p
        if pays and affords_gram(X, design, options):
            Moments.of([design], None, team)[0].install(design)
        tabulate(problem, design, team, fits)
        self.team, self.has_gram = team, design.prepared
        maker = Engines(design, options)
        self.weights = maker.weights
        self.weights.prepare(team)
        self.engines = [maker.new(team, team.size) for _ in range(team.size)]

    def products(self, responses: Array) -> Array | None:
        """Return Zᵀy for each response, if the engines work from the Gram matrix."""
        return self.design.products(responses, self.team) if self.has_gram else None


class _Batch:
    """Solves the problems in chunks, each of which is a task for the team."""

    def __init__(
        self, matrices: Matrices, responses: Responses, options: Options, team: Team
    ) -> None:
        self.matrices, self.responses, self.options = matrices, responses, options
        self.team, self.budget = team, matrices.budget
        self.shares_products = False  # among the problems of a chunk

    def directly(self) -> tuple[int, Solve] | None:
        """Return a chunk size and a solver, where all share one ridge's factors."""
        X, options, team = self.matrices.first, self.options, self.team
        alphas = self.responses.alphas
        (n, p), outputs = X.shape, options.target.outputs.size
        X = _ridge.for_ridge(X, options, len(alphas))
        if not _ridge.is_direct(X, options, self.budget, len(alphas)):
            return None
        system = _ridge.system_of(self.shared_problem(X), team)
        if not system.is_in_range:
            return None
        shifted = Shifted(system.matrix, alphas)
        by_engine, self.shares_products = cache(self.together), True
        lock = Lock()

        def solve(part: slice, responses: Array, worker: int) -> Solved:
            Y = responses.reshape(-1, n)
            solved = _ridge.solve_directly(system, shifted, Y, alphas[part], outputs)
            if solved.largest_gap() <= options.tol:
                team.add_progress(len(responses))
                return solved
            with lock:
                _, again = by_engine()
            each = solved.split()
            for i in np.flatnonzero(solved.gaps > options.tol).tolist():
                own = slice(part.start + i, part.start + i + 1)
                each[i] = again(own, responses[i : i + 1], worker)
            team.add_progress(int(np.count_nonzero(solved.gaps <= options.tol)))
            return Solved.joined(each, solved.work)

        size = self.budget // (64 * team.size * (n + p) * outputs)
        return min(size, _tuning.LARGEST_RIDGE_CHUNK), solve

    def together(self) -> tuple[int, Solve]:
        """Return a chunk size and a solver, where all problems share one design."""
        X, options, team = self.matrices.first, self.options, self.team
        alphas = self.responses.alphas
        shared = SharedDesign(self.shared_problem(X), team, len(alphas))
        design, engines = shared.design, shared.engines
        route, starts = "lockstep", self.lockstep(engines[0])
        self.shares_products = starts is not None
        if starts is None:
            route, starts = "row space", self.row_space()

        def solve(part: slice, responses: Array, worker: int) -> Solved:
            products = shared.products(responses)
            own, start = [engines[worker]] * len(responses), options.start
            if starts is None:
                return solve_each(own, responses, products, alphas[part], start)
            start = starts(responses, alphas[part], worker)
            solved = solve_each(own, responses, products, alphas[part], start)
            return solved._replace(work=solved.work.with_route(route))

        return self.budget // (100 * team.size * (design.n + design.p)), solve

    def lockstep(self, engine: Engine) -> Starts | None:
        """Return what starts the problems, if the first one uses many features."""
        X, alphas = self.matrices.first, self.responses.alphas
        if len(alphas) < _tuning.LOCKSTEP_PROBLEMS or not (
            alphas.all() and can_share(X, self.options, self.budget)
        ):
            return None
        if self.options.l1_ratio > 0:
            response = self.responses.of(slice(1))
            first = solve_each([engine], response, None, alphas[:1], None)
            self.team.add_progress(-1)
            if len(first.values) ** 2 < _tuning.LOCKSTEP_SUPPORT * X.shape[1]:
                return None
        shares = _ridge.shares_of(self.responses.shared_weights, X.shape[0])
        lockstep = Lockstep(X, shares, self.options)
        return lambda responses, alphas, _: lockstep.starts(
            responses, alphas, self.team
        )

    def row_space(self) -> Starts | None:
        """Return what starts the problems, if they are ridges on a wide X."""
        problem, team = self.shared_problem(self.matrices.first), self.team
        count = len(self.responses.alphas)
        if not (self.responses.alphas.all() and _row_space.suits(problem, count)):
            return None
        if (space := _row_space.RowSpace.of(problem, team)) is None:
            return None
        engines = SharedDesign(space.problem, team, count).engines

        def starts(responses: Array, alphas: Array, worker: int) -> Array:
            own = [engines[worker]] * len(responses)
            solved = solve_each(own, responses, None, alphas, None)
            team.add_progress(-len(responses))  # They are not the user's fits.
            return space.starts(solved)

        return starts

    def separately(self) -> tuple[int, Solve]:
        """Return a chunk size and a solver, where each problem has its own design."""
        options, team, alphas = self.options, self.team, self.responses.alphas
        self.matrices.first.require_finite()

        def solve(part: slice, responses: Array, worker: int) -> Solved:
            problems = map(self.problem, range(part.start, part.stop), responses)
            engines = [Engines(own.design(), own.options).new(team) for own in problems]
            return solve_each(engines, responses, None, alphas[part], options.start)

        # A chunk's engines all hold their workspace until the last has finished.
        n, p = self.matrices.first.shape
        each = 100 * (n + 8) * (p + 8) * options.target.outputs.size
        return self.budget // (team.size * each), solve

    def by_solvers(self) -> tuple[int, Solve]:
        """Return a chunk size and a solver that fits each problem as `fit` would."""
        self.matrices.first.require_finite()

        def solve(part: slice, responses: Array, worker: int) -> Solved:
            problem = self.problem(part.start, responses[0])
            solver = solver_for(problem, problem.design(), self.team, 1)
            return solver.path(self.responses.alphas[part])

        return 1, solve

    def shared_problem(self, X: Matrix) -> Problem:
        """Return what all the problems have in common, with no response."""
        weights, no_response = self.responses.shared_weights, np.empty((0, X.shape[0]))
        if weights is not None:
            X.require_finite(np.flatnonzero(weights == 0))
        return Problem(X, no_response, weights, self.options, self.budget)

    def problem(self, index: int, response: Array) -> Problem:
        """Return one problem, with a thread's share of the budget."""
        X, weights = self.matrices.of(index), self.responses.weights_of(index)
        response = response.reshape(-1, X.shape[0])
        budget = self.budget // self.team.size
        options = of_problem(self.options, index)
        return Problem(X, response, weights, options, budget)

    def with_deltas(self) -> Options:
        """Return the options, with Huber's delta for each problem."""
        family, count = self.options.target.family, len(self.responses.alphas)
        require_delta_for_each(family, count)
        if family != Huber():
            return self.options
        self.matrices.first.require_finite()

        def task(index: int, worker: int) -> float:
            response = self.responses.of(slice(index, index + 1))
            return pilot_delta(self.problem(index, response), self.team)

        return with_family(self.options, Huber(tuple(self.team.map(task, count))))

    def baseline(self, solved: Solved) -> Baseline:
        """Return each problem's baseline hazard."""

        def task(index: int, worker: int) -> Any:
            own = solved.at(index)
            problem = self.problem(index, self.responses.of(slice(index, index + 1)))
            coef = own.dense_coef(problem.X.shape[1])
            strata = self.responses.strata
            return Baseline.of(problem, strata, coef, -own.intercepts, Team(1))

        return Baseline.joined(self.team.map(task, len(solved.ends)))

    def chunk(self, solve: Solve, part: slice, worker: int) -> Solved:
        """Return the solutions of some problems, after a second try at any misses."""
        responses = self.responses.of(part)
        solved = solve(part, responses, worker)
        if solved.largest_gap() <= self.options.tol:
            return solved
        alphas = self.responses.alphas[part]
        each = solved.split()
        for index in missed(solved, self.options).tolist():
            problem = self.problem(part.start + index, responses[index])
            each[index] = second_try(problem, alphas[index : index + 1], each[index])
            self.team.check()
        return Solved.joined(each, solved.work)

    def collect(self, solve: Solve, size: int) -> Solved:
        """Solve all problems in chunks of `size`, and join their solutions."""
        count, outputs = len(self.responses.alphas), self.options.target.outputs.size
        # Solutions that wait may be dense, and may take a quarter of the budget.
        room = self.budget // (48 * size * outputs * self.matrices.first.shape[1])
        wave = size * min(max(room, self.team.size), _tuning.WAVE * self.team.size)
        total = Solved.empty(count, outputs)
        parts: list[slice] = []

        def task(index: int, worker: int) -> Solved:
            return self.chunk(solve, parts[index], worker)

        for own in slices(count, wave):
            parts[:] = slices(own.stop, size, own.start)
            chunks = self.team.map(task, len(parts))
            total.fill(own.start, chunks)
            work = Work.total(each.work for each in (total, *chunks))
            total = total._replace(work=work)
        return total
