import numpy as np
import pytest


@pytest.fixture
def X(rng):
    return rng.normal(size=(63, 8)) + 0.5


@pytest.fixture
def Y(X, rng):
    coef = rng.normal(size=(8, 3)) * (np.arange(8) < 4)[:, None]
    return X @ coef + rng.normal(size=(63, 3)) + 1


@pytest.fixture
def y(Y):
    return Y[:, 0]


@pytest.fixture
def weights(rng):
    return rng.uniform(0.2, 3, 63)
