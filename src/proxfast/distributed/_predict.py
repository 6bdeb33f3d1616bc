"""Lazy predictions for an X that Dask holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._runtime._threads import team_of
from proxfast.distributed import _blocks
from proxfast.distributed._alignment import chained
from proxfast.distributed._chunks import Chunks


def predict(
    method: Callable[..., Array], X: Any, fitted: Schema, **columns: Any
) -> Any:
    """Return a Dask array of what a prediction method gives for each chunk."""
    chunks = Chunks(X)
    chunks.attach(**columns)
    given = [name for name, values in columns.items() if values is not None]
    if given:
        chunks.settle()  # A lazy result has no second try.
    # One made-up row shows the result's form, and raises now if X does not fit.
    row = _made_up_row(chunks.leader, fitted)
    empty = method(row, **dict.fromkeys(given, np.zeros(1)))[:0]
    lengths: Any = chunks.lengths or [np.nan] * len(chunks)
    blocks = chunks.tasks(partial(_predict_chunk, method, empty))
    return da.concatenate(
        [
            da.from_delayed(block, (length, *empty.shape[1:]), meta=empty)
            for block, length in zip(blocks, lengths, strict=True)
        ]
    )


def _made_up_row(X: Any, fitted: Schema) -> Any:
    if not _blocks.is_frame(X):
        return np.zeros((1, X.shape[1]))
    levels = fitted.levels or {}
    cells = [levels.get(str(name), [0.0])[0] for name in X.columns]
    return type(X._meta)([cells], columns=X.columns)


def _predict_chunk(
    method: Callable[..., Array],
    empty: Array,
    number: int,
    sides: dict[str, Any],
) -> Array:
    """Predict a block as it is, so that its columns and levels go by name."""
    if _blocks.height(sides["X"]) == 0:
        return empty
    try:
        with team_of(1):
            return method(sides["X"], **_beside(sides))
    except ValueError as error:
        raise ValueError(f"chunk {number} of X cannot be predicted: {error}") from None


def _beside(sides: dict[str, Any]) -> dict[str, Array]:
    # The rows are paired already, by rules that know more than one chunk's index.
    return {
        name: _arrays.plain_array(sides[name], name) for name in sides.keys() - {"X"}
    }


def gather(
    method: Callable[[Any], Array], X: Any, columns: dict[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """Return what a method gives for all the rows, and their columns, in one pass."""
    chunks = Chunks(X)
    chunks.attach(**columns)
    parts = chunks.run(partial(_gather_chunk, method), chained)
    if not parts:
        raise ValueError("X must not be empty, but has no rows")
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return found.pop("X"), columns | found


def _gather_chunk(
    method: Callable[[Any], Array], number: int, sides: dict[str, Any]
) -> list[dict[str, Array]]:
    if _blocks.height(sides["X"]) == 0:
        return []
    eta = _predict_chunk(method, np.empty(0), number, {"X": sides["X"]})
    return [_beside(sides) | {"X": eta}]
