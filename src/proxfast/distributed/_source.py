"""A problem whose rows Dask holds: its survey, and engines that work from passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from proxfast._errors import listed, warn
from proxfast._inputs import _arrays, _labels, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix import _matrix
from proxfast._matrix._design import HEAVY_MEAN
from proxfast._options._options import (
    OptionArguments,
    Options,
    check_options,
)
from proxfast._options._target import Target, given_family, outputs_of
from proxfast._problem._delta import require_one_delta
from proxfast._problem._problem import Engines
from proxfast._problem._source import (
    PLAIN,
    Demands,
    EngineSolver,
    Folds,
    Solver,
    Source,
)
from proxfast._runtime._progress import Progress
from proxfast._runtime._threads import team_of
from proxfast.distributed import _sums, _survey
from proxfast.distributed._chunks import Chunks
from proxfast.distributed._folds import ChunkedFolds
from proxfast.distributed._lockstep import Lockstep
from proxfast.distributed._rows import FoldAssignment
from proxfast.distributed._summed import SummedDesign, SummedLeastSquares, SummedNewton
from proxfast.distributed._sums import Query, Sums
from proxfast.distributed._survey import Statistics
from proxfast.distributed._view import FEW_FEATURES, View
from proxfast.families._family import RowLikelihood

T = TypeVar("T")

# The bytes that the moments of one chunk's folds may take.
MOMENTS_BUDGET = 64_000_000
# Beyond this many features, moments cost more than the passes of a lone fit, or than
# those over a sparse X.
CHEAP_MOMENTS = 512


class Chunked(Source):
    """A checked problem, and after `survey`, what its folds add up to."""

    def __init__(
        self, X: Any, y: Any, options: OptionArguments, cv: Any, groups: Any
    ) -> None:
        require_one_delta(given_family(options))
        if y is None:
            raise TypeError("y must have an entry for each row of X, not be None")
        self.cv, self.n_folds = cv, None if cv is None else _fold_count(cv)
        self.has_groups = groups is not None
        if self.has_groups and not self.n_folds:
            raise ValueError(
                "for a Dask X, groups needs a count as cv; checking fold labels "
                "against them would list every group in memory"
            )
        self.chunks = Chunks(X)
        self.schema = self.chunks.schema
        self.options = checked = check_options(options, _form_of(y), self.schema)
        self.chunks.n_threads = checked.n_threads or self.chunks.n_threads
        self.chunks.attach(
            y=y,
            **checked.per_row(),
            cv=None if self.n_folds else cv,
            groups=groups,
        )
        self.assignment: FoldAssignment | None = None

    @property
    def n_passes(self) -> int:
        return self.chunks.n_passes

    def absent_levels(self) -> Array:
        return self.chunks.absent_levels()

    def run(self, job: Callable[[Solver], T], n_alphas: int) -> T:
        self.survey(n_alphas, 1)
        with self.working(n_alphas) as lockstep:
            return job(self.solver(lockstep, None, self.options))

    @contextmanager
    def folds(
        self,
        random_state: Any,
        scoring: str,
        n_alphas: int,
        n_paths: int,
        demands: Demands = PLAIN,
    ) -> Iterator[Folds]:
        if count := self.n_folds:
            _survey.require_few_folds(count)
            seed = int(np.random.default_rng(random_state).integers(2**63))
            by_class = self.options.target.has_labels
            self.assignment = FoldAssignment(count, seed, by_class)
            self.chunks.order_matters = not self.has_groups
        elif not _arrays.is_lazy(self.cv):
            count = len(_labels.encode(self.cv, "cv").distinct)
        # Counting labels that Dask holds could cost a pass.
        self.survey(n_alphas, count or 10)
        if self.n_folds and self.total.count < self.n_folds:
            raise ValueError(
                f"cv={count} asks for more folds than the {self.total.count} rows"
            )
        if len(self.by_fold) < 2:
            raise ValueError("cv must give at least two folds a row of positive weight")
        if self.has_groups and count and len(self.by_fold) < count:
            warn(
                f"the groups fell into only {len(self.by_fold)} of the {count} folds; "
                "for so few groups, pass their labels as cv"
            )
        by_fold = {label: self.by_fold[label] for label in self._trainable()}
        with self.working(demands.fits(len(by_fold), n_alphas * n_paths)) as lockstep:
            solver = partial(self.solver, lockstep)
            yield ChunkedFolds(
                self.chunks, self.assignment, by_fold, self.total, lockstep, solver
            )

    def survey(self, n_alphas: int, n_folds: int) -> None:
        """Make the first pass."""
        target, p = self.options.target, self.chunks.p
        is_wide = self.chunks.lengths is not None and sum(self.chunks.lengths) < p
        pays = p <= CHEAP_MOMENTS or not (
            n_alphas < 10 or self.chunks.is_sparse or is_wide
        )
        fits = 8 * n_folds * (p + 1) ** 2 <= MOMENTS_BUDGET
        with_moments = target.has_moments and pays and fits
        by_fold, classes, orders = self.chunks.reduce(
            partial(_survey.survey, target, self.assignment, with_moments),
            partial(_survey.merge, target.family),
        )
        if not by_fold:
            raise ValueError("sample_weight must have a positive entry")
        self.by_fold = {label: by_fold[label] for label in _in_order(by_fold, "cv")}
        self.total = Statistics.total(list(self.by_fold.values()), target.family)
        if classes:
            family, labels = target.family, _in_order(classes, "y")
            if orders:
                outputs = family.outputs(labels, False)
            else:
                weighted = self.options.sample_weight is not None
                outputs = outputs_of(family, labels, False, weighted)
            target = Target(target.family, outputs).in_order(list(map(list, orders)))
            self.options = self.options._replace(target=target)
        self._require_range()
        target.require_fit(*self._null_rows(self.total))
        # A median over the folds, so that an outlier spoils only the fits that have it.
        centres = np.median([each.centres for each in by_fold.values()], axis=0)
        least = np.min([each.columns[2] for each in by_fold.values()], axis=0)
        self.centres = np.where(np.abs(centres) > HEAVY_MEAN * least, centres, 0)
        if not target.has_moments:
            self.centres[-1] = self.total.level

    def _require_range(self) -> None:
        sizes = np.abs([self.total.centres, self.total.columns[2]])
        in_range = ((sizes[1] == 0) | (sizes[1] > 1e-120)) & (sizes < 1e120).all(axis=0)
        in_range &= (sizes.max(axis=0) == 0) | (sizes.max(axis=0) > 1e-120)
        if not in_range.all():
            j = int(in_range.argmin())
            what = (
                f"column {self.schema.listed([j])} of X" if j < self.chunks.p else "y"
            )
            raise ValueError(f"{what} is too large or too small; rescale it")

    def _trainable(self) -> list[Any]:
        """Return the folds whose training sets have a null model.

        Any other fold would predict the same at every alpha, so could not choose one.
        """
        target = self.options.target
        if target.is_quadratic:
            return list(self.by_fold)
        lacked = {
            k: target.lacking(*self._null_rows(self._without(k))) for k in self.by_fold
        }
        kinds = listed(sorted(set().union(*lacked.values())))
        if all(lacked.values()):
            raise ValueError(
                f"every training set lacks one of {kinds}; use other folds"
            )
        if kinds:
            warn(f"the training set of a fold lacks {kinds}, so that fold is left out")
        return [label for label, missing in lacked.items() if not missing]

    def _without(self, held_out: Any) -> Statistics:
        """Return the statistics of the rows outside one fold."""
        if held_out is None:
            return self.total
        others = [each for label, each in self.by_fold.items() if label != held_out]
        return Statistics.total(others, self.options.target.family)

    def _null_rows(self, statistics: Statistics) -> tuple[Array, Array]:
        """Return an encoded y of a few rows, and weights, with these rows' mean."""
        target = self.options.target
        classes = target.outputs.classes
        if classes is None or target.has_counts:
            return statistics.centres[None, -1:], np.ones(1)
        if target.outputs.grouped:
            shares, weights = np.array(list(statistics.classes.items())).T
            return shares[None], weights
        totals = [statistics.classes[label] for label in classes.tolist()]
        return np.array([[0.0, 1.0]]), np.array(totals)

    @contextmanager
    def working(self, fits: int) -> Iterator[Lockstep]:
        """Yield the `Lockstep` that makes the engines' passes, with a progress bar."""
        with team_of(1) as team, Progress(fits, self.options.progress) as progress:
            team.report = progress
            yield Lockstep(self._make_pass, team)

    def _make_pass(self, queries: list[Query]) -> list[Sums]:
        target = self.options.target
        answer = partial(_sums.answer, target, self.assignment, self.centres, queries)
        return self.chunks.reduce(answer, _sums.merge)

    def solver(self, lockstep: Lockstep, held_out: Any, options: Options) -> Solver:
        """Return a solver for the rows outside one fold."""
        (family, outputs), statistics = options.target, self._without(held_out)
        centred, curved = options.fit_intercept, not options.target.is_quadratic
        view = View(lockstep.ask, held_out, statistics, self.centres, centred)
        design = SummedDesign(
            view,
            statistics.columns,
            statistics.count,
            centred,
            curved,
            curved and self.chunks.p <= FEW_FEATURES,
            _matrix.LEAST_BUDGET * 2,
            self.schema.resolution(options.standardize),
        )
        moments = statistics.moments
        products = None if moments is None else moments.install(design)
        datafit: Callable[..., Any] = partial(SummedLeastSquares, view)
        response = list(statistics.columns[:2, -1] * centred)
        if isinstance(family, RowLikelihood):
            datafit = partial(SummedNewton, partial(family.loss, outputs), view)
            (y,), weights = self._null_rows(statistics)
            mean = np.average(y, weights=weights)
            largest_offset = np.inf if options.has_offset else 0.0
            response = [mean, statistics.offset, largest_offset, 0.0]
            if family.has_units:
                response = [0.0, 0.0, 0.0, statistics.level * centred]
        engine = Engines(design, options, datafit).new(lockstep.team)
        engine.set_response(np.array(response), products)
        return EngineSolver(lambda: engine, design, options)


def _form_of(y: Any) -> Any:
    """Return a table as it is, or made-up labels, until the survey finds them."""
    shape = y.shape if hasattr(y, "shape") else _arrays.plain_array(y, "y").shape
    return y if len(shape) == 2 and shape[1] > 1 else [0, 1]


def _in_order(labels: Any, name: str) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        raise ValueError(f"{name} has labels of mixed types") from None


def _fold_count(cv: Any) -> int | None:
    """Return how many folds to deal, or None if cv holds labels."""
    if hasattr(cv, "shape") and cv.ndim:
        return None
    if isinstance(cv, list | tuple) and not isinstance(next(iter(cv), 0), list | tuple):
        return None
    if not isinstance(cv, str | bytes) and (np.iterable(cv) or hasattr(cv, "split")):
        raise TypeError(
            "for a Dask X, cv must be a count or a fold label for each row; a splitter "
            "or pairs would list every row in memory"
        )
    return _scalars.count(cv, "cv, unless fold labels,", minimum=2)
