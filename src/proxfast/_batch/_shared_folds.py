"""Cross-validation of many least-squares responses on one X and one set of folds.

The problems go in *waves*. Within one, each fold in turn is prepared once, and its
threads take chunks of the responses. So memory holds one fold and one wave's errors.
"""

from collections.abc import Callable
from functools import cached_property, partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from proxfast._batch._choice import Choices, Search
from proxfast._batch._held_rows import HeldRows
from proxfast._batch._responses import Responses
from proxfast._batch._solve import SharedDesign
from proxfast._engine._path import solve_each
from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import Array, slices
from proxfast._inputs._labels import Labels
from proxfast._matrix._matrix import Matrix
from proxfast._options._options import Options, with_references
from proxfast._problem import _ridge, _tuning
from proxfast._problem._folds import Fold, HeldOut, make_folds
from proxfast._problem._orthonormal import second_try
from proxfast._problem._problem import Problem
from proxfast._problem._running import Running
from proxfast._problem._scoring import Scoring, require_square
from proxfast._problem._source import EngineSolver
from proxfast._problem._validation import summarise
from proxfast._ridge._dual import Dual, Kernel
from proxfast._ridge._spectrum import Spectrum
from proxfast._runtime._team import Team


class _Scores(NamedTuple):
    """What is kept of some problems' paths on one fold."""

    errors: Array  # problems × alphas
    gaps: Array  # the largest of each problem
    work: Work


