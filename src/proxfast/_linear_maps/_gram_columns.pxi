# XᵀX as a map for sparse vectors, when the whole of it would be too large.

cimport numpy as cnp
from libc.string cimport memset

from proxfast._native._blas cimport axpy
from proxfast._native._tables cimport real

import numpy as np


cdef enum:
    BLOCK = 16  # columns of XᵀX computed by one gemm
    BUDGET = 256 << 20  # bytes

# What such a gemm costs for each column, in passes over X.
cdef double PASSES_PER_COLUMN = 0.15


cdef class GramColumns(LinearMap):
    """Keeps the columns of XᵀX on the support of the vectors that it is applied to.

    Once the support settles, a product reads p·|support| entries in place of all of
    X. Columns are bought with credit that each product earns, so a support that never
    settles wastes little. The cache makes this the one map that threads cannot share.
    """

    cdef DenseMap X
    cdef Py_ssize_t capacity, used
    cdef double credit
    cdef list owned
    cdef Py_ssize_t* slot_after  # per feature: one more than its slot, or 0
    cdef Py_ssize_t* support
    cdef void* cache
    cdef void* gathered
    cdef void* products

    def __init__(self, DenseMap X not None):
        super().__init__((X.columns, X.columns), X.dtype)
        self.X = X
        self.capacity = min(X.rows // 2, BUDGET // (X.columns * self.ops.itemsize))
        self.owned = []
        self.slot_after = <Py_ssize_t*>self.allocate(X.columns, np.intp)
        self.support = <Py_ssize_t*>self.allocate(X.columns, np.intp)
        self.cache = self.allocate(self.capacity * X.columns, X.dtype)
        self.gathered = self.allocate(X.rows * BLOCK, X.dtype)
        self.products = self.allocate(X.columns * BLOCK, X.dtype)

    cdef void* allocate(self, Py_ssize_t size, dtype) except NULL:
        self.owned.append(np.zeros(size, dtype))
        return cnp.PyArray_DATA(self.owned[len(self.owned) - 1])

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        if self.ops.single:
            return multiply(self, <float*>B, <float*>out)
        return multiply(self, <double*>B, <double*>out)


cdef int multiply(GramColumns gram, const real* x, real* out) except -1 nogil:
    cdef Py_ssize_t j, s, size = 0, missing = 0, p = gram.columns
    for j in range(p):
        if x[j] != 0:
            gram.support[size] = j
            size += 1
            missing += gram.slot_after[j] == 0
    cdef bint full = gram.used + missing > gram.capacity
    cdef double price = 1 + PASSES_PER_COLUMN * (size if full else missing)
    gram.credit += 0.5
    if missing and size <= gram.capacity and price <= gram.credit:
        gram.credit -= price
        if full:
            gram.used = 0
            memset(gram.slot_after, 0, p * sizeof(Py_ssize_t))
        buy_columns(gram, <real*>gram.cache, size)
    elif missing:
        if size > gram.capacity:
            gram.credit = 0
        gram.X.apply(False, 1, x, gram.gathered)
        return gram.X.apply(True, 1, gram.gathered, out)
    memset(out, 0, p * sizeof(real))
    for s in range(size):
        j = gram.support[s]
        axpy(p, x[j], <real*>gram.cache + (gram.slot_after[j] - 1) * p, out)
    return 0


cdef int buy_columns(GramColumns gram, real* cache, Py_ssize_t size) except -1 nogil:
    cdef Py_ssize_t n = gram.X.rows, p = gram.columns
    cdef Py_ssize_t down = 1 if gram.X.by_columns else p
    cdef Py_ssize_t across = n if gram.X.by_columns else 1
    cdef real* X = <real*>gram.X.data
    cdef Py_ssize_t[BLOCK] block
    cdef Py_ssize_t i, j, c, width, s = 0
    while True:
        width = 0
        while s < size and width < BLOCK:
            block[width] = gram.support[s]
            width += gram.slot_after[block[width]] == 0
            s += 1
        if width == 0:
            return 0
        for i in range(n):
            for c in range(width):
                (<real*>gram.gathered)[i * width + c] = X[i * down + block[c] * across]
        gram.X.apply(True, width, gram.gathered, gram.products)
        for c in range(width):
            for j in range(p):
                cache[gram.used * p + j] = (<real*>gram.products)[j * width + c]
            gram.used += 1
            gram.slot_after[block[c]] = gram.used
