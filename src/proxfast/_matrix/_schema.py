"""The columns of X, and the features that they stand for."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs._arrays import EPS, Array


class Schema(NamedTuple):
    """The number of features, their names, and the eps of their dtypes.

    A frame with factors also has its own `columns`, and each factor's `levels`. Every
    level is a feature, in the column's place.
    """

    p: int
    names: list[str] | None = None
    epsilons: float | Array = EPS
    columns: list[str] | None = None
    levels: dict[str, list[str]] | None = None
    library: str | None = None  # of a frame

    @classmethod
    def of_frame(
        cls,
        columns: list[str],
        levels: dict[str, list[str]],
        epsilons: Array,
        library: str | None,
    ) -> "Schema":
        """Return the schema of a frame, given the eps of each column."""
        if not levels:
            return cls(len(columns), columns, epsilons, library=library)
        if len(set(columns)) < len(columns):
            raise ValueError("a frame with factors must have distinct column names")
        names = [
            name
            for column in columns
            for name in (
                [f"{column}[{level}]" for level in levels[column]]
                if column in levels
                else [column]
            )
        ]
        schema = cls(len(names), names, EPS, columns, levels, library)
        return schema._replace(epsilons=np.repeat(epsilons, schema.widths()))

    def widths(self) -> Array:
        """Return how many features each column has."""
        if self.columns is None or self.levels is None:
            return np.ones(self.p, np.intp)
        counts = {name: len(levels) for name, levels in self.levels.items()}
        return np.array([counts.get(name, 1) for name in self.columns])

    def owners(self) -> Array:
        """Return the index of each feature's column."""
        widths = self.widths()
        return np.arange(len(widths)).repeat(widths)

    def factors(self) -> dict[str, slice]:
        """Return the features of each factor."""
        if self.columns is None or self.levels is None:
            return {}
        ends = dict(zip(self.columns, self.widths().cumsum().tolist(), strict=True))
        return {
            name: slice(ends[name] - len(levels), ends[name])
            for name, levels in self.levels.items()
        }

    def features_named(self, keys: Iterable[Any], option: str) -> list[list[int]]:
        """Return the features of each column or feature that an option names."""
        if self.names is None:
            raise ValueError(f"{option} can go by name only if X is a data frame")
        known: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            known.setdefault(name, []).append(j)
        for name, part in self.factors().items():
            known[name] = list(range(part.start, part.stop))
        if unknown := [repr(key) for key in keys if str(key) not in known]:
            raise ValueError(
                f"{option} names {listed(unknown)}, but X has no such column or "
                f"feature; its columns are {listed(self.columns or self.names)}"
            )
        return [known[str(key)] for key in keys]

    def listed(self, features: list[int]) -> str:
        """Return some features as messages list them."""
        names = self.names
        return listed([str(j) if names is None else repr(names[j]) for j in features])

    def resolution(self, standardize: bool) -> float | Array:
        """Return the deviation, over the mean, up to which a column is constant.

        Rounding in the last two bits is never signal. `standardize` would blow any
        noise up to a feature like the others, so it allows for a few dozen operations
        in float64, and for the storage of a narrower float.
        """
        if not standardize:
            return 2 * EPS
        return np.maximum(32 * EPS, 2 * self.epsilons)
