"""Batches on Dask: blocks of problems go to the workers, and X once to each."""

import math
import sys
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from proxfast._batch import _solve
from proxfast._batch._choice import Choices, Search
from proxfast._batch._responses import alpha_of_each
from proxfast._batch._search import search_batch
from proxfast._batch._solve import SolvedBatch
from proxfast._engine._solved import Solved
from proxfast._inputs import _arrays, _frames, _labels, _rows, _sparse
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._matrix._table import as_matrix
from proxfast._options._options import (
    PER_ROW,
    OptionArguments,
    Options,
    check_options,
)
from proxfast._options._target import given_family
from proxfast._problem._baseline import Baseline
from proxfast._problem._delta import require_one_delta
from proxfast._runtime._threads import team_of, threads_allowed
from proxfast.distributed import _pairing
from proxfast.distributed._alignment import Alignment, stand_in
from proxfast.distributed._blocks import (
    as_declared,
    compute,
    is_frame,
    is_pandas,
    joined,
    partitions,
    row_blocks,
    unwrapped,
)
from proxfast.distributed._chunks import Chunk, Chunks
from proxfast.distributed._pairing import Side
from proxfast.families._classes import Classes

# The bytes of a shared X that every worker may be asked to hold.
LARGEST_SHARED = 1 << 30


def solve_batch(X: Any, Y: Any, alpha: Any, options: OptionArguments) -> SolvedBatch:
    """Return the fits of a batch whose X or Y is on Dask. `alpha` may be a `Search`."""
    search, alpha = (alpha, 0.0) if isinstance(alpha, Search) else (None, alpha)
    given: dict[str, Any] = {"X": X, "Y": Y}
    given |= {name: options.get(name) for name in PER_ROW}
    given |= {} if search is None else search.labels()
    sides = {
        name: unwrapped(values, name) if _arrays.is_lazy(values) else values
        for name, values in given.items()
        if values is not None
    }
    if X is None or Y is None:
        raise TypeError("X and Y must be arrays or frames, not None")
    stacked = np.ndim(sides["X"]) == 3
    # Of a Dask frame, only the columns' labels are at hand.
    heads: Any = {k: v._meta if is_frame(v) else v for k, v in given.items()}
    _solve.require_aligned_problems(heads["X"], heads["Y"], alpha, heads, stacked)
    if search is not None and not stacked:
        _rows.require_aligned(
            **{k: v for k, v in sides.items() if not _arrays.is_lazy(v)}
        )
    X, orders = sides["X"], _category_orders(sides["Y"])
    chunks = Chunks(X) if _arrays.is_lazy(X) and not stacked else None
    sides |= _paired(sides, chunks, stacked)
    Y = _lazy_array(sides["Y"], "Y")
    n_passes: int | None
    if stacked:
        if _arrays.is_lazy(X):
            schema, n_passes = Schema(X.shape[2]), 1
        else:
            first, X = _solve.check_matrices(X)
            schema, n_passes = first.schema, None
        X, axis = _lazy_array(X, "X"), 0
        X = X.rechunk((X.chunks[0] if X.numblocks[1:] == (1, 1) else "auto", -1, -1))
    else:
        (X, schema, n_passes), axis = _shared(X, chunks), 1
    if Y.ndim < 2 or Y.size == 0:
        raise ValueError(f"Y must be a matrix with entries, but has shape {Y.shape}")
    if stacked and len(Y) != len(X):
        raise ValueError(f"Y must have the {len(X)} problems of X, not shape {Y.shape}")
    require_one_delta(given_family(options))
    has_labels = isinstance(given_family(options), Classes) and Y.ndim == 2
    checked = check_options(options, _classes(Y) if has_labels else Y, schema, axes=2)
    checked = checked._replace(target=checked.target.in_order(orders))
    if _arrays.is_lazy(checked.strata):
        checked = checked._replace(strata=checked.strata.compute())
    alphas = alpha_of_each(alpha, Y.shape[axis])
    tasks = _tasks(X, Y, alphas, sides, axis, checked, search)
    parts = compute(tasks, checked.n_threads or threads_allowed())
    solved, baselines, chosen = zip(*parts, strict=True)
    baseline = baselines[0] and Baseline.joined(baselines)
    choices = None if search is None else Choices.joined(chosen)
    alphas = alphas if choices is None else choices.alphas
    return SolvedBatch(
        alphas, Solved.joined(solved), schema, checked, n_passes, baseline, choices
    )


