"""The interface of X for regression, above its compiled `Design`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._matrix._schema import Schema

# Entries that a temporary copy of part of a matrix may hold.
CHUNK = 1 << 19
LEAST_BUDGET = 256_000_000


class Matrix(ABC):
    """A checked X, read where it lies. `label` is its name in errors.

    To add a kind of X, subclass this and `Design`, and list it in `MATRICES`.
    """

    # Whether `Moments` can be gathered from its designs.
    has_moments: ClassVar[bool]

    def __init__(self, data: Any, schema: Schema, label: str) -> None:
        self.data, self.schema, self.label = data, schema, label
        self.shape: tuple[int, int] = data.shape

    def __reduce__(self) -> tuple[Any, ...]:
        # Built anew, since arrays that Dask sends to a worker may arrive unaligned.
        return type(self), (self.data, self.schema, self.label)

    @staticmethod
    @abstractmethod
    def holds(X: Any) -> bool:
        """Return whether X is of this kind."""

    @property
    @abstractmethod
    def pass_cost(self) -> int:
        """The time of a product with a vector, in entries of a dense matrix."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that it takes."""

    @abstractmethod
    def design(
        self,
        weights: Array | None,
        centred: bool,
        budget: int,
        rows: Array | None = None,
    ) -> Design:
        """Return the design of the rows with weight, or of the given ones of those.

        It has yet to read the data.
        """

    @abstractmethod
    def require_finite(self, rows: Array | None = None) -> None:
        """Refuse NaN and inf in all rows, or some. A design checks those it reads."""

    @abstractmethod
    def non_finite_columns(self) -> Array:
        """Return the columns that hold NaN or inf."""

    @abstractmethod
    def blocks(self, rows: Array, columns: Array, height: int) -> Iterator[Any]:
        """Yield X[rows][:, columns] by `height` rows, in float64, dense or sparse."""

    @abstractmethod
    def tiles(self, centres: Array) -> Iterator[tuple[slice, Any]]:
        """Yield stretches of rows, each with X[rows] − centres, dense or sparse."""

    @property
    def tabulates(self) -> bool:
        """Whether the Gram matrix of all its columns costs only a few passes."""
        return False

    def repays_gram(self, fits: int) -> bool:
        """Return whether so many least-squares fits should `Design.tabulate`."""
        return self.tabulates

    def absent_levels(self, weights: Array | None = None) -> Array:
        """Mark the levels of factors that no row with weight has."""
        return np.zeros(self.shape[1], bool)

    @property
    def budget(self) -> int:
        """The bytes that Gram matrices and copies of X may take in all."""
        return max(LEAST_BUDGET, int(0.6 * self.nbytes))

    def toarray(self, rows: Array) -> Array:
        """Return some rows as a float64 array."""
        (block,) = self.blocks(rows, np.arange(self.shape[1]), len(rows))
        return _arrays.dense(block)

    def predictors(
        self, coef: Any, intercept: Array, rows: Array, order: Literal["C", "F"] = "C"
    ) -> Array:
        """Return intercept + X[rows]·coef, as rows × models × outputs.

        `coef` has a row for each model, and may be sparse. The rows must be finite.
        """
        used, weights = _in_use(coef.reshape(intercept.size, self.shape[1]))
        out = np.empty((len(rows), intercept.size), order=order)
        height = max(CHUNK // max(weights.shape), 64)
        blocks, weights = self.operands(rows, used, weights, height)
        for part, block in zip(_arrays.slices(len(rows), height), blocks, strict=True):
            if isinstance(block, np.ndarray) and isinstance(weights, np.ndarray):
                np.matmul(block, weights, out=out[part])
            else:
                out[part] = _arrays.dense(block @ weights)
            out[part] += intercept.ravel()
        return out.reshape(len(rows), len(intercept), -1)

    def operands(
        self, rows: Array, columns: Array, weights: Any, height: int
    ) -> tuple[Iterator[Any], Any]:
        """Return blocks and weights whose products are those of `blocks`."""
        return self.blocks(rows, columns, height), weights

    def not_finite(self, column: int) -> ValueError:
        """Return the error for a column whose statistics are not finite."""
        bad, names = self.non_finite_columns(), self.schema.listed
        if not len(bad):
            return ValueError(
                f"column {names([column])} of {self.label} is too large or too small; "
                "rescale it"
            )
        n = self.shape[0]
        values = _arrays.dense(next(self.blocks(np.arange(n), bad[:1], n))).ravel()
        row = np.isfinite(values).argmin()
        what = "a missing value (NaN)" if np.isnan(values[row]) else values[row]
        first, *others = bad.tolist()
        return ValueError(
            f"{self.label} must be finite, but column {names([first])} has {what} in "
            f"row {row}"
            + (f"; the other such columns are {names(others)}" if others else "")
        )


def _in_use(coef: Any) -> tuple[Array, Any]:
    """Return the columns that are not all zero, and those columns transposed."""
    if isinstance(coef, np.ndarray):
        used = np.flatnonzero(coef.any(axis=0))
        return used, coef[:, used].T
    coef, in_use = coef.tocsr(), np.zeros(coef.shape[1], bool)
    in_use[coef.indices] = True
    used = np.flatnonzero(in_use)
    weights = coef[:, used].T
    # A wide batch of sparse models would be huge as a dense matrix.
    if weights.shape[0] * weights.shape[1] <= max(20 * weights.nnz, CHUNK):
        weights = weights.toarray()
    return used, weights
