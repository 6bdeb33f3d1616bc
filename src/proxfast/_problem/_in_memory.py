"""The source for rows in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from proxfast._engine._solved import Hazards, Solved
from proxfast._inputs import _rows
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._design import Design
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._moments import Moments
from proxfast._matrix._schema import Schema
from proxfast._matrix._table import as_matrix
from proxfast._options._options import PER_ROW, OptionArguments, Options, check_options
from proxfast._options._target import Target
from proxfast._problem import (
    _crowded,
    _groups,
    _ridge,
    _row_space,
    _sparse_ridge,
    _tuning,
)
from proxfast._problem._baseline import Baseline
from proxfast._problem._delta import with_delta
from proxfast._problem._folds import (
    Fold,
    HeldOut,
    fold_of_each_row,
    is_partition,
    make_folds,
    with_every_kind,
)
from proxfast._problem._problem import Problem, require_room
from proxfast._problem._quantile import QuantileSolver
from proxfast._problem._running import Running
from proxfast._problem._scoring import (
    Scored,
    Scoring,
    blended_predictor,
    require_square,
)
from proxfast._problem._source import PLAIN, Demands, Folds, Solver, Source
from proxfast._problem._starts import solver_with_starts
from proxfast._ridge._dual import Dual, Kernel
from proxfast._ridge._system import System
from proxfast._runtime._team import Team
from proxfast.families import Quantile
from proxfast.families._classes import Classes
from proxfast.families._survival import strata_of

T = TypeVar("T")


class InMemory(Source):
    """Checks a problem, whose fits then share a team of threads."""

    n_passes = None

    def __init__(
        self, X: Any, y: Any, options: OptionArguments, cv: Any, groups: Any
    ) -> None:
        matrix = as_matrix(X)
        n, p = matrix.shape
        self.given, self.schema = (cv, X, y), matrix.schema
        self.options = checked = check_options(options, y, matrix.schema)
        per_row = checked.sample_weight, checked.offset, checked.exposure
        self.strata = None if checked.strata is None else strata_of(checked.strata, n)
        if type(y) is not np.ndarray or not options.keys().isdisjoint(PER_ROW):
            _rows.require_aligned(X=X, y=y, **checked.per_row())
        self.groups = None
        if groups is not None:
            _rows.require_aligned(X=X, y=y, **checked.per_row(), cv=cv, groups=groups)
            self.groups = _groups.read(groups, n)
        require_room(n, p, checked.target.outputs.size)
        response, weights = checked.target.rows(n, y, *per_row, self.strata)
        if weights is not None:
            matrix.require_finite(np.flatnonzero(weights == 0))
        if not checked.target.family.is_quadratic:
            checked.target.require_fit(response, weights)
        problem = Problem(matrix, response, weights, checked, matrix.budget)
        self.problem = with_delta(problem)
        self.options = self.problem.options

    def baseline(
        self, coef: Any, references: Any, known: Hazards | None = None
    ) -> Baseline | None:
        family, outputs = self.options.target
        if not family.takes_strata:
            return None
        if known is not None:
            return Baseline.of_hazards(known, self.strata, outputs.in_days)
        X, options = self.problem.X, self.options._replace(progress=False)
        with Running(X, options, np.size(references), X.pass_cost) as team:
            return Baseline.of(self.problem, self.strata, coef, references, team)

    def absent_levels(self) -> Array:
        return self.problem.X.absent_levels(self.problem.weights)

    def run(self, job: Callable[[Solver], T], n_alphas: int) -> T:
        problem = self.problem
        if self.options is not problem.options:
            problem = problem._replace(options=self.options)
        if self.options.l1_ratio == 0:
            X = _ridge.for_ridge(problem.X, self.options, n_alphas)
            problem = problem._replace(X=X)
        size = problem.X.pass_cost * max(_tuning.LONE_FIT // n_alphas, 1)
        with Running(problem.X, self.options, n_alphas, size) as team:
            return job(solver_for(problem, problem.design(), team, n_alphas))

    @contextmanager
    def folds(
        self,
        random_state: Any,
        scoring: str,
        n_alphas: int,
        n_paths: int,
        demands: Demands = PLAIN,
    ) -> Iterator["_Folds"]:
        X, response, _, _, budget = self.problem
        weights, options = self.problem.row_weights(), self.options
        X = _ridge.for_ridge(X, options, n_alphas)
        target = options.target
        require_squares(target, response, weights)
        labels = target.family.fold_labels(response)
        folds = make_folds(
            *self.given, self.groups, weights, labels, random_state, demands.repeats
        )
        folds = with_every_kind(
            folds, target.needed_rows(response), weights, self.groups
        )
        fits = demands.fits(len(folds), n_alphas * n_paths)
        size = X.pass_cost
        if _ridge.is_direct(X, options, budget, n_alphas):  # Its alphas share a factor.
            size = size * min(n_alphas, _tuning.LONE_FIT // 2) // n_alphas
        if X.has_moments and target.has_moments and len(weights) >= X.shape[1]:
            size = min(size, _gram_work(*X.shape, fits) // fits + 1)
        with Running(X, options, fits, size) as team:
            # The engine of all the data lives on beside those of the other threads.
            problem = Problem(X, response, weights, options, budget // (team.size + 1))
            yield _Folds(problem, weights, folds, n_alphas, n_paths, demands, team)


def _gram_work(n: int, p: int, fits: int) -> int:
    """Return the work of fits that share a Gram matrix, in entries of X."""
    return (n * p * (3 + p // 80) + 2 * fits * p * p) // _tuning.SHARED_GRAM_DISCOUNT


def require_squares(target: Target, response: Array, weights: Array) -> None:
    """Refuse a y whose squared errors cannot be held."""
    if target.is_quadratic:
        require_square(np.abs(response[:, weights > 0]).max())


def needs_own_solver(options: Options) -> bool:
    """Return whether an engine alone cannot solve it, so that only `solver_for` can."""
    return type(options.target.family) is Quantile


def solver_for(
    problem: Problem,
    design: Design,
    team: Team,
    n_alphas: int,
    moments: Moments | None = None,
    system: System | None = None,
) -> Solver:
    """Return the solver that suits a problem. Its moments or system may be known."""
    X, _, _, options, budget = problem
    if type(family := options.target.family) is Quantile:
        return QuantileSolver(problem, team, family)
    start = partial(problem.start, design, team, n_alphas, moments)
    if options.l1_ratio == 0 and _ridge.is_direct(X, options, budget, n_alphas):
        system = system or _ridge.system_of(problem, team, moments)
        if system.is_in_range:
            return _ridge.RidgeSolver(start, design, problem, system, team)
    # The least alphas of a path would take descent far longer than a factorisation.
    if _sparse_ridge.suits(problem, design, n_alphas) and not (
        n_alphas > 1 and _row_space.suits(problem, n_alphas)
    ):
        return _sparse_ridge.SparseRidgeSolver(start, design, problem, team)
    if moments is None and _crowded.suits(problem, design, n_alphas):
        return _crowded.GramIfCrowded(start, design, problem, team)
    return solver_with_starts(start, design, problem, team, n_alphas)


class _Folds(Folds):
    """Each fold is a task for the team."""

    def __init__(
        self,
        problem: Problem,
        weights: Array,
        folds: list[Fold],
        n_alphas: int,
        n_paths: int,
        demands: Demands,
        team: Team,
    ) -> None:
        self.problem, self.weights, self.folds = problem, weights, folds
        self.n_alphas, self.demands, self.team = n_alphas, demands, team
        self.held_out = HeldOut.of(folds, weights)._replace(
            folds=fold_of_each_row(folds, weights, demands.repeats)
        )
        if demands.keep_predictions and self.held_out.folds is None:
            raise ValueError(
                "keep_predictions needs folds that score each row at most once; to "
                "repeat them, give cv a count, and repeats"
            )
        self.moments = self._moments()
        # Refits and pilots need the coefficients of X, which a shared kernel hides.
        self.kernel = self._kernel() if n_paths == 1 and not demands.adaptive else None

    def _kernel(self) -> Kernel | None:
        """Return the rows' inner products, if each fold's ridge is a block of those."""
        X, _, _, options, budget = self.problem
        shared = X.shape[0] < X.shape[1] and not options.standardize
        if shared and _ridge.is_direct(X, options, budget, self.n_alphas):
            return _ridge.kernel_of(self.problem, self.team)
        return None

    def _moments(self) -> list[Moments] | None:
        """Return each fold's held-out moments, if they add up to the training sets."""
        problem, K = self.problem, len(self.folds)
        n, p = problem.X.shape
        splits = [list(own) for _, own in groupby(self.folds, lambda fold: fold.repeat)]
        if not (
            problem.wants_gram(problem.design(), self.n_alphas * self.demands.curves)
            and 8 * K * (p + 1) ** 2 <= problem.budget
            and n >= _tuning.FOLD_MOMENT_ROWS * len(splits[0])
            and all(is_partition(folds, self.weights) for folds in splits)
        ):
            return None
        moments = []
        for folds in splits:
            held = (self.weights - f.training_weights(self.weights) for f in folds)
            designs = [problem._replace(weights=weights).design() for weights in held]
            moments += Moments.of(designs, problem.response, self.team)
        return moments

    def solver(self, fold: int | None, options: Options) -> Solver:
        problem = self.problem._replace(options=options)
        if fold is not None:
            weights = self.folds[fold].training_weights(self.weights)
            problem = problem._replace(weights=weights)
        design, moments = problem.design(), None
        if self.moments is not None:
            moments, repeat = Moments(design.p), self.folds[fold or 0].repeat
            for index, part in enumerate(self.moments):
                if index != fold and self.folds[index].repeat == repeat:
                    moments.add(part)
        system = None
        if self.kernel is not None and options.l1_ratio == 0:
            shares = _ridge.shares_of(problem.weights, len(self.weights))
            with np.errstate(all="ignore"):
                system = Dual(self.kernel, shares, in_features=fold is None)
        return solver_for(problem, design, self.team, self.n_alphas, moments, system)

    def run(
        self, solve: Callable[[int | None], list[Solved]], scoring: Scoring
    ) -> tuple[list[Solved], list[Scored]]:
        def task(index: int, worker: int) -> Any:
            if index == 0:
                return solve(None)
            paths = solve(index - 1)
            scored = Scored.of(paths, self._errors(index - 1, paths, scoring))
            return scored._replace(
                paths=paths if self.demands.keep_predictions else None
            )

        whole, *scored = self.team.map(task, len(self.folds) + 1)
        return whole, scored

    def predictions(self, scored: list[Scored], gamma: float, index: int) -> Array:
        options, n = self.problem.options, len(self.weights)
        family, outputs = options.target
        eta = np.full((self.demands.repeats, n, outputs.size), np.nan)
        for fold, (*_, paths) in zip(self.folds, scored, strict=True):
            assert paths is not None
            rows, X = fold.test[self.weights[fold.test] > 0], self._matrix_of(paths)
            eta[fold.repeat, rows] = blended_predictor(paths, gamma, index, X, rows)
        offsets = options.target.offsets(options.offset, n, options.exposure)
        if offsets is not None:
            eta += offsets.T
        eta = eta.reshape(len(eta), n, *outputs.shape)
        if isinstance(family, Classes):
            means = family.probabilities(eta)
        else:
            means = family.predict(eta, None)
        return means if len(means) > 1 else np.asarray(means[0])

    def _matrix_of(self, paths: list[Solved]) -> Matrix:
        """Return the matrix that a fold's coefficients multiply."""
        X = self.problem.X
        if self.kernel is not None and paths[0].work.took("kernel"):
            return DenseMatrix(self.kernel.matrix, Schema(X.shape[0]), X.label)
        return X

    def _errors(self, index: int, paths: list[Solved], scoring: Scoring) -> Array:
        if self.moments is not None:
            errors = scoring.from_moments(paths, self.moments[index])
            if errors is not None:
                return errors
        fold, weights = self.folds[index], self.weights
        X, response = self._matrix_of(paths), self.problem.response
        return scoring.target.family.fold_error(
            scoring.name,
            partial(scoring.on_rows, paths, X, response, poll=self.team.check),
            np.bincount(fold.test, minlength=len(weights)) * weights,
            fold.training_weights(weights),
        )
