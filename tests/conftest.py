import numpy as np
import pytest

from reference import SOLVERS, STORAGES


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=SOLVERS)
def solve(request):
    return request.param


@pytest.fixture(params=STORAGES)
def store(request):
    """Return a function that turns a dense X into one of the kinds of X."""
    return STORAGES[request.param]
