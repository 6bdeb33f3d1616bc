"""Options with a value for each feature, given by position or by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._schema import Schema


def by_feature(value: Any, name: str, schema: Schema, defaults: list[Any]) -> Any:
    """Return values that go by name, or by column, as a list in the features' order.

    A feature's own name overrides its column's. Anything else comes back as it is.
    """
    if hasattr(value, "iloc") and schema.names is not None:
        labels = [str(label) for label in value.index]
        if sorted(labels) in (sorted(schema.names), sorted(schema.columns or [])) and (
            len(set(labels)) == len(labels)
        ):
            value = dict(zip(labels, value.tolist(), strict=True))
        elif list(value.index) != list(range(len(value))):
            raise ValueError(f"the labels of {name} are not the columns of X")
    if isinstance(value, Mapping):
        values = list(defaults)
        pairs = zip(schema.features_named(value, name), value.values(), strict=True)
        for features, each in sorted(pairs, key=lambda pair: -len(pair[0])):
            for j in features:
                values[j] = each
        return values
    if schema.columns is not None and np.shape(value) == (len(schema.columns),):
        return [list(value)[column] for column in schema.owners()]
    return value


def numbers_by_feature(value: Any, name: str, schema: Schema, default: float) -> Array:
    """Return a float64 for each feature."""
    if isinstance(value, Mapping) or schema.names is not None:
        value = by_feature(value, name, schema, [default] * schema.p)
    return numbers_for(value, name, schema.p, "features")


def numbers_for(value: Any, name: str, count: int, of: str) -> Array:
    """Return a number, or one for each of some things, as `count` float64s."""
    array = _arrays.real_array(value, name)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be a number or have one entry for each of the {count} {of}, "
            f"but has shape {array.shape}"
        )
    if np.isnan(array).any():
        raise ValueError(f"{name} must not hold NaN")
    return _arrays.contiguous(np.broadcast_to(array, count), FLOAT64)


def checked_bounds(value: Any, schema: Schema) -> Any:
    """Return a lower and an upper bound for each feature, or two Nones."""
    if value is None:
        return None, None
    try:
        if isinstance(value, Mapping):
            value = (
                {name: low for name, (low, _) in value.items() if low is not None},
                {name: high for name, (_, high) in value.items() if high is not None},
            )
        lower, upper = value
    except (TypeError, ValueError):
        raise TypeError(
            f"bounds must be a pair (lower, upper), or pairs by name, not {value!r}"
        ) from None
    lower, upper = (
        numbers_by_feature(end if given is None else given, "bounds", schema, end)
        for given, end in ((lower, -np.inf), (upper, np.inf))
    )
    empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if empty.any():
        j = int(empty.argmax())
        raise ValueError(
            f"bounds leave feature {schema.listed([j])} no value: "
            f"[{lower[j]}, {upper[j]}]"
        )
    return lower, upper
