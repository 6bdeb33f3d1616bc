import pytest

from regression_reference import OPTION_NAMES, option_sets, problem


@pytest.fixture(params=[(60, 12), (30, 70)], ids=["tall", "wide"])
def data(request):
    return problem(*request.param, density=0.7)


@pytest.fixture(params=OPTION_NAMES)
def options(request, data):
    return option_sets(*data[0].shape)[request.param]
