"""The first pass: what each fold's rows add up to, in forms that merge exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from proxfast._inputs import _arrays, _frames, _labels
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense import DenseDesign
from proxfast._matrix._design import Design, NonFiniteColumn
from proxfast._matrix._moments import Moments
from proxfast._matrix._sparse import SparseDesign
from proxfast._problem import _data
from proxfast._runtime._team import Team
from proxfast.distributed import _rows
from proxfast.distributed._chunks import Chunk
from proxfast.distributed._rows import FoldAssignment
from proxfast.families._families import Family, Logistic

MAX_FOLDS = 100
# The workspace of one chunk's designs, in bytes.
BUDGET = 64_000_000


@dataclass
class Statistics:
    """Some rows that have weight. The last of its p + 1 columns is the response."""

    count: int
    weight: float
    statistics: Array  # shifts, means beyond them, and deviations
    moments: Moments | None
    classes: Counter[Any]  # the weight of each label
    offset: float  # its weighted sum, of offsets clipped to where they matter
    log_exposure: float  # log Σ weight·exp(offset)

    @property
    def centres(self) -> Array:
        """The columns' means, rounded."""
        return np.asarray(self.statistics[0] + self.statistics[1])

    @classmethod
    def total(cls, parts: Sequence["Statistics"]) -> "Statistics":
        """Merge by_fold without cancellation (Chan, Golub and LeVeque, 1979)."""
        weights = np.array([part.weight for part in parts])
        shares, shift = weights / weights.sum(), parts[0].statistics[0]
        shifts, means, deviations = np.stack([part.statistics for part in parts], 1)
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
        return cls(
            sum(part.count for part in parts),
            weights.sum(),
            np.stack([shift, mean, deviation]),
            moments,
            classes,
            sum(part.offset for part in parts),
            np.logaddexp.reduce([part.log_exposure for part in parts]),
        )

    def __sizeof__(self) -> int:
        # Dask's workers judge their memory by this.
        return self.statistics.nbytes + self.moments.__sizeof__()


# The tally of each fold by its label; the classes of all rows, with weight or not; and
# the chunks' categories, if y is categorical.
Survey: TypeAlias = tuple[dict[Any, Statistics], set[Any], set[tuple[Any, ...]]]


def merge(surveys: list[Survey]) -> Survey:
    """Return the survey of all the rows that these cover."""
    parts, classes, orders = zip(*surveys, strict=True)
    labels = set().union(*parts)
    require_few_folds(len(labels))
    by_fold = {
        k: Statistics.total([own[k] for own in parts if k in own]) for k in labels
    }
    return by_fold, set().union(*classes), set().union(*orders)


def survey(
    family: Family, assignment: FoldAssignment | None, with_moments: bool, chunk: Chunk
) -> Survey:
    """Check a chunk, and tally its folds."""
    weights, classes = _rows.weights_of(chunk), np.empty(0)
    orders: set[tuple[Any, ...]] = set()
    chunk.X.require_finite(np.flatnonzero(weights == 0))
    if family.classes is None:
        y, *offset = _rows.response_of(chunk, family)
    else:
        classes, codes = _labels.encode(_rows.class_labels(chunk), "y")
        if len(classes) > 2:
            Logistic(classes)  # which says what is wrong
        y = codes.astype(float)
        orders = set(map(tuple, _frames.category_orders(chunk.columns["y"])))
        given = family.offsets(chunk.columns.get("offset"), len(y))
        offset = [np.zeros_like(y) if given is None else given[0]]
    folds = {
        label: weighted
        for label, rows in _rows.folds_of(chunk, assignment).items()
        if len(weighted := rows[weights[rows] > 0])
    }
    require_few_folds(len(folds))
    try:
        measured = _measure(chunk, y, weights, list(folds.values()), with_moments)
    except NonFiniteColumn as error:
        raise chunk.X.not_finite(error.args[0]) from None
    by_fold = {}
    for (label, rows), (statistics, moments) in zip(
        folds.items(), measured, strict=True
    ):
        own = weights[rows]
        tally = Statistics(len(rows), own.sum(), statistics, moments, Counter(), 0, 0)
        if len(classes):
            totals = np.bincount(y[rows].astype(int), own, len(classes))
            tally.classes.update(dict(zip(classes.tolist(), totals, strict=True)))
        if offset:
            shift = offset[0][rows]
            tally.offset = own @ shift.clip(-40, 40)
            tally.log_exposure = np.log(own @ np.exp(shift - shift.max())) + shift.max()
        by_fold[label] = tally
    return by_fold, set(classes.tolist()), orders


def require_few_folds(count: int) -> None:
    """Refuse more folds than a task should hold by_fold and answers for."""
    if count > MAX_FOLDS:
        raise ValueError(f"cv may have at most {MAX_FOLDS} folds for a Dask X")


def _measure(
    chunk: Chunk, y: Array, weights: Array, folds: list[Array], with_moments: bool
) -> list[tuple[Array, Moments | None]]:
    X, team = chunk.X.matrix, Team(1)
    if not with_moments:
        return [
            (
                np.hstack(
                    [
                        _design(A, weights, rows).statistics(team)
                        for A in (X, y[:, None])
                    ]
                ),
                None,
            )
            for rows in folds
        ]
    if _arrays.is_sparse(X):
        by_rows = X.tocsr()
        moments = [_sparse_moments(by_rows, y, weights, rows) for rows in folds]
    else:
        designs = [_design(X, weights, rows) for rows in folds]
        moments = Moments.of(designs, y, team) if designs else []
    with np.errstate(invalid="ignore"):
        statistics = [each.statistics() for each in moments]
    if not np.isfinite(statistics).all():
        chunk.X.require_finite()
    return list(zip(statistics, moments, strict=True))


def _design(X: Any, weights: Array, rows: Array) -> Design:
    if not _arrays.is_sparse(X):
        return DenseDesign(X, weights, rows, True, BUDGET)
    kept = np.zeros_like(weights)
    kept[rows] = weights[rows]
    return SparseDesign(X, kept, True, BUDGET)


def _sparse_moments(X: Any, y: Array, weights: Array, rows: Array) -> Moments:
    """Gather the moments from a few rows at a time, made dense."""
    total, step = Moments(X.shape[1]), _data.CHUNK // X.shape[1]
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        design = DenseDesign(X[part].toarray(), weights[part], None, True, BUDGET)
        total.add(Moments.of([design], y[part], Team(1))[0])
    return total
