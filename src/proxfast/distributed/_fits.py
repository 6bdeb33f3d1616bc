"""Paths and cross-validations of an X that Dask holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from proxfast._errors import listed, warn
from proxfast._inputs import _arrays, _labels, _scalars
from proxfast._inputs._arrays import Array
from proxfast._problem import _setup
from proxfast._problem._grid import Grid
from proxfast._problem._options import OptionArguments, Options
from proxfast.distributed import _survey
from proxfast.distributed._data import ChunkedData
from proxfast.distributed._rows import FoldAssignment
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._validation import HeldOut, Validation


def solve_path(
    X: Any, y: Any, grid: Grid, options: OptionArguments
) -> tuple[Path, Options]:
    """Return the path, and the checked options."""
    data = ChunkedData(X, y, options)
    data.survey(grid.size, 1)
    with data.working(grid.size) as lockstep:
        engine, design = data.engine(None, lockstep, data.options)
        alphas = grid.values(engine, design, data.options.l1_ratio)
        solved = _setup.solve_path(engine, alphas, data.options, data.features)
    path = Path._from_engine(alphas, solved, data.features, data.options)
    path.n_passes = data.chunks.n_passes
    return path, data.options


def cross_validate(
    X: Any,
    y: Any,
    grid: Grid,
    cv: Any,
    random_state: Any,
    plan: Callable[[Options], Validation],
    options: OptionArguments,
) -> tuple[CrossValidation, Array, Options]:
    """Return the result, every gap, and the checked options."""
    count = _fold_count(cv)
    data = ChunkedData(X, y, options, None if count else cv)
    if plan(data.options).scoring == "auc":
        raise ValueError('scoring="auc" ranks all rows, so it cannot take a Dask X')
    if count:
        _survey.require_few_folds(count)
        seed = int(np.random.default_rng(random_state).integers(2**63))
        data.assignment = FoldAssignment(
            count, seed, data.options.family.classes is not None
        )
        data.chunks.order_matters = True
    elif not _arrays.is_lazy(cv):
        count = len(_labels.encode(cv, "cv").distinct)
    # Counting labels that Dask holds could cost a pass.
    data.survey(grid.size, count or 10)
    validation, labels = plan(data.options), list(data.by_fold)
    if data.assignment and count and data.total.count < count:
        raise ValueError(
            f"cv={count} asks for more folds than the {data.total.count} rows"
        )
    if len(labels) < 2:
        raise ValueError("cv must give at least two folds a row of positive weight")
    labels = _trainable(data, labels)

    with data.working(validation.count_fits(len(labels), grid.size)) as lockstep:
        whole, design = data.engine(None, lockstep, data.options)
        alphas = grid.values(whole, design, data.options.l1_ratio)

        def solve(label: Any) -> list[Path]:
            if label is None:
                return validation.paths(whole, alphas, data.features)
            return validation.fold_paths(
                lambda given: data.engine(label, lockstep, given)[0],
                alphas,
                data.features,
            )

        # Engines that need no pass have no reason to wait for each other.
        width = data.chunks.n_threads if data.total.moments else len(labels) + 1
        paths, *others = lockstep.run(
            [partial(solve, k) for k in [None, *labels]], width
        )
        errors = data.errors(validation, dict(zip(labels, others, strict=True)))
    for path in paths:
        path.n_passes = data.chunks.n_passes
    gaps = [[path.gap for path in fold] for fold in others]
    held_out = HeldOut(
        np.array([data.by_fold[label].weight for label in labels]),
        np.array([data.by_fold[label].count for label in labels]),
        data.total.weight,
        data.total.count,
    )
    result = validation.conclude(paths, gaps, errors, held_out, data.features)
    return *result, data.options


def _trainable(data: ChunkedData, labels: list[Any]) -> list[Any]:
    """Return the folds whose training sets have a null model.

    With one output, any other predicts the same at every alpha, and cannot choose one.
    """
    family = data.options.family
    family.require_fit(*data.summary(data.total))
    if family.is_least_squares:
        return labels
    lacked = {k: family.lacking(*data.summary(data.without(k))) for k in labels}
    kinds = listed(sorted(set().union(*lacked.values())))
    if all(lacked.values()):
        raise ValueError(f"every training set lacks one of {kinds}; use other folds")
    if kinds:
        warn(f"the training set of a fold lacks {kinds}, so that fold is left out")
    return [label for label in labels if not lacked[label]]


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
