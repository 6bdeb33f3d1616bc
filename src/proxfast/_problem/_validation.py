"""Cross-validation of a path, wherever its rows lie."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._errors import warn
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._options._abilities import holding
from proxfast._options._options import Options
from proxfast._problem import _adaptive
from proxfast._problem._folds import HeldOut
from proxfast._problem._grid import Grid
from proxfast._problem._scoring import Scoring, require_scoring
from proxfast._problem._source import Demands, Folds, Solver, Source

GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


class Plan(NamedTuple):
    """The checked arguments of a cross-validation, other than those of its source."""

    grid: Grid
    l1_ratios: tuple[float, ...]
    scoring: str
    relax: bool
    random_state: Any
    repeats: int = 1
    adaptive: bool = False
    keep_predictions: bool = False

    @property
    def traits(self) -> list[str]:
        """What it asks of a fit."""
        return self.grid.traits + holding(
            {
                f'scoring="{self.scoring}"': True,
                "relax": self.relax,
                "repeats": self.repeats > 1,
                "adaptive": self.adaptive,
                "keep_predictions": self.keep_predictions,
            }
        )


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
    penalty_factor: Array | None = None  # if it was adapted
    # From a gamma and the index of an alpha to the out-of-fold predictions.
    predict: Callable[[float, int], Array] | None = None
    degrees_of_freedom: Array | None = None  # if the method finds them on its way
    separated: bool = False  # whether that ended the path


def validate(
    source: Source,
    plan: Plan,
    method: Callable[[Source, Plan], list[Validated]] | None = None,
) -> list[Validated]:
    """Return the fits and their errors, for each l1_ratio, by default by folds."""
    require_scoring(source.options.target, plan.scoring)
    source.take_references(plan.grid.is_unpenalised)
    curves = (method or _by_folds)(source, plan)
    work = Work.total(curve.paths[0].work for curve in curves)
    return [
        curve._replace(paths=[path._replace(work=work) for path in curve.paths])
        for curve in curves
    ]


def _by_folds(source: Source, plan: Plan) -> list[Validated]:
    """Return a curve for each l1_ratio, from one set of folds."""
    counts = plan.grid.size, 2 if plan.relax else 1
    demands = Demands(
        len(plan.l1_ratios), plan.repeats, plan.adaptive, plan.keep_predictions
    )
    with source.folds(plan.random_state, plan.scoring, *counts, demands) as folds:
        fits = _FoldFits(source, plan, folds)
        curves = [fits.curve(l1_ratio) for l1_ratio in plan.l1_ratios]
    warn_left_out(fits.left_out, source.schema)
    return curves


def warn_left_out(features: set[int], schema: Schema) -> None:
    """Name any features that `fold_path` left out."""
    if features:
        warn(
            "these unpenalised features separate the training set of a fold, so it was "
            f"fitted without them: {schema.listed(sorted(features))}"
        )


class _FoldFits:
    """Fits the training sets, whose pilots serve every l1_ratio."""

    def __init__(self, source: Source, plan: Plan, folds: Folds) -> None:
        self.options, self.schema = source.options, source.schema
        self.plan, self.folds = plan, folds
        self.left_out: set[int] = set()
        self.pilots: dict[int | None, _adaptive.Adapted] = {}

    def curve(self, l1_ratio: float) -> Validated:
        """Fit the path to all the rows and to each training set, and score those."""
        plan, folds, known = self.plan, self.folds, set(self.pilots)
        gammas = np.array(GAMMAS if plan.relax else [1.0])
        whole = self._solver(None, l1_ratio)
        pilot = self.pilots.get(None)
        alphas = plan.grid.values(whole, pilot.depth if pilot else 1.0)
        ended = None
        is_concave = whole.options.concave_penalty is not None
        may_separate = is_concave and not self.options.target.is_quadratic
        if plan.grid.max_features is not None or may_separate:
            # The folds wait to learn where the path ends.
            ended = whole.existing_path(alphas, self.schema, plan.grid.max_features)
            alphas = alphas[: len(ended.ends)]

        def solve(fold: int | None) -> list[Solved]:
            if fold is None:
                solver = whole
                solved = ended or whole.existing_path(alphas, self.schema)
            else:
                solver = self._solver(fold, l1_ratio)
                solver, solved = self._fold_path(fold, solver, alphas)
            return [solved, solver.refit(solved)] if plan.relax else [solved]

        scoring = Scoring(self.options.target, plan.scoring, gammas)
        paths, scored = folds.run(solve, scoring)
        errors = np.array([fold.errors for fold in scored])
        gaps = np.array([[path.gaps for path in paths], *(f.gaps for f in scored)])
        if may_separate:
            # An alpha at which a training set has no solution cannot be chosen.
            unsolved = np.isinf(gaps[1:, 0])
            errors.swapaxes(1, 2)[unsolved], gaps[1:, 0][unsolved] = np.inf, 0
        if plan.relax:
            # A support that separates the data has no unpenalised fit to blend with.
            absent = np.isinf(gaps[:, 1]).any(axis=0)
            errors[:, :-1, absent], gaps[:, 1, absent] = np.inf, 0
        errors[np.isnan(errors)] = np.inf
        pilots = [each for fold, each in self.pilots.items() if fold not in known]
        work = Work.total(
            each.work for part in (paths, scored, pilots) for each in part
        )
        return Validated(
            alphas,
            [path._replace(work=work) for path in paths],
            gammas,
            *summarise(errors, folds.held_out),
            errors,
            folds.held_out,
            np.append(gaps, [each.gap for each in pilots]),
            whole.deviations(),
            whole.null_loss(),
            pilot.factor if pilot else None,
            partial(folds.predictions, scored) if plan.keep_predictions else None,
            separated=whole.separated,
        )

    def _solver(self, fold: int | None, l1_ratio: float) -> Solver:
        options = self.options._replace(l1_ratio=l1_ratio)
        if self.plan.adaptive:
            if fold not in self.pilots:
                self.pilots[fold] = self._pilot(fold)
            options = options._replace(penalty_factor=self.pilots[fold].factor)
        return self.folds.solver(fold, options)

    def _pilot(self, fold: int | None) -> _adaptive.Adapted:
        solver = self.folds.solver(fold, _adaptive.pilot_options(self.options))
        alphas = _adaptive.pilot_alphas(solver)
        if fold is None:
            solved = solver.existing_path(alphas, self.schema)
        else:
            solver, solved = self._fold_path(fold, solver, alphas)
        return _adaptive.adapted(self.options, solved, solver.deviations())

    def _fold_path(
        self, fold: int, solver: Solver, alphas: Array
    ) -> tuple[Solver, Solved]:
        return fold_path(
            partial(self.folds.solver, fold), solver, alphas, self.schema, self.left_out
        )


def fold_path(
    solver_with: Callable[[Options], Solver],
    solver: Solver,
    alphas: Array,
    schema: Schema,
    left_out: set[int],
) -> tuple[Solver, Solved]:
    """Return the path of a training set, which may be separated where y is not.

    From the alpha at which that happens, the separating features are `left_out`. If
    they have outgrown a concave penalty, the rest of the path stays unsolved.
    """
    options = solver.options
    solved = solver.path(alphas)
    factor = options.factors(solver.design.features).copy()
    while (found := solver.separating) and np.isfinite(factor[found]).any():
        first = int(np.isinf(solved.gaps).argmax())
        if solver.has_outgrown(alphas[first]):
            break
        found, factor = solver.blame(schema, alphas[first])
        factor[found] = np.inf
        left_out.update(found)
        options = options._replace(penalty_factor=factor.copy(), start=None)
        solver = solver_with(options)
        parts = [solved.part(0, first), solver.path(alphas[first:])]
        solved = Solved.joined(parts, solved.work)
    return solver, solved


def summarise(errors: Array, held_out: HeldOut) -> tuple[Array, Array]:
    """Return the mean over the folds, and its standard error, or NaN for one fold."""
    shares, folds = held_out.weights, held_out.independent_folds()
    shares = shares / shares.sum()
    mean = np.einsum("k,k...", shares, errors)
    if folds < 1 + 1e-9:
        return mean, np.full_like(mean, np.nan)
    # In place, since under leave-one-out there is a fold for each row.
    finite = np.isfinite(mean)
    apart = errors - np.where(finite, mean, 0)
    apart[:, ~finite] = 0
    unit = np.maximum(apart.max(axis=0, initial=1e-300), -apart.min(axis=0))
    apart /= unit
    variance = np.einsum("k,k...", shares, np.square(apart, out=apart))
    return mean, unit * np.sqrt(variance / (folds - 1))


def first_good(mean: Array, spread: Array | None = None) -> Array:
    """Return the first index, along the last axis, of an error as good as the least.

    Errors that differ by rounding alone are ties, as least squares on one support gives
    at several alphas. Given standard errors, so are those within the best one's.
    """
    least = mean.min(axis=-1, keepdims=True)
    limit = least + 1e-8 * np.abs(least)
    if spread is not None:
        best = first_good(mean)[..., None]
        limit += np.nan_to_num(np.take_along_axis(spread, best, axis=-1))
    return np.asarray((mean <= limit).argmax(axis=-1))
