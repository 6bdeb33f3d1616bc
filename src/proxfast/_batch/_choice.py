"""How the alphas of a batch are to be chosen, and what is kept of each choice."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._problem._grid import Grid
from proxfast._problem._validation import first_good


class Choices(NamedTuple):
    """An entry for each problem."""

    alphas: Array
    mean_errors: Array
    standard_errors: Array
    gaps: Array  # the largest, over the folds and alphas
    at_edge: Array  # whether an alpha beyond the grid might have less error

    @classmethod
    def joined(cls, parts: Sequence["Choices"]) -> "Choices":
        """Return the parts' problems in turn."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Search(NamedTuple):
    """The arguments of `fit_batch_cv` that say how to choose."""

    grid: Grid
    cv: Any
    groups: Any
    scoring: str
    rule: str
    generator: np.random.Generator

    def afresh(self) -> "Search":
        """Return a copy to deal folds from, so that every deal begins alike."""
        cv = deepcopy(self.cv) if hasattr(self.cv, "split") else self.cv
        return self._replace(cv=cv, generator=deepcopy(self.generator))

    def labels(self) -> dict[str, Any]:
        """Return the arguments that have a label for each row."""
        given = {"cv": self.cv, "groups": self.groups}
        return {name: each for name, each in given.items() if hasattr(each, "shape")}

    def choose(self, alphas: Array, mean: Array, spread: Array, gaps: Array) -> Choices:
        """Choose as a `CrossValidation` does, from arrays of problems × alphas."""
        rows, best = np.arange(len(mean)), first_good(mean)
        at_edge = (alphas[rows, best] == alphas[:, -1]) & (alphas[:, -1] > 0)
        if self.grid.given is not None:
            at_edge |= best == 0  # A default grid begins where nothing is fitted.
        if self.rule == "1se":
            best = first_good(mean, spread)
        chosen = rows, best
        return Choices(alphas[chosen], mean[chosen], spread[chosen], gaps, at_edge)
