"""The parts of a cross-validation that do not depend on where the rows lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxfast._engine._path import Engine
from proxfast._engine._solved import Solved
from proxfast._errors import GridEdgeWarning, warn
from proxfast._inputs._arrays import Array
from proxfast._matrix._moments import Moments
from proxfast._problem._data import Features
from proxfast._problem._options import Options
from proxfast._problem._setup import solve_path
from proxfast._runtime._team import Team
from proxfast.families._scoring import mean_errors
from proxfast.regression._predict import linear_predictors
from proxfast.regression._results import CrossValidation, Path

# Entries of the held-out predictors that are scored at once.
SCORED_ENTRIES = 1 << 21
GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


class HeldOut(NamedTuple):
    """The weight and number of the rows that each fold scores, and of all rows."""

    weights: Array
    counts: Array
    total_weight: float
    total_count: int

    def independent_folds(self) -> float:
        """Return the number of folds, but no more than fit in the data side by side.

        Repeats score the same rows again, which says nothing new about other data
        (Nadeau and Bengio, 2003).
        """
        count = len(self.weights)
        return min(count, float(count * self.total_weight / self.weights.sum()))

    def reveals_rows(self) -> bool:
        """Return whether single rows' errors could be worked out from the folds'."""
        return bool(self.counts.min() < 3 or len(self.counts) >= self.total_count)


@dataclass
class Validation:
    """How the models of a fold are fitted and scored. Errors are gammas × alphas."""

    options: Options
    scoring: str
    relax: bool

    def __post_init__(self) -> None:
        family = self.options.family
        if not isinstance(self.scoring, str) or self.scoring not in family.scorings:
            raise ValueError(
                f"scoring must be one of {', '.join(family.scorings)} for "
                f'family="{family.name}", not {self.scoring!r}'
            )
        self.gammas = np.array(GAMMAS if self.relax else [1.0])
        self.left_out: set[int] = set()

    def count_fits(self, folds: int, alphas: int) -> int:
        """Return the fits of all folds and of all the data."""
        return (folds + 1) * alphas * (2 if self.relax else 1)

    def paths(self, engine: Engine, alphas: Array, X: Features) -> list[Path]:
        """Return the penalised path and, if relaxing, refits of its supports."""
        solved = solve_path(engine, alphas, self.options, X)
        return self._with_refits(engine, solved, alphas, X)

    def fold_paths(
        self, start_engine: Callable[[Options], Engine], alphas: Array, X: Features
    ) -> list[Path]:
        """Return the `paths` of a training set, which may be separated where y is not.

        From the alpha at which that happens, the separating features are left out.
        """
        options, engine = self.options, start_engine(self.options)
        solved = engine.path(alphas, options.start)
        given = 1.0 if options.penalty_factor is None else options.penalty_factor
        factor = np.full(X.matrix.shape[1], given)
        while engine.separating and np.isfinite(factor[engine.separating]).any():
            factor[engine.separating] = np.inf
            self.left_out.update(engine.separating)
            engine = start_engine(options._replace(penalty_factor=factor.copy()))
            first = int(np.isinf(solved.gaps).argmax())
            rest = engine.path(alphas[first:], None)
            solved = Solved.joined([solved.part(0, first), rest], solved.work)
        return self._with_refits(engine, solved, alphas, X)

    def _with_refits(
        self, engine: Engine, solved: Solved, alphas: Array, X: Features
    ) -> list[Path]:
        solutions = [solved, engine.refit(*solved[1:3])] if self.relax else [solved]
        return [Path._from_engine(alphas, s, X, self.options) for s in solutions]

    def errors_from_moments(self, paths: list[Path], held_out: Moments) -> Array | None:
        """Return the errors without reading X, unless scoring or rounding forbids."""
        if self.scoring == "mae":
            return None
        gammas = self.gammas[:, None]
        intercepts = gammas * paths[0].intercept + (1 - gammas) * paths[-1].intercept
        coefs = [path.coef.toarray() for path in paths]
        errors = [
            held_out.mean_squares(gamma * coefs[0] + (1 - gamma) * coefs[-1], intercept)
            for gamma, intercept in zip(self.gammas, intercepts, strict=True)
        ]
        return None if any(row is None for row in errors) else np.array(errors)

    def errors_on(
        self, paths: list[Path], X: Any, y: Array, weights: Array, team: Team
    ) -> Array:
        """Return the mean errors on the rows that have weight."""
        rows, family = np.flatnonzero(weights), self.options.family
        y, weights = y[:, rows], weights[rows]
        errors = np.empty((len(self.gammas), len(paths[0])))
        step = max(SCORED_ENTRIES // (len(rows) * family.outputs), 1)
        for start in range(0, len(paths[0]), step):
            part = slice(start, start + step)
            etas = [
                linear_predictors(X, path.coef[part], path.intercept[part], rows)
                for path in paths
            ]
            for row, gamma in zip(errors, self.gammas, strict=True):
                team.check()
                eta = etas[0] if gamma == 1 else gamma * etas[0] + (1 - gamma) * etas[1]
                row[part] = mean_errors(self.scoring, family, y, weights, eta)
        return errors

    def conclude(
        self,
        paths: list[Path],
        fold_gaps: Sequence[Sequence[Array]],
        fold_errors: Sequence[Array],
        held_out: HeldOut,
        X: Features,
    ) -> tuple[CrossValidation, Array]:
        """Return the result and every gap, from the paths of all the data."""
        if self.left_out:
            warn(
                "these unpenalised features separate the training set of a fold, so it "
                f"was fitted without them: {X.names_of(sorted(self.left_out))}"
            )
        errors = np.array(fold_errors)
        gaps = np.array([[path.gap for path in paths], *fold_gaps])
        if self.relax:
            # A support that separates the data has no unpenalised fit to blend with.
            absent = np.isinf(gaps[:, 1]).any(axis=0)
            errors[:, :-1, absent], gaps[:, 1, absent] = np.inf, 0
        errors[np.isnan(errors)] = np.inf
        mean, spread = _summarise(errors, held_out)
        refits = paths[1] if self.relax else None
        return CrossValidation(
            paths[0],
            self.gammas,
            mean,
            spread,
            self.scoring,
            refits,
            errors,
            held_out.reveals_rows(),
        ), gaps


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


def warn_at_edge(result: CrossValidation) -> None:
    """Warn if the least error is at an end of the grid."""
    alphas = result.path.alphas
    if alphas[0] == alphas[-1]:
        advice = "only alpha of the grid, so nothing was chosen; give more alphas"
    elif result.alpha_min == alphas[-1] > 0:
        advice = "smallest alpha of the grid; extend it with alpha_min_ratio or alphas"
    elif result.alpha_min == alphas[0]:
        advice = "largest alpha of the grid; a larger one, or no feature, may do better"
    else:
        return
    warn(
        f"the least cross-validated error is at the edge, the {advice}",
        GridEdgeWarning,
    )
