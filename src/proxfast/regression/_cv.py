"""Cross-validation of a path, relaxed or not."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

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
from proxfast.regression._predict import predictions_by_chunk
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._setup import (
    Work,
    new_design,
    start_engine,
    wants_gram,
    warn_unconverged,
    workspace_budget,
)

# What each scoring averages over the residuals.
LOSSES: dict[str, Callable[[Array], Array]] = {
    "deviance": np.square,
    "mse": np.square,
    "mae": np.abs,
}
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
    scoring : {"deviance", "mse", "mae"}, default "deviance"
        The error: mean squared, which is the deviance, or mean absolute.
    relax : bool, default False
        Also choose gamma from 0, 0.25, 0.5, 0.75 and 1, for the model
        gamma·(penalised fit) + (1 − gamma)·(least squares on its support).
    random_state : int or numpy.random.Generator, default 0
        Shuffles the rows when `cv` is a number.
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
    scoring = "deviance" if scoring is None else scoring
    if not isinstance(scoring, str) or scoring not in LOSSES:
        raise ValueError(f"scoring must be one of {', '.join(LOSSES)}, not {scoring!r}")
    if not isinstance(relax, bool | np.bool_):
        raise TypeError(f"relax must be True or False, not {relax!r}")
    data, target, given_weights, checked = check_problem(X, y, options)
    weights = np.ones(len(target)) if given_weights is None else given_weights
    size = np.abs(target[weights > 0]).max()
    if size > 1e150 or 0 < size < 1e-140:
        raise ValueError(
            f"squared errors of a y of size {size:g} leave float64; rescale y"
        )
    folds = make_folds(cv, X, y, weights, random_state)
    gammas = np.array(GAMMAS if relax else [1.0])

    fits = (len(folds) + 1) * grid.size * (2 if relax else 1)
    with Work(data, checked, fits, data.matrix.size) as team:
        run = _Run(data, target, weights, checked, folds, gammas, LOSSES[scoring], team)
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
    loss: Callable[[Array], Array]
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
                return self.paths(engine, alphas)
            fold = self.folds[index - 1]
            others = blocks and blocks[: index - 1] + blocks[index:]
            training = self.design(fold.training_weights(self.weights))
            paths = self.paths(self.engine(training, grid.size, others), alphas)
            errors = None
            if blocks and self.loss is np.square:
                errors = self.errors_from_moments(paths, blocks[index - 1])
            if errors is None:
                errors = self.errors(paths, fold.test)
            return errors, [path.gap for path in paths]

        paths, *scored = self.team.map(task, len(self.folds) + 1)
        errors, gaps = zip(*scored, strict=True)
        return paths, np.array(errors), np.array([[path.gap for path in paths], *gaps])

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

    def paths(self, engine: Engine, alphas: Array) -> list[Path]:
        """Return the penalised path and, if relaxing, least squares on its supports."""
        solutions = [engine.path(alphas, self.options.start)]
        if len(self.gammas) > 1:
            _, features, ends, _, _ = solutions[0]
            solutions.append(engine.refit(features, ends))
        tol, offset = self.options.tol, self.options.offset
        return [
            Path._from_engine(alphas, each, self.data, tol, offset)
            for each in solutions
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

    def errors(self, paths: list[Path], rows: Array) -> Array:
        """Return the weighted mean error on some rows, as gammas × alphas."""
        rows = rows[self.weights[rows] > 0]
        totals = np.zeros((len(self.gammas), len(paths[0])))
        streams = [
            predictions_by_chunk(self.data.matrix, path.coef, path.intercept, rows)
            for path in paths
        ]
        for chunks in zip(*streams, strict=True):
            (part, penalised), (_, refitted) = chunks[0], chunks[-1]
            for total, gamma in zip(totals, self.gammas, strict=True):
                fitted = penalised
                if gamma < 1:
                    fitted = gamma * penalised + (1 - gamma) * refitted
                total += self.weights[part] @ self.loss(self.y[part, None] - fitted)
            self.team.check()
        return np.asarray(totals / self.weights[rows].sum())


def _summarise(errors: Array, shares: Array) -> tuple[Array, Array]:
    """Return the mean over the folds, and its standard error, or NaN for one fold."""
    mean = np.average(errors, axis=0, weights=shares)
    if len(errors) == 1:
        return mean, np.full_like(mean, np.nan)
    unit = errors.max() or 1.0
    variance = np.average(((errors - mean) / unit) ** 2, axis=0, weights=shares)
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
