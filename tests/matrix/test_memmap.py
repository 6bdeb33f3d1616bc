"""A memory-mapped X is read in place."""

import tracemalloc

import numpy as np
import pytest

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
# The engine keeps a bounded workspace, which the file must dwarf.
N, P = 50_000, 200
CALLS = {
    "fit": lambda X, y: pf.fit(X, y, 0.1).coef,
    "logistic": lambda X, y: pf.fit(X, y > 0, 0.1, family="logistic").coef,
    "path": lambda X, y: pf.fit_path(X, y, 10, alpha_min_ratio=0.1)[-1].coef,
    "cv": lambda X, y: pf.fit_cv(X, y, 3, cv=2, alpha_min_ratio=0.1).mean_error,
    "batch": lambda X, y: pf.fit_batch(X, np.c_[y, -y], 0.1)[1].coef,
    "predict": lambda X, y: pf.fit(X[:400], y[:400], 0.01).predict(X),
}


@pytest.fixture(scope="module", params=["C f8", "F f8", "C f4", "F f4"])
def mapped(request, tmp_path_factory):
    order, dtype = request.param.split()
    rng, file = np.random.default_rng(0), tmp_path_factory.mktemp("map") / "X.npy"
    X = rng.standard_normal((N, P), dtype).copy(order)
    np.save(file, X)
    return np.load(file, mmap_mode="r"), X, X[:, 0] - X[:, 1] + rng.standard_normal(N)


@pytest.mark.parametrize("call", CALLS)
def test_no_copy_is_made(mapped, call):
    on_disk, X, y = mapped
    expected = CALLS[call](X, y)
    tracemalloc.start()
    try:
        result = CALLS[call](on_disk, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < on_disk.nbytes / 2
    np.testing.assert_allclose(result, expected, atol=1e-9)
