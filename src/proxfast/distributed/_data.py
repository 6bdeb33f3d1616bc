"""A problem whose rows Dask holds: its survey, its engines and its errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from proxfast._engine._path import Engine
from proxfast._inputs import _labels
from proxfast._inputs._arrays import FLOAT32, FLOAT64, Array
from proxfast._matrix._design import Design
from proxfast._problem import _setup
from proxfast._problem._data import Features
from proxfast._problem._options import OptionArguments, Options, check_options
from proxfast._runtime._progress import Progress
from proxfast._runtime._team import Team
from proxfast._runtime._threads import team_of
from proxfast.distributed import _rows, _sums, _survey
from proxfast.distributed._chunks import Chunk, Chunks
from proxfast.distributed._lockstep import Lockstep
from proxfast.distributed._rows import FoldAssignment
from proxfast.distributed._summed import SummedDesign, SummedLeastSquares, SummedNewton
from proxfast.distributed._sums import Query, Sums
from proxfast.distributed._survey import Statistics
from proxfast.distributed._view import FEW_FEATURES, View
from proxfast.families._families import Logistic
from proxfast.regression._results import Path
from proxfast.regression._validation import Validation

# The bytes that the moments of one chunk's folds may take.
MOMENTS_BUDGET = 64_000_000
# Beyond this many features, moments cost more than the passes of a lone fit, or than
# those over a sparse X.
CHEAP_MOMENTS = 512
# Where the mean is this many deviations, centring after a product would cancel digits.
HEAVY_MEAN = 4


class ChunkedData:
    """A checked problem, and after `survey`, what its folds add up to."""

    def __init__(
        self, X: Any, y: Any, options: OptionArguments, labels: Any = None
    ) -> None:
        family = options.get("family")
        if family in ("multinomial", "cox") or options.get("multitask") is True:
            what = "multitask" if options.get("multitask") else f'family="{family}"'
            raise ValueError(
                f"{what} cannot take a Dask X, which is for the gaussian, logistic and "
                "poisson families; compute X first if it fits in memory"
            )
        if y is None:
            raise TypeError("y must have an entry for each row of X, not be None")
        self.chunks = Chunks(X)
        # The classes are not known until the survey.
        self.options = check_options(options, [0, 1], self.chunks.p, self.chunks.names)
        weights, offset = self.options.sample_weight, self.options.offset
        self.chunks.n_threads = self.options.n_threads or self.chunks.n_threads
        self.chunks.attach(y=y, sample_weight=weights, offset=offset, cv=labels)
        self.features = Features(np.empty((0, self.chunks.p)), self.chunks.names)
        dtypes = X.dtypes if self.chunks.names is not None else [X.dtype]
        self.dtype = FLOAT32 if all(each == FLOAT32 for each in dtypes) else FLOAT64
        self.assignment: FoldAssignment | None = None

    def survey(self, n_alphas: int, n_folds: int) -> None:
        """Make the first pass."""
        family, p = self.options.family, self.chunks.p
        is_wide = self.chunks.lengths is not None and sum(self.chunks.lengths) < p
        pays = p <= CHEAP_MOMENTS or not (
            n_alphas < 10 or self.chunks.is_sparse or is_wide
        )
        fits = 8 * n_folds * (p + 1) ** 2 <= MOMENTS_BUDGET
        with_moments = family.is_least_squares and pays and fits
        by_fold, classes, orders = self.chunks.reduce(
            partial(_survey.survey, family, self.assignment, with_moments),
            _survey.merge,
        )
        if not by_fold:
            raise ValueError("sample_weight must have a positive entry")
        self.by_fold = {label: by_fold[label] for label in _in_order(by_fold, "cv")}
        self.total = Statistics.total(list(self.by_fold.values()))
        if family.classes is not None:
            family = Logistic(_in_order(classes, "y"))
            family.classes = _labels.in_category_order(
                family.classes, list(map(list, orders)), "y"
            )
            self.options = self.options._replace(family=family)
        self._require_range(self.total)
        # A median over the folds, so that an outlier spoils only the fits that have it.
        centres = np.median([tally.centres for tally in by_fold.values()], axis=0)
        least = np.min([tally.statistics[2] for tally in by_fold.values()], axis=0)
        self.centres = np.where(np.abs(centres) > HEAVY_MEAN * least, centres, 0)
        self.centres[-1] *= family.is_least_squares

    def _require_range(self, tally: Statistics) -> None:
        sizes = np.abs([tally.centres, tally.statistics[2]])
        in_range = ((sizes[1] == 0) | (sizes[1] > 1e-120)) & (sizes < 1e120).all(axis=0)
        in_range &= (sizes.max(axis=0) == 0) | (sizes.max(axis=0) > 1e-120)
        for j in np.flatnonzero(~in_range)[:1].tolist():
            names = self.chunks.names
            if j < self.chunks.p:
                what = f"column {j if names is None else repr(names[j])} of X"
            else:
                what = "y"
            raise ValueError(f"{what} is too large or too small; rescale it")

    @contextmanager
    def working(self, fits: int) -> Iterator[Lockstep]:
        """Yield what engines ask for passes through, with a progress bar."""
        with team_of(1) as team, Progress(fits, self.options.progress) as progress:
            team.report = progress
            yield Lockstep(self._make_pass, team)

    def _make_pass(self, queries: list[Query]) -> list[Sums]:
        family = self.options.family
        answer = partial(_sums.answer, family, self.assignment, self.centres, queries)
        return self.chunks.reduce(answer, _sums.merge)

    def without(self, held_out: Any) -> Statistics:
        """Return the tally of the rows outside one fold."""
        if held_out is None:
            return self.total
        return Statistics.total([t for k, t in self.by_fold.items() if k != held_out])

    def engine(
        self, held_out: Any, lockstep: Lockstep, options: Options
    ) -> tuple[Engine, Design]:
        """Return an engine that is ready to solve without one fold, and its design."""
        family, tally = options.family, self.without(held_out)
        centred, curved = options.fit_intercept, not family.is_least_squares
        view = View(lockstep.ask, held_out, tally, self.centres, centred)
        design = SummedDesign(
            view,
            tally.statistics,
            tally.count,
            centred,
            curved,
            curved and self.chunks.p <= FEW_FEATURES,
            _setup.LEAST_BUDGET * 2,
            _setup.resolution(self.dtype, options.standardize),
        )
        products = None if tally.moments is None else tally.moments.install(design)
        make_family: Callable[..., Any] = partial(SummedLeastSquares, view)
        response = [tally.centres[-1] if centred else 0.0]
        if curved:
            make_family = partial(SummedNewton, family.loss, view)
            response = self._typical_row(tally)
        penalty = _setup.new_penalty(design, options)
        engine = Engine(
            make_family, penalty, lockstep.team, options.tol, options.max_iter, 1
        )
        engine.set_response(np.array(response), products)
        return engine, design

    def summary(self, tally: Statistics) -> tuple[Array, Array]:
        """Return a few weighted rows of y that have the null model of a tally."""
        classes = self.options.family.classes
        if classes is None:
            return tally.centres[None, -1:], np.ones(1)
        totals = [tally.classes[label] for label in classes.tolist()]
        return np.array([[0.0, 1.0]]), np.array(totals)

    def _typical_row(self, tally: Statistics) -> list[float]:
        """Return the response that `SummedNewton` takes, if it has a null model."""
        family, (y, weights) = self.options.family, self.summary(tally)
        family.require_fit(y, weights)
        offset = tally.offset / tally.weight
        if family.classes is None:
            offset = tally.log_exposure - np.log(tally.weight)
        largest_offset = 0.0 if self.options.offset is None else np.inf
        return [y[0] @ weights / weights.sum(), offset, largest_offset]

    def errors(
        self, validation: Validation, paths: dict[Any, list[Path]]
    ) -> list[Array]:
        """Return each fold's errors, from its moments or else from one more pass."""
        errors = {
            label: validation.errors_from_moments(own, moments)
            for label, own in paths.items()
            if (moments := self.by_fold[label].moments) is not None
        }
        unscored = {k: own for k, own in paths.items() if errors.get(k) is None}
        if unscored:
            # Workers need neither of these, and they may be collections.
            bare = validation.options._replace(sample_weight=None, offset=None)
            sent = Validation(bare, validation.scoring, validation.relax)
            sums = self.chunks.reduce(
                partial(_score, sent, self.assignment, unscored), _add
            )
            errors |= {k: sums[k] / self.by_fold[k].weight for k in unscored}
        return [np.asarray(errors[label]) for label in paths]


def _in_order(labels: Any, name: str) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        raise ValueError(f"{name} has labels of mixed types") from None


def _score(
    validation: Validation,
    assignment: FoldAssignment | None,
    paths: dict[Any, list[Path]],
    chunk: Chunk,
) -> dict[Any, Array]:
    """Return the weighted sum of each fold's errors in a chunk."""
    y = _rows.response_of(chunk, validation.options.family)
    weights, sums = _rows.weights_of(chunk), {}
    for label, rows in _rows.folds_of(chunk, assignment).items():
        own = np.zeros_like(weights)
        own[rows] = weights[rows]
        if label in paths and own.any():
            mean = validation.errors_on(paths[label], chunk.X.matrix, y, own, Team(1))
            sums[label] = own.sum() * mean
    return sums


def _add(parts: list[dict[Any, Array]]) -> dict[Any, Array]:
    labels = {label for part in parts for label in part}
    return {k: np.sum([part[k] for part in parts if k in part], axis=0) for k in labels}
