# Kernels that project on boxes, round sets and cones.

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from proxfast._native._ordering cimport kth_largest, make_monotone
from proxfast._native._simd cimport by_precision, norm_of
from proxfast.functions._kernels._kernel cimport SetKernel, clamp


cdef class BoxKernel(SetKernel):
    """The bounds are arrays of one entry each, or of one for each entry of x."""

    cdef const double* lower
    cdef const double* upper
    cdef bint uniform

    def __init__(self, shape, dtype, lower, upper):
        SetKernel.__init__(self, shape, dtype)
        self.lower, self.upper = <double*>self.hold(lower), <double*>self.hold(upper)
        self.uniform = lower.size == 1

    cdef double evaluate(self, const double* x) except? -1 nogil:
        # Clipping is exact, so only a rule's rounding is forgiven.
        cdef double low, high
        cdef Py_ssize_t i, j
        for i in range(self.size):
            j = 0 if self.uniform else i
            low, high = self.lower[j], self.upper[j]
            if self.ops.single:
                low, high = <float>low, <float>high
            if not low - self.slack <= x[i] <= high + self.slack:
                return INFINITY
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double low = self.lower[0], high = self.upper[0]
        cdef Py_ssize_t i
        if self.uniform:
            for i in range(self.size):
                out[i] = clamp(v[i], low, high)
        else:
            for i in range(self.size):
                out[i] = clamp(v[i], self.lower[i], self.upper[i])
        return 0


cdef class BallL0Kernel(SetKernel):
    cdef Py_ssize_t k

    def __init__(self, shape, dtype, k):
        SetKernel.__init__(self, shape, dtype)
        self.k = min(k, self.size)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            count += fabs(x[i]) > self.slack
        return 0 if count <= self.k else INFINITY

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size, surplus = -self.k
        cdef double* sizes = self.scratch(n)
        for i in range(n):
            sizes[i] = fabs(v[i])
        cdef double least = kth_largest(n, sizes, self.k) if self.k else INFINITY
        for i in range(n):
            out[i] = v[i] if fabs(v[i]) >= least else 0
        for i in range(n):
            surplus += out[i] != 0
        i = n
        while surplus > 0:  # Of equal entries, the first stay.
            i -= 1
            if fabs(out[i]) == least:
                out[i], surplus = 0, surplus - 1
        return 0


cdef class RoundKernel(SetKernel):
    """A Euclidean ball, or its surface."""

    cdef double radius
    cdef bint hollow

    def __init__(self, shape, dtype, double radius, bint hollow):
        SetKernel.__init__(self, shape, dtype)
        self.radius, self.hollow = radius, hollow

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double factor = self.radius / self.norm
        if not (self.hollow or factor < 1):
            factor = 1
        if factor < INFINITY:
            by_precision.scale(self.size, factor, v, out)
        else:  # From the centre, all of the surface is as near.
            memset(out, 0, self.size * sizeof(double))
            out[0] = self.radius
        return 0


cdef class SecondOrderConeKernel(SetKernel):
    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double height = v[0], spread = norm_of(self.size - 1, v + 1), factor = 1
        if spread > height:
            height = max(height / 2 + spread / 2, 0)
            factor = height / spread if height else 0
        out[0] = height
        by_precision.scale(self.size - 1, factor, v + 1, out + 1)
        return 0


cdef class IsotonicKernel(SetKernel):
    cdef double sign

    def __init__(self, shape, dtype, double sign):
        SetKernel.__init__(self, shape, dtype)
        self.sign = sign

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        make_monotone(self.size, v, self.sign, self.scratch(2 * self.size), out)
        return 0
