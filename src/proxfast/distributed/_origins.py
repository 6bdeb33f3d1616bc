"""What a collection's graph tells of the order of its rows.

A shuffle (in a merge, sort, `set_index` or `groupby`) leaves each partition's rows in
the order in which they arrived, which differs each time that it runs. Dask has no
public record of this, so it is read from the names of the tasks.
"""

import re
from typing import Any

import dask

from proxfast.distributed._blocks import is_frame, is_pandas

# The tasks of Dask's shuffles and joins. A shuffle on disk has the same name in every
# run, but its store, "zpartd", has not.
SHUFFLE = re.compile(
    r"(zpartd|(simple|task|p2p)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]{32}$"
)
# Persisting drops the graph. The name is left, which lists the last steps in order.
READER = re.compile(r"read(_|-|parquet)|from(pandas|array|delayed)-")
ABRIDGED = re.compile(r"-fused-(?!parq-)\w+-[0-9a-f]{32}$")
FRAME_AS_ARRAY = re.compile(r"(.*-)?values-[0-9a-f]{32}$")


def unrepeatable_steps(blocks: list[list[Any]]) -> frozenset[str]:
    """Return the shuffles behind delayed blocks, and stored data that may hide one.

    Collections with the same such steps have their rows in the same order, if they are
    computed at once.
    """
    graph = blocks[0][0].__dask_graph__()
    tasks = {key[0]: task for key, task in graph.items() if isinstance(key, tuple)}
    return frozenset(
        name
        for name, task in tasks.items()
        if isinstance(name, str) and (SHUFFLE.match(name) or _hides_order(name, task))
    )


def _hides_order(name: str, task: Any) -> bool:
    """Return whether a task is a persisted part of a frame, and not just as read."""
    if _is_only_read(name):
        return False
    kind = type(task)
    if kind.__name__ == "Future":
        task.exception()  # Its type is known once it has finished.
        kind = task.type
    if hasattr(kind, "iloc"):
        return True
    return hasattr(kind, "__array_function__") and bool(FRAME_AS_ARRAY.match(name))


def _is_only_read(name: str) -> bool:
    """Return whether a name shows that rows are still in the order of their files."""
    # A small table can be read in the very task that merges it with shuffled rows. A
    # long list of steps is abridged, and would hide that. Text files are safe from
    # it, since Dask converts their strings in a step that is then the first.
    is_text = name.startswith("read-") and (
        dask.config.get("dataframe.convert-string") is not False
    )
    may_hide = bool(ABRIDGED.search(name)) and not is_text
    return bool(READER.match(name)) and "merge" not in name and not may_hide


def was_sorted(collection: Any) -> bool:
    """Return whether `from_pandas` moved the rows of a frame, to sort its index."""
    if not is_frame(collection):
        return False
    from dask.dataframe.dask_expr.io import FromPandas

    sources = collection.expr.find_operations(FromPandas)
    return any(source.frame is not source.operand("frame") for source in sources)


def comes_from_pandas(blocks: list[list[Any]]) -> bool:
    """Return whether `from_pandas` is behind some delayed blocks."""
    keys = blocks[0][0].__dask_graph__()
    return any(str(key[0]).startswith("frompandas") for key in keys)


def share_partitions(frame: Any, other: Any) -> bool:
    """Return whether two frames are made, partition by partition, from one."""
    if not (is_frame(frame) and is_frame(other)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return frame.npartitions == other.npartitions and bool(
        are_co_aligned(frame.expr, other.expr)
    )


def stored_column(frame: Any, series: Any) -> Any:
    """Return the column that a series is named after, in a frame's persisted table."""
    if not (is_frame(frame) and is_pandas(series) and series.ndim == 1):
        return None
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr.io import FromGraph

    for table in map(new_collection, frame.expr.find_operations(FromGraph)):
        has_it = table.ndim == 2 and series.name in table.columns
        if has_it and share_partitions(frame, table):
            return table[series.name]
    return None
