"""Cross-validation of many least-squares responses on one X and one set of folds.

The problems go in *waves*. Within one, each fold in turn is prepared once, and its
threads take chunks of the responses. So memory holds one fold and one wave's errors.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from proxfast._batch._choice import Choices, Search
from proxfast._batch._fold_scores import Lassos, Paths, Ridges, Scores
from proxfast._batch._responses import Responses
from proxfast._batch._solve import SharedDesign
from proxfast._engine._solved import Work
from proxfast._inputs._arrays import Array, slices
from proxfast._inputs._labels import Labels
from proxfast._matrix._matrix import Matrix
from proxfast._options._options import Options, with_references
from proxfast._problem import _ridge, _tuning
from proxfast._problem._folds import Fold, HeldOut, make_folds
from proxfast._problem._problem import Problem
from proxfast._problem._running import Running
from proxfast._problem._scoring import require_square
from proxfast._problem._source import EngineSolver
from proxfast._problem._validation import summarise
from proxfast._ridge._dual import Dual, Kernel
from proxfast._ridge._spectrum import Spectrum
from proxfast._runtime._team import Team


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
        self.is_ridge = X.has_moments and _ridge.is_plain_ridge(X, options, budget)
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

    def _score(self, fold: Fold, wave: slice, alphas: Array) -> list[Scores]:
        """Return the scores of each chunk of a wave, on one fold."""
        team, (n, p) = self.team, self.problem.X.shape
        training = self.problem._replace(weights=fold.training_weights(self.weights))
        held = np.bincount(fold.test, minlength=n) * self.weights
        paths = Paths(training, held, self.search.scoring, team, alphas)
        spectrum = self._spectrum(training, held, alphas[0])
        if spectrum is not None:
            ridges = Ridges(spectrum, paths)
            return self._map(ridges.score, wave, _tuning.LARGEST_RIDGE_CHUNK)

        def score(part: slice, Y: Array, worker: int) -> Scores:
            own = alphas[part.start - wave.start : part.stop - wave.start]
            return scorer.score(Y, own, worker)

        is_lasso = Lassos.serve(paths) and alphas.min() > 0
        scorer = Lassos(paths) if is_lasso else paths
        # A fit's coefficients, or under an absolute error its many predictions.
        entries = max(min(n, p), len(fold.test) * (self.search.scoring == "mae"))
        entries = len(scorer.held.columns) if isinstance(scorer, Lassos) else entries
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