def search_together(
    X: Matrix,
    responses: Responses,
    search: Search,
    options: Options,
    groups: Labels | None,
    shown: Any,
) -> tuple[Choices, Work]:
    """Return each problem's choice, and the work of all the folds."""
    n, count, m = X.shape[0], len(responses.alphas), search.grid.size
    weights = responses.shared_weights
    weights = np.ones(n) if weights is None else weights
    X.require_finite()
    absent = partial(X.absent_levels, weights)
    options = with_references(options, X.schema, absent, search.grid.is_unpenalised)
    X = _ridge.for_ridge(X, options, count * m)
    folds = _folds(search.afresh(), shown, groups, weights)
    # A wave's errors, and the copies that summarise them, take a quarter of the budget.
    size = max(X.budget // (128 * (len(folds) + 1) * m), 1)
    with Running(X, options, count * len(folds) * m, X.pass_cost) as team:
        problem = Problem(X, np.empty((0, n)), weights, options, X.budget // 2)
        waves = _Waves(problem, weights, responses, search, folds, team)
        parts = [waves.choose(wave) for wave in slices(count, size)]
    return Choices.joined(parts), waves.work


def _folds(search: Search, X: Any, groups: Labels | None, weights: Array) -> list[Fold]:
    try:
        return make_folds(search.cv, X, None, groups, weights, None, search.generator)
    except (TypeError, ValueError) as error:
        if hasattr(search.cv, "split"):
            error.add_note("All problems share the folds, so cv is asked without y.")
        raise


class _Waves:
    """Chooses for one wave of problems at a time, and adds up the `work`."""

    def __init__(
        self,
        problem: Problem,
        weights: Array,
        responses: Responses,
        search: Search,
        folds: list[Fold],
        team: Team,
    ) -> None:
        self.problem, self.weights, self.responses = problem, weights, responses
        self.search, self.folds, self.team, self.work = search, folds, team, Work()
        self.held_out = HeldOut.of(folds, weights)
        X, _, _, options, budget = problem
        self.is_ridge = _ridge.is_plain_ridge(X, options, budget)
        self.kernel: Kernel | None = None
        if self.is_ridge and X.shape[0] < X.shape[1] and not options.standardize:
            self.kernel = _ridge.kernel_of(problem, team)

    def choose(self, wave: slice) -> Choices:
        """Return the choices of some consecutive problems."""
        alphas = self._grids(wave)
        errors, gaps = np.empty((len(self.folds), *alphas.shape)), np.zeros(len(alphas))
        for out, fold in zip(errors, self.folds, strict=True):
            scores = self._score(fold, wave, alphas)
            np.concatenate([each.errors for each in scores], out=out)
            gaps = np.maximum(gaps, np.concatenate([each.gaps for each in scores]))
            self.work = Work.total([self.work, *(each.work for each in scores)])
        errors[np.isnan(errors)] = np.inf
        return self.search.choose(alphas, *summarise(errors, self.held_out), gaps)

    def _map(
        self, task: Callable[[slice, Array, int], Any], wave: slice, size: int
    ) -> list[Any]:
        """Return task(problems, their responses, worker) for each chunk of a wave."""
        team, (n, p) = self.team, self.problem.X.shape
        size = min(size, self.problem.budget // (100 * team.size * (n + p)))
        if team.size > 1:  # Several chunks for each thread even out their work.
            size = min(size, -((wave.start - wave.stop) // (2 * team.size)))
        parts = slices(wave.stop, max(size, 1), wave.start)
        return team.map(
            lambda i, worker: task(parts[i], self.responses.of(parts[i]), worker),
            len(parts),
        )

    def _grids(self, wave: slice) -> Array:
        """Return a row of alphas for each problem."""
        grid = self.search.grid
        options = self.problem.options
        count = wave.stop - wave.start
        self._map(self._require_in_range, wave, _tuning.LARGEST_RIDGE_CHUNK)
        if grid.given is not None:
            return np.tile(grid.given, (count, 1))
        shared = SharedDesign(self.problem, self.team, 0)

        def grids(_: slice, Y: Array, worker: int) -> list[Array]:
            engine, found = shared.engines[worker], []
            for y in Y:
                engine.set_response(y, None)
                found.append(
                    grid.values(EngineSolver(lambda: engine, shared.design, options))
                )
            return found

        if options.l1_ratio == 0:  # A ridge's grid does not depend on y.
            return np.tile(grids(wave, self.responses.of(slice(1)), 0), (count, 1))
        return np.concatenate(self._map(grids, wave, _tuning.LARGEST_CHUNK))

    def _require_in_range(self, part: slice, Y: Array, _: int) -> None:
        sizes = np.abs(Y[:, self.weights > 0]).max(axis=1)
        for index, size in enumerate(sizes.tolist(), part.start):
            require_square(size, f"in problem {index}, ")

    def _score(self, fold: Fold, wave: slice, alphas: Array) -> list[_Scores]:
        """Return the scores of each chunk of a wave, on one fold."""
        team, (n, p) = self.team, self.problem.X.shape
        training = self.problem._replace(weights=fold.training_weights(self.weights))
        held = np.bincount(fold.test, minlength=n) * self.weights
        paths = _Paths(training, held, self.search.scoring, team, alphas.size)
        spectrum = self._spectrum(training, held, alphas[0])
        if spectrum is not None:
            ridges = _Ridges(spectrum, paths)
            return self._map(ridges.score, wave, _tuning.LARGEST_RIDGE_CHUNK)

        def score(part: slice, Y: Array, worker: int) -> _Scores:
            own = alphas[part.start - wave.start : part.stop - wave.start]
            return paths.score(Y, own, worker)

        paths.prepare()
        # A fit's coefficients, or under an absolute error its many predictions.
        entries = max(min(n, p), len(fold.test) * (self.search.scoring == "mae"))
        size = _tuning.PATH_CHUNK_ENTRIES // (alphas.shape[1] * entries)
        return self._map(score, wave, min(size, _tuning.LARGEST_CHUNK))

    @np.errstate(all="ignore")
    def _spectrum(
        self, training: Problem, held: Array, alphas: Array
    ) -> Spectrum | None:
        """Return a fold's eigendecomposition, if that serves its fits."""
        room = 32 * np.count_nonzero(held) * min(training.X.shape) <= training.budget
        if not (self.is_ridge and room):
            return None
        if self.kernel is None:
            system = _ridge.system_of(training, self.team)
        else:
            shares = _ridge.shares_of(training.weights, len(held))
            system = Dual(self.kernel, shares, in_features=False)
        return Spectrum(system, alphas) if system.is_in_range else None


class _Paths:
    """Follows paths on one training set by the engine, and scores them."""

    def __init__(
        self, training: Problem, held: Array, scoring: str, team: Team, fits: int
    ) -> None:
        self.training, self.held, self.team, self.fits = training, held, team, fits
        self.scoring = Scoring(training.options.target, scoring, np.ones(1))
        self.lock = Lock()

    def prepare(self) -> tuple[SharedDesign, HeldRows | None]:
        """Return the design and the held-out rows, which the first call makes."""
        with self.lock:
            return self._prepared

    @cached_property
    def _prepared(self) -> tuple[SharedDesign, HeldRows | None]:
        X, rows = self.training.X, np.flatnonzero(self.held)
        shared = SharedDesign(
            self.training, self.team, self.fits // _tuning.GRAM_ALPHAS
        )
        if 32 * len(rows) * X.shape[1] > self.training.budget:
            return shared, None
        columns = np.column_stack([X.toarray(rows), np.ones(len(rows))])
        return shared, HeldRows(columns, self.held[rows], self.scoring.name)

    def score(self, Y: Array, alphas: Array, worker: int) -> _Scores:
        """Return the scores of responses, each of which has a row of alphas."""
        (shared, rows), m = self.prepare(), alphas.shape[1]
        X, _, _, options, _ = self.training
        engines = [shared.engines[worker]] * len(Y)
        solved = solve_each(engines, Y, shared.products(Y), alphas, options.start)
        if not solved.largest_gap() <= options.tol:
            again = map(self._improved, Y, alphas, solved.split(m))
            solved = Solved.joined(list(again), solved.work)
        if rows is None:
            errors = np.concatenate(
                [
                    self.scoring.on_rows([path], X, y[None], self.held, self.team.check)
                    for y, path in zip(Y, solved.split(m), strict=True)
                ]
            )
        else:
            errors = rows.errors_of_paths(solved, Y[:, self.held > 0])
        return _Scores(errors, solved.gaps.reshape(-1, m).max(axis=1), solved.work)

    def _improved(self, y: Array, alphas: Array, path: Solved) -> Solved:
        self.team.check()
        if path.largest_gap() <= self.training.options.tol:
            return path
        return second_try(self.training._replace(response=y[None]), alphas, path)


class _Ridges:
    """Scores ridges in the eigenbasis, or by the engine if that misses `tol`."""

    def __init__(self, spectrum: Spectrum, paths: _Paths) -> None:
        self.spectrum = spectrum
        self.paths = paths
        self.rows = np.flatnonzero(paths.held)
        columns = spectrum.system.predicting(self.rows) @ spectrum.vectors
        self.held = HeldRows(columns, paths.held[self.rows], paths.scoring.name)

    @np.errstate(all="ignore")
    def score(self, _: slice, Y: Array, worker: int) -> _Scores:
        """Return the scores of some responses."""
        spectrum, held, team = self.spectrum, self.held, self.paths.team
        turned, means, gaps = spectrum.fit(Y)
        targets, rest = held.targets(Y[:, self.rows] - means[:, None])
        errors = np.empty((len(Y), len(spectrum.alphas)))
        for alphas, some, predictions in spectrum.predictions(turned, held.columns):
            team.check()
            errors[some, alphas] = (
                held.errors(predictions, targets[some]) + rest[some]
            ).T
        missed = np.flatnonzero(~(gaps <= self.paths.training.options.tol))
        proved = (len(Y) - len(missed)) * len(spectrum.alphas)
        team.add_progress(proved)
        work = Work(passes=1, steps=proved).with_route(spectrum.system.route)
        for i in missed.tolist():
            again = self.paths.score(Y[i : i + 1], spectrum.alphas[None], worker)
            errors[i], gaps[i] = again.errors[0], again.gaps[0]
            work = Work.total([work, again.work])
        return _Scores(errors, gaps, work)
