"""Cross-validation of each problem in a batch, and then its fit at the chosen alpha."""

from typing import Any

import numpy as np

from proxfast._batch._choice import Choices, Search
from proxfast._batch._responses import Responses
from proxfast._batch._shared_folds import search_together
from proxfast._batch._solve import (
    Matrices,
    SolvedBatch,
    check_matrices,
    require_aligned_problems,
    solve_batch,
)
from proxfast._engine._solved import Work
from proxfast._inputs import _arrays, _rows
from proxfast._inputs._labels import Labels
from proxfast._options._options import OptionArguments, Options, check_options
from proxfast._problem import _groups, _tuning
from proxfast._problem._delta import of_problem, require_delta_for_each, with_delta
from proxfast._problem._in_memory import InMemory
from proxfast._problem._problem import Problem, require_room
from proxfast._problem._running import Running
from proxfast._problem._scoring import require_scoring
from proxfast._problem._validation import Plan, validate


def check_and_search(
    X: Any, Y: Any, search: Search, options: OptionArguments
) -> SolvedBatch:
    """Return the chosen fits of a batch as the user gives it."""
    matrices = check_matrices(X)
    stacked = matrices.stack is not None
    require_aligned_problems(X, Y, None, options, stacked)
    checked = check_options(options, Y, matrices.first.schema, axes=2)
    if not stacked:
        _rows.require_aligned(X=X, Y=Y, **checked.per_row(), **search.labels())
    return search_batch(matrices, Y, search, checked, None if stacked else X)


def search_batch(
    matrices: Matrices, Y: Any, search: Search, options: Options, shown: Any = None
) -> SolvedBatch:
    """Return the chosen fits, for checked X and options. Splitters see X as `shown`."""
    (n, p), stack = matrices.first.shape, matrices.stack
    family, outputs = options.target
    require_scoring(options.target, search.scoring)
    require_room(n, p, outputs.size)
    responses = Responses(Y, 0.0, options, n, None if stack is None else len(stack))
    require_delta_for_each(family, len(responses.alphas))
    groups = None if search.groups is None else _groups.read(search.groups, n)
    shown = np.empty((n, 0)) if shown is None else shown
    if stack is None and responses.weights is None and options.target.has_moments:
        choices, work = search_together(
            matrices.first, responses, search, options, groups, shown
        )
    else:
        choices, work = _in_turn(matrices, responses, search, options, groups, shown)
    found = solve_batch(matrices, Y, choices.alphas, options._replace(progress=False))
    solved = found.solved._replace(work=Work.total([work, found.solved.work]))
    return found._replace(solved=solved, choices=choices)


def _in_turn(
    matrices: Matrices,
    responses: Responses,
    search: Search,
    options: Options,
    groups: Labels | None,
    shown: Any,
) -> tuple[Choices, Work]:
    """Cross-validate one problem after another, with its folds over the threads."""
    count, quiet = len(responses.alphas), options._replace(progress=False)
    matrices.first.require_finite()
    parts, work = [], Work()
    with Running(matrices.first, options, count, _tuning.SMALL_WORK) as team:
        for index in range(count):
            X, own, part = matrices.of(index), search.afresh(), slice(index, index + 1)
            response = responses.of(part).reshape(-1, X.shape[0])
            weights, alone = responses.weights_of(index), of_problem(quiet, index)
            problem = with_delta(Problem(X, response, weights, alone, X.budget))
            given = own.cv, shown, _arrays.dense(responses.y[part])[0]
            try:
                choice, done = _validated(_Member(problem, given, groups), own)
            except ValueError as error:
                raise ValueError(f"in problem {index}, {error}") from None
            parts.append(choice)
            work = Work.total([work, done])
            team.add_progress(1)
            team.check()
    return Choices.joined(parts), work


class _Member(InMemory):
    """One problem of a batch, which has checked it already."""

    def __init__(
        self, problem: Problem, given: tuple[Any, Any, Any], groups: Labels | None
    ) -> None:
        self.problem, self.given, self.groups = problem, given, groups
        self.schema, self.options = problem.X.schema, problem.options


def _validated(member: _Member, search: Search) -> tuple[Choices, Work]:
    """Return one problem's choice, and the work that it took."""
    _, response, weights, options, _ = member.problem
    if options.target.lacking(response, weights):
        # No alpha has a solution, which the fit at any of them will report.
        alpha = 1.0 if search.grid.given is None else search.grid.given[0]
        unknown = alpha, np.nan, np.nan, 0.0, False
        return Choices(*(np.array([each]) for each in unknown)), Work()
    ratios = (member.options.l1_ratio,)
    plan = Plan(search.grid, ratios, search.scoring, False, search.generator)
    (found,) = validate(member, plan)
    curves = found.alphas[None], found.mean_errors, found.standard_errors
    return search.choose(*curves, np.array([found.gaps.max()])), found.paths[0].work
