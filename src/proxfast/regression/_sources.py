"""The one entry to the data, in memory or on Dask."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from proxfast._batch._choice import Search
from proxfast._batch._search import check_and_search
from proxfast._batch._solve import SolvedBatch, check_and_solve
from proxfast._inputs._arrays import Array, is_lazy
from proxfast._matrix._schema import Schema
from proxfast._options._abilities import DASK, require_built
from proxfast._options._options import PER_ROW, OptionArguments
from proxfast._problem._in_memory import InMemory
from proxfast._problem._source import Source

_PER_ROW = frozenset(PER_ROW)


def _distributed() -> ModuleType:
    """Import Dask's side only when it is needed, as Dask is an extra."""
    from proxfast import distributed

    return distributed


def source_for(
    X: Any,
    y: Any,
    options: OptionArguments,
    cv: Any = None,
    groups: Any = None,
    *,
    asked: Sequence[str] = (),
) -> Source:
    """Return the checked problem. Only a Dask X is fitted where it lies.

    `asked` names the traits of the call, beyond those of its options.
    """
    if is_lazy(X):
        require_built(options, [*asked, DASK])
        source: Source = _distributed().Chunked(X, y, options, cv, groups)
        return source
    if asked:
        require_built(options, asked)
    if type(y) is np.ndarray and cv is groups is None and _PER_ROW.isdisjoint(options):
        return InMemory(X, y, options, cv, groups)
    rows = y, cv, groups, *map(options.get, PER_ROW)
    if any(map(is_lazy, rows)):
        names = "y", "cv", "groups", *PER_ROW
        columns = _distributed().collect(X, **dict(zip(names, rows, strict=True)))
        y, cv, groups = map(columns.pop, names[:3])
        options = options | columns
    return InMemory(X, y, options, cv, groups)


def solve_batch(X: Any, Y: Any, alpha: Any, options: OptionArguments) -> SolvedBatch:
    """Return the fits of a batch, from Dask's workers if it holds X or Y.

    In place of `alpha`, a `Search` says how to choose each problem's.
    """
    solve: Any = check_and_search if isinstance(alpha, Search) else check_and_solve
    if is_lazy(X) or is_lazy(Y):
        solve = _distributed().solve_batch
    solved: SolvedBatch = solve(X, Y, alpha, options)
    return solved


def apply(
    method: Callable[..., Array], X: Any, fitted: Schema, **columns: Any
) -> Array:
    """Return method(X, **columns), which for a Dask X is a lazy array."""
    if is_lazy(X):
        lazy: Array = _distributed().predict(method, X, fitted, **columns)
        return lazy
    return method(X, **_collected(X, columns))


def gather(
    method: Callable[[Any], Array], X: Any, **columns: Any
) -> tuple[Array, dict[str, Any]]:
    """Return method(X), and the columns that go with its rows, all in memory."""
    if is_lazy(X):
        found: tuple[Array, dict[str, Any]] = _distributed().gather(method, X, columns)
        return found
    return method(X), _collected(X, columns)


def _collected(X: Any, columns: dict[str, Any]) -> dict[str, Any]:
    if any(map(is_lazy, columns.values())):
        columns = _distributed().collect(X, **columns)
    return columns
