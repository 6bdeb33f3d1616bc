"""Whether arguments that are paired by position say that they belong together."""

from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _frames


def require_aligned(**named: Any) -> None:
    """Refuse arguments whose rows have the same labels in different orders.

    Labels and positions then pair the rows differently, and only the user knows which
    is meant. Unrelated labels say nothing, so those rows go by position.
    """
    indexes = {
        name: index
        for name, values in named.items()
        if (index := _index_of(values)) is not None
    }
    for (name, index), (other, others) in combinations(indexes.items(), 2):
        if (row := _first_reordered(index, others)) is not None:
            ours, theirs = (each[row : row + 1].tolist()[0] for each in (index, others))
            raise ValueError(
                f"{other} has the index labels of {name} in another order: row {row} "
                f"is {ours!r} in {name} and {theirs!r} in {other}. To pair rows by "
                f"label, align them, as in {other}.loc[{name}.index]; to pair them by "
                f"position, pass an array, as in {other}.to_numpy()"
            )


def in_memory(X: Any, **columns: Any) -> list[Any]:
    """Return the columns of an X in memory, with those that Dask holds computed."""
    if any(map(_arrays.is_lazy, columns.values())):
        from proxfast import distributed

        columns = distributed.collect(X, **columns)
    return list(columns.values())


def require_same_columns(labels: Any, owner: str, **named: Any) -> None:
    """Refuse frames whose columns are the owner's labels in another order."""
    wanted = [str(label) for label in labels]
    for name, values in named.items():
        if _frames.is_frame(values):
            require_same_order(wanted, _frames.column_names(values), owner, name)


def require_same_order(
    wanted: list[str], found: list[str], owner: str, name: str
) -> None:
    """Refuse labels that are the owner's in another order."""
    if found != wanted and Counter(found) == Counter(wanted):
        raise ValueError(
            f"{name} is labelled {found[:5]}, and {owner} has the same labels in "
            f"another order, {wanted[:5]}; align them, or pass {name} as an array"
        )


def _index_of(values: Any) -> Any:
    """Return the pandas index of the rows of a pandas or xarray object, or None."""
    if values is None or type(values) is np.ndarray or _arrays.is_lazy(values):
        return None
    if hasattr(type(values), "indexes") and values.ndim:
        return values.indexes.get(values.dims[0])
    return values.index if hasattr(type(values), "iloc") else None


def _first_reordered(index: Any, other: Any) -> int | None:
    """Return the first row at which two orders of the same labels differ, if any."""
    if (
        len(index) != len(other)
        or index.nlevels != other.nlevels
        or index.equals(other)
    ):
        return None
    both = index.to_flat_index().append(other.to_flat_index())
    codes, others = both.factorize(use_na_sentinel=False)[0].reshape(2, -1)
    same_labels = np.array_equal(np.bincount(codes), np.bincount(others))
    differ = codes != others
    return int(differ.argmax()) if same_labels and differ.any() else None