def _tasks(
    X: Any,
    Y: Any,
    alphas: Array,
    sides: dict[str, Any],
    axis: int,
    checked: Options,
    search: Search | None,
) -> list[Any]:
    """Return the delayed solutions of each block of problems, along an axis of Y."""
    stacked = axis == 0
    n_threads = checked.n_threads or threads_allowed()
    sizes = X.chunks[0] if stacked else _block_sizes(Y, n_threads)
    own_shapes = {
        "sample_weight": Y.shape[:2],
        "exposure": Y.shape[:2],
        "offset": Y.shape[:2] + checked.target.outputs.shape,
    }
    per_block = {"Y": _split(Y, axis, sizes)}
    for name, own_shape in own_shapes.items():
        values = _lazy_array(sides[name], name) if name in sides else None
        if values is not None and values.shape == own_shape:
            per_block[name] = _split(values, axis, sizes)
        else:
            whole = None if values is None else _split(values, 0, values.shape[:1])[0]
            per_block[name] = [whole] * len(sizes)
    matrices = _split(X, 0, sizes) if stacked else [X] * len(sizes)
    sent = checked._replace(
        sample_weight=None, offset=None, exposure=None, n_threads=1, progress=False
    )
    solve = dask.delayed(_Solver(sent, search), traverse=False)
    return [
        solve(
            matrices[i],
            alphas[start:stop],
            start,
            **{name: blocks[i] for name, blocks in per_block.items()},
        )
        for i, (start, stop) in enumerate(pairwise([0, *accumulate(sizes)]))
        if stop > start
    ]


class _Solver:
    """Solves one block of problems, on one thread."""

    def __init__(self, options: Options, search: Search | None) -> None:
        self.options, self.search, self.__name__ = options, search, "proxfast-batch"

    def __call__(
        self, X: Any, alphas: Array, start: int, Y: Any, **own: Any
    ) -> tuple[Solved, Baseline | None, Choices | None]:
        try:
            with team_of(1):
                matrices = _solve.check_matrices(X)
                options = self.options._replace(**own)
                if self.search is None:
                    found = _solve.solve_batch(matrices, Y, alphas, options)
                else:
                    found = search_batch(matrices, Y, self.search, options)
                return found.solved, found.baseline, found.choices
        except ValueError as error:
            raise ValueError(f"in the block from problem {start}, {error}") from None


def _paired(
    sides: dict[str, Any], chunks: Chunks | None, stacked: bool
) -> dict[str, Any]:
    """Check that the rows pair, and return the Dask frames beside X as arrays."""
    frames = [name for name, values in sides.items() if is_frame(values)]
    if stacked or not frames:
        # The first axis of a stack counts problems, and has no index to compare.
        described = [
            Side.of(
                name, values, row_blocks(values) if _arrays.is_lazy(values) else None
            )
            for name, values in sides.items()
        ]
        _pairing.require_unshuffled(described)
        return {}
    first = frames[0]
    alignment = chunks if chunks and first == "X" else Alignment(first, sides[first])
    alignment.attach(
        **{
            name: values if name in frames else stand_in(values)
            for name, values in sides.items()
            if name != first
        }
    )
    lengths = alignment.settle()
    arrays = {}
    for name in set(frames) - {"X"}:
        meta = sides[name]._meta.to_numpy()
        blocks = alignment.tasks(partial(_side_as_array, name))
        arrays[name] = da.concatenate(
            [
                da.from_delayed(block, (length, *meta.shape[1:]), meta=meta)
                for block, length in zip(blocks, lengths, strict=True)
                if length or not any(lengths)
            ]
        )
    return arrays


def _side_as_array(name: str, _: int, sides: dict[str, Any]) -> Array:
    return _arrays.plain_array(sides[name], name)


