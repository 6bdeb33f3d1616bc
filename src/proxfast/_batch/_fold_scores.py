"""The ways to fit and score a chunk of least-squares responses on one fold."""

from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from proxfast._batch._held_rows import HeldRows
from proxfast._batch._homotopy import Homotopy, has_homotopy, standardised
from proxfast._batch._solve import SharedDesign
from proxfast._engine._path import solve_each
from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import Array
from proxfast._options._norms import L1Norm
from proxfast._problem import _tuning
from proxfast._problem._orthonormal import second_try
from proxfast._problem._problem import Problem
from proxfast._problem._scoring import Scoring
from proxfast._ridge._spectrum import Spectrum
from proxfast._runtime._team import Team


class Scores(NamedTuple):
    """What is kept of some problems' paths on one fold."""

    errors: Array  # problems × alphas
    gaps: Array  # the largest of each problem
    work: Work


class Paths:
    """Follows paths on one training set by the engine, and scores them."""

    def __init__(
        self, training: Problem, held: Array, scoring: str, team: Team, alphas: Array
    ) -> None:
        self.training, self.held, self.team = training, held, team
        self.fits, self.n_alphas = alphas.size, alphas.shape[1]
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
        width = 4 * X.shape[1]
        if self.scoring.name == "mae":  # Each thread predicts a whole path on each row.
            width = max(width, self.team.size * self.n_alphas)
        if 8 * len(rows) * width > self.training.budget:
            return shared, None
        columns = np.column_stack([X.toarray(rows), np.ones(len(rows))])
        return shared, HeldRows(columns, self.held[rows], self.scoring.name)

    def score(self, Y: Array, alphas: Array, worker: int) -> Scores:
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
        return Scores(errors, solved.gaps.reshape(-1, m).max(axis=1), solved.work)

    def mend(self, scores: Scores, Y: Array, alphas: Array, worker: int) -> Scores:
        """Return another route's scores, with the engine's where they miss `tol`."""
        errors, gaps, work = scores
        missed = np.flatnonzero(~(gaps <= self.training.options.tol))
        self.team.add_progress((len(Y) - len(missed)) * alphas.shape[1])
        for i in missed.tolist():
            again = self.score(Y[i : i + 1], alphas[i : i + 1].copy(), worker)
            errors[i], gaps[i] = again.errors[0], again.gaps[0]
            work = Work.total([work, again.work])
        return Scores(errors, gaps, work)

    def _improved(self, y: Array, alphas: Array, path: Solved) -> Solved:
        self.team.check()
        if path.largest_gap() <= self.training.options.tol:
            return path
        return second_try(self.training._replace(response=y[None]), alphas, path)


class Ridges:
    """Scores ridges in the eigenbasis, or by the engine if that misses `tol`."""

    def __init__(self, spectrum: Spectrum, paths: Paths) -> None:
        self.spectrum = spectrum
        self.paths = paths
        self.rows = np.flatnonzero(paths.held)
        columns = spectrum.system.predicting(self.rows) @ spectrum.vectors
        self.held = HeldRows(columns, paths.held[self.rows], paths.scoring.name)

    @np.errstate(all="ignore")
    def score(self, _: slice, Y: Array, worker: int) -> Scores:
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
        proved = np.count_nonzero(gaps <= self.paths.training.options.tol)
        work = Work(passes=1, steps=int(proved) * len(spectrum.alphas))
        scores = Scores(errors, gaps, work.with_route(spectrum.system.route))
        grids = np.broadcast_to(spectrum.alphas, errors.shape)
        return self.paths.mend(scores, Y, grids, worker)


class Lassos:
    """Scores lasso paths by the homotopy, or by the engine if that misses `tol`."""

    def __init__(self, paths: Paths) -> None:
        X, _, _, options, _ = paths.training
        self.paths, (self.shared, _) = paths, paths.prepare()
        self.rows = np.flatnonzero(paths.held)
        columns = standardised(self.shared.design, X.toarray(self.rows))
        self.held = HeldRows(columns, paths.held[self.rows], paths.scoring.name)
        arguments = self.shared.weights, self.held.columns.T, paths.team
        self.homotopies = [
            Homotopy(*arguments, options.tol, options.max_iter)
            for _ in range(paths.team.size)
        ]

    @staticmethod
    def serve(paths: Paths) -> bool:
        """Return whether the fits are plain lassos, and their tableaux fit."""
        (X, _, _, options, budget), (shared, rows) = paths.training, paths.prepare()
        room = 32 * paths.team.size * X.shape[1] * min(X.shape) <= budget
        is_plain = type(options.norm) is L1Norm and has_homotopy(shared.weights)
        return is_plain and room and rows is not None

    @np.errstate(all="ignore")
    def score(self, Y: Array, alphas: Array, worker: int) -> Scores:
        """Return the scores of responses, each of which has a row of alphas."""
        products = self.shared.design.products(Y, self.paths.team)
        predictions, means, gaps, steps = self.homotopies[worker].follow(
            Y, products, alphas
        )
        targets, rest = self.held.targets(Y[:, self.rows] - means[:, :1] - means[:, 1:])
        errors = self.held.errors(predictions, targets[:, None]) + rest[:, None]
        work = Work(steps=steps).with_route("gram").with_route("homotopy")
        return self.paths.mend(Scores(errors, gaps, work), Y, alphas, worker)
