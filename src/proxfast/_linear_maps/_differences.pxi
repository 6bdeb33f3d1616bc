# Forward differences along some axes of an array.

from libc.string cimport memset

from proxfast._native._tables cimport real

import math

import numpy as np


cdef inline void take_differences(
    Py_ssize_t count, Py_ssize_t lag, Py_ssize_t order, const double* stencil,
    const real* x, Py_ssize_t x_step, real* out, Py_ssize_t out_step,
) noexcept nogil:
    cdef Py_ssize_t i, q
    cdef real first = <real>stencil[0], weight = <real>stencil[1]
    for i in range(count):
        out[i * out_step] = first * x[i * x_step] + weight * x[(i + lag) * x_step]
    for q in range(2, order + 1):
        weight = <real>stencil[q]
        for i in range(count):
            out[i * out_step] += weight * x[(i + q * lag) * x_step]


cdef inline void spread_differences(
    Py_ssize_t count, Py_ssize_t lag, Py_ssize_t order, const double* stencil,
    const real* y, Py_ssize_t y_step, real* out, Py_ssize_t out_step,
) noexcept nogil:
    cdef Py_ssize_t i, q
    cdef real weight
    for q in range(order + 1):
        weight = <real>stencil[q]
        for i in range(count):
            out[(i + q * lag) * out_step] += weight * y[i * y_step]


cdef void multiply_differences(
    DifferenceMap D, bint transpose, Py_ssize_t k, const real* B, real* out
) noexcept nogil:
    """Work on one column, and one block of the axis and all later ones, at a time."""
    cdef Py_ssize_t axis, lag, length, block, count, c, point, slot
    cdef Py_ssize_t width = D.lags.shape[0]
    cdef const double* stencil = &D.stencil[0]
    memset(out, 0, (D.columns if transpose else D.rows) * k * sizeof(real))
    for axis in range(width):
        lag, length = D.lags[axis], D.lengths[axis]
        count = (length - D.order) * lag
        if count <= 0:
            continue
        for block in range(D.columns // (length * lag)):
            for c in range(k):
                point = block * length * lag * k + c
                slot = (block * length * lag * width + axis) * k + c
                if transpose:
                    spread_differences(
                        count, lag, D.order, stencil, B + slot, width * k,
                        out + point, k,
                    )
                else:
                    take_differences(
                        count, lag, D.order, stencil, B + point, k,
                        out + slot, width * k,
                    )


cdef class DifferenceMap(LinearMap):
    """The map of `Differences`."""

    cdef Py_ssize_t order
    cdef const Py_ssize_t[::1] lags, lengths
    cdef const double[::1] stencil

    def __init__(self, shape, order, axes, dtype):
        super().__init__((len(axes) * math.prod(shape), math.prod(shape)), dtype)
        self.order = order
        self.lags = np.array([math.prod(shape[a + 1:]) for a in axes], np.intp)
        self.lengths = np.array([shape[a] for a in axes], np.intp)
        self.stencil = np.diff(np.eye(order + 1), order).ravel()

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        if self.ops.single:
            multiply_differences(self, transpose, k, <float*>B, <float*>out)
        else:
            multiply_differences(self, transpose, k, <double*>B, <double*>out)
        return 0


cdef class TransposedMap(LinearMap):
    cdef LinearMap A

    def __init__(self, LinearMap A not None):
        super().__init__((A.columns, A.rows), A.dtype)
        self.A = A

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        return self.A.apply(not transpose, k, B, out)
