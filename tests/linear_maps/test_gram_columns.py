"""The cache of columns of XᵀX.

A product that came from the cache is told apart by blanking X first.
"""

import numpy as np
import pytest

from proxfast._linear_maps._maps import DenseMap, GramColumns
from reference import assert_close


class Cache:
    """A cache over a 40 × 100 X, so with room for 20 columns."""

    def __init__(self, order, dtype, tolerance):
        self.rng = np.random.default_rng(0)
        self.X = self.rng.standard_normal((40, 100)).astype(dtype, order=order)
        self.expected = self.X.T.astype(float) @ self.X
        self.gram = GramColumns(DenseMap(self.X))
        self.tolerance = tolerance

    def vector(self, support):
        x = np.zeros(100, self.X.dtype)
        x[support] = self.rng.standard_normal(len(support))
        return x

    def use(self, support, times=12):
        for _ in range(times):
            x = self.vector(support)
            assert_close(self.gram.product(x), self.expected @ x, self.tolerance)

    def holds(self, support):
        saved, x = self.X.copy(), self.vector(support)
        self.X[...] = 0
        product = self.gram.product(x)
        self.X[...] = saved
        return np.allclose(product, self.expected @ x, atol=1e-3)


@pytest.fixture(params=[("f8", 1e-13), ("f4", 1e-5)])
def precision(request):
    return request.param


@pytest.fixture(params="CF")
def cache(request, precision):
    return Cache(request.param, *precision)


def test_a_settled_support_is_kept_as_it_grows(cache):
    cache.use(range(0, 90, 5))
    cache.use([0, 98, 99])
    assert cache.holds([*range(0, 90, 5), 98, 99])


def test_a_full_cache_is_evicted(cache):
    cache.use(range(15))
    cache.use(range(10, 28))
    assert cache.holds(range(10, 28))
    assert not cache.holds(range(40))


def test_evicted_columns_are_bought_again(cache):
    for support in (range(15), range(50, 65), range(15)):
        cache.use(support)
        assert cache.holds(support)


def test_a_support_beyond_the_capacity_reads_x(cache):
    cache.use(range(21), times=30)
    assert not cache.holds(range(21))


def test_wandering_support(cache):
    for _ in range(40):
        size = cache.rng.integers(0, 25)
        cache.use(cache.rng.choice(40, size, replace=False), times=4)
