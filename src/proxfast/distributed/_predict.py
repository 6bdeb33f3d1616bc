"""Lazy predictions for an X that Dask holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from proxfast._inputs._arrays import Array
from proxfast.distributed._chunks import Chunk, Chunks


def predict(method: Callable[[Any, Any], Array], X: Any, offset: Any) -> Any:
    """Return a Dask array of what a prediction method gives for each chunk."""
    chunks = Chunks(X)
    chunks.attach(offset=offset)
    if offset is not None:
        chunks.settle()  # A lazy result has no second try.
    # One made-up row shows the result's form, and raises now if X does not fit.
    row = np.zeros((1, chunks.p))
    if chunks.schema.names is not None:
        row = type(X._meta)(row, columns=X.columns)
    empty = method(row, None if offset is None else np.zeros(1))[:0]
    lengths: Any = chunks.lengths or [np.nan] * len(chunks)
    blocks = chunks.map(partial(_predict_chunk, method, empty))
    return da.concatenate(
        [
            da.from_delayed(block, (length, *empty.shape[1:]), meta=empty)
            for block, length in zip(blocks, lengths, strict=True)
        ]
    )


def _predict_chunk(
    method: Callable[[Any, Any], Array], empty: Array, chunk: Chunk | None
) -> Array:
    if chunk is None:
        return empty
    chunk.X.require_finite()
    return method(chunk.X.data, chunk.columns.get("offset"))
