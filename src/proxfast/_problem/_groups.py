"""Feature groups: from labels to the cycles of columns that a penalty follows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _labels
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design


class Groups(NamedTuple):
    """The sorted labels, and each feature's index among them."""

    labels: Array
    codes: Array

    @classmethod
    def of(cls, labels: Any, p: int) -> "Groups":
        """Check one label for each of p features."""
        if isinstance(labels, list | tuple) and any(map(np.ndim, labels)):
            raise ValueError(
                "feature_groups takes a label for each feature, such as [0, 1, 1], and "
                "not lists of columns, such as [[0], [1, 2]]"
            )
        distinct, codes = _labels.encode(labels, "feature_groups")
        if codes.shape != (p,):
            raise ValueError(
                f"feature_groups must have a label for each of the {p} features, but "
                f"has shape {codes.shape}"
            )
        return cls(distinct, codes)

    def in_order(self, per_group: Any) -> Any:
        """Return a mapping or Series by label as a list, and anything else as it is."""
        labels = self.labels.tolist()
        if isinstance(per_group, Mapping) or hasattr(per_group, "iloc"):
            by_label = dict(per_group)
            if by_label.keys() == set(labels):
                return [by_label[label] for label in labels]
            if isinstance(per_group, Mapping) or list(by_label) != list(
                range(len(labels))
            ):
                raise ValueError(
                    "the labels of penalty_factor are not those of the groups"
                )
        return per_group


def cycles(design: Design, codes: Array, across_outputs: bool) -> tuple[Array, Array]:
    """Return each column's next in its group, and √(the group's number of features).

    A cycle takes a feature's outputs before the next feature.
    """
    sizes = np.bincount(codes)
    features = np.argsort(codes, kind="stable")
    columns = features[:, None] + design.block * np.arange(design.outputs)
    weights = np.ones(design.p)
    weights[columns] = np.sqrt(sizes)[codes[features], None]
    if across_outputs:
        columns, sizes = columns.reshape(-1, 1), sizes * design.outputs
    ends = np.cumsum(sizes)
    following = np.arange(1, len(columns) + 1)
    following[ends - 1] = ends - sizes
    next_in_group = np.arange(design.p)
    next_in_group[columns] = columns[following]
    return next_in_group, weights
