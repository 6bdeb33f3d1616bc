"""Repeated calls, sound or failing, leave no memory, references or threads behind."""

import gc
import os
import sys
import threading
import time
import tracemalloc
from functools import partial

import family_reference
import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf

X, y = family_reference.problem({}, n=20)
SPARSE, POINT = sp.csc_array(X), X[0].copy()
BROKEN = np.where(X.max() == X, np.nan, X)
LOSS, L1 = pf.LeastSquaresLoss(X, y), pf.NormL1(5.0)
WATCHED = (X, y, SPARSE, SPARSE.data, SPARSE.indices, POINT, BROKEN, LOSS, L1)


def threads():
    """Count the system's threads where it can, since Python sees only its own."""
    if sys.platform == "linux":
        return len(os.listdir("/proc/self/task"))
    return threading.active_count()


def references():
    return [sys.getrefcount(thing) for thing in WATCHED]


def held():
    """Return the bytes in use, less those in Python's free lists and caches."""
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    return tracemalloc.get_traced_memory()[0]


def growth(call, repeats):
    before = held()
    for _ in range(repeats):
        call()
    return held() - before


def assert_no_leak(call, repeats):
    """Wait for caches to fill, whereas a leak takes 16 bytes or more in every call."""
    call()
    gc.collect()
    counts, running = references(), threads()
    tracemalloc.start()
    try:
        assert any(growth(call, repeats) < 8 * repeats for _ in range(8)), "it leaks"
    finally:
        tracemalloc.stop()
    gc.collect()
    assert references() == counts
    # A thread that has been joined can linger in the system's list for a moment.
    assert any(threads() <= running or time.sleep(0.01) for _ in range(100))


@pytest.fixture(autouse=True, scope="module")
def _collect_only_new_objects():
    gc.freeze()
    yield
    gc.unfreeze()


def failing(error, function, *args, **options):
    def call():
        try:
            function(*args, **options)
        except error:
            return
        raise AssertionError("the call did not fail")

    return call


def interrupt(x):
    raise KeyboardInterrupt


def test_a_small_leak_would_be_seen():
    kept = []
    with pytest.raises(AssertionError, match="it leaks"):
        assert_no_leak(lambda: kept.append(object()), 20)


def test_workspaces_are_traced():
    tracemalloc.start()
    try:
        wide = np.ones((2, 100_000))
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        pf.fit(wide, [0, 1], 0.1)
        # The bytes per feature that a fit is refused for lacking.
        assert tracemalloc.get_traced_memory()[1] - before > 64 * 100_000
    finally:
        tracemalloc.stop()


def test_ten_thousand_fits():
    assert_no_leak(partial(pf.fit, X, y, 0.1), 10_000)


@pytest.mark.parametrize("name", family_reference.KINDS)
def test_families(name):
    options = family_reference.KINDS[name]
    response = family_reference.response(X, options)
    assert_no_leak(partial(pf.fit, X, response, 0.1, **options), 20)


CALLS = {
    "sparse": partial(pf.fit, SPARSE, y, 0.1, sample_weight=y**2, bounds=(0, None)),
    "path": partial(pf.fit_path, X, y, 12),
    "cv": partial(pf.fit_cv, X, y, [10, 0.1, 0], cv=2),
    "batch": partial(pf.fit_batch, X, X, 0.1),
    "predict": partial(pf.fit(X, y, 0.1).predict, X),
    "prox": partial(L1.prox, POINT),
    "sorting prox": partial(pf.IndSimplex().prox, POINT),
    "variation prox": partial(pf.TotalVariation1D().prox, POINT),
    "spectral prox": partial(pf.NuclearNorm().prox, X),
    "dense prox": partial(LOSS.prox, POINT),
    "sparse prox": lambda: pf.LeastSquaresLoss(SPARSE, y).prox(POINT),
    "fista": partial(pf.fista, LOSS, L1, history=True),
    "admm": partial(pf.admm, LOSS, L1),
    "douglas_rachford": partial(pf.douglas_rachford, LOSS, L1),
    "primal_dual": partial(pf.primal_dual, LOSS, L1, L1, X, tol=0, max_iter=20),
    "NaN in X": failing(ValueError, pf.fit, BROKEN, y, 0.1),
    "NaN in v": failing(ValueError, L1.prox, BROKEN),
    "short y": failing(ValueError, pf.fit, X, POINT, 0.1),
    "huge y": failing(ValueError, pf.fit, X * 1e-100, y * 1e300, 0),
    "separation": failing(ValueError, pf.fit, X, X[:, 0] > 0, 0, family="logistic"),
    "divergence": failing(pf.DivergenceError, pf.ista, LOSS, L1, step=1e30),
    "interrupt": failing(KeyboardInterrupt, pf.fista, LOSS, L1, callback=interrupt),
}


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    assert_no_leak(CALLS[name], 20)


def test_teams_of_threads(monkeypatch):
    monkeypatch.setattr("proxfast._problem._tuning.SMALL_WORK", 0)
    monkeypatch.setattr("proxfast._problem._tuning.THREADED_WORK", 0)
    assert_no_leak(partial(pf.fit_batch, X, X, 0.1, n_threads=2), 20)
    assert_no_leak(failing(ValueError, pf.fit_batch, BROKEN, X, 0.1, n_threads=2), 20)
