"""Categorical and text columns, as one integer code for each row."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _frames
from proxfast._inputs._arrays import Array

# Text with no more distinct values than this is never taken for identifiers.
FEW_LEVELS = 10


class Factor(NamedTuple):
    """Distinct values, and each row's index among them, or −1 if it is missing."""

    values: list[Any]
    codes: Array
    is_text: bool  # rather than categorical, so that the values have no order yet

    def recoded(self, positions: Any) -> Array:
        """Return the codes with each value's position in place of its index."""
        return np.asarray(np.append(positions, -1).astype(np.intc).take(self.codes))


def factor_of(column: Any) -> Factor:
    """Return the codes of a native column of any type."""
    if hasattr(column, "factorize"):
        if column.dtype.name == "category":
            return Factor(column.array.categories.tolist(), column.array.codes, False)
        if column.dtype.name.startswith("dictionary<"):
            return _arrow_factor(column.array.__arrow_array__())
        codes, values = column.factorize()
        return Factor(list(values), codes, True)
    if hasattr(column, "combine_chunks"):
        return _arrow_factor(column)
    import narwhals.stable.v2 as nw

    order, series = _frames.categories(column), nw.from_native(column, series_only=True)
    is_text = series.dtype not in (nw.Categorical, nw.Enum)
    if not is_text:
        series = series.cast(nw.String)
    values = series.drop_nulls().unique().to_list() if order is None else order
    if order is None and not is_text:
        values.sort()
    if not values:
        return Factor([], np.full(len(series), -1), is_text)
    codes = series.replace_strict(
        values, list(range(len(values))), default=-1, return_dtype=nw.Int32()
    )
    return Factor(values, codes.fill_null(-1).to_numpy(), is_text)


def _arrow_factor(column: Any) -> Factor:
    """Read a chunked array. A dictionary may repeat a value, or hold a null."""
    is_text = not hasattr(column.type, "ordered")
    encoded = (column.dictionary_encode() if is_text else column).combine_chunks()
    dictionary = encoded.dictionary
    # Arrow alone would give the intervals of `pandas.cut` as dicts.
    of_pandas = getattr(dictionary.type, "extension_name", "").startswith("pandas.")
    entries = list(dictionary.to_pandas()) if of_pandas else dictionary.to_pylist()
    values = [value for value in dict.fromkeys(entries) if value is not None]
    index = {value: position for position, value in enumerate(values)}
    raw = Factor(entries, encoded.indices.cast("int32").fill_null(-1).to_numpy(), False)
    return Factor(values, raw.recoded([index.get(v, -1) for v in entries]), is_text)


def levels_of(factor: Factor, column: str) -> tuple[list[str], Array]:
    """Return the names of a factor's levels in their order, and the codes for those."""
    levels, codes = [str(value) for value in factor.values], factor.codes
    if factor.is_text:
        order = sorted(range(len(levels)), key=levels.__getitem__)
        levels, codes = [levels[i] for i in order], factor.recoded(np.argsort(order))
    if len(set(levels)) < len(levels):
        raise ValueError(f"{column} has different values that read the same as text")
    require_complete(codes, column)
    return levels, codes


def codes_among(factor: Factor, levels: list[str], column: str) -> Array:
    """Return each row's index among a fit's levels, or −1 for a new one."""
    require_complete(factor.codes, column)
    index = {level: position for position, level in enumerate(levels)}
    positions = np.array(
        [
            next((index[text] for text in _spellings(value) if text in index), -1)
            for value in factor.values
        ]
    )
    return factor.recoded(positions)


def require_complete(codes: Array, column: str) -> None:
    """Refuse a factor with missing values."""
    if len(codes) and codes.min() < 0:
        raise ValueError(
            f"{column} has a missing value in row {codes.argmin()}; give such rows a "
            "level of their own, or drop them"
        )


def _spellings(value: Any) -> list[str]:
    """Return how a level may be written. Readers turn whole numbers into floats."""
    is_number = isinstance(value, int | float | np.number) and type(value) is not bool
    if is_number and value % 1 == 0:
        return [str(value), str(int(value)), str(float(value))]
    return [str(value)]


def ambiguity(factor: Factor) -> str | None:
    """Say if text is more likely to be numbers or identifiers, and how to cast it."""
    counts = np.bincount(factor.codes + 1, minlength=len(factor.values) + 1)[1:]
    numeric = np.array([_reads_as_number(value) for value in factor.values], bool)
    cast = 'cast it to a categorical type, as with .astype("category")'
    if 2 * counts[numeric].sum() > counts.sum():
        others = [repr(v) for v, n in zip(factor.values, numeric, strict=True) if not n]
        return (
            f"holds numbers as text, such as "
            f"{factor.values[numeric.argmax()]!r}"
            + (f", beside {listed(others)}" if others else "")
            + f". For amounts, cast it to float; for codes, {cast}"
        )
    if len(counts) > max(FEW_LEVELS, counts.sum() / 2):
        return (
            f"is text with {len(counts)} distinct values in {counts.sum()} "
            f"rows, like an identifier. Drop it, or if it is a factor, {cast}"
        )
    return None


def _reads_as_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False
