"""Problems for Dask, and chunks that tell when they are read. Workers import this."""

import os
import threading
from collections import Counter

import dask.array as da
import family_reference
import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

FAMILIES = ["gaussian", "logistic", "poisson"]
# Too many features for moments, or for a whole Hessian.
WIDE = {"n": 90, "p": 900}


def problem(family="gaussian", n=240, p=8):
    return family_reference.problem({"family": family}, n, p)


def chunked(values, parts=3):
    rows = -(-len(values) // parts)
    return da.from_array(values, (rows, *values.shape[1:]))


def assert_same(actual, expected, atol=1e-4):
    """Compare models, paths or batches that were fitted with tol=1e-10."""
    assert np.all(actual.converged)
    assert actual.feature_names == expected.feature_names
    np.testing.assert_array_equal(actual.classes, expected.classes)
    if hasattr(expected, "alphas"):
        assert_allclose(actual.alphas, expected.alphas, rtol=1e-6)
        assert_allclose(actual.coef.toarray(), expected.coef.toarray(), 0, atol)
    else:
        assert_allclose(actual.coef, expected.coef, 0, atol)
    assert_allclose(actual.intercept, expected.intercept, atol, atol)


def assert_same_cv(actual, expected):
    assert_same(actual.path, expected.path)
    assert_allclose(actual.all_fold_errors, expected.all_fold_errors, rtol=1e-4)
    assert_allclose(actual.mean_errors, expected.mean_errors, rtol=1e-4)
    assert_allclose(actual.standard_errors, expected.standard_errors, rtol=1e-2)


class Source:
    """An array whose chunks count their reads, on a scheduler in this process."""

    def __init__(self, values, parts=3, on_read=lambda count: None):
        self.reads, lock = Counter(), threading.Lock()

        def read(block, block_id=None):
            with lock:
                self.reads[block_id] += 1
            on_read(self.reads[block_id])
            return block

        self.array = chunked(values, parts).map_blocks(
            read, meta=values[:0], name=f"read-{id(self)}"
        )

    @property
    def passes(self):
        (count,) = set(self.reads.values()) or {0}
        return count


def die_once(block, folder, read, block_id=None):
    """End the worker that reads the second chunk for the `read`-th time."""
    if block_id[0] == 1:
        with open(folder / "reads", "a") as log:
            print(os.getpid(), file=log)
        if len((folder / "reads").read_text().split()) == read:
            os._exit(1)
    return block


def blas_threads():
    return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}