def _category_orders(Y: Any) -> list[list[Any]]:
    """Return the categories of Y's columns, in each partition if Dask holds it."""
    if not is_frame(Y):
        return [] if _arrays.is_lazy(Y) else _frames.category_orders(Y)
    if not _frames.category_orders(Y._meta):
        return []
    found = dask.compute(*map(dask.delayed(_frames.category_orders), partitions(Y)))
    return [order for orders in found for order in orders]


def _lazy_array(values: Any, name: str) -> Any:
    """Return a Dask array of known shape."""
    if not _arrays.is_lazy(values):
        array = (
            sp.csc_matrix(_sparse.intact(values, name))
            if _arrays.is_sparse(values)
            else _arrays.plain_array(values, name)
        )
        return da.from_array(array, chunks=-1, name=False, asarray=False)
    if is_frame(values):
        return values.to_dask_array(lengths=True)
    if math.isnan(values.size):
        values = values.copy().compute_chunk_sizes()
    return as_declared(values, name)


def _split(values: Any, axis: int, sizes: tuple[int, ...]) -> list[Any]:
    """Return delayed blocks of these sizes along one axis, whole along the others."""
    chunks = [sizes if each == axis else -1 for each in range(values.ndim)]
    # Unoptimised, arrays that have one source still share its tasks.
    return list(values.rechunk(tuple(chunks)).to_delayed(optimize_graph=False).ravel())


def _client() -> Any:
    """Return the current Client, or None. Without its module there can be none."""
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


def _block_sizes(Y: Any, n_threads: int) -> tuple[int, ...]:
    """Return blocks of responses that fit in a chunk, and give every thread a few."""
    client = _client()
    threads = n_threads if client is None else sum(client.nthreads().values())
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    count = Y.shape[1]
    size = max(
        1, min(limit * count // (8 * Y.size), -(-count // (4 * max(threads, 1))))
    )
    if max(Y.chunks[1]) <= 2 * size:
        return tuple(Y.chunks[1])
    return tuple(min(size, count - start) for start in range(0, count, size))


def _classes(Y: Any) -> Array:
    """Return the distinct labels of all blocks, which must agree on them."""
    distinct = dask.delayed(_labels.classes_of)
    found = dask.compute(*(distinct(block, "Y") for block in Y.to_delayed().ravel()))
    return np.concatenate(found)


def _shared(X: Any, chunks: Chunks | None) -> tuple[Any, Schema, int | None]:
    """Return X as one piece for Dask to copy, its columns, and the passes."""
    if chunks is None:
        data, client = _solve.check_matrices(X)[0], _client()
        if client is None:
            piece = dask.delayed(data, traverse=False)
        else:
            piece = client.scatter([data], broadcast=True, hash=False)[0]
        return piece, data.schema, None
    size = math.inf
    if chunks.lengths is not None and not chunks.is_sparse:
        size = 8 * chunks.p * sum(chunks.lengths) if is_frame(X) else X.nbytes
    # For a frame that is only an upper bound.
    if size == math.inf or (size > LARGEST_SHARED and is_frame(X)):
        size = sum(compute(chunks.map(_bytes), chunks.n_threads))
        chunks.n_passes += 1
    if size > LARGEST_SHARED:
        raise ValueError(
            f"fit_batch would load X, of {size / 1e9:.1f} GB, whole on every worker; "
            "call fit for each response, or compute X first if that is what you want"
        )
    # Factors and sparse columns are joined as frames, and so are never expanded.
    as_frames = is_frame(X) and chunks.is_sparse
    piece = dask.delayed(_stacked)(chunks.map(partial(_matrix, as_frames)))
    return piece, chunks.schema, chunks.n_passes + 1


def _bytes(chunk: Chunk | None) -> int:
    return 0 if chunk is None else chunk.X.nbytes


def _matrix(as_frame: bool, chunk: Chunk | None) -> Any:
    if chunk is None:
        return None
    chunk.X.require_finite()
    return chunk.block if as_frame else chunk.X.data


def _stacked(matrices: list[Any]) -> Any:
    whole = joined([X for X in matrices if X is not None] or [np.empty((0, 0))], 0)
    return as_matrix(whole) if is_pandas(whole) else whole
