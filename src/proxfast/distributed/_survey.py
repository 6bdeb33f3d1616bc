"""The first pass: what each fold's rows add up to, in forms that merge exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _arrays, _frames, _labels
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import NonFiniteColumn
from proxfast._matrix._matrix import CHUNK, Matrix
from proxfast._matrix._moments import Moments
from proxfast._matrix._table import as_matrix
from proxfast._options._target import Target, outputs_of
from proxfast._problem._delta import weighted_median
from proxfast._runtime._team import Team
from proxfast.distributed import _rows
from proxfast.distributed._chunks import Chunk
from proxfast.distributed._rows import FoldAssignment
from proxfast.families._family import Family, RowLikelihood

MAX_FOLDS = 100
# The workspace of one chunk's designs, in bytes.
BUDGET = 64_000_000


@dataclass
class Statistics:
    """Of some rows that have weight. The last of the p + 1 columns is the response."""

    count: int
    weight: float
    columns: Array  # their shifts, means beyond those, and deviations
    moments: Moments | None
    classes: Counter[Any]  # the weight of each label
    offset: float  # the family's `typical_offset`
    level: float  # if the family `has_units`, a median of the chunks' medians of y

    @property
    def centres(self) -> Array:
        """The columns' means, rounded."""
        return np.asarray(self.columns[0] + self.columns[1])

    @classmethod
    def total(cls, parts: Sequence["Statistics"], family: Family) -> "Statistics":
        """Merge statistics without cancellation (Chan, Golub and LeVeque, 1979)."""
        weights = np.array([part.weight for part in parts])
        shares, shift = weights / weights.sum(), parts[0].columns[0]
        shifts, means, deviations = np.stack([part.columns for part in parts], 1)
        with np.errstate(all="ignore"):
            means = (shifts - shift) + means
            mean = shares @ means
            deviation = np.sqrt(shares @ (deviations**2 + (means - mean) ** 2))
        # A square that underflows must not pass for a constant column.
        apart = np.maximum(deviations, np.abs(means - mean)).max(axis=0)
        deviation = np.where(deviation > 0, deviation, apart)
        moments = None
        if parts[0].moments is not None:
            moments = Moments(len(shift) - 1)
            for part in parts:
                assert part.moments is not None
                moments.add(part.moments)
        classes: Counter[Any] = Counter()
        for part in parts:
            classes.update(part.classes)
        responses = np.array([part.centres[-1] for part in parts])
        offsets = np.array([part.offset for part in parts])
        return cls(
            sum(part.count for part in parts),
            weights.sum(),
            np.stack([shift, mean, deviation]),
            moments,
            classes,
            _typical_offset(family, responses, weights, offsets),
            _level(family, np.array([part.level for part in parts]), weights),
        )

    def __sizeof__(self) -> int:
        # Dask's workers judge their memory by this.
        return self.columns.nbytes + self.moments.__sizeof__()


def _typical_offset(family: Family, y: Array, weights: Array, offset: Array) -> float:
    if isinstance(family, RowLikelihood) and offset.any():
        return family.typical_offset(y, weights, offset)
    return 0.0


def _level(family: Family, y: Array, weights: Array) -> float:
    return weighted_median(y, weights) if family.has_units else 0.0


class Survey(NamedTuple):
    """What the first pass finds."""

    by_fold: dict[Any, Statistics]
    classes: set[Any]  # of all rows, with weight or not
    orders: set[tuple[Any, ...]]  # the chunks' categories, if y is categorical


def merge(family: Family, surveys: list[Survey]) -> Survey:
    """Return the survey of all the rows that these cover."""
    parts, classes, orders = zip(*surveys, strict=True)
    labels = set().union(*parts)
    require_few_folds(len(labels))
    by_fold = {
        label: Statistics.total([own[label] for own in parts if label in own], family)
        for label in labels
    }
    return Survey(by_fold, set().union(*classes), set().union(*orders))


def survey(
    target: Target, assignment: FoldAssignment | None, with_moments: bool, chunk: Chunk
) -> Survey:
    """Check a chunk, and return the statistics of its folds."""
    found, classes = Survey({}, set(), set()), []
    if not target.has_labels:
        y = _rows.response_of(chunk, target)[0]
    else:
        labels = _rows.class_labels(chunk)
        distinct, codes = _labels.encode(labels, "y")
        y, classes = codes.astype(float), distinct.tolist()
        # Three values are enough to show that all chunks hold proportions.
        found.classes.update(classes[:3])
        if len(distinct) > 2:
            has_trials = "sample_weight" in chunk.columns
            with _rows.located(chunk):  # It is refused, unless it is proportions.
                outputs_of(target.family, chunk.columns["y"], False, has_trials)
            y, classes = labels.astype(float), [0.0, 1.0]
        found.orders.update(map(tuple, _frames.category_orders(chunk.columns["y"])))
    weights, offsets = _rows.weights_of(chunk, target), _rows.offsets_of(chunk, target)
    chunk.X.require_finite(np.flatnonzero(weights == 0))
    folds = {
        label: weighted
        for label, rows in _rows.folds_of(chunk, assignment).items()
        if len(weighted := rows[weights[rows] > 0])
    }
    require_few_folds(len(folds))
    try:
        measured = _measure(chunk.X, y, weights, list(folds.values()), with_moments)
    except NonFiniteColumn as error:
        raise chunk.X.not_finite(error.args[0]) from None
    for (label, rows), (columns, moments) in zip(folds.items(), measured, strict=True):
        own, by_class = weights[rows], Counter[Any]()
        if classes:
            totals = [own @ (1 - y[rows]), own @ y[rows]][: len(classes)]
            by_class.update(dict(zip(classes, totals, strict=True)))
        typical = 0.0
        if offsets is not None:
            typical = _typical_offset(target.family, y[rows], own, offsets[0, rows])
        level = _level(target.family, y[rows], own)
        found.by_fold[label] = Statistics(
            len(rows), own.sum(), columns, moments, by_class, typical, level
        )
    return found


def require_few_folds(count: int) -> None:
    """Refuse more folds than a task should hold statistics and answers for."""
    if count > MAX_FOLDS:
        raise ValueError(f"cv may have at most {MAX_FOLDS} folds for a Dask X")


def _measure(
    X: Matrix, y: Array, weights: Array, folds: list[Array], with_moments: bool
) -> list[tuple[Array, Moments | None]]:
    team = Team(1)
    if not with_moments:
        parts = X, as_matrix(y[:, None])
        designs = (
            [A.design(weights, True, BUDGET, rows) for A in parts] for rows in folds
        )
        return [
            (np.hstack([Z.statistics(team) for Z in pair]), None) for pair in designs
        ]
    if X.has_moments and folds:
        moments = Moments.of(
            [X.design(weights, True, BUDGET, rows) for rows in folds], y, team
        )
    else:
        moments = [_moments_by_blocks(X, y, weights, rows) for rows in folds]
    with np.errstate(invalid="ignore"):
        statistics = [each.statistics() for each in moments]
    if not np.isfinite(statistics).all():
        X.require_finite()
    return list(zip(statistics, moments, strict=True))


def _moments_by_blocks(X: Matrix, y: Array, weights: Array, rows: Array) -> Moments:
    """Gather the moments from a few rows at a time, made dense."""
    p = X.shape[1]
    total, step = Moments(p), CHUNK // p
    for index, block in enumerate(X.blocks(rows, np.arange(p), step)):
        part = rows[index * step : (index + 1) * step]
        design = as_matrix(_arrays.dense(block)).design(weights[part], True, BUDGET)
        total.add(Moments.of([design], y[part], Team(1))[0])
    return total
