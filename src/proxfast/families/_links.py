"""From linear predictors to what each family predicts. Outputs lie on the last axis."""

import numpy as np

from proxfast._inputs._arrays import Array


def probabilities(family: str, eta: Array) -> Array:
    """Return each class's probability, along a last axis that "logistic" gains."""
    if family == "logistic":
        eta = np.stack([np.zeros_like(eta), eta], axis=-1)
    odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def likeliest(family: str, eta: Array) -> Array:
    """Return the index of the most probable class."""
    return np.asarray(eta > 0 if family == "logistic" else eta.argmax(axis=-1), np.intp)


def prediction(family: str, classes: Array | None, eta: Array) -> Array:
    """Return the mean, the label, or the relative risk."""
    if classes is not None:
        return np.asarray(classes[likeliest(family, eta)])
    return eta if family == "gaussian" else np.exp(eta)
