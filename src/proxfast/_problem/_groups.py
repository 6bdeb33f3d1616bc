"""Groups of rows, such as a patient's, that cross-validation keeps together."""

import heapq
from typing import Any

import numpy as np

from proxfast._inputs import _labels
from proxfast._inputs._arrays import Array
from proxfast._inputs._labels import Labels


def read(groups: Any, n: int) -> Labels:
    """Return the group of each of n rows."""
    _labels.refuse_column_name(groups, "groups")
    distinct, codes = _labels.encode(groups, "groups")
    if codes.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"groups must have one label for each of the {n} rows of X, but has shape "
            f"{codes.shape}. To penalise columns together, use feature_groups"
        )
    return Labels(distinct, codes.ravel())


def deal(groups: Array, kinds: Array, count: int, random_state: Any) -> Array:
    """Return each row's fold, from the codes of its group and of its class or event.

    A group is dealt for the rarest kind of row that it has, and rare kinds go first. In
    a random order, each joins the fold with the fewest such rows, and then of all rows.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if count > len(sizes):
        raise ValueError(f"cv={count} asks for more folds than the {len(sizes)} groups")
    order = np.random.default_rng(random_state).permutation(len(sizes))
    folds = np.full(len(sizes), -1)
    for kind in np.argsort(np.bincount(kinds), kind="stable"):
        held = np.bincount(groups[kinds == kind], minlength=len(sizes))
        loads = (np.bincount(folds + 1, each, count + 1)[1:] for each in (held, sizes))
        heap = sorted(
            zip(*(each.tolist() for each in loads), range(count), strict=True)
        )
        turn, chosen = order[(held[order] > 0) & (folds[order] < 0)], []
        for own, size in zip(held[turn].tolist(), sizes[turn].tolist(), strict=True):
            alike, total, fold = heap[0]
            heapq.heapreplace(heap, (alike + own, total + size, fold))
            chosen.append(fold)
        folds[turn] = chosen
    return np.asarray(folds[groups])


def require_whole(groups: Labels, training: Array, test: Array) -> None:
    """Refuse a fold that scores a group to which it is fitted. Both pick rows."""
    is_fitted = np.zeros(len(groups.distinct), bool)
    is_fitted[groups.codes[training]] = True
    for row in test[is_fitted[groups.codes[test]]][:1]:
        label = groups.distinct.tolist()[groups.codes[row]]
        raise ValueError(
            f"cv splits the group {label!r}: a fold scores its row {row}, and is "
            "fitted to it too. Give cv a count, or a splitter such as GroupKFold"
        )
