"""The folds of a cross-validation, from any of the ways to ask for them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed, warn
from proxfast._inputs import _arrays, _labels, _limits, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._inputs._labels import Labels
from proxfast._problem import _groups


class Fold(NamedTuple):
    """Rows to score, and rows to fit, or None for all the others."""

    test: Array
    train: Array | None = None
    repeat: int = 0

    def can_train(self, weights: Array, n_weighted: int) -> bool:
        """Return whether any of the `n_weighted` rows with weight is left to fit."""
        if self.train is not None:
            return bool(weights[self.train].any())
        return bool(np.count_nonzero(weights[self.test]) < n_weighted)

    def training_weights(self, weights: Array) -> Array:
        """Return the weights with which this fold is fitted."""
        if self.train is not None:
            return np.asarray(weights * np.bincount(self.train, minlength=len(weights)))
        kept = weights.copy()
        kept[self.test] = 0
        return kept


class HeldOut(NamedTuple):
    """The weight and number of the rows that each fold scores, and of all rows."""

    weights: Array
    counts: Array
    total_weight: float
    total_count: int
    folds: Array | None = None  # of each row (in each repeat), if they are in memory

    @classmethod
    def of(cls, folds: list[Fold], weights: Array) -> "HeldOut":
        """Return the weights and counts of some folds in memory."""
        held = [weights[fold.test] for fold in folds]
        return cls(
            np.array([each.sum() for each in held]),
            np.array([np.count_nonzero(each) for each in held]),
            weights.sum(),
            int(np.count_nonzero(weights)),
        )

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


def make_folds(
    cv: Any,
    X: Any,
    y: Any,
    groups: Labels | None,
    weights: Array,
    labels: Array | None,
    random_state: Any,
    repeats: int = 1,
) -> list[Fold]:
    """Return the folds that have weight to score. None of them splits a group."""
    n, is_text = len(weights), isinstance(cv, str | bytes)
    if repeats > 1 and not is_text and (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            "repeats deals the rows anew each time, so it needs a count as cv, not "
            "fold labels, pairs or a splitter"
        )
    if hasattr(cv, "split") and not is_text:
        given = {} if groups is None else {"groups": groups.distinct[groups.codes]}
        try:
            pairs = list(cv.split(X, y, **given))
        except ValueError as error:
            raise ValueError(f"cv could not split the data: {error}") from None
        folds = _from_pairs(pairs, n)
    elif is_text or not np.iterable(cv):
        count = _scalars.count(cv, "cv, unless fold labels or a splitter,", minimum=2)
        _limits.require_memory(16 * n * repeats, "{} repeats of {} rows", repeats, n)
        rows, generator = np.flatnonzero(weights), np.random.default_rng(random_state)
        folds = [
            fold._replace(repeat=repeat)
            for repeat in range(repeats)
            for fold in _dealt(count, rows, groups, labels, generator)
        ]
    else:
        items: Any = cv if hasattr(cv, "__array__") else list(cv)
        first = items[0] if isinstance(items, list) and items else None
        is_pair = isinstance(first, tuple | list)
        for part in [part for pair in items for part in pair] if is_pair else [items]:
            _rows.require_aligned(X=X, y=y, cv=part)
        folds = _from_pairs(items, n) if is_pair else _from_labels(items, n)
    folds = [fold for fold in folds if weights[fold.test].any()]
    if not folds:
        raise ValueError("cv gives no fold with a row of positive weight to score")
    weighted = int(np.count_nonzero(weights))
    if not all(fold.can_train(weights, weighted) for fold in folds):
        raise ValueError("cv leaves a fold with no row of positive weight to fit")
    if groups is not None:
        for fold in folds:
            scored = fold.test[weights[fold.test] > 0]
            _groups.require_whole(groups, fold.training_weights(weights) > 0, scored)
    return folds


def _dealt(
    count: int,
    rows: Array,
    groups: Labels | None,
    labels: Array | None,
    random_state: Any,
) -> list[Fold]:
    """Return random folds of these rows, stratified by any labels."""
    if groups is not None:
        kinds = np.zeros_like(rows) if labels is None else labels[rows].astype(np.intp)
        codes = _groups.deal(groups.codes[rows], kinds, count, random_state)
        return [Fold(rows[part]) for part in rows_by_code(codes)]
    if count > len(rows):
        raise ValueError(f"cv={count} asks for more folds than the {len(rows)} rows")
    shuffled = np.random.default_rng(random_state).permutation(rows)
    parts = np.array_split(shuffled, count)
    if labels is not None:
        dealt = shuffled[np.argsort(labels[shuffled], kind="stable")]
        parts = [dealt[start::count] for start in range(count)]
    return [Fold(np.sort(part)) for part in parts]


def with_every_kind(
    folds: list[Fold],
    needed: Mapping[str, Array],
    weights: Array,
    groups: Labels | None,
) -> list[Fold]:
    """Return folds whose training sets each have a row of every kind that a fit needs.

    `needed` marks the rows of each kind. A training set that has none takes one, with
    the rest of its group, which its fold then does not score.
    """
    lacked, mended = set(), []
    codes = np.arange(len(weights)) if groups is None else groups.codes
    for fold in folds if needed else ():
        training = fold.training_weights(weights) > 0
        for kind, rows in needed.items():
            if not (training & rows).any():
                taken = (codes == codes[(weights * rows).argmax()]) & ~training
                train = fold.train
                if train is not None:
                    train = np.append(train, np.flatnonzero(taken))
                fold = Fold(fold.test[~taken[fold.test]], train, fold.repeat)
                training |= taken & (weights > 0)
                lacked.add(kind)
        if weights[fold.test].any():
            mended.append(fold)
    if not lacked:
        return folds
    kinds = listed(sorted(lacked))
    if not mended:
        raise ValueError(f"no fold has a row to score once it is fitted to {kinds}")
    what = "one such row" if groups is None else "the group of one such row"
    warn(
        f"the training set of a fold lacks {kinds}, so it took {what}, which is not "
        "scored"
    )
    return mended


def fold_of_each_row(
    folds: list[Fold], weights: Array, repeats: int = 1
) -> Array | None:
    """Return the fold that scores each row, or −1, with a first axis for any repeats.

    Return None if several folds of one repeat score a row.
    """
    found = np.full((repeats, len(weights)), -1)
    for index, fold in enumerate(folds):
        scored = fold.test[weights[fold.test] > 0]
        if (found[fold.repeat, scored] >= 0).any():
            return None
        found[fold.repeat, scored] = index
    return found if repeats > 1 else found[0]


def is_partition(folds: list[Fold], weights: Array) -> bool:
    """Return whether each fold is fitted to just the rows that the others score."""
    if any(fold.train is not None for fold in folds):
        return False
    scored = np.bincount(
        np.concatenate([f.test for f in folds]), minlength=len(weights)
    )
    return bool((scored[weights > 0] == 1).all())


def _from_labels(labels: Any, n: int) -> list[Fold]:
    distinct, codes = _labels.encode(labels, "cv")
    if codes.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"cv must have one fold label for each of the {n} rows of X, but has shape "
            f"{codes.shape}"
        )
    if len(distinct) < 2:
        raise ValueError("cv must have at least two distinct fold labels")
    return [Fold(rows) for rows in rows_by_code(codes.ravel())]


def rows_by_code(codes: Array) -> list[Array]:
    """Return the rows that have each code, from zero up."""
    ends = np.cumsum(np.bincount(codes))[:-1]
    # NumPy sorts narrow integers by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(len(ends))), kind="stable")
    return np.split(order, ends)


def _from_pairs(pairs: Any, n: int) -> list[Fold]:
    rows, folds = np.arange(n), []
    for pair in pairs:
        try:
            train, test = (rows[_arrays.plain_array(part, "cv")] for part in pair)
        except (IndexError, ValueError) as error:
            raise ValueError(
                f"cv must give (train, test) pairs of rows: {error}"
            ) from None
        uses = np.bincount(np.concatenate([train, test]), minlength=n)
        folds.append(Fold(test, None if (uses == 1).all() else train))
    return folds
