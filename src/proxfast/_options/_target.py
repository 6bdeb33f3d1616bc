"""A family, bound to the classes or tasks of one y.

The engine takes a *response*: the rows that the family makes of y, then a row of
offsets for each output. For least squares it is just their difference, and for Huber's
loss that difference and zeros.

Rows may also imply weights, which multiply the user's: a row of counts weighs as much
as its trials, and one without exposure nothing. An exposure is an offset, its log.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _labels, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast.families import FAMILIES
from proxfast.families._family import Family, Outputs
from proxfast.families._survival import Strata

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


def given_family(options: Mapping[str, Any]) -> Family:
    """Return the family that the options name. `ties` is short for its parameter."""
    ties = options.get("ties", "efron")
    parameters = {} if isinstance(ties, str) and ties == "efron" else {"ties": ties}
    return family_of(options.get("family", "gaussian"), **parameters)


def outputs_of(
    family: Family, y: Any, multitask: bool, weighted: bool, axes: int = 1
) -> Outputs:
    """Return the form of a y whose first `axes` axes count rows and problems."""
    return family.grouped_outputs(y, axes, weighted) or family.outputs(y, multitask)


def require_takes_exposure(family: Family) -> None:
    """Refuse an exposure for a family that counts no events."""
    if not family.takes_exposure:
        known = [name for name, kind in FAMILIES.items() if kind.takes_exposure]
        raise ValueError(
            f'exposure has no meaning for family="{family.name}", only for '
            f"{listed(known)}; use offset, or fit y per unit with the exposure as "
            "sample_weight"
        )


def require_takes_strata(family: Family) -> None:
    """Refuse strata for a family that has no risk sets."""
    if not family.takes_strata:
        raise ValueError(
            f'strata has no meaning for family="{family.name}", only for "cox"; give '
            "X a factor with a penalty_factor of 0 instead"
        )


def log_exposure(exposure: Array) -> Array:
    """Return the offset that a finite exposure stands for, which is −inf for none."""
    if (negative := exposure < 0).any():
        index = np.argwhere(negative)[0].tolist()
        raise ValueError(
            f"exposure must be non-negative, but exposure{index} is "
            f"{exposure[tuple(index)]}"
        )
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(exposure, dtype=float))


def checked_offset(family: Family, offset: Any, check: Callable[[Any], Any]) -> Any:
    """Return check(offset), but let −inf through where it is the log of no exposure."""
    if family.takes_exposure and not _arrays.is_sparse(offset):
        values = _arrays.real_array(offset, "offset")
        if (none := values == -np.inf).any():
            finite = check(np.where(none, 0, values))
            return np.where(none.reshape(finite.shape), -np.inf, finite)
    return check(offset)


def added(offsets: Array | None, others: Array | None) -> Array | None:
    """Return the sum of two offsets, of which either may be absent."""
    if offsets is None or others is None:
        return others if offsets is None else offsets
    return np.asarray(offsets + others)


def joint_weights(given: Array | None, implied: Array | None) -> Array | None:
    """Return the product of checked and implied weights, scaled as checked ones are."""
    if implied is None:
        return given
    weights = implied if given is None else given * implied
    if not weights.any():
        raise ValueError("no row with weight has a trial, or any exposure")
    return _rows.weights(weights, len(weights))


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

    @property
    def has_labels(self) -> bool:
        """Whether y holds a class label for each row, and not numbers."""
        return self.outputs.classes is not None and not self.outputs.grouped

    @property
    def has_counts(self) -> bool:
        """Whether y holds a count of each class, for each row."""
        return self.outputs.grouped and bool(self.outputs.y_shape)

    def in_order(self, orders: list[list[Any]]) -> "Target":
        """Return this, with sorted classes put in the order of some categories."""
        if self.outputs.classes is None or self.outputs.grouped:
            return self
        classes = _labels.in_category_order(self.outputs.classes, orders, "y")
        return Target(self.family, self.outputs._replace(classes=classes))

    def rows(
        self,
        n: int,
        y: Any,
        sample_weight: Any,
        offset: Any,
        exposure: Any,
        strata: Strata | None = None,
    ) -> tuple[Array, Array | None]:
        """Check what one problem has for each row. Return its response and weights."""
        is_plain = sample_weight is offset is exposure is None and self.has_moments
        if is_plain and type(y) is np.ndarray and y.shape == (n,) and y.dtype == float:
            return self.family.encode(y, self.outputs), None
        if self.outputs.shape:
            _rows.require_same_columns(self._output_names(y), "y", offset=offset)
        y, offsets = self.shaped(y, n), self.offsets(offset, n, exposure)
        response = self.join(y, offsets, strata)
        given = None if sample_weight is None else _rows.weights(sample_weight, n)
        return response, joint_weights(given, self.implied_weights(y, offsets))

    def shaped(self, y: Any, n: int) -> Array:
        """Return the y of one problem as an array of the shape that it should have."""
        y, y_shape = self.family.as_numbers(y), self.outputs.y_shape
        y = _labels.label_array(y, "y") if self.has_labels else _numbers(y)
        if not y_shape and y.shape == (n, 1):
            y = y[:, 0]
        if y.shape != (n, *y_shape):
            raise ValueError(self.family.wrong_shape(y.shape, n))
        return np.asarray(y)

    def _output_names(self, y: Any) -> list[Any]:
        if self.outputs.classes is not None:
            return list(self.outputs.classes.tolist())
        names = _frames.column_names(y) if _frames.is_frame(y) else []
        _frames.require_no_stored_index(names, "y")
        return names

    def offsets(self, offset: Any, n: int, exposure: Any = None) -> Array | None:
        """Return a checked offset as outputs × n, or 1 × n if they share it."""
        if offset is not None:
            check = partial(_rows.offsets, n=n, output_shape=self.outputs.shape)
            offset = checked_offset(self.family, offset, check)
        if exposure is not None:
            exposure = log_exposure(_rows.per_row(exposure, "exposure", n))[None]
        return added(offset, exposure)

    def implied_weights(self, y: Any, offsets: Array | None) -> Array | None:
        """Return the weights that the arguments of `join` imply, or None for ones."""
        if self.has_counts:
            return self.family.trials(y)
        if offsets is None or not self.family.takes_exposure:
            return None
        exposed = offsets[..., 0, :] > -np.inf
        return None if exposed.all() else exposed.astype(float)

    def join(
        self, y: Array, offsets: Array | None, strata: Strata | None = None
    ) -> Array:
        """Return the response of one problem, or of several along the first axis."""
        encoded = self.family.encode(y, self.outputs)
        if strata is not None:
            encoded[..., -1, :] = strata.codes
        if self.is_quadratic:
            encoded = encoded if offsets is None else encoded - offsets
            return _arrays.contiguous(encoded, encoded.dtype)
        if offsets is not None and self.family.has_units:
            encoded, offsets = encoded - offsets, None
        *problems, rows, n = encoded.shape
        response = np.empty((*problems, rows + self.outputs.size, n))
        response[..., :rows, :] = encoded
        response[..., rows:, :] = 0 if offsets is None else offsets
        if offsets is not None and self.family.takes_exposure:
            _clear_unexposed(response[..., 0, :], response[..., 1, :])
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
            if not (rows if weights is None else rows & (weights > 0)).any()
        ]

    def require_fit(self, response: Array, weights: Array | None) -> None:
        """Refuse rows on which the null model has no finite solution."""
        if kinds := self.lacking(response, weights):
            raise ValueError(
                f"y lacks {listed(kinds)} among the rows with weight, so there is no "
                "finite solution"
            )


def _clear_unexposed(counts: Array, offsets: Array) -> None:
    """Give the rows that drop out a finite offset, in place."""
    none = offsets == -np.inf
    if (impossible := none & (counts > 0)).any():
        index = np.argwhere(impossible)[0].tolist()
        raise ValueError(
            f"a row with no exposure, or an offset of -inf, can have no count, but "
            f"y{index} is {counts[tuple(index)]}"
        )
    offsets[none] = 0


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
