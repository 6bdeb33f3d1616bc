"""The source for rows in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs import _rows
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._design import Design
from proxfast._matrix._moments import Moments
from proxfast._matrix._schema import Schema
from proxfast._matrix._table import as_matrix
from proxfast._problem import _groups, _ridge, _tuning
from proxfast._problem._baseline import Baseline
from proxfast._problem._folds import (
    Fold,
    HeldOut,
    fold_of_each_row,
    is_partition,
    make_folds,
    with_every_kind,
)
from proxfast._problem._options import OptionArguments, Options, check_options
from proxfast._problem._problem import Problem, require_room
from proxfast._problem._running import Running
from proxfast._problem._scoring import Scored, Scoring
from proxfast._problem._source import Folds, Solver, Source
from proxfast._problem._starts import solver_with_starts
from proxfast._ridge._dual import Dual, Kernel
from proxfast._ridge._system import System
from proxfast._runtime._team import Team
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
        columns = checked.sample_weight, checked.offset, checked.exposure
        self.strata = strata_of(checked.strata, n)
        given = *columns, self.strata
        if type(y) is not np.ndarray or any(each is not None for each in given):
            _rows.require_aligned(X=X, y=y, **checked.per_row())
        self.groups = None
        if groups is not None:
            _rows.require_aligned(X=X, y=y, **checked.per_row(), cv=cv, groups=groups)
            self.groups = _groups.read(groups, n)
        require_room(n, p, checked.target.outputs.size)
        response, weights = checked.target.rows(n, y, *given)
        if weights is not None:
            matrix.require_finite(np.flatnonzero(weights == 0))
        checked.target.require_fit(response, weights)
        self.problem = Problem(matrix, response, weights, checked, matrix.budget)

    def baseline(self, coef: Any, references: Any) -> Baseline | None:
        return Baseline.of(self.problem, self.strata, coef, references)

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
            return job(_solver(problem, problem.design(), team, n_alphas))

    @contextmanager
    def folds(
        self, random_state: Any, scoring: str, n_alphas: int, n_paths: int
    ) -> Iterator[Folds]:
        (X, response, weights, _, budget), options = self.problem, self.options
        X = _ridge.for_ridge(X, options, n_alphas)
        weights = np.ones(X.shape[0]) if weights is None else weights
        target = options.target
        size = np.abs(response[:, weights > 0]).max() if target.is_quadratic else 1
        if size > 1e150 or 0 < size < 1e-140:
            raise ValueError(
                f"squared errors of a y of size {size:g} leave float64; rescale y"
            )
        labels = target.family.fold_labels(response)
        folds = make_folds(*self.given, self.groups, weights, labels, random_state)
        folds = with_every_kind(
            folds, target.needed_rows(response), weights, self.groups
        )
        fits = (len(folds) + 1) * n_alphas * n_paths
        with Running(X, options, fits, X.pass_cost) as team:
            # The engine of all the data lives on beside those of the other threads.
            problem = Problem(X, response, weights, options, budget // (team.size + 1))
            yield _Folds(problem, weights, folds, n_alphas, n_paths, team)


def _solver(
    problem: Problem,
    design: Design,
    team: Team,
    n_alphas: int,
    moments: Moments | None = None,
    system: System | None = None,
) -> Solver:
    """Return the solver that suits a problem. Its moments or system may be known."""
    X, _, _, options, budget = problem
    start = partial(problem.start, design, team, n_alphas, moments)
    if _ridge.is_direct(X, options, budget, n_alphas):
        system = system or _ridge.system_of(problem, team, moments)
        if system.is_in_range:
            return _ridge.RidgeSolver(start, design, problem, system, team)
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
        team: Team,
    ) -> None:
        self.problem, self.weights, self.folds = problem, weights, folds
        self.n_alphas, self.team = n_alphas, team
        held = [weights[fold.test] for fold in folds]
        self.held_out = HeldOut(
            np.array([each.sum() for each in held]),
            np.array([np.count_nonzero(each) for each in held]),
            weights.sum(),
            int(np.count_nonzero(weights)),
            fold_of_each_row(folds, weights),
        )
        self.whole_design = problem.design()
        self.moments = self._moments()
        self.kernel = self._kernel() if n_paths == 1 else None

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
        if not (
            problem.wants_gram(self.whole_design, self.n_alphas)
            and 8 * K * (p + 1) ** 2 <= problem.budget
            and n >= _tuning.FOLD_MOMENT_ROWS * K
            and is_partition(self.folds, self.weights)
        ):
            return None
        held = (
            self.weights - fold.training_weights(self.weights) for fold in self.folds
        )
        designs = [problem._replace(weights=weights).design() for weights in held]
        return Moments.of(designs, problem.response, self.team)

    def solver(self, fold: int | None, options: Options) -> Solver:
        problem, design = self.problem._replace(options=options), self.whole_design
        if fold is not None:
            weights = self.folds[fold].training_weights(self.weights)
            problem = problem._replace(weights=weights)
            design = problem.design()
        moments = None
        if self.moments is not None:
            moments = Moments(design.p)
            for index, part in enumerate(self.moments):
                if index != fold:
                    moments.add(part)
        system = None
        if self.kernel is not None:
            shares = _ridge.shares_of(problem.weights, len(self.weights))
            with np.errstate(all="ignore"):
                system = Dual(self.kernel, shares, in_features=fold is None)
        return _solver(problem, design, self.team, self.n_alphas, moments, system)

    def run(
        self, solve: Callable[[int | None], list[Solved]], scoring: Scoring
    ) -> tuple[list[Solved], list[Scored]]:
        def task(index: int, worker: int) -> Any:
            if index == 0:
                return solve(None)
            paths = solve(index - 1)
            return Scored.of(paths, self._errors(index - 1, paths, scoring))

        whole, *scored = self.team.map(task, len(self.folds) + 1)
        return whole, scored

    def _errors(self, index: int, paths: list[Solved], scoring: Scoring) -> Array:
        if self.moments is not None:
            errors = scoring.from_moments(paths, self.moments[index])
            if errors is not None:
                return errors
        fold, weights, (X, response, *_) = self.folds[index], self.weights, self.problem
        if self.kernel is not None and paths[0].work.took("kernel"):
            X = DenseMatrix(self.kernel.matrix, Schema(len(weights)), X.label)
        return scoring.target.family.fold_error(
            scoring.name,
            partial(scoring.on_rows, paths, X, response, poll=self.team.check),
            np.bincount(fold.test, minlength=len(weights)) * weights,
            fold.training_weights(weights),
        )
