"""Cross-validation of a path, relaxed or not."""

import warnings
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._errors import GridEdgeWarning
from proxfast._input import Array
from proxfast._matrix._design import Design
from proxfast._matrix._moments import Moments
from proxfast._team import Team
from proxfast.regression._data import Features
from proxfast.regression._engine import Engine
from proxfast.regression._fit import check_problem
from proxfast.regression._folds import Fold, is_partition, make_folds
from proxfast.regression._grid import Grid
from proxfast.regression._options import OptionArguments, Options
from proxfast.regression._predict import linear_predictors
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._scoring import mean_errors
from proxfast.regression._setup import (
    Work,
    new_design,
    solve_path,
    start_engine,
    wants_gram,
    warn_unconverged,
    workspace_budget,
)

# Entries of the held-out predictors that are scored at once.
SCORED_ENTRIES = 1 << 21
GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


def fit_cv(
    X: Any,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    cv: Any = 10,
    alpha_min_ratio: float | None = None,
    scoring: str | None = "deviance",
    relax: bool = False,
    random_state: Any = 0,
    **options: Unpack[OptionArguments],
) -> CrossValidation:
    """Fit a path, and choose alpha by cross-validation.

    Every fold is centred and standardised on its own rows, and all share one grid.
    With e the folds' errors and W their total weights, the mean error is Σ W·e / Σ W,
    and its standard error is √(Σ W·(e − mean)² / Σ W / (K − 1)).

    Parameters
    ----------
    X, y, alphas, alpha_min_ratio
        As in `fit_path`.
    cv : int, array_like, splitter or iterable, default 10
        A number of folds, a fold label for each row, a scikit-learn splitter, or
        pairs of (train, test) row indices.
    scoring : str, default "deviance"
        The mean deviance, which for least squares is the mean squared error, or
        "mse", "mae", "error_rate" for classes, "auc" for two, or "concordance" for
        Cox. The last two are reported as one minus the score, so less is better.
    relax : bool, default False
        Also choose gamma from 0, 0.25, 0.5, 0.75 and 1, for the model
        gamma·(penalised fit) + (1 − gamma)·(unpenalised fit on its support).
    random_state : int or numpy.random.Generator, default 0
        Shuffles the rows when `cv` is a number. Classes and events are stratified.
    **options
        As in `fit`.

    Returns
    -------
    CrossValidation

    Warns
    -----
    GridEdgeWarning
        If the least error is at the first or the last alpha.
    """
    grid = Grid(alphas, alpha_min_ratio)
    relax = _input.switch(relax, "relax")
    data, target, given_weights, checked = check_problem(X, y, options)
    family, scoring = checked.family, "deviance" if scoring is None else scoring
    if not isinstance(scoring, str) or scoring not in family.scorings:
        raise ValueError(
            f"scoring must be one of {', '.join(family.scorings)} for "
            f'family="{family.name}", not {scoring!r}'
        )
    weights = np.ones(target.shape[1]) if given_weights is None else given_weights
    size = np.abs(target[:, weights > 0]).max() if family.name == "gaussian" else 1
    if size > 1e150 or 0 < size < 1e-140:
        raise ValueError(
            f"squared errors of a y of size {size:g} leave float64; rescale y"
        )
    folds = make_folds(cv, X, y, weights, family.strata(target), random_state)
    gammas = np.array(GAMMAS if relax else [1.0])

    fits = (len(folds) + 1) * grid.size * (2 if relax else 1)
    with Work(data, checked, fits, data.matrix.size) as team:
        run = _Run(data, target, weights, checked, folds, gammas, scoring, team)
        paths, errors, gaps = run.solve(grid)
    warn_unconverged(gaps, checked, "fits, over all folds and alphas,")

    shares = np.array([weights[fold.test].sum() for fold in folds])
    mean, standard_error = _summarise(errors, shares)
    result = CrossValidation(
        paths[0],
        gammas,
        mean,
        standard_error,
        scoring,
        paths[1] if relax else None,
        errors,
    )
    _warn_at_edge(result)
    return result


