"""The gate for survival data: times, events and strata, as people hold them."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _labels
from proxfast._inputs._arrays import EPS, FLOAT64, Array

DAY = np.timedelta64(1, "D")


def named_columns(y: Any) -> list[Array] | None:
    """Return the columns of a frame, or the fields of a structured array."""
    if _frames.is_frame(y):
        columns = _frames.Frame(y).columns()
    elif names := getattr(getattr(y, "dtype", None), "names", None):
        columns = [y[name] for name in names]
    else:
        return None
    return [_arrays.plain_array(column, "y") for column in columns]


def is_duration(values: Array) -> bool:
    """Return whether an array holds lengths of time, in a unit of its own."""
    return values.dtype.kind == "m"


def in_days(values: Array, name: str) -> Array:
    """Return numbers as they are, and durations in days."""
    return _arrays.real_array(values / DAY if is_duration(values) else values, name)


def as_table(columns: list[Array]) -> Array:
    """Stack times and then events, which are a lone column of bools, or the last."""
    if sum(column.dtype == bool for column in columns) == 1:
        columns = sorted(columns, key=lambda column: column.dtype == bool)
    *times, events = columns
    if len(set(map(is_duration, times))) > 1:
        raise TypeError("y's start and stop must both be durations, or both numbers")
    if is_duration(events):
        raise TypeError("the last column of y must be the event, but holds durations")
    numbers = [in_days(column, "y") for column in columns]
    return np.stack(numbers, axis=-1, dtype=float)


def encode(y: Array) -> Array:
    """Check y, and return its stop times, events, start times and one stratum."""
    *times, events = np.moveaxis(_arrays.float_array(y, "y", FLOAT64), -1, 0)
    if (odd := (events != 0) & (events != 1)).any():
        found = listed([f"{code:g}" for code in np.unique(events)])
        raise ValueError(
            "the last column of y must be 1 for an event, or else 0, but holds "
            f"{found}: {_rows(odd, events)}"
        )
    if (negative := np.min(times, axis=0) < 0).any():
        raise ValueError(
            f"the times in y must not be negative, but {_rows(negative, *times)}"
        )
    if len(times) == 1:
        starts, stops = np.full_like(events, -np.inf), _tied(times[0])
    else:
        starts, stops = np.split(_tied(np.concatenate(times, axis=-1)), 2, axis=-1)
    if (empty := starts >= stops).any():
        raise ValueError(
            "y's columns are start, stop and event, and each start must come before "
            f"its stop by more than rounding, but {_rows(empty, *times)}"
        )
    return np.stack([stops, events, starts, np.zeros_like(stops)], axis=-2)


def _rows(faulty: Array, *columns: Array) -> str:
    """Show the first few rows at fault."""
    places = np.argwhere(faulty)
    shown = [
        f"row {place[-1]} has "
        + " to ".join(f"{column[tuple(place)]:.12g}" for column in columns)
        for place in places[:3]
    ]
    return ", ".join(shown) + (f" ({len(places)} rows in all)" * (len(places) > 3))


def _tied(times: Array) -> Array:
    """Give times that differ by rounding alone one value, along the last axis.

    The tolerance is that of R's coxph, √eps. There it is relative to the mean time, and
    here to the lesser of the time itself and the range of times, so that neither a
    heavy tail nor a distant origin ties what is distinct.
    """
    rising = np.sort(times)
    sizes, span = np.abs(rising[..., 1:]), rising[..., -1:] - rising[..., :1]
    tolerance = np.maximum(EPS**0.5 * np.minimum(sizes, span), 2 * EPS * sizes)
    steps = np.diff(rising)
    if not ((steps > 0) & (steps <= tolerance)).any():
        return times
    rising[..., 1:][steps <= tolerance] = -np.inf
    tied, order = np.empty_like(times), np.argsort(times)
    np.put_along_axis(tied, order, np.maximum.accumulate(rising, axis=-1), -1)
    return tied


class Strata(NamedTuple):
    """The distinct strata, each a tuple with a label per column, and each row's."""

    labels: list[tuple[Any, ...]]
    columns: list[str] | None  # if they came as a frame
    codes: Array


def strata_of(values: Any, n: int) -> Strata | None:
    """Check a label for each of n rows, or several columns of labels."""
    if values is None:
        return None
    names = _frames.column_names(values) if _frames.is_frame(values) else None
    columns: list[Any] = [values]
    if names is not None:
        columns = _frames.Frame(values).columns()
    elif isinstance(values, list) and values and isinstance(values[0], tuple):
        columns = list(zip(*values, strict=True))
    elif isinstance(values, np.ndarray) and values.ndim == 2:
        columns = list(values.T)
    _labels.refuse_column_name(values, "strata")
    if not columns:
        raise ValueError("strata must have at least one column")
    encoded = [_labels.encode(column, "strata") for column in columns]
    for _, own in encoded:
        if own.shape != (n,):
            raise ValueError(
                f"strata must have one label for each of the {n} rows of X, but has "
                f"shape {own.shape}"
            )
    codes = encoded[0].codes
    for distinct, own in encoded[1:]:
        codes = np.unique(codes * len(distinct) + own, return_inverse=True)[1]
    members = np.empty(codes.max(initial=-1) + 1, np.intp)  # a row of each stratum
    members[codes] = np.arange(n)
    labels = [_plain(distinct[own[members]]) for distinct, own in encoded]
    return Strata(list(zip(*labels, strict=True)), names, codes)


def _plain(labels: Array) -> list[Any]:
    """Return labels as the text or numbers that a file can hold."""
    if labels.dtype.kind == "M":
        labels = np.datetime_as_string(labels, "auto")
    found: list[Any] = (labels / DAY if is_duration(labels) else labels).tolist()
    if labels.dtype.kind in "biuU":
        return found
    found = [each.item() if isinstance(each, np.generic) else each for each in found]
    return [
        each if isinstance(each, str | int | float) else str(each) for each in found
    ]
