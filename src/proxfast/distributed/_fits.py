"""Paths and cross-validations of an X that Dask holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from proxfast import _input, _labels
from proxfast._input import Array
from proxfast.distributed import _survey
from proxfast.distributed._data import ChunkedData, who
from proxfast.distributed._rows import Dealing
from proxfast.regression import _setup
from proxfast.regression._grid import Grid
from proxfast.regression._options import OptionArguments, Options
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._validation import Validation


def solve_path(
    X: Any, y: Any, grid: Grid, options: OptionArguments
) -> tuple[Path, Options]:
    """Return the path, and the checked options."""
    data = ChunkedData(X, y, options)
    data.survey(grid.size, 1)
    with data.working(grid.size) as lockstep:
        engine, design = data.engine(None, lockstep)
        alphas = grid.values(engine, design, data.options.l1_ratio)
        solved = _setup.solve_path(engine, alphas, data.options)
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
        data.dealing = Dealing(count, seed, data.options.family.classes is not None)
    elif not _input.is_lazy(cv):
        count = len(_labels.encode(cv, "cv").distinct)
    # Counting labels that Dask holds could cost a pass.
    data.survey(grid.size, count or 10)
    validation, labels = plan(data.options), list(data.tallies)
    if data.dealing and count and data.total.count < count:
        raise ValueError(
            f"cv={count} asks for more folds than the {data.total.count} rows"
        )
    if len(labels) < 2:
        raise ValueError("cv must give at least two folds a row of positive weight")

    with data.working(validation.count_fits(len(labels), grid.size)) as lockstep:
        whole, design = data.engine(None, lockstep)
        alphas = grid.values(whole, design, data.options.l1_ratio)

        def solve(label: Any) -> list[Path]:
            engine = whole if label is None else data.engine(label, lockstep)[0]
            return validation.paths(engine, alphas, data.features, who(label))

        # Engines that need no pass have no reason to wait for each other.
        width = data.chunks.n_threads if data.total.moments else len(labels) + 1
        paths, *others = lockstep.run(
            [partial(solve, k) for k in [None, *labels]], width
        )
        errors = data.errors(validation, dict(zip(labels, others, strict=True)))
    for path in paths:
        path.n_passes = data.chunks.n_passes
    gaps = [[path.gap for path in fold] for fold in others]
    shares = [data.tallies[label].weight for label in labels]
    return *validation.conclude(paths, gaps, errors, shares), data.options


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
    return _input.count(cv, "cv, unless fold labels,", minimum=2)
