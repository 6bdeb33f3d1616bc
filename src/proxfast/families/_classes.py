"""Class labels, or counts of each class: logistic and multinomial regression."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _arrays, _frames, _labels
from proxfast._inputs._arrays import Array, Shape
from proxfast._losses._loss import Loss, RowLoss
from proxfast._losses._multinomial import (
    GroupedMultinomialDeviance,
    MultinomialDeviance,
)
from proxfast._losses._rowwise import BinomialDeviance
from proxfast.families._family import (
    Likelihood,
    Outputs,
    RowLikelihood,
    Scorer,
    numbers_within,
)
from proxfast.families._ranks import concordance_of, rank_errors


class Classes(Likelihood):
    """A family whose y holds labels, which become their indices among the classes.

    A grouped y becomes a row for each output, with that class's share of the trials.
    """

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
            domain = f"class labels, not {len(classes)} continuous values"
            numbers_within(y, lambda values: values % 1 == 0, domain)
        return self.outputs_for(classes)

    def grouped_outputs(self, y: Any, axes: int, weighted: bool) -> Outputs | None:
        shape = y.shape if hasattr(y, "shape") else _arrays.plain_array(y, "y").shape
        if len(shape) != axes + 1 or shape[-1] < 2:
            return None
        classes = np.arange(shape[-1])
        if _frames.is_frame(y):
            names = _frames.column_names(y)
            if len(set(names)) == len(names) and names != list(map(str, classes)):
                classes = np.array(names)
        return self.outputs_for(classes)._replace(y_shape=shape[-1:], grouped=True)

    def can_have(self, outputs: Outputs) -> bool:
        if outputs.classes is None:
            return False
        return outputs.shape == self.outputs_for(outputs.classes).shape

    def encode(self, y: Array, outputs: Outputs) -> Array:
        assert outputs.classes is not None
        if outputs.y_shape:
            counts = numbers_within(y, lambda y: y >= 0, "non-negative counts")
            trials = self.trials(counts)[..., None]
            shares = counts / np.where(trials > 0, trials, 1)
            return np.asarray(shares[..., -outputs.size :].swapaxes(-1, -2))
        if outputs.grouped:
            return _proportions(y)[..., None, :]
        return _labels.codes_among(outputs.classes, y)[..., None, :]

    def wrong_shape(self, shape: Shape, n: int) -> str:
        return (
            f"y must have one class label, or a count of each class, for each of the "
            f"{n} rows of X, but has shape {shape}"
        )

    def needed_rows(self, y: Array, outputs: Outputs) -> dict[str, Array]:
        assert outputs.classes is not None
        pairs = zip(outputs.classes.tolist(), self.shares(y, outputs), strict=True)
        return {f"class {label!r}": shares > 0 for label, shares in pairs}

    def shares(self, y: Array, outputs: Outputs) -> Array:
        """Return each class's share of each row, as classes × rows."""
        assert outputs.classes is not None
        if not outputs.grouped:
            return np.asarray(y[0] == np.arange(len(outputs.classes))[:, None])
        return y[: outputs.size] if outputs.shape else np.stack([1 - y[0], y[0]])

    def fold_labels(self, y: Array) -> Array:
        # For shares, this is whether the row has any of one class.
        return np.asarray(np.ceil(y[0]), np.intp)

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

        def miss(power: int, y: Array, weights: Array, eta: Array) -> Array:
            # A trial of a class misses by 1 − p, and any other trial by p.
            p = self.probabilities(as_predicted(eta))[..., -outputs.size :]
            own = self.shares(y, outputs).T[:, None, -outputs.size :]
            misses = own * (1 - p) ** power + (1 - own) * p**power
            return np.asarray(weights @ misses.sum(axis=-1) / weights.sum())

        def error_rate(y: Array, weights: Array, eta: Array) -> Array:
            chosen = self.logits(as_predicted(eta)).argmax(axis=-1)
            right = np.take_along_axis(self.shares(y, outputs).T, chosen, axis=1)
            return np.asarray(weights @ (1 - right) / weights.sum())

        return {
            "deviance": partial(self.deviance, outputs),
            "mse": partial(miss, 2),
            "mae": partial(miss, 1),
            "error_rate": error_rate,
        }

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        found = self.errors(outputs, y, weights, eta, "deviance", "error_rate", "mse")
        shares = self.shares(y, outputs)
        entropies = -(shares * np.log(np.where(shares > 0, shares, 1.0))).sum(axis=0)
        entropy = float(np.average(entropies, weights=weights))
        return {
            "deviance": found["deviance"],
            "log_loss": found["deviance"] / 2 + entropy,
            "accuracy": 1 - found["error_rate"],
            "brier": found["mse"],
        }


