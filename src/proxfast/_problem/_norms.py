"""The norm in a penalty, on its way from the options to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxfast._engine.penalties._elastic_net import ElasticNet
from proxfast._engine.penalties._groups import GroupLasso
from proxfast._inputs import _labels
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design


class CompiledNorm(NamedTuple):
    """The constructor of an engine's `Penalty`, and any weights of the norm."""

    make: Callable[..., Any]
    factors: Array | None = None


class Norm(ABC):
    """What `l1_ratio` mixes with the ridge."""

    @property
    @abstractmethod
    def refuses(self) -> tuple[str, ...]:
        """What it cannot be combined with, as `check_options` names them."""

    @abstractmethod
    def compiled(self, design: Design) -> CompiledNorm:
        """Return the engine's side of this norm, on a design's columns."""


class L1Norm(Norm):
    """The lasso's norm."""

    refuses = ()

    def compiled(self, design: Design) -> CompiledNorm:
        return CompiledNorm(ElasticNet)


@dataclass
class GroupNorm(Norm):
    """Σ √size·‖β_group‖₂, by output or across them. `codes` are the groups."""

    codes: Array
    across_outputs: bool

    refuses = ("bounds",)

    def compiled(self, design: Design) -> CompiledNorm:
        """Link each group's columns in a cycle, a feature's outputs side by side."""
        sizes = np.bincount(self.codes)
        features = np.argsort(self.codes, kind="stable")
        columns = features[:, None] + design.block * np.arange(design.outputs)
        factors = np.ones(design.p)
        factors[columns] = np.sqrt(sizes)[self.codes[features], None]
        if self.across_outputs:
            columns, sizes = columns.reshape(-1, 1), sizes * design.outputs
        ends = np.cumsum(sizes)
        following = np.arange(1, len(columns) + 1)
        following[ends - 1] = ends - sizes
        cycles = np.arange(design.p)
        cycles[columns] = columns[following]
        spread = np.sqrt(design.outputs) * factors.max()
        return CompiledNorm(partial(GroupLasso, cycles, spread), factors)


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
