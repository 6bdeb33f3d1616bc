"""Class labels: logistic and multinomial regression."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _labels
from proxfast._inputs._arrays import FLOAT64, Array, Shape
from proxfast._losses._loss import Loss, RowLoss
from proxfast._losses._multinomial import MultinomialDeviance
from proxfast._losses._rowwise import BinomialDeviance
from proxfast.families._family import (
    Likelihood,
    Outputs,
    RowLikelihood,
    Scorer,
    norm_scorers,
)
from proxfast.families._ranks import rank_errors


class Classes(Likelihood):
    """A family whose y holds labels, which become their indices among the classes."""

    has_intercept = True

    @abstractmethod
    def outputs_for(self, classes: Array) -> Outputs:
        """Return the form of a y that has two or more classes."""

    @abstractmethod
    def logits(self, eta: Array) -> Array:
        """Return a log odds for every class, along the last axis."""

    def outputs(self, y: Any, multitask: bool) -> Outputs:
        classes = _labels.classes_of(y, "y")
        if len(classes) < 2:
            raise ValueError(
                f"y must hold two classes or more, but has only {len(classes)} class, "
                f"{classes.tolist()}"
            )
        if len(classes) > 2 and classes.dtype.kind == "f" and (classes % 1).any():
            raise ValueError(
                f"y holds {len(classes)} continuous values, not class labels"
            )
        return self.outputs_for(classes)

    def can_have(self, outputs: Outputs) -> bool:
        if outputs.classes is None:
            return False
        return outputs.shape == self.outputs_for(outputs.classes).shape

    def encode(self, y: Array, outputs: Outputs) -> Array:
        assert outputs.classes is not None
        return _labels.codes_among(outputs.classes, y)[..., None, :].astype(FLOAT64)

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return (
            f"y must have one class label for each of the {n} rows of X, but has shape "
            f"{shape}; for a model per column, use fit_batch"
        )

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        assert outputs.classes is not None
        labels = enumerate(outputs.classes.tolist())
        return {f"class {label!r}": y[0] == code for code, label in labels}

    def fold_labels(self, y: Array) -> Array:
        return np.asarray(y[0], np.intp)

    def predict(self, eta: Array, classes: Array | None) -> Array:
        assert classes is not None
        return np.asarray(classes[self.logits(eta).argmax(axis=-1)])

    def probabilities(self, eta: Array) -> Array:
        """Return each class's probability, along the last axis."""
        logits = self.logits(eta)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def as_predicted(eta: Array) -> Array:
            return eta.reshape(*eta.shape[:2], *outputs.shape)

        def residuals(y: Array, eta: Array) -> Array:
            shares = self.probabilities(as_predicted(eta))
            is_own = y[0, :, None, None] == np.arange(shares.shape[-1])
            return np.asarray((is_own - shares)[..., -outputs.size :])

        def error_rate(y: Array, weights: Array, eta: Array) -> Array:
            wrong = self.logits(as_predicted(eta)).argmax(axis=-1) != y[0, :, None]
            return np.asarray(weights @ wrong / weights.sum())

        return {
            "deviance": partial(self.deviance, outputs),
            **norm_scorers(residuals),
            "error_rate": error_rate,
        }


class Logistic(Classes, RowLikelihood):
    """Two classes, coded 0 and 1, with the loss log(1 + exp η) − y·η.

    η is the log odds of the second class. It predicts the likelier label.
    """

    name = "logistic"
    takes_multitask = False

    def loss(self, outputs: Outputs) -> RowLoss:
        return BinomialDeviance()

    def outputs_for(self, classes: Array) -> Outputs:
        if len(classes) > 2:
            found = listed([repr(label) for label in classes.tolist()])
            raise ValueError(
                f'y holds {len(classes)} classes, {found}; use family="multinomial"'
            )
        return Outputs(classes)

    def logits(self, eta: Array) -> Array:
        return np.stack([np.zeros_like(eta), eta], axis=-1)

    def scorers(self, outputs: Outputs) -> dict[str, Scorer]:
        def auc(y: Array, weights: Array, eta: Array) -> Array:
            # The second class is an event that comes before the first is censored.
            return rank_errors(-y[0], y[0], weights, eta, "one of the classes", "auc")

        return super().scorers(outputs) | {"auc": auc}

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        # Only a guess is needed, which saturated rows should not dominate.
        return float(np.average(offset.clip(-40, 40), weights=weights))

    def describe(self, classes: Array | None) -> str:
        assert classes is not None
        return "logistic, {1!r} against {0!r}, ".format(*classes.tolist())


class Multinomial(Classes):
    """Two or more classes, with the loss log Σₖ exp ηₖ − η_y.

    Each class has its own predictor. It predicts the likeliest label.
    """

    name = "multinomial"
    takes_multitask = True

    def loss(self, outputs: Outputs) -> Loss:
        return MultinomialDeviance(outputs.size)

    def outputs_for(self, classes: Array) -> Outputs:
        return Outputs(classes, (), (len(classes),))

    def logits(self, eta: Array) -> Array:
        return eta
