"""The families as users meet them: what y may be, and what a prediction means.

The engine takes a *response*: the rows that `encode` makes of y, then a row of offsets
for each output. For least squares it is just their difference.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from proxfast._engine.datafits._least_squares import LeastSquares as Gaussian
from proxfast._engine.datafits._newton import Newton
from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _labels
from proxfast._inputs._arrays import EPS, FLOAT64, Array
from proxfast._losses._cox import CoxLoss
from proxfast._losses._logistic import LogisticLoss
from proxfast._losses._loss import Loss
from proxfast._losses._multinomial import MultinomialLoss
from proxfast._losses._poisson import PoissonLoss
from proxfast._problem import _data


class Family:
    """A loss, bound to the classes or tasks of one y."""

    name: ClassVar[str]
    scorings: ClassVar[tuple[str, ...]] = ("deviance", "mse", "mae")
    outputs = 1
    # The shape of one row's y, and of one model's intercept.
    y_shape: tuple[int, ...] = ()
    output_shape: tuple[int, ...] = ()
    classes: Array | None = None
    # Whether Gram matrices and moments say all there is to say.
    is_least_squares = False
    solves_for_intercept = True

    def loss(self) -> Loss:
        """Return a new compiled loss."""
        raise NotImplementedError

    def compiled(self) -> Callable[..., Any]:
        """Return what makes the engine's side of this family."""
        return partial(Newton, self.loss)

    def encode(self, y: Array) -> Array:
        """Turn y, of shape (..., n, *y_shape), into float64 (..., rows, n)."""
        values = _arrays.float_array(y, "y", FLOAT64)
        return values.swapaxes(-1, -2) if self.y_shape else values[..., None, :]

    def needed_rows(self, response: Array) -> dict[str, Array]:
        """Mark each kind of row without which the null model has no solution."""
        return {}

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

    def strata(self, response: Array) -> Array | None:
        """Return the labels that folds should hold in equal shares, if any."""
        return None

    def response(self, y: Any, offset: Any, n: int) -> Array:
        """Check y and the offset of one problem, and return its response."""
        y = _numbers(y) if self.classes is None else _labels.label_array(y, "y")
        if not self.y_shape and y.shape == (n, 1):
            y = y[:, 0]
        if y.shape != (n, *self.y_shape):
            raise ValueError(self.wrong_shape(y.shape, n))
        return self.join(self.encode(y), self.offsets(offset, n))

    def output_names(self, y: Any) -> Any:
        """Return the labels of the classes or tasks, if they have any."""
        if self.classes is not None:
            return self.classes.tolist()
        return _frames.column_names(y) if _frames.is_frame(y) else ()

    def wrong_shape(self, shape: tuple[int, ...], n: int) -> str:
        """Say what is wrong with a y of this shape."""
        if len(shape) == 2 and shape[0] == n and not self.y_shape:
            return (
                f"y has {shape[1]} columns: use fit_batch for one model per column, or "
                "multitask=True for least squares with one shared support"
            )
        return (
            f"y must have one entry for each of the {n} rows of X, but has shape "
            f"{shape}"
        )

    def offsets(self, offset: Any, n: int) -> Array | None:
        """Return a checked offset as outputs × n."""
        return None if offset is None else _data.offsets(offset, n, self.output_shape)

    def join(self, encoded: Array, offsets: Array | None) -> Array:
        """Return the response of one problem, or of several along the first axis."""
        *problems, rows, n = encoded.shape
        response = np.empty((*problems, rows + self.outputs, n))
        response[..., :rows, :] = encoded
        response[..., rows:, :] = 0 if offsets is None else offsets
        return response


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


class LeastSquares(Family):
    """One response, or several tasks."""

    name = "gaussian"
    solves_for_intercept = False

    def __init__(self, tasks: int | None = None) -> None:
        self.is_least_squares = tasks is None
        if tasks is not None:
            self.outputs = tasks
            self.y_shape = self.output_shape = (tasks,)

    def compiled(self) -> Callable[..., Any]:
        return Gaussian

    def join(self, encoded: Array, offsets: Array | None) -> Array:
        return np.ascontiguousarray(encoded if offsets is None else encoded - offsets)


class _Classes(Family):
    """y holds labels, which become their indices among the `classes`."""

    classes: Array

    def __init__(self, y: Any) -> None:
        self.classes = _labels.classes_of(y, "y")
        count = len(self.classes)
        if count < 2:
            raise ValueError(
                f"y must hold two classes or more, but has only {count} class, "
                f"{self.classes.tolist()}"
            )
        if count > 2 and self.classes.dtype.kind == "f" and (self.classes % 1).any():
            raise ValueError(f"y holds {count} continuous values, not class labels")

    def encode(self, y: Array) -> Array:
        return _labels.codes_among(self.classes, y)[..., None, :].astype(FLOAT64)

    def wrong_shape(self, shape: tuple[int, ...], n: int) -> str:
        return (
            f"y must have one class label for each of the {n} rows of X, but has shape "
            f"{shape}; for a model per column, use fit_batch"
        )

    def needed_rows(self, response: Array) -> dict[str, Array]:
        labels = enumerate(self.classes.tolist())
        return {f"class {label!r}": response[0] == code for code, label in labels}

    def strata(self, response: Array) -> Array:
        return np.asarray(response[0], np.intp)


