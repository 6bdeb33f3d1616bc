import dask
import pytest


@pytest.fixture(autouse=True)
def local_scheduler():
    """Keep tests off the shared cluster, unless they ask for it."""
    with dask.config.set(scheduler="synchronous"):
        yield
