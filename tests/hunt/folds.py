"""Random ways to ask for folds, each with the rows that it should mean."""

from typing import NamedTuple

import numpy as np
from sklearn import model_selection


class Folds(NamedTuple):
    kind: str
    arguments: dict
    # The training and the held-out rows that have weight.
    pairs: list
    # How many times over the held-out sets cover the rows, or 0 if they do not.
    repeats: int
    # Whether a training set lacked a class, an event or a positive count.
    lacked: bool


def draw_folds(dice, problem, form):
    n, count, seed = len(problem.y), dice.pick(2, 3, 5), int(dice.integers(100))
    rows, weighted, repeats = np.arange(n), problem.weights > 0, 1
    kind = dice.pick("count", "count", "labels", "labels", "splitter", "pairs")
    groups = rows
    if dice.chance(0.25):
        groups = dice.integers(dice.pick(count + 2, n // 3 + 2, n), size=n)
        if len(set(groups[weighted])) < count:
            return draw_folds(dice, problem, form)
        arguments, pairs = by_groups(dice, problem, kind, groups, count, seed)
        labels = dice.pick(groups, groups / 4 - 1, np.char.mod("p%05d", groups))
        arguments["groups"], kind = form.column(labels), f"{kind} of groups"
    elif kind == "count":
        if weighted.sum() <= 12 and dice.chance(0.3):
            count = int(weighted.sum())
        arguments = {"cv": count, "random_state": seed}
        tests = deal(problem, count, seed)
        pairs = [(np.setdiff1d(rows, test), test) for test in tests]
    elif kind == "labels":
        codes = dice.permutation(np.r_[:count, dice.integers(count, size=n - count)])
        labels = dice.pick(codes, 2.5 * codes - 4, np.array(list("abcde"))[codes])
        arguments = {"cv": form.column(labels)}
        pairs = [(rows[codes != k], rows[codes == k]) for k in range(count)]
    else:
        splitter, repeats = dice.pick(
            (model_selection.KFold(count), 1),
            (
                model_selection.RepeatedKFold(
                    n_splits=count, n_repeats=3, random_state=seed
                ),
                3,
            ),
            (
                model_selection.ShuffleSplit(
                    count - 1, test_size=0.3, train_size=0.6, random_state=seed
                ),
                0,
            ),
            (model_selection.TimeSeriesSplit(count), 0),
        )
        pairs = list(splitter.split(rows))
        arguments = {"cv": splitter if kind == "splitter" else pairs}
        kind = f"{kind} {type(splitter).__name__}"
    kept = [(a[weighted[a]], b[weighted[b]]) for a, b in pairs if weighted[b].any()]
    if not all(len(train) for train, _ in kept):
        return draw_folds(dice, problem, form)
    mended = [with_every_kind(problem, groups, *pair) for pair in kept]
    lacked = any(
        len(new[0]) > len(old[0]) for new, old in zip(mended, kept, strict=True)
    )
    if not (kept := [(train, test) for train, test in mended if len(test)]):
        return draw_folds(dice, problem, form)
    if repeats > 1 and (lacked or len(kept) < len(pairs)):
        repeats = 0
    return Folds(f"{len(kept)} folds by {kind}", arguments, kept, repeats, lacked)


def by_groups(dice, problem, kind, groups, count, seed):
    """Return the arguments and the pairs of folds that keep each group whole."""
    rows = np.arange(len(groups))
    if kind in ("splitter", "pairs"):
        splitter = model_selection.GroupKFold(count)
        pairs = list(splitter.split(rows, groups=groups))
        return {"cv": splitter if kind == "splitter" else pairs}, pairs
    if kind == "count":
        codes = deal_groups(problem, groups, count, seed)
        arguments = {"cv": count, "random_state": seed}
    else:
        ranks = np.unique(groups, return_inverse=True)[1]
        codes = dice.permutation(ranks.max() + 1)[ranks] % count
        arguments = {"cv": codes}
    return arguments, [(rows[codes != k], rows[codes == k]) for k in range(count)]


def deal_groups(problem, groups, count, seed):
    """Return the fold that a count gives each row, which a seed must keep fixed."""
    weighted, codes = problem.weights > 0, np.full(len(groups), -1)
    kinds = problem.y.reshape(len(groups), -1)[:, -1]
    kinds = kinds * (problem.has_classes or problem.family == "cox")
    order = np.random.default_rng(seed).permutation(np.unique(groups[weighted]))
    marks = [weighted & (kinds == kind) for kind in np.unique(kinds)]
    for alike in sorted(marks, key=np.sum):
        for group in order:
            if (codes[alike & (groups == group)] < 0).any():
                loads = [
                    ((codes[alike] == k).sum(), (codes[weighted] == k).sum())
                    for k in range(count)
                ]
                codes[groups == group] = loads.index(min(loads))
    return codes


def with_every_kind(problem, groups, train, test):
    """Give a training set the group of the heaviest row of each kind that it lacks."""
    y = problem.y.reshape(len(problem.y), -1)[:, -1]
    needs_some = "poisson", "negative_binomial", "tweedie", "cox"
    kinds = [y > 0] if problem.family in needs_some else []
    for kind in np.unique(y)[:, None] == y if problem.has_classes else kinds:
        if not kind[train].any():
            row = (problem.weights * kind).argmax()
            taken = np.flatnonzero((groups == groups[row]) & (problem.weights > 0))
            train, test = np.r_[train, taken], test[~np.isin(test, taken)]
    return train, test


def deal(problem, count, seed):
    """Return the held-out rows that a count gives, which a seed must keep fixed."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(problem.weights))
    if not (problem.has_classes or problem.family == "cox"):
        return np.array_split(rows, count)
    strata = problem.y if problem.has_classes else problem.y[:, -1]
    rows = np.array(sorted(rows, key=lambda row: strata[row]))
    return [rows[first::count] for first in range(count)]
