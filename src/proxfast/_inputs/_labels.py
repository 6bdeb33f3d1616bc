"""Labels of any kind: classes, folds and groups."""

from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames
from proxfast._inputs._arrays import Array


class Labels(NamedTuple):
    """The distinct labels, and each entry's index among them."""

    distinct: Array
    codes: Array


def encode(values: Any, name: str) -> Labels:
    """Return labels in sorted order."""
    labels = label_array(values, name)
    distinct = _sorted_distinct(labels, name)
    if len(distinct) > 1000 and labels.dtype.kind in "fiu":  # A sort beats a search.
        return Labels(distinct, np.unique(labels, return_inverse=True)[1])
    return Labels(distinct, np.searchsorted(distinct, labels))


def classes_of(values: Any, name: str) -> Array:
    """Return the distinct labels: a categorical's in its order, and others sorted."""
    distinct = _sorted_distinct(label_array(values, name), name)
    return in_category_order(distinct, _frames.category_orders(values), name)


def in_category_order(distinct: Array, orders: list[list[Any]], name: str) -> Array:
    """Return sorted labels in the order of those lists of categories that hold all."""
    position = {label: index for index, label in enumerate(distinct.tolist())}
    known = {tuple(label for label in order if label in position) for order in orders}
    complete = [order for order in known if len(order) == len(position)]
    if len(complete) > 1:
        raise ValueError(
            f"the categories of {name} come in several orders, "
            f"{listed(sorted(map(repr, complete)))}; give them all one order"
        )
    return (
        distinct[[position[label] for label in complete[0]]] if complete else distinct
    )


def codes_among(distinct: Array, labels: Array) -> Array:
    """Return as a float each label's index in `distinct`, which need not be sorted."""
    if len(distinct) == 2 and labels.dtype.kind in "fiub":  # far faster than a search
        return np.asarray(labels == distinct[1], float)
    order = np.argsort(distinct)
    return np.asarray(order[np.searchsorted(distinct[order], labels)], float)


def label_array(values: Any, name: str) -> Array:
    """Return labels as an array, in which numbers have not been turned into text."""
    labels = _arrays.plain_array(values, name)
    if labels.dtype.kind == "U" and isinstance(values, list | tuple):
        _sorted_distinct(np.asarray(values, object), name)
    return labels


def _unique(labels: Array) -> Array:
    """Do `np.unique`, and far faster for many numbers that take only two values."""
    if labels.dtype.kind in "fiub" and labels.size > 1000:
        ends = np.array([labels.min(), labels.max()], labels.dtype)
        if ((labels == ends[0]) | (labels == ends[1])).all():
            labels = ends
    return np.unique(labels)


def _sorted_distinct(labels: Array, name: str) -> Array:
    try:
        # Hashing is much faster than sorting every Python object.
        distinct = (
            np.fromiter(sorted(set(labels.flat)), object)
            if labels.dtype == object
            else _unique(labels)
        )
    except TypeError:
        raise _bad_labels(labels, name) from None
    if any(map(_is_no_label, distinct if labels.dtype == object else distinct[-1:])):
        raise _bad_labels(labels, name)
    if distinct.dtype.kind == "f" and np.isinf(distinct).any():
        _arrays.float_array(labels, name)
    return distinct


def _is_no_label(label: Any) -> bool:
    return _arrays.is_missing(label) or bool(label != label)


def _bad_labels(labels: Array, name: str) -> ValueError:
    examples = {}
    for position, label in enumerate(labels.flat):
        if np.ndim(label) == 0 and _is_no_label(label):
            index = [int(i) for i in np.unravel_index(position, labels.shape)]
            return ValueError(f"{name} has missing labels: {name}{index} is {label}")
        examples[type(label)] = f"{label!r:.40}"
    return ValueError(
        f"{name} has labels of mixed types, or that cannot be sorted, such as "
        + listed(list(examples.values()))
    )


def refuse_column_name(values: object, name: str) -> None:
    """Refuse the name of a column where its labels belong."""
    if isinstance(values, str):
        raise ValueError(
            f"{name} must have one label for each row of X, but is the text "
            f"{values!r}; pass the column itself, such as data[{values!r}]"
        )
