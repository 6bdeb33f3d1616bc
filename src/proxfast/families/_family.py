"""The interface of a family, in layers that each add one ability."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import FLOAT64, Array, Shape
from proxfast._losses._loss import Loss, RowLoss
from proxfast.families._ranks import gini

# From encoded y, weights, and predictors of shape rows × models × outputs, to each
# model's mean error. Less is always better.
Scorer: TypeAlias = Callable[[Array, Array, Array], Array]


class Outputs(NamedTuple):
    """The form of one problem's y and predictors."""

    classes: Array | None = None
    y_shape: Shape = ()  # of one row's y
    shape: Shape = ()  # of one row's predictors
    grouped: bool = False  # a row holds several trials, as counts or a proportion
    in_days: bool = False  # y's times came as durations

    @property
    def size(self) -> int:
        """The number of predictors that a row has."""
        return self.shape[0] if self.shape else 1


@dataclass(frozen=True)
class Family(ABC):
    """What y may be, how it is fitted and scored, and what a prediction means.

    Pass one as `family` to `proxfast.fit`. Its fields are its parameters, which results
    keep. The methods serve the fitting functions, and may change between releases.
    """

    # Whether y counts events over some exposure, so that rows without any can drop out.
    takes_exposure: ClassVar[bool] = False
    # Whether rows are compared within strata, whose codes are the last encoded row.
    takes_strata: ClassVar[bool] = False
    # Whether it is a `Likelihood` of y − η, whose compiled loss chooses its own units.
    has_units: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str:
        """Its key in the table of families, and in saved files."""

    @property
    @abstractmethod
    def takes_multitask(self) -> bool:
        """Whether it can have several outputs that share one support."""

    @property
    @abstractmethod
    def has_intercept(self) -> bool:
        """Whether adding a constant to the predictor can change the loss."""

    @property
    @abstractmethod
    def is_quadratic(self) -> bool:
        """Whether the loss is least squares. If not, offsets are kept apart from y."""

    @abstractmethod
    def outputs(self, y: Any, multitask: bool) -> Outputs:
        """Return the form of y, which may hold many problems."""

    @abstractmethod
    def can_have(self, outputs: Outputs) -> bool:
        """Return whether a fit can have such classes and predictors."""

    @abstractmethod
    def encode(self, y: Array, outputs: Outputs) -> Array:
        """Check y, of shape (..., n, *y_shape), and return float64 (..., rows, n)."""

    @abstractmethod
    def wrong_shape(self, shape: Shape, n: int) -> str:
        """Say what is wrong with a y of this shape."""

    @abstractmethod
    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        """Mark each kind of row without which the null model has no solution."""

    @abstractmethod
    def fold_labels(self, y: Array) -> Array | None:
        """Return the labels that folds should hold in equal shares, if any."""

    @abstractmethod
    def predict(self, eta: Array, classes: Array | None) -> Array:
        """Return the prediction for predictors, whose outputs lie on the last axis."""

    @abstractmethod
    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        """Return the errors that cross-validation can compare models by."""

    @abstractmethod
    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        """Return one model's scores, as people publish them.

        η is rows × outputs, and includes the offsets, which have that shape too.
        """

    def errors(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, *names: str
    ) -> dict[str, float]:
        """Return some of the `scorers`, for one model."""
        scorers = self.scorers(outputs)
        return {name: scorers[name](y, weights, eta[:, None]).item() for name in names}

    def grouped_outputs(self, y: Any, axes: int, weighted: bool) -> Outputs | None:
        """Return the form of a y whose rows hold several trials, and otherwise None.

        Its first `axes` axes count rows and problems.
        """
        return None

    def as_numbers(self, y: Any) -> Any:
        """Return y as a table of numbers, if it has a form that only this reads."""
        return y

    def trials(self, y: Array) -> Array:
        """Return the weights that a grouped y implies, along its last axis."""
        return np.asarray(y.sum(axis=-1, dtype=float))

    def fold_error(
        self,
        scoring: str,
        error_on: Callable[[Array], Array],
        test: Array,
        train: Array,
    ) -> Array:
        """Return a fold's error, from that on any weighted rows."""
        return error_on(test)

    def describe(self, classes: Array | None) -> str:
        """Return how the repr of a result begins."""
        return f"{self.name}, "

    def of_problem(self, index: int) -> "Family":
        """Return the family of one problem in a batch."""
        return self

    def parameters(self) -> dict[str, Any]:
        """Return what makes this family again, as plain values."""
        return dict(vars(self))


