"""Cross-validation of a path, relaxed or not."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._engine._path import Engine
from proxfast._inputs import _arrays, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._matrix._moments import Moments
from proxfast._problem._data import Features
from proxfast._problem._folds import Fold, is_partition, make_folds, with_every_kind
from proxfast._problem._grid import Grid
from proxfast._problem._options import OptionArguments, Options
from proxfast._problem._setup import (
    new_design,
    start_engine,
    wants_gram,
    workspace_budget,
)
from proxfast._problem._work import Work, warn_unconverged
from proxfast._runtime._team import Team
from proxfast.regression._fit import check_problem
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._validation import HeldOut, Validation, warn_at_edge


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
    and its standard error is √(Σ W·(e − mean)² / Σ W / (K − 1)). K counts the folds,
    but no more of them than fit in the data side by side, so repeats do not shrink it.

    Parameters
    ----------
    X, y, alphas, alpha_min_ratio
        As in `fit_path`.
    cv : int, array_like, splitter or iterable, default 10
        A number of folds, a fold label for each row, a scikit-learn splitter, or
        pairs of (train, test) row indices. A Dask X takes only the first two.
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
    UserWarning
        If a training set lacks a class, or unpenalised features separate it.
    """
    result = cross_validate(
        X,
        y,
        alphas,
        cv=cv,
        alpha_min_ratio=alpha_min_ratio,
        scoring=scoring,
        relax=relax,
        random_state=random_state,
        **options,
    )
    warn_at_edge(result)
    return result


def cross_validate(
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
    """Do `fit_cv`, with no warning for a choice at the edge of the grid."""
    grid = Grid(alphas, alpha_min_ratio)
    relax = _scalars.switch(relax, "relax")
    scoring = "deviance" if scoring is None else scoring
    if _arrays.is_lazy(X):
        from proxfast.distributed import cross_validate as run
    else:
        run = _cross_validate
    plan = partial(Validation, scoring=scoring, relax=relax)
    result, gaps, checked = run(X, y, grid, cv, random_state, plan, options)
    warn_unconverged(gaps, checked, "fits, over all folds and alphas,")
    return result


def _cross_validate(
    X: Any,
    y: Any,
    grid: Grid,
    cv: Any,
    random_state: Any,
    plan: Callable[[Options], Validation],
    options: OptionArguments,
) -> tuple[CrossValidation, Array, Options]:
    (cv,) = _rows.in_memory(X, cv=cv)
    data, target, given_weights, checked = check_problem(X, y, options)
    family, validation = checked.family, plan(checked)
    weights = np.ones(target.shape[1]) if given_weights is None else given_weights
    size = np.abs(target[:, weights > 0]).max() if family.name == "gaussian" else 1
    if size > 1e150 or 0 < size < 1e-140:
        raise ValueError(
            f"squared errors of a y of size {size:g} leave float64; rescale y"
        )
    folds = make_folds(cv, X, y, weights, family.strata(target), random_state)
    folds = with_every_kind(folds, family.needed_rows(target), weights)
    fits = validation.count_fits(len(folds), grid.size)
    with Work(data, checked, fits, data.matrix.size) as team:
        run = _Run(data, target, weights, checked, folds, validation, team)
        return *run.solve(grid), checked


@dataclass
class _Run:
    """The fits of one cross-validation, each of which is a task for the team."""

    data: Features
    y: Array
    weights: Array
    options: Options
    folds: list[Fold]
    validation: Validation
    team: Team

    def solve(self, grid: Grid) -> tuple[CrossValidation, Array]:
        """Return the result, and every gap."""
        # The engine of all the data lives on beside those of the other threads.
        self.budget = workspace_budget(self.data.matrix) // (self.team.size + 1)
        design = self.design(self.weights)
        blocks = self.blocks() if wants_gram(design, grid.size) else None
        engine = self.engine(self.options, design, grid.size, blocks)
        alphas = grid.values(engine, design, self.options.l1_ratio)

        def task(index: int, worker: int) -> Any:
            if index == 0:
                return self.validation.paths(engine, alphas, self.data)
            fold = self.folds[index - 1]
            others = blocks and blocks[: index - 1] + blocks[index:]
            weights = fold.training_weights(self.weights)
            paths = self.validation.fold_paths(
                lambda given: self.engine(
                    given, self.design(weights), grid.size, others
                ),
                alphas,
                self.data,
            )
            errors = None
            if blocks:
                errors = self.validation.errors_from_moments(paths, blocks[index - 1])
            if errors is None:
                errors = self.errors(paths, fold)
            return [path.gap for path in paths], errors

        paths, *scored = self.team.map(task, len(self.folds) + 1)
        gaps, errors = zip(*scored, strict=True)
        held = [self.weights[fold.test] for fold in self.folds]
        held_out = HeldOut(
            np.array([each.sum() for each in held]),
            np.array([np.count_nonzero(each) for each in held]),
            self.weights.sum(),
            int(np.count_nonzero(self.weights)),
        )
        return self.validation.conclude(paths, gaps, errors, held_out, self.data)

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
        self,
        options: Options,
        design: Design,
        n_alphas: int,
        blocks: list[Moments] | None,
    ) -> Engine:
        moments = None
        if blocks:
            moments = Moments(design.p)
            for block in blocks:
                moments.add(block)
        return start_engine(design, self.y, options, self.team, n_alphas, moments)

    def errors(self, paths: list[Path], fold: Fold) -> Array:
        """Return the fold's error, as gammas × alphas."""
        held_out = np.bincount(fold.test, minlength=len(self.weights)) * self.weights
        if self.options.family.name != "cox" or self.validation.scoring != "deviance":
            return self.errors_on(paths, held_out)
        # A few rows have too few risk sets of their own, so they are scored by what
        # they add to the training set's deviance (Verweij and van Houwelingen, 1993).
        training = fold.training_weights(self.weights)
        both = training + held_out
        added = both.sum() * self.errors_on(paths, both)
        added -= training.sum() * self.errors_on(paths, training)
        return np.asarray(added / held_out.sum())

    def errors_on(self, paths: list[Path], weights: Array) -> Array:
        X = self.data.matrix
        return self.validation.errors_on(paths, X, self.y, weights, self.team)
