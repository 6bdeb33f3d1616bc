"""Many fits at once: responses on one X, or a stack of separate problems."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _frames, _input
from proxfast._input import FLOAT64, Array
from proxfast._matrix._moments import Moments
from proxfast._team import Team
from proxfast.regression import _data
from proxfast.regression._data import Features
from proxfast.regression._engine import solve_each
from proxfast.regression._options import OptionArguments, Options, check_options
from proxfast.regression._results import Batch, Solved
from proxfast.regression._setup import (
    Work,
    affords_gram,
    new_design,
    new_engine,
    new_penalty,
    warn_unconverged,
    workspace_budget,
)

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
        Shape (n, problems) for a shared X, and (problems, n) for a stacked one.
    alpha : float or array_like, shape (problems,)
        The strength of the penalty, for all problems or for each.
    **options
        As in `fit`. `sample_weight` and `offset` have shape (n,), or that of `Y`.

    Returns
    -------
    Batch
        A problem that misses `tol` is flagged in `converged`, and spoils no other.
    """
    frames = []
    if isinstance(X, list | tuple):
        frames = [_frames.column_names(x) for x in X if _frames.is_frame(x)]
        if any(names != frames[0] for names in frames):
            raise ValueError("the frames in X must have the same columns, in one order")
        X = _input.real_array(X, "X")
    stacked = len(getattr(X, "shape", ())) == 3
    if stacked:
        X = _data.readable(_input.real_array(X, "X"))
        if len(X) == 0:
            raise ValueError("X must hold at least one problem")
        if not np.isfinite([X.min(initial=0), X.max(initial=0)]).all():
            for index, matrix in enumerate(X):
                Features(matrix, None, f"X[{index}]").require_finite()
    data = _data.features(X[0] if stacked else X)
    if frames:
        data = data._replace(names=frames[0])
    n, p = data.matrix.shape
    checked = check_options(options, p, data.names)
    problems = _Problems(Y, alpha, checked, n, len(X) if stacked else None)
    count = len(problems.alphas)
    budget = workspace_budget(X if stacked else data.matrix)

    with Work(data, checked, count, max(data.matrix.size, 10_000)) as team:
        if stacked or problems.weights is not None:
            data.require_finite()
            matrices = X if stacked else [data.matrix] * count
            size, solve = _separately(matrices, problems, checked, team, budget)
        else:
            size, solve = _together(data, problems, checked, team, budget)
        size = max(1, min(size, LARGEST_CHUNK, count // (4 * team.size)))
        solved = _collect(solve, count, size, team)
    batch = Batch._from_engine(
        problems.alphas, solved, data, checked.tol, checked.offset
    )
    warn_unconverged(batch.gap, checked, "problems")
    return batch


class _Problems:
    """What varies between problems, with one row for each, in the user's dtype."""

    def __init__(
        self, Y: Any, alpha: Any, options: Options, n: int, stack_size: int | None
    ) -> None:
        if np.ndim(Y) != 2:
            raise ValueError(f"Y must be a matrix, but has shape {np.shape(Y)}")
        responses = _data.features(Y, "Y")
        shape = responses.matrix.shape
        if stack_size is None and shape[0] != n:
            raise ValueError(
                f"Y must have the {n} rows of X and a column for each problem, but has "
                f"shape {shape}; it may need transposing"
            )
        if stack_size is not None and shape != (stack_size, n):
            raise ValueError(
                f"Y must have shape {stack_size, n} to match X, not {shape}"
            )
        responses.require_finite()

        def by_problem(values: Any, name: str) -> Any:
            if values is None or np.shape(values) != shape:
                return None
            table = _data.features(values, name)
            table.require_finite()
            return table.matrix.T if stack_size is None else table.matrix

        self.responses = responses.matrix.T if stack_size is None else responses.matrix
        count = self.responses.shape[0]
        self.offsets = by_problem(options.offset, "offset")
        if self.offsets is None and options.offset is not None:
            shared = _data.per_row(options.offset, "offset", n)
            self.offsets = np.broadcast_to(shared, (count, n))
        self.weights = by_problem(options.sample_weight, "sample_weight")
        self.shared_weights = None
        if self.weights is None:
            self.shared_weights = _data.weights(options.sample_weight, n)
        alphas = _input.non_negative_array(alpha, "alpha", FLOAT64)
        if alphas.shape not in ((), (count,)):
            raise ValueError(
                f"alpha must be a number or have one entry for each of the {count} "
                f"problems, but has shape {alphas.shape}"
            )
        self.alphas = np.broadcast_to(alphas, count).copy()

    def targets(self, part: slice) -> Array:
        """Return y − offset for some problems."""
        targets = _dense_rows(self.responses, part)
        return (
            targets
            if self.offsets is None
            else targets - _dense_rows(self.offsets, part)
        )

    def weights_of(self, index: int) -> Array | None:
        """Return one problem's sample weights."""
        if self.weights is None:
            return self.shared_weights
        row = _dense_rows(self.weights, slice(index, index + 1))[0]
        return _data.weights(row, len(row), f"sample_weight of problem {index}")


def _dense_rows(matrix: Any, part: slice) -> Array:
    return _input.contiguous(_input.dense(matrix[part]), FLOAT64)


Solve = Callable[[slice, int], Solved]


def _together(
    data: Features, problems: _Problems, options: Options, team: Team, budget: int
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
        targets = problems.targets(part)
        products = design.products(targets, team) if has_gram else None
        engine_of = [engines[worker]] * len(targets)
        return solve_each(
            engine_of, targets, products, problems.alphas[part], options.start
        )

    return budget // (100 * team.size * sum(data.matrix.shape)), solve


def _separately(
    matrices: Any, problems: _Problems, options: Options, team: Team, budget: int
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
            engines, problems.targets(part), None, problems.alphas[part], options.start
        )

    # A chunk's engines all hold their workspace until the last has finished.
    return budget // (100 * team.size * (n + 8) * (p + 8)), solve


def _collect(solve: Solve, count: int, size: int, team: Team) -> Solved:
    """Solve all problems in chunks of `size`, and join their solutions."""
    values, features = np.empty(0), np.empty(0, np.intc)
    ends, intercepts, gaps = np.empty(count, np.intp), np.empty(count), np.empty(count)
    parts: list[slice] = []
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
            (
                values[entries],
                features[entries],
                ends[part],
                intercepts[part],
                gaps[part],
            ) = chunk
            ends[part] += filled
            filled = entries.stop
    return values, features, ends, intercepts, gaps
