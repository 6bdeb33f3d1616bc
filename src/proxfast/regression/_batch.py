"""Many fits at once: responses on one X, or a stack of separate problems."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._engine._path import solve_each
from proxfast._engine._solved import Solved
from proxfast._engine._solved import Work as Counted
from proxfast._inputs import _arrays, _frames, _limits, _rows
from proxfast._inputs._arrays import Array
from proxfast._matrix._moments import Moments
from proxfast._problem import _data
from proxfast._problem._data import Features
from proxfast._problem._options import OptionArguments, Options, check_options
from proxfast._problem._problems import Problems
from proxfast._problem._setup import (
    affords_gram,
    new_design,
    new_engine,
    new_penalty,
    workspace_budget,
)
from proxfast._problem._work import Work, warn_unconverged
from proxfast._runtime._team import Team
from proxfast.regression._results import Batch

# Problems in one task. Zᵀy is computed for them together.
LARGEST_CHUNK = 64
# Chunks per thread whose solutions wait before they join the result.
WAVE = 64


def fit_batch(
    X: Any, Y: Any, alpha: ArrayLike, **options: Unpack[OptionArguments]
) -> Batch:
    """Fit the model of `fit` to many responses, over threads, and certify each.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame
        Shared by all problems, with shape (n, p), or stacked, (problems, n, p).
    Y : array_like or data frame
        Shape (n, problems) for a shared X, and (problems, n) for a stacked one. Cox
        and `multitask` add a last axis, for time and event or for the tasks. If X or Y
        is a Dask collection, blocks of problems go to its workers.
    alpha : float or array_like, shape (problems,)
        The strength of the penalty, for all problems or for each.
    **options
        As in `fit`. `sample_weight` and `offset` have shape (n,), or that of `Y`.
        With k classes or tasks, `offset` is (n, k), or has k on a third axis.

    Returns
    -------
    Batch
        A problem that misses `tol` is flagged in `converged`, and spoils no other.
    """
    if _arrays.is_lazy(X) or _arrays.is_lazy(Y):
        from proxfast import distributed

        batch, checked = distributed.solve_batch(X, Y, alpha, options)
    else:
        data, stack = check_matrices(X)
        require_aligned_problems(X, Y, alpha, options, stack is not None)
        checked = check_options(options, Y, data.matrix.shape[1], data.names)
        batch = solve_batch(data, stack, Y, alpha, checked)
    warn_unconverged(batch.gap, checked, "problems")
    return batch


def require_aligned_problems(
    X: Any, Y: Any, alpha: Any, options: OptionArguments, stacked: bool
) -> None:
    """Refuse labelled rows, or labelled problems, that come in different orders."""
    own = {name: options.get(name) for name in ("sample_weight", "offset")}
    if _frames.is_frame(Y):
        _rows.require_same_columns(_frames.column_names(Y), "Y", **own)
    if not stacked:
        _rows.require_aligned(X=X, Y=Y, **own)
        if hasattr(Y, "iloc") and Y.ndim == 2:
            _rows.require_aligned(Y=Y.iloc[:0].T, alpha=alpha)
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


def check_matrices(X: Any) -> tuple[Features, Array | None]:
    """Return a shared X and None, or the first of a stack and the stack."""
    frames = []
    if isinstance(X, list | tuple):
        if any(map(_arrays.is_lazy, X)):
            raise TypeError("a list of Dask collections would be loaded; stack them")
        frames = [_frames.column_names(x) for x in X if _frames.is_frame(x)]
        if any(names != frames[0] for names in frames):
            raise ValueError("the frames in X must have the same columns, in one order")
        if frames:
            X = [_frames.to_matrix(x, "X") if _frames.is_frame(x) else x for x in X]
        X = _arrays.real_array(X, "X")
    if len(getattr(X, "shape", ())) != 3:
        return _data.features(X), None
    _limits.require_blas(max(X.shape[1:]), "X", X.shape)
    _data.require_room(X.shape[1], X.shape[2], 1)
    _limits.require_memory(40 * X.shape[0], "a batch of {} problems", X.shape[0])
    X = _data.readable(_arrays.real_array(X, "X"))
    if len(X) == 0:
        raise ValueError("X must hold at least one problem")
    if not np.isfinite([X.min(initial=0), X.max(initial=0)]).all():
        for index, matrix in enumerate(X):
            Features(matrix, None, f"X[{index}]").require_finite()
    return _data.features(X[0])._replace(names=frames[0] if frames else None), X


def solve_batch(
    data: Features, stack: Array | None, Y: Any, alpha: ArrayLike, options: Options
) -> Batch:
    """Return the fits of problems that are in memory."""
    n, p = data.matrix.shape
    _data.require_room(n, p, options.family.outputs)
    problems = Problems(Y, alpha, options, n, None if stack is None else len(stack))
    count = len(problems.alphas)
    budget = workspace_budget(data.matrix if stack is None else stack)
    with Work(data, options, count, max(data.matrix.size, 10_000)) as team:
        if stack is not None or problems.weights is not None:
            data.require_finite()
            matrices = [data.matrix] * count if stack is None else stack
            size, solve = _separately(matrices, problems, options, team, budget)
        else:
            size, solve = _together(data, problems, options, team, budget)
        size = max(1, min(size, LARGEST_CHUNK, count // (4 * team.size)))
        solved = _collect(solve, count, size, options.family.outputs, team)
    return Batch._from_engine(problems.alphas, solved, data, options)


Solve = Callable[[slice, int], Solved]


def _together(
    data: Features, problems: Problems, options: Options, team: Team, budget: int
) -> tuple[int, Solve]:
    """Return a chunk size and a solver, where all problems share one design."""
    weights = problems.shared_weights
    if weights is not None:
        data.require_finite(np.flatnonzero(weights == 0))
    design = new_design(data.matrix, weights, options, budget)
    # The Gram matrix costs about as much as p/20 problems do without it.
    if 20 * len(problems.alphas) >= design.p and affords_gram(design):
        Moments.of([design], None, team)[0].install(design)
    has_gram = design.prepared
    penalty = new_penalty(design, options)
    penalty.prepare(team)
    engines = [new_engine(penalty, options, team, team.size) for _ in range(team.size)]

    def solve(part: slice, worker: int) -> Solved:
        targets = problems.responses(part)
        products = design.products(targets, team) if has_gram else None
        engine_of = [engines[worker]] * len(targets)
        return solve_each(
            engine_of, targets, products, problems.alphas[part], options.start
        )

    return budget // (100 * team.size * (design.n + design.p)), solve


def _separately(
    matrices: Any, problems: Problems, options: Options, team: Team, budget: int
) -> tuple[int, Solve]:
    """Return a chunk size and a solver, where each problem has a design of its own."""
    n, p = matrices[0].shape

    def solve(part: slice, worker: int) -> Solved:
        engines = []
        for index in range(part.start, part.stop):
            weights = problems.weights_of(index)
            design = new_design(matrices[index], weights, options, budget // team.size)
            engines.append(new_engine(new_penalty(design, options), options, team))
        return solve_each(
            engines,
            problems.responses(part),
            None,
            problems.alphas[part],
            options.start,
        )

    # A chunk's engines all hold their workspace until the last has finished.
    return budget // (
        100 * team.size * (n + 8) * (p + 8) * options.family.outputs
    ), solve


def _collect(solve: Solve, count: int, size: int, outputs: int, team: Team) -> Solved:
    """Solve all problems in chunks of `size`, and join their solutions."""
    values, features = np.empty(0), np.empty(0, np.intc)
    ends, gaps = np.empty(count, np.intp), np.empty(count)
    intercepts, steps = np.empty((count, outputs)), np.empty_like(ends)
    parts: list[slice] = []
    work = Counted()
    wave = size * WAVE * team.size
    for first in range(0, count, wave):
        starts = range(first, min(first + wave, count), size)
        parts[:] = (slice(start, min(start + size, count)) for start in starts)
        chunks = team.map(lambda index, worker: solve(parts[index], worker), len(parts))
        filled = len(values)
        # Growing in place never holds the result twice.
        for array in (values, features):
            array.resize(
                filled + sum(len(chunk[0]) for chunk in chunks), refcheck=False
            )
        for part, chunk in zip(parts, chunks, strict=True):
            entries = slice(filled, filled + len(chunk[0]))
            values[entries], features[entries], ends[part], own = chunk[:4]
            gaps[part], steps[part] = chunk[4:6]
            work = Counted.total([work, chunk.work])
            intercepts[part] = own.reshape(-1, outputs)
            ends[part] += filled
            filled = entries.stop
    return Solved(values, features, ends, intercepts, gaps, steps, work)
