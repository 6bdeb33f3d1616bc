"""A family, bound to the classes or tasks of one y.

The engine takes a *response*: the rows that the family makes of y, then a row of
offsets for each output. For least squares it is just their difference.
"""

from dataclasses import MISSING, fields
from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _labels, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast.families import FAMILIES
from proxfast.families._family import Family, Outputs

ALIASES = {"binomial": "logistic"}


def family_of(given: Any, **parameters: Any) -> Family:
    """Return a family, given as an object, or by its name and parameters."""
    if type(given) in FAMILIES.values():
        if parameters:
            raise ValueError(f"give {listed(list(parameters))} to {given!r} itself")
        family: Family = given
        return family
    name = _scalars.one_of(given, "family", (*FAMILIES, *ALIASES))
    kind = FAMILIES[ALIASES.get(name, name)]
    if unknown := parameters.keys() - {field.name for field in fields(kind)}:
        raise ValueError(
            f'{listed(sorted(unknown))} has no meaning for family="{given}"'
        )
    for field in fields(kind):
        if field.default is MISSING and field.name not in parameters:
            raise ValueError(
                f'family="{given}" needs a {field.name}: pass '
                f"family=proxfast.families.{kind.__name__}({field.name}=...)"
            )
    return kind(**parameters)


class Target(NamedTuple):
    """A family, and the form of its y and predictors."""

    family: Family
    outputs: Outputs

    @property
    def is_quadratic(self) -> bool:
        """Whether the loss is least squares, which needs no Newton's method."""
        return self.family.is_quadratic

    @property
    def has_moments(self) -> bool:
        """Whether the means and covariances of X and y determine the fit."""
        return self.family.is_quadratic and not self.outputs.shape

    def in_order(self, orders: list[list[Any]]) -> "Target":
        """Return this, with sorted classes put in the order of some categories."""
        if self.outputs.classes is None:
            return self
        classes = _labels.in_category_order(self.outputs.classes, orders, "y")
        return Target(self.family, self.outputs._replace(classes=classes))

    def response(self, y: Any, offset: Any, n: int) -> Array:
        """Check y and the offset of one problem, and return its response."""
        if self.outputs.shape:
            _rows.require_same_columns(self._output_names(y), "y", offset=offset)
        y_shape = self.outputs.y_shape
        y = _numbers(y) if self.outputs.classes is None else _labels.label_array(y, "y")
        if not y_shape and y.shape == (n, 1):
            y = y[:, 0]
        if y.shape != (n, *y_shape):
            raise ValueError(self.family.wrong_shape(y.shape, n))
        return self.join(y, self.offsets(offset, n))

    def _output_names(self, y: Any) -> list[Any]:
        if self.outputs.classes is not None:
            return list(self.outputs.classes.tolist())
        return _frames.column_names(y) if _frames.is_frame(y) else []

    def offsets(self, offset: Any, n: int) -> Array | None:
        """Return a checked offset as outputs × n, or 1 × n if they share it."""
        return None if offset is None else _rows.offsets(offset, n, self.outputs.shape)

    def join(self, y: Array, offsets: Array | None) -> Array:
        """Return the response of one problem, or of several along the first axis."""
        encoded = self.family.encode(y, self.outputs)
        if self.is_quadratic:
            return np.ascontiguousarray(
                encoded if offsets is None else encoded - offsets
            )
        *problems, rows, n = encoded.shape
        response = np.empty((*problems, rows + self.outputs.size, n))
        response[..., :rows, :] = encoded
        response[..., rows:, :] = 0 if offsets is None else offsets
        return response

    def errors(
        self, scoring: str, response: Array, weights: Array, eta: Array
    ) -> Array:
        """Return each model's mean error. η, less offsets, is rows × models × k."""
        if not self.is_quadratic:
            response, offsets = np.split(response, [-self.outputs.size])
            eta = eta + offsets.T[:, None]
        return self.family.scorers(self.outputs)[scoring](response, weights, eta)

    def needed_rows(self, response: Array) -> dict[str, Array]:
        """Mark each kind of row without which the null model has no solution."""
        return self.family.needed_rows(response, self.outputs)

    def lacking(self, response: Array, weights: Array | None) -> list[str]:
        """Return the kinds of `needed_rows` that have no weight."""
        return [
            kind
            for kind, rows in self.needed_rows(response).items()
            if not (rows if weights is None else weights[rows]).any()
        ]

    def require_fit(self, response: Array, weights: Array | None) -> None:
        """Refuse rows on which the null model has no finite solution."""
        if kinds := self.lacking(response, weights):
            raise ValueError(
                f"y lacks {listed(kinds)} among the rows with weight, so there is no "
                "finite solution"
            )


def _numbers(y: Any) -> Array:
    """Return y as a real array. Text is most likely labels, under the wrong family."""
    try:
        return _arrays.real_array(y, "y")
    except TypeError as error:
        if not any(isinstance(cell, str) for cell in np.asarray(y, object).flat):
            raise
        raise TypeError(
            f'{error}; for class labels, use family="logistic" or "multinomial"'
        ) from None
