import numpy as np
import pytest
from family_reference import KINDS
from threadpoolctl import threadpool_info, threadpool_limits

from reference import SOLVERS, STORAGES
from regression_reference import OPTION_NAMES, option_sets, problem


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def one_blas_thread():
    """On a busy machine, BLAS's threads make small factorisations very slow."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def two_blas_threads():
    """Skip where BLAS has no limit to set, as with Apple's Accelerate."""
    with threadpool_limits(2, "blas"):
        blas = [each for each in threadpool_info() if each["user_api"] == "blas"]
        if not any(each["num_threads"] == 2 for each in blas):
            pytest.skip("needs a BLAS whose threads threadpoolctl can limit")
        yield


@pytest.fixture(params=SOLVERS)
def solve(request):
    return request.param


@pytest.fixture(params=STORAGES)
def store(request):
    """Return a function that turns a dense X into one of the kinds of X."""
    return STORAGES[request.param]


@pytest.fixture(params=[(60, 12), (30, 70)], ids=["tall", "wide"])
def data(request):
    return problem(*request.param, density=0.7)


@pytest.fixture(params=OPTION_NAMES)
def options(request, data):
    return option_sets(*data[0].shape)[request.param]


@pytest.fixture(params=KINDS)
def kind(request):
    """Return the options that choose a family and a penalty."""
    return KINDS[request.param]
