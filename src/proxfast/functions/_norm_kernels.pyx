"""Kernels of the norms."""

cimport numpy as cnp

from proxfast.functions._kernel cimport Kernel

cnp.import_array()


cdef class NormL1Kernel(Kernel):
    exposes_non_finite = True

    cdef double lam
    cdef const void* weights

    def __init__(self, tuple shape, dtype, double lam, cnp.ndarray weights):
        super().__init__(shape, dtype)
        self.lam = lam
        if weights is not None:
            self.owned.append(weights)
            self.weights = cnp.PyArray_DATA(weights)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.lam * self.ops.norm_l1(self.size, x, self.weights)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double norm = self.ops.soft_threshold(
            self.size, v, step * self.lam, self.weights, out
        )
        if value != NULL:
            value[0] = self.lam * norm
        return 0


cdef class SquaredNormL2Kernel(Kernel):
    cdef double lam

    def __init__(self, tuple shape, dtype, double lam):
        super().__init__(shape, dtype)
        self.lam = lam

    cdef int value(self, const void* x, double* value) except -1 nogil:
        cdef double norm = self.ops.distance(self.size, x, NULL)
        value[0] = 0.5 * self.lam * norm * norm
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if value != NULL:
            self.value(x, value)
        self.ops.scale(self.size, self.lam, x, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        self.ops.scale(self.size, 1 / (1 + step * self.lam), v, out)
        if value != NULL:
            self.value(out, value)
        return 0
