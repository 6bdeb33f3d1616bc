"""A path's coefficients as one curve per feature, never dense in all features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.regression._results import Path


@dataclass(frozen=True)
class Curves:
    """The features that ever enter, ascending, and their values: features × alphas."""

    features: Array
    values: Array
    are_norms: bool

    @classmethod
    def of(cls, path: Path, output: int | None = None) -> Self:
        """Take one output's coefficients, or their norm over several outputs."""
        k = path.intercept.shape[1] if path.intercept.ndim == 2 else 1
        p = path.coef.shape[1] // k
        entries = path.coef.tocoo()
        kept = entries.data != 0
        if output is not None:
            if _scalars.count(output, "output") >= k:
                raise ValueError(f"output must be below {k}, not {output}")
            kept &= entries.col // p == output
        features, rows = np.unique(entries.col[kept] % p, return_inverse=True)
        values = np.zeros((len(features), len(path.alphas)))
        are_norms = k > 1 and output is None
        combine = np.hypot if are_norms else np.add
        combine.at(values, (rows, entries.row[kept]), entries.data[kept])
        return cls(features, values, are_norms)

    @property
    def counts(self) -> Array:
        """The number of features in the model at each alpha."""
        return np.asarray(np.count_nonzero(self.values, axis=0))

    @property
    def counted(self) -> str:
        """What `counts` counts, as an axis label."""
        return "non-zero features" if self.are_norms else "non-zero coefficients"
