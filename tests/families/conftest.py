import pytest
from family_reference import KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    """Return the options that choose a family and a penalty."""
    return KINDS[request.param]