class IdentityLink(Family):
    """A family whose y is any number, which η predicts as it stands."""

    takes_multitask = False
    has_intercept = True

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        return Outputs()

    def can_have(self, outputs: Outputs) -> bool:
        return outputs.classes is None and (self.takes_multitask or not outputs.shape)

    def encode(self, y: Array, outputs: Outputs) -> Array:
        values = _arrays.float_array(y, "y", FLOAT64)
        return values.swapaxes(-1, -2) if outputs.y_shape else values[..., None, :]

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return not_a_vector(shape, n)

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        return {}

    def fold_labels(self, y: Array) -> None:
        return None

    def predict(self, eta: Array, classes: Array | None) -> Array:
        return eta

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        """Return "mse" and "mae", before which a subclass puts its "deviance"."""
        return norm_scorers(lambda y, eta: np.asarray(y.T[:, None] - eta))

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        # Each is a mean over the tasks, as in scikit-learn.
        shares, misses, apart = weights / weights.sum(), y.T - eta, y.T - y.T[0]
        squares, nulls = shares @ misses**2, shares @ (apart - shares @ apart) ** 2
        return {
            "mse": float(squares.mean()),
            "mae": float(np.mean(shares @ np.abs(misses))),
            "r2": float(np.mean(list(map(explained, squares, nulls)))),
        }


class Likelihood(Family):
    """A family that Newton's method fits, through a compiled loss."""

    is_quadratic = False

    @abstractmethod
    def loss(self, outputs: Outputs) -> Loss:
        """Return a new compiled loss."""

    @np.errstate(over="ignore")  # A deviance beyond float64 is inf.
    def deviance(self, outputs: Outputs, y: Array, weights: Array, eta: Array) -> Array:
        """Score models by twice their loss."""
        return 2 * self.loss(outputs).values(y, weights, eta.transpose(1, 2, 0))


class RowLikelihood(Likelihood):
    """A likelihood that is a sum over rows with one output, as Dask needs."""

    @abstractmethod
    def loss(self, outputs: Outputs) -> RowLoss:
        """Return a new compiled loss."""

    @abstractmethod
    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        """Return the offset at which one row with the mean y has these rows' intercept.

        A guess will do. Dask merges chunks by calling this again on such rows, which
        must give the same result as calling it on all the rows.
        """


class LogLinear(RowLikelihood):
    """A likelihood whose y is a number, with the log of its mean as the predictor."""

    takes_multitask = False
    has_intercept = True

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        return Outputs()

    def can_have(self, outputs: Outputs) -> bool:
        return outputs.classes is None and not outputs.shape

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return not_a_vector(shape, n)

    def fold_labels(self, y: Array) -> None:
        return None

    @np.errstate(over="ignore")  # A mean beyond float64 is inf.
    def predict(self, eta: Array, classes: Array | None) -> Array:
        return np.asarray(np.exp(eta))

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def residuals(y: Array, eta: Array) -> Array:
            # The cap keeps a wild model's squared error finite.
            return np.asarray(y.T[:, None] - np.exp(np.minimum(eta, 300)))

        return {"deviance": partial(self.deviance, outputs)} | norm_scorers(residuals)

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        found = self.errors(outputs, y, weights, eta, "deviance", "mse", "mae")
        null = self._null_deviance(outputs, y, weights, offsets)
        exposures = weights * np.exp(offsets[:, 0] - offsets.max())
        return found | {
            "deviance_explained": explained(found["deviance"], null),
            "gini": gini((eta - offsets)[:, 0], exposures, weights * y[0]),
        }

    def _null_deviance(
        self, outputs: Outputs, y: Array, weights: Array, offsets: Array
    ) -> float:
        """Return the least deviance that an intercept can reach, with the offsets."""
        from scipy.optimize import minimize_scalar  # which is slow to import

        if not (mean := np.average(y[0], weights=weights)):
            return 0.0
        shifted = (np.log(mean) + offsets - offsets.max())[:, None]

        def deviance(intercept: float) -> float:
            return float(self.deviance(outputs, y, weights, shifted + intercept)[0])

        # At the optimum, some row's mean is at most that of y, and some row's at least.
        if not (span := np.ptp(offsets)):
            return deviance(0)
        found = minimize_scalar(deviance, bounds=(0, span), options={"xatol": 1e-9})
        return float(found.fun)


def explained(error: float, null: float) -> float:
    """Return the share of the null error that is gone, or NaN if that is zero."""
    return 1 - error / null if null > 0 else np.nan


def norm_scorers(residuals: Callable[[Array, Array], Array]) -> dict[str, Scorer]:
    """Return the mean squared and absolute errors, each summed over the outputs."""

    def score(loss: np.ufunc, y: Array, weights: Array, eta: Array) -> Array:
        return np.asarray(
            weights @ loss(residuals(y, eta)).sum(axis=-1) / weights.sum()
        )

    return {"mse": partial(score, np.square), "mae": partial(score, np.abs)}


def numbers_within(y: Any, allowed: Callable[[Array], Array], domain: str) -> Array:
    """Return y in float64, or show the first entry that is not allowed."""
    values = _arrays.float_array(y, "y", FLOAT64)
    if not (valid := allowed(values)).all():
        index = np.argwhere(~valid)[0].tolist()
        raise ValueError(f"y must be {domain}, but y{index} is {values[tuple(index)]}")
    return values


def not_a_vector(shape: Shape, n: int) -> str:
    """Say what is wrong with a y that should have one number per row."""
    if len(shape) == 2 and shape[0] == n:
        return (
            f"y has {shape[1]} columns: use fit_batch for one model per column, or "
            "multitask=True for least squares with one shared support; for survival "
            'times, pass family="cox"'
        )
    return f"y must have one entry for each of the {n} rows of X, but has shape {shape}"
