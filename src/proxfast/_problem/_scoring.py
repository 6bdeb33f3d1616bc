"""The held-out errors of a fold's models, and of their blends with any refits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import Array, slices
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._moments import Moments
from proxfast._options._target import Target

# Entries of the held-out predictors that are scored at once.
SCORED_ENTRIES = 1 << 21
# Coefficients of a path that may be held as a dense array, however many are zero.
DENSE_ENTRIES = 1 << 16


class Scored(NamedTuple):
    """What is kept of a fold's paths."""

    errors: Array  # gammas × alphas
    gaps: Array  # paths × alphas
    work: Work
    paths: list[Solved] | None = None  # if they are yet to predict

    @classmethod
    def of(cls, paths: list[Solved], errors: Array) -> "Scored":
        """Keep the errors, and the paths' gaps and work."""
        gaps = np.array([path.gaps for path in paths])
        return cls(errors, gaps, Work.total(path.work for path in paths))


class Scoring(NamedTuple):
    """Scores the blends gamma·(the first path) + (1 − gamma)·(the last one)."""

    target: Target
    name: str
    gammas: Array

    def from_moments(self, paths: list[Solved], held_out: Moments) -> Array | None:
        """Return the errors without reading X, unless the score or rounding forbids."""
        if self.name == "mae":
            return None
        ends = paths[0], paths[-1]
        coefs = [path.dense_coef(held_out.features) for path in ends]
        intercepts = [path.intercepts[:, 0] for path in ends]
        errors = [
            held_out.mean_squares(_blend(gamma, coefs), _blend(gamma, intercepts))
            for gamma in self.gammas
        ]
        return None if any(row is None for row in errors) else np.array(errors)

    def on_rows(
        self,
        paths: list[Solved],
        X: Matrix,
        response: Array,
        weights: Array,
        poll: Callable[[], None] = lambda: None,
    ) -> Array:
        """Return the mean errors on the rows that have weight."""
        rows, count = np.flatnonzero(weights), len(paths[0].ends)
        response, weights = response[:, rows], weights[rows]
        p = X.shape[1]
        # SciPy's sparse indexing would cost as much as the fits of a small fold.
        limit = max(DENSE_ENTRIES, len(paths[0].values))
        is_small = paths[0].intercepts.size * p <= limit
        coefs = [path.dense_coef(p) if is_small else path.coef(p) for path in paths]
        errors = np.empty((len(self.gammas), count))
        step = max(SCORED_ENTRIES // (len(rows) * self.target.outputs.size), 1)
        for part in slices(count, step):
            etas = [
                X.predictors(coef[part], path.intercepts[part], rows)
                for coef, path in zip(coefs, paths, strict=True)
            ]
            for out, gamma in zip(errors, self.gammas, strict=True):
                poll()
                eta = _blend(gamma, etas)
                out[part] = self.target.errors(self.name, response, weights, eta)
        return errors


def blended_predictor(
    paths: list[Solved], gamma: float, index: int, X: Matrix, rows: Array
) -> Array:
    """Return η, less offsets, of one blend of the paths, as rows × outputs."""
    ends = [path.at(index) for path in (paths if gamma < 1 else paths[:1])]
    etas = [
        X.predictors(end.dense_coef(X.shape[1]), end.intercepts, rows) for end in ends
    ]
    return _blend(gamma, etas)[:, 0]


def _blend(gamma: float, ends: list[Array]) -> Array:
    return ends[0] if gamma == 1 else gamma * ends[0] + (1 - gamma) * ends[-1]


def require_square(size: float, where: str = "") -> None:
    """Refuse a y of this size if its squared errors cannot be held."""
    if size > 1e150 or 0 < size < 1e-140:
        raise ValueError(
            f"{where}squared errors of a y of size {size:g} leave float64; rescale y"
        )


def require_scoring(target: Target, scoring: object) -> None:
    """Refuse a score that the family does not have."""
    scorers = target.family.scorers(target.outputs)
    if not isinstance(scoring, str) or scoring not in scorers:
        raise ValueError(
            f"scoring must be one of {', '.join(scorers)} for "
            f'family="{target.family.name}", not {scoring!r}'
        )