class Logistic(_Classes):
    """The linear predictor is the log odds of the second class."""

    name = "logistic"
    scorings = (*Family.scorings, "error_rate", "auc")

    def __init__(self, y: Any) -> None:
        super().__init__(y)
        if len(self.classes) > 2:
            found = listed([repr(label) for label in self.classes.tolist()])
            raise ValueError(
                f"y holds {len(self.classes)} classes, {found}; use "
                'family="multinomial"'
            )

    def loss(self) -> Loss:
        return LogisticLoss()


class Multinomial(_Classes):
    """One linear predictor for each class."""

    name = "multinomial"
    scorings = (*Family.scorings, "error_rate")

    def __init__(self, y: Any) -> None:
        super().__init__(y)
        self.outputs = len(self.classes)
        self.output_shape = (self.outputs,)

    def loss(self) -> Loss:
        return MultinomialLoss(self.outputs)


class Poisson(Family):
    """The linear predictor is the log of the mean."""

    name = "poisson"

    def loss(self) -> Loss:
        return PoissonLoss()

    def encode(self, y: Array) -> Array:
        return super().encode(_arrays.non_negative_array(y, "y", FLOAT64))

    def needed_rows(self, response: Array) -> dict[str, Array]:
        return {"a count above zero": response[0] > 0}


class Cox(Family):
    """y holds a time and an event indicator."""

    name = "cox"
    scorings = ("deviance", "concordance")
    y_shape = (2,)
    solves_for_intercept = False

    def __init__(self, ties: str) -> None:
        self.ties = ties

    def loss(self) -> Loss:
        return CoxLoss(self.ties == "efron")

    def encode(self, y: Array) -> Array:
        encoded = super().encode(y)
        events = encoded[..., 1, :]
        if not np.isin(events, (0, 1)).all():
            found = listed([f"{code:g}" for code in np.unique(events)])
            raise ValueError(
                "the second column of y must be 1 for an event, or else 0, but holds "
                + found
            )
        return np.stack([_tied(encoded[..., 0, :]), events], axis=-2)

    def wrong_shape(self, shape: tuple[int, ...], n: int) -> str:
        return f"y must have shape {n, 2}, with time and event, but has shape {shape}"

    def needed_rows(self, response: Array) -> dict[str, Array]:
        return {"an event": response[1] > 0}

    def strata(self, response: Array) -> Array:
        return np.asarray(response[1], np.intp)


def _tied(times: Array) -> Array:
    """Give times that differ by rounding alone one value, along the last axis.

    The tolerance is that of R's coxph, √eps. There it is relative to the mean time, and
    here to the lesser of the time itself and the range of times, so that neither a
    heavy tail nor a distant origin ties what is distinct.
    """
    order = np.argsort(times)
    rising = np.take_along_axis(times, order, -1)
    sizes, span = np.abs(rising[..., 1:]), rising[..., -1:] - rising[..., :1]
    tolerance = np.maximum(EPS**0.5 * np.minimum(sizes, span), 2 * EPS * sizes)
    rising[..., 1:][np.diff(rising) <= tolerance] = -np.inf
    tied = np.empty_like(times)
    np.put_along_axis(tied, order, np.maximum.accumulate(rising, axis=-1), -1)
    return tied


GAUSSIAN = LeastSquares()
NAMES = ("gaussian", "logistic", "poisson", "multinomial", "cox")


def family_for(name: str, y: Any, ties: str, multitask: bool) -> Family:
    """Return the named family, bound to y."""
    if ties != "efron" and name != "cox":
        raise ValueError(f'ties has no meaning for family="{name}"')
    if multitask and name not in ("gaussian", "multinomial"):
        raise ValueError(f'multitask has no meaning for family="{name}"')
    match name:
        case "logistic":
            return Logistic(y)
        case "multinomial":
            return Multinomial(y)
        case "poisson":
            return Poisson()
        case "cox":
            return Cox(ties)
    if not multitask:
        return GAUSSIAN
    shape = y.shape if hasattr(y, "shape") else _numbers(y).shape
    if len(shape) < 2 or shape[-1] == 0:
        raise ValueError(
            f"multitask needs a column of y for each task, not shape {shape}"
        )
    return LeastSquares(shape[-1])
