"""The norm in a penalty, on its way from the options to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxfast._engine.penalties._elastic_net import ElasticNet
from proxfast._engine.penalties._groups import group_penalty
from proxfast._inputs import _labels, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._matrix._schema import Schema
from proxfast._options._by_name import by_feature, numbers_for
from proxfast.functions._structured import SparseGroupNorm


class CompiledNorm(NamedTuple):
    """The constructor of an engine's `Penalty`, and any weights of the norm."""

    make: Callable[..., Any]
    factors: Array | None = None


class Norm(ABC):
    """What `l1_ratio` mixes with the ridge."""

    @abstractmethod
    def compiled(self, design: Design) -> CompiledNorm:
        """Return the engine's side of this norm, on a design's columns."""

    def for_fit(self, schema: Schema, multitask: bool) -> "Norm":
        """Return this norm as it applies to the columns of X, and to any tasks."""
        return self


class L1Norm(Norm):
    """The lasso's norm."""

    def compiled(self, design: Design) -> CompiledNorm:
        return CompiledNorm(ElasticNet)


@dataclass
class GroupNorm(Norm):
    """Σ √size·‖β_group‖₂, by output or across them. `codes` are the groups."""

    codes: Array
    across_outputs: bool

    def compiled(self, design: Design) -> CompiledNorm:
        cycles, spread = _cycles(design, self.codes, self.across_outputs)
        factors = _by_column(design, np.sqrt(np.bincount(self.codes))[self.codes])
        return CompiledNorm(partial(group_penalty, cycles, spread, None), factors)


@dataclass
class SparseGroups(Norm):
    """Σ total·(share·‖β_group‖₁ + (1 − share)·‖β_group‖₂), with those two by group."""

    codes: Array
    totals: Array
    shares: Array
    across_outputs: bool = False

    @classmethod
    def of(cls, function: SparseGroupNorm, p: int) -> "SparseGroups":
        """Return the norm of a function, whose labels `for_fit` has yet to check."""
        if function.groups.ndim != 1:
            raise ValueError(
                f"SparseGroupNorm must have a label for each of the {p} features, but "
                f"has shape {function.groups.shape}"
            )
        ends, codes = function._runs.T
        weights = (
            np.ones(function._count) if function.weights is None else function.weights
        )
        totals = function.l1_ratio + (1 - function.l1_ratio) * weights
        if not 0 < function.lam * float(totals.max(initial=0)) < np.inf:
            raise ValueError(
                "SparseGroupNorm's lam times its largest weight must be positive and "
                "finite; for no penalty, use alpha=0"
            )
        shares = function.l1_ratio / np.where(totals > 0, totals, 1)
        codes = np.repeat(codes, np.diff(ends, prepend=0))
        return cls(codes, function.lam * totals, shares)

    def for_fit(self, schema: Schema, multitask: bool) -> "SparseGroups":
        """Give each level of a factor the label of its column, unless it has one."""
        codes = self.codes
        if schema.columns is not None and len(codes) == len(schema.columns):
            codes = codes[schema.owners()]
        if len(codes) != schema.p:
            raise ValueError(
                f"SparseGroupNorm must have a label for each of the {schema.p} "
                f"features, but has {len(codes)}"
            )
        return replace(self, codes=codes, across_outputs=multitask)

    def compiled(self, design: Design) -> CompiledNorm:
        shares = _by_column(design, self.shares[self.codes])
        factors = _by_column(design, self.totals[self.codes])
        cycles, spread = _cycles(design, self.codes, self.across_outputs)
        # Without a Euclidean part, a group is only its members.
        alone = np.flatnonzero(shares == 1)
        if len(alone) == design.p:
            return CompiledNorm(ElasticNet, factors)
        cycles[alone] = alone
        return CompiledNorm(partial(group_penalty, cycles, spread, shares), factors)


def _by_column(design: Design, by_feature: Array) -> Array:
    """Repeat a value for each output. An intercept's column gets one."""
    values = np.ones((design.outputs, design.block))
    values[:, : len(by_feature)] = by_feature
    return values.ravel()[: design.p]


def _cycles(design: Design, codes: Array, across_outputs: bool) -> tuple[Array, float]:
    """Link each group's columns in a cycle, a feature's outputs side by side.

    Also return the root of the most columns that a group has, over all outputs.
    """
    sizes = np.bincount(codes)
    spread = float(np.sqrt(design.outputs * sizes.max()))
    features = np.argsort(codes, kind="stable")
    columns = features[:, None] + design.block * np.arange(design.outputs)
    if across_outputs:
        columns, sizes = columns.reshape(-1, 1), sizes * design.outputs
    ends = np.cumsum(sizes)
    following = np.arange(1, len(columns) + 1)
    following[ends - 1] = ends - sizes
    cycles = np.arange(design.p)
    cycles[columns] = columns[following]
    return cycles, spread


class Groups(NamedTuple):
    """The labels, and each feature's index among them."""

    labels: Array
    codes: Array

    @classmethod
    def of(cls, labels: Any, schema: Schema) -> "Groups":
        """Check a label for each feature. They are sorted, unless they go by name."""
        p = schema.p
        if isinstance(labels, str):
            _scalars.one_of(labels, "feature_groups, unless labels,", ("columns",))
            names = schema.columns or schema.names or range(p)
            return cls(np.array(names, object), schema.owners())
        if isinstance(labels, Mapping):
            # A feature that is not named stands alone, under its own name.
            alone = [(name, j) for j, name in enumerate(schema.names or ())]
            keys = {name: (label, -1) for name, label in labels.items()}
            keys = by_feature(keys, "feature_groups", schema, alone)
            code = {key: index for index, key in enumerate(dict.fromkeys(keys))}
            distinct = np.fromiter((label for label, _ in code), object)
            return cls(distinct, np.array([code[key] for key in keys]))
        if isinstance(labels, list | tuple) and any(map(np.ndim, labels)):
            raise ValueError(
                "feature_groups takes a label for each feature, such as [0, 1, 1], and "
                "not lists of columns, such as [[0], [1, 2]]"
            )
        labels = by_feature(labels, "feature_groups", schema, [None] * p)
        distinct, codes = _labels.encode(labels, "feature_groups")
        if codes.shape != (p,):
            raise ValueError(
                f"feature_groups must have a label for each of the {p} features, but "
                f"has shape {codes.shape}"
            )
        return cls(distinct, codes)

    def factors(self, given: Any, schema: Schema) -> Array:
        """Return each feature's penalty factor, from those of the groups.

        They go by position, by label, or by the names of columns that fill groups.
        """
        name, labels = "penalty_factor", self.labels.tolist()
        if hasattr(given, "iloc"):
            if set(given.index) == set(labels):
                given = dict(given)
            elif list(given.index) != list(range(len(labels))):
                raise ValueError(f"the labels of {name} are not those of the groups")
        if not isinstance(given, Mapping):
            return np.asarray(
                numbers_for(given, name, len(labels), "groups")[self.codes]
            )
        by_name = {key: given[key] for key in given.keys() - set(labels)}
        if by_name and schema.names is None:
            raise ValueError(f"the labels of {name} are not those of the groups")
        values = [given.get(labels[code], 1) for code in self.codes]
        values = by_feature(by_name, name, schema, values) if by_name else values
        factor = numbers_for(values, name, schema.p, "features")
        of_group = np.empty(len(labels))
        of_group[self.codes] = factor
        if len(odd := np.flatnonzero(of_group[self.codes] != factor)):
            raise ValueError(
                f"{name} must be the same throughout a group, but differs within "
                f"{labels[self.codes[odd[0]]]!r}"
            )
        return factor