@dataclass
class _Run:
    """The fits of one cross-validation, each of which is a task for the team."""

    data: Features
    y: Array
    weights: Array
    options: Options
    folds: list[Fold]
    gammas: Array
    scoring: str
    team: Team

    def solve(self, grid: Grid) -> tuple[list[Path], Array, Array]:
        """Return the paths of all the data, each fold's errors, and every gap."""
        # The engine of all the data lives on beside those of the other threads.
        self.budget = workspace_budget(self.data.matrix) // (self.team.size + 1)
        design = self.design(self.weights)
        blocks = self.blocks() if wants_gram(design, grid.size) else None
        engine = self.engine(design, grid.size, blocks)
        alphas = grid.values(engine, design, self.options.l1_ratio)

        def task(index: int, worker: int) -> Any:
            if index == 0:
                return self.paths(engine, alphas, "y")
            fold = self.folds[index - 1]
            others = blocks and blocks[: index - 1] + blocks[index:]
            weights, who = fold.training_weights(self.weights), "a fold's training set"
            self.options.family.require_fit(self.y, weights, who)
            training = self.engine(self.design(weights), grid.size, others)
            paths = self.paths(training, alphas, who)
            errors = None
            if blocks and self.scoring != "mae":
                errors = self.errors_from_moments(paths, blocks[index - 1])
            if errors is None:
                errors = self.errors(paths, fold)
            return errors, [path.gap for path in paths]

        paths, *scored = self.team.map(task, len(self.folds) + 1)
        errors, fold_gaps = (np.array(each) for each in zip(*scored, strict=True))
        gaps = np.array([[path.gap for path in paths], *fold_gaps])
        if len(paths) > 1:
            # A support that separates the data has no unpenalised fit to blend with.
            absent = np.isinf(gaps[:, 1]).any(axis=0)
            errors[:, :-1, absent], gaps[:, 1, absent] = np.inf, 0
        errors[np.isnan(errors)] = np.inf
        return paths, errors, gaps

    def design(self, weights: Array) -> Design:
        return new_design(self.data.matrix, weights, self.options, self.budget)

    def blocks(self) -> list[Moments] | None:
        """Return each fold's held-out moments, if they add up to the training sets."""
        n, p = self.data.matrix.shape
        K = len(self.folds)
        affordable = 8 * K * (p + 1) ** 2 <= self.budget and n >= 20 * K
        if not (affordable and is_partition(self.folds, self.weights)):
            return None
        designs = [
            self.design(self.weights - fold.training_weights(self.weights))
            for fold in self.folds
        ]
        return Moments.of(designs, self.y, self.team)

    def engine(
        self, design: Design, n_alphas: int, blocks: list[Moments] | None
    ) -> Engine:
        moments = None
        if blocks:
            moments = Moments(design.p)
            for block in blocks:
                moments.add(block)
        return start_engine(design, self.y, self.options, self.team, n_alphas, moments)

    def paths(self, engine: Engine, alphas: Array, who: str) -> list[Path]:
        """Return the penalised path and, if relaxing, refits of its supports."""
        solutions = [solve_path(engine, alphas, self.options, who)]
        if len(self.gammas) > 1:
            _, features, ends, *_ = solutions[0]
            solutions.append(engine.refit(features, ends))
        return [
            Path._from_engine(alphas, s, self.data, self.options) for s in solutions
        ]

    def errors_from_moments(self, paths: list[Path], held_out: Moments) -> Array | None:
        """Return squared `errors` without reading X, unless rounding forbids it."""
        gammas = self.gammas[:, None]
        intercepts = gammas * paths[0].intercept + (1 - gammas) * paths[-1].intercept
        coefs = [path.coef.toarray() for path in paths]
        errors = [
            held_out.mean_squares(gamma * coefs[0] + (1 - gamma) * coefs[-1], intercept)
            for gamma, intercept in zip(self.gammas, intercepts, strict=True)
        ]
        return None if any(row is None for row in errors) else np.array(errors)

    def errors(self, paths: list[Path], fold: Fold) -> Array:
        """Return the fold's error, as gammas × alphas."""
        held_out = np.bincount(fold.test, minlength=len(self.weights)) * self.weights
        if self.options.family.name != "cox" or self.scoring != "deviance":
            return self.errors_on(paths, held_out)
        # A few rows have too few risk sets of their own, so they are scored by what
        # they add to the training set's deviance (Verweij and van Houwelingen, 1993).
        training = fold.training_weights(self.weights)
        both = training + held_out
        added = both.sum() * self.errors_on(paths, both)
        added -= training.sum() * self.errors_on(paths, training)
        return np.asarray(added / held_out.sum())

    def errors_on(self, paths: list[Path], weights: Array) -> Array:
        rows, family = np.flatnonzero(weights), self.options.family
        y, weights = self.y[:, rows], weights[rows]
        errors = np.empty((len(self.gammas), len(paths[0])))
        step = max(SCORED_ENTRIES // (len(rows) * family.outputs), 1)
        for start in range(0, len(paths[0]), step):
            part = slice(start, start + step)
            etas = [
                linear_predictors(
                    self.data.matrix, path.coef[part], path.intercept[part], rows
                )
                for path in paths
            ]
            for row, gamma in zip(errors, self.gammas, strict=True):
                self.team.check()
                eta = etas[0] if gamma == 1 else gamma * etas[0] + (1 - gamma) * etas[1]
                row[part] = mean_errors(self.scoring, family, y, weights, eta)
        return errors


def _summarise(errors: Array, shares: Array) -> tuple[Array, Array]:
    """Return the mean over the folds, and its standard error, or NaN for one fold."""
    mean = np.average(errors, axis=0, weights=shares)
    if len(errors) == 1:
        return mean, np.full_like(mean, np.nan)
    finite = np.isfinite(mean)
    apart = np.where(finite, errors, 0) - np.where(finite, mean, 0)
    unit = np.abs(apart).max() or 1.0
    variance = np.average((apart / unit) ** 2, axis=0, weights=shares)
    return mean, unit * np.sqrt(variance / (len(errors) - 1))


def _warn_at_edge(result: CrossValidation) -> None:
    alphas = result.path.alphas
    if alphas[0] == alphas[-1]:
        return
    if result.alpha_min == alphas[-1] > 0:
        advice = "smallest alpha of the grid; extend it with alpha_min_ratio or alphas"
    elif result.alpha_min == alphas[0]:
        advice = "largest alpha of the grid; a larger one, or no feature, may do better"
    else:
        return
    warnings.warn(
        f"the least cross-validated error is at the edge, the {advice}",
        GridEdgeWarning,
        stacklevel=3,
    )