def _proportions(y: Any) -> Array:
    domain = "two class labels, or if continuous, proportions between 0 and 1"
    return numbers_within(y, lambda y: (y >= 0) & (y <= 1), domain)


def has_fractions(y: Array) -> bool:
    """Return whether y holds finite floats, of which some are not whole."""
    return y.dtype.kind == "f" and bool(np.isfinite(y).all() and (y != y.round()).any())


def _as_events(shares: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Return times, events, weights and rows, whose concordance is the AUC.

    The second class is an event that comes before the first is censored.
    """
    by_class = np.stack([1 - shares, shares]) * weights
    classes, rows = by_class.nonzero()
    return -1.0 * classes, 1.0 * classes, by_class[classes, rows], rows


class Logistic(Classes, RowLikelihood):
    """Two classes, coded 0 and 1, with the loss log(1 + exp η) − y·η.

    η is the log odds of the second class. It predicts the likelier label.

    y may also be n × 2 counts, of failures and then successes, or proportions with the
    trials as `sample_weight`. The loss is then less its infimum, for each trial.
    """

    name = "logistic"
    takes_multitask = False

    def loss(self, outputs: Outputs) -> RowLoss:
        return BinomialDeviance()

    def grouped_outputs(self, y: Any, axes: int, weighted: bool) -> Outputs | None:
        if counts := super().grouped_outputs(y, axes, weighted):
            return counts
        values = _labels.label_array(y, "y")
        if not has_fractions(values) or _frames.category_orders(y):
            return None
        low, high = values.min(), values.max()
        if low < high and ((values == low) | (values == high)).all():
            if weighted and low >= 0 and high <= 1:
                raise ValueError(
                    f"y holds only {low} and {high}, which with sample_weight could be "
                    "two labels or proportions. For labels pass y == y.max(), and for "
                    "proportions the counts of failures and successes, as two columns"
                )
            return None
        _proportions(values)
        if not weighted:
            raise ValueError(
                "y holds continuous values, not class labels; if they are proportions, "
                "pass the number of trials in each row as sample_weight"
            )
        return Outputs(np.arange(2), grouped=True)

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
            times, events, trials, rows = _as_events(y[0], weights)
            needs = "one of the classes"
            return rank_errors(times, events, trials, eta[rows], needs, "auc")

        return super().scorers(outputs) | {"auc": auc}

    def scores(
        self, outputs: Outputs, y: Array, weights: Array, eta: Array, offsets: Array
    ) -> dict[str, float]:
        times, events, trials, rows = _as_events(y[0], weights)
        auc = concordance_of(times, events, trials, eta[rows, 0])
        return super().scores(outputs, y, weights, eta, offsets) | {"auc": auc}

    def typical_offset(self, y: Array, weights: Array, offset: Array) -> float:
        # Only a guess is needed, which saturated rows should not dominate.
        return float(np.average(offset.clip(-40, 40), weights=weights))

    def describe(self, classes: Array | None) -> str:
        assert classes is not None
        return "logistic, {1!r} against {0!r}, ".format(*classes.tolist())


class Multinomial(Classes):
    """Two or more classes, with the loss log Σₖ exp ηₖ − η_y.

    Each class has its own predictor. It predicts the likeliest label. y may also be
    n × k counts, a column for each class.
    """

    name = "multinomial"
    takes_multitask = True

    def loss(self, outputs: Outputs) -> Loss:
        kind = GroupedMultinomialDeviance if outputs.grouped else MultinomialDeviance
        return kind(outputs.size)

    def outputs_for(self, classes: Array) -> Outputs:
        return Outputs(classes, (), (len(classes),))

    def logits(self, eta: Array) -> Array:
        return eta
