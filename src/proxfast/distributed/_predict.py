"""Lazy predictions for an X that Dask holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array, plain_array
from proxfast._matrix._schema import Schema
from proxfast._runtime._threads import team_of
from proxfast.distributed import _blocks
from proxfast.distributed._chunks import Chunks


def predict(
    method: Callable[[Any, Any], Array], X: Any, offset: Any, fitted: Schema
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
    method: Callable[[Any, Any], Array],
    empty: Array,
    number: int,
    sides: dict[str, Any],
) -> Array:
    """Predict a block as it is, so that its columns and levels go by name."""
    if _blocks.height(sides["X"]) == 0:
        return empty
    # The rows are paired already, by rules that know more than one chunk's index.
    offset = sides.get("offset")
    offset = None if offset is None else _arrays.plain_array(offset, "offset")
    try:
        with team_of(1):
            return method(sides["X"], offset)
    except ValueError as error:
        raise ValueError(f"chunk {number} of X cannot be predicted: {error}") from None


def gather(
    method: Callable[[Any], Array], X: Any, columns: dict[str, Any]
) -> tuple[Array, dict[str, Any]]:
    """Return what a method gives for all the rows, and their columns, in one pass."""
    chunks = Chunks(X)
    chunks.attach(**columns)
    found = chunks.reduce(partial(_gather_chunk, method), _concatenated)
    return found.pop("X"), columns | found


def _gather_chunk(method: Callable[[Any], Array], chunk: Chunk) -> dict[str, Array]:
    columns = {name: plain_array(block, name) for name, block in chunk.columns.items()}
    return columns | {"X": method(chunk.X.data)}


def _concatenated(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
