"""The gate for everything that has a row: its order, its length and its values."""

from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _frames
from proxfast._inputs._arrays import FLOAT64, Array


def per_row(values: Any, name: str, n: int) -> Array:
    """Return a finite float64 vector with an entry for each of n rows."""
    vector = _arrays.real_array(values, name)
    if vector.shape != (n,):
        if vector.shape != (n, 1):
            raise ValueError(
                f"{name} must have one entry for each of the {n} rows of X, but has "
                f"shape {vector.shape}"
            )
        vector = vector[:, 0]
    vector = _arrays.contiguous(vector, FLOAT64)
    _arrays.require_finite(vector, name)
    return vector


def offsets(values: Any, n: int, output_shape: tuple[int, ...]) -> Array:
    """Return offsets as outputs × n, or 1 × n if all outputs share them."""
    values = _arrays.real_array(values, "offset")
    if not output_shape or values.ndim < 2:
        return per_row(values, "offset", n)[None]
    table = _arrays.float_array(values, "offset", FLOAT64)
    if table.shape != (n, *output_shape):
        raise ValueError(
            f"offset must have shape {n, *output_shape}, not {table.shape}"
        )
    return table.T


def weights(values: Any, n: int, name: str = "sample_weight") -> Array:
    """Return sample weights, scaled so that the largest is one."""
    vector = per_row(values, name, n)
    _arrays.non_negative_array(vector, name)
    if not vector.any():
        raise ValueError(f"{name} must have a positive entry")
    scaled: Array = vector / vector.max()
    # A row this light cannot be seen in float64, and its square root would underflow.
    scaled[scaled < 1e-200] = 0
    return scaled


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
            labels = name if name.endswith(".columns") else f"{name}.index"
            by_label = f"align them, as in {other}.loc[{labels}]"
            if not index.is_unique:
                by_label = "first make the labels unique"
            raise ValueError(
                f"{other} has the index labels of {name} in another order: row {row} "
                f"is {ours!r} in {name} and {theirs!r} in {other}. To pair rows by "
                f"label, {by_label}; to pair them by position, pass an array, as in "
                f"{other}.to_numpy()"
            )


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
    return values.index if hasattr(values.__class__, "iloc") else None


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
