"""Cross-validation of a path, wherever its rows lie."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._errors import warn
from proxfast._inputs._arrays import Array
from proxfast._problem._folds import HeldOut
from proxfast._problem._grid import Grid
from proxfast._problem._options import Options
from proxfast._problem._scoring import Scoring
from proxfast._problem._source import Folds, Solver, Source

GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


class Validated(NamedTuple):
    """The fits of all the rows, and the folds' errors as gammas × alphas."""

    alphas: Array
    paths: list[Solved]  # the penalised one and, if relaxing, its refits
    gammas: Array
    mean_errors: Array
    standard_errors: Array
    fold_errors: Array
    held_out: HeldOut
    gaps: Array  # of every fit
    deviations: Array
    null_loss: float


def validate(
    source: Source, grid: Grid, scoring: str, relax: bool, random_state: Any
) -> Validated:
    """Fit the path to all the rows and to each training set, and score the folds."""
    family, outputs = source.options.target
    if not isinstance(scoring, str) or scoring not in family.scorers(outputs):
        raise ValueError(
            f"scoring must be one of {', '.join(family.scorers(outputs))} for "
            f'family="{family.name}", not {scoring!r}'
        )
    gammas = np.array(GAMMAS if relax else [1.0])
    left_out: set[int] = set()
    source.take_references(grid.is_unpenalised)
    with source.folds(random_state, scoring, grid.size, 2 if relax else 1) as folds:
        whole = folds.solver(None, source.options)
        alphas = grid.values(whole)

        def solve(fold: int | None) -> list[Solved]:
            if fold is None:
                solver, solved = whole, whole.existing_path(alphas, source.schema)
            else:
                solver, solved = _fold_path(
                    folds, fold, alphas, source.options, left_out
                )
            return [solved, solver.refit(solved)] if relax else [solved]

        paths, scored = folds.run(
            solve, Scoring(source.options.target, scoring, gammas)
        )
        facts = whole.deviations(), whole.null_loss()
    if left_out:
        warn(
            "these unpenalised features separate the training set of a fold, so it was "
            f"fitted without them: {source.schema.listed(sorted(left_out))}"
        )
    errors = np.array([fold.errors for fold in scored])
    gaps = np.array([[path.gaps for path in paths], *(fold.gaps for fold in scored)])
    if relax:
        # A support that separates the data has no unpenalised fit to blend with.
        absent = np.isinf(gaps[:, 1]).any(axis=0)
        errors[:, :-1, absent], gaps[:, 1, absent] = np.inf, 0
    errors[np.isnan(errors)] = np.inf
    work = Work.total([path.work for path in paths] + [fold.work for fold in scored])
    paths = [path._replace(work=work) for path in paths]
    mean, spread = _summarise(errors, folds.held_out)
    return Validated(
        alphas, paths, gammas, mean, spread, errors, folds.held_out, gaps, *facts
    )


def _fold_path(
    folds: Folds, fold: int, alphas: Array, options: Options, left_out: set[int]
) -> tuple[Solver, Solved]:
    """Return the path of a training set, which may be separated where y is not.

    From the alpha at which that happens, the separating features are `left_out`.
    """
    solver = folds.solver(fold, options)
    solved, given = solver.path(alphas), options.penalty_factor
    factor = np.full(solver.design.features, 1.0 if given is None else given)
    while (found := solver.separating) and np.isfinite(factor[found]).any():
        factor[found] = np.inf
        left_out.update(found)
        options = options._replace(penalty_factor=factor.copy(), start=None)
        solver, first = folds.solver(fold, options), int(np.isinf(solved.gaps).argmax())
        parts = [solved.part(0, first), solver.path(alphas[first:])]
        solved = Solved.joined(parts, solved.work)
    return solver, solved


def _summarise(errors: Array, held_out: HeldOut) -> tuple[Array, Array]:
    """Return the mean over the folds, and its standard error, or NaN for one fold."""
    shares, folds = held_out.weights, held_out.independent_folds()
    mean = np.average(errors, axis=0, weights=shares)
    if folds < 1 + 1e-9:
        return mean, np.full_like(mean, np.nan)
    finite = np.isfinite(mean)
    apart = np.where(finite, errors, 0) - np.where(finite, mean, 0)
    unit = np.abs(apart).max(axis=0, initial=1e-300)
    variance = np.average((apart / unit) ** 2, axis=0, weights=shares)
    return mean, unit * np.sqrt(variance / (folds - 1))
