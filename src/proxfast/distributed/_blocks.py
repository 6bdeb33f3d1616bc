"""Dask collections as delayed blocks of rows, and those blocks in memory."""

import math
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._runtime._threads import team_of


def unwrapped(collection: Any, name: str) -> Any:
    """Return the Dask array or frame that a collection is or holds."""
    # Types are asked, since a delayed object has every attribute.
    collection = collection.data if hasattr(type(collection), "dims") else collection
    if not all(hasattr(type(collection), name) for name in ("ndim", "to_delayed")):
        kind = type(collection).__name__
        raise TypeError(f"{name} must be a Dask array or frame, not a {kind}")
    return collection


def labelled(values: Any) -> Any:
    """Return values, or for xarray their row labels, which Dask never holds."""
    if hasattr(type(values), "indexes") and values.ndim:
        return values[values.dims[0]]
    return values


def is_frame(collection: Any) -> bool:
    """Return whether this is a Dask frame or series."""
    return hasattr(type(collection), "map_partitions")


def is_pandas(values: Any) -> bool:
    """Return whether this is a frame or a series in memory, with an index."""
    return hasattr(type(values), "iloc") and not is_frame(values)


def is_sparse(block: Any) -> bool:
    """Return whether a block is of SciPy or of pydata sparse."""
    return _arrays.is_sparse(block) or hasattr(type(block), "to_scipy_sparse")


def known_lengths(collection: Any) -> Sequence[int] | None:
    """Return the rows in each block, if Dask knows them."""
    if is_frame(collection) or math.isnan(collection.shape[0]):
        return None
    return list(collection.chunks[0])


def partitions(frame: Any) -> list[Any]:
    """Return the delayed partitions of a frame or series."""
    # Dask's optimiser (as of 2026.11) fails on two selections from a `categorize()`.
    steps = {type(step).__name__ for step in frame.expr.walk()}
    return list(frame.to_delayed(optimize_graph="Categorize" not in steps))


def row_blocks(collection: Any) -> list[list[Any]]:
    """Return the delayed blocks, as a list of those side by side for each stretch."""
    if is_frame(collection):
        return [[block] for block in partitions(collection)]
    # Unoptimised, arrays that have one source still share its tasks.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(map(list, blocks.reshape(len(blocks), -1)))


def height(block: Any) -> int:
    """Return the rows in a block."""
    return int(np.shape(block)[0])


def rows_of(block: Any, rows: slice) -> Any:
    """Return some rows of a block, by position."""
    return block.iloc[rows] if is_pandas(block) else block[rows]


def joined(blocks: Sequence[Any], axis: int) -> Any:
    """Return dense, sparse or pandas blocks as one."""
    blocks = [_as_csc(block) if is_sparse(block) else block for block in blocks]
    if len(blocks) == 1:
        return blocks[0]
    if is_pandas(blocks[0]):
        from dask.dataframe.dispatch import concat  # which unites categories

        return concat(blocks, axis=axis)
    if any(map(_arrays.is_sparse, blocks)):
        stack: Any = sp.hstack if axis else sp.vstack
        return stack([sp.csc_array(block) for block in blocks], format="csc")
    masked = any(map(np.ma.is_masked, blocks))
    return (np.ma.concatenate if masked else np.concatenate)(blocks, axis=axis)


def _as_csc(block: Any) -> Any:
    return (block if _arrays.is_sparse(block) else block.to_scipy_sparse()).tocsc()


def require_size(found: Any, declared: Any, what: str, unit: str) -> None:
    """Refuse a block that is not as large as Dask said, or as it was before."""
    if found != declared:
        raise ValueError(
            f"{what} has {found} {unit} where {declared} were expected, so rows cannot "
            "be aligned. Either its chunks are declared wrongly (declare them as nan, "
            "or call compute_chunk_sizes), or it changed between passes (persist it)"
        )


def as_declared(array: Any, name: str) -> Any:
    """Return an array whose blocks check their shapes, as `rechunk` does not."""
    return array.map_blocks(_with_declared_shape, name, meta=array._meta)


def _with_declared_shape(block: Any, name: str, block_info: Any = None) -> Any:
    own = block_info[None]
    what = f"chunk {own['chunk-location']} of {name}"
    require_size(block.shape, own["chunk-shape"], what, "entries")
    return block


def with_columns(partition: Any, columns: Any, what: str) -> Any:
    """Return a partition with the columns that its frame declares, in their order."""
    found = partition.columns
    if found.equals(columns):
        return partition
    if found.is_unique and len(found) == len(columns) and set(found) == set(columns):
        return partition[columns]
    missing = [name for name in columns if name not in found]
    extra = [name for name in found if name not in columns]
    raise ValueError(
        f"{what} must have the {len(columns)} columns that its frame declares, but has "
        f"{len(found)}: it lacks {missing}, and adds {extra}"
    )


def compute(tasks: list[Any], n_threads: int) -> tuple[Any, ...]:
    """Run delayed tasks on the current scheduler, with BLAS held to one thread."""
    # threadpoolctl may ignore a limit that a local scheduler's own threads set.
    with team_of(1):
        return tuple(dask.compute(*tasks, num_workers=n_threads))
