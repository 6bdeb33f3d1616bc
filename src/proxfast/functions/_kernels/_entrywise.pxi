# Kernels of convex functions that sum one formula over the entries.

from libc.math cimport INFINITY, NAN, exp, fabs, hypot, log, sqrt

from proxfast._losses._huber cimport huber_slope, huber_value
from proxfast._losses._loss cimport Loss
from proxfast._native._ordering cimport Bits
from proxfast._native._simd cimport elementary
from proxfast.functions._kernels._kernel cimport OperatorKernel, clamp


cdef class HuberKernel(OperatorKernel):
    cdef double delta

    def __init__(self, shape, dtype, double lam, double delta):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.delta = delta

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value += huber_value(x[i], huber_slope(x[i], self.delta))
        return value

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        cdef double delta = self.delta
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = huber_slope(x[i], delta)
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double share = 1 / (1 + t), cut = t * self.delta
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = clamp(share * v[i], v[i] - cut, v[i] + cut)
        return 0


cdef class PinballKernel(OperatorKernel):
    cdef double tau

    def __init__(self, shape, dtype, double lam, double tau):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.tau = tau

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value += max(self.tau * x[i], (self.tau - 1) * x[i])
        return value

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double low = t * (self.tau - 1), high = t * self.tau
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = v[i] - clamp(v[i], low, high)
        return 0


cdef class MarginKernel(OperatorKernel):
    """A function of the margins signs·x."""

    cdef const double* signs

    def __init__(self, shape, dtype, double lam, signs):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.signs = <double*>self.hold(signs)


cdef class HingeKernel(MarginKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value += max(1 - self.signs[i] * x[i], 0)
        return value

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double margin
        cdef Py_ssize_t i
        for i in range(self.size):
            margin = self.signs[i] * v[i]
            out[i] = self.signs[i] * clamp(1, margin, margin + t)
        return 0


cdef class SquaredHingeKernel(MarginKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value += max(1 - self.signs[i] * x[i], 0) ** 2
        return value

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = -2 * self.signs[i] * max(1 - self.signs[i] * x[i], 0)
        return 0


cdef class NegLogKernel(OperatorKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value -= log(x[i]) if x[i] > 0 else -INFINITY
        return value

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = -1 / x[i] if x[i] > 0 else NAN
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        # The roots of x² − v·x − t multiply to −t, so neither needs a subtraction.
        cdef double half, larger
        cdef Py_ssize_t i
        if self.norm > 1e150:
            for i in range(self.size):
                larger = fabs(v[i]) / 2 + hypot(v[i] / 2, sqrt(t))
                out[i] = larger if v[i] > 0 else t / larger
            return 0
        for i in range(self.size):
            half = fabs(v[i]) / 2
            larger = half + sqrt(half * half + t)
            out[i] = larger if v[i] > 0 else t / larger
        return 0


cdef enum:
    BLOCK = 256


cdef inline double rough_log(double x) noexcept nogil:
    """Return log(x) to within 0.04, from the bits of x."""
    cdef Bits bits
    bits.real = x
    return <int>(bits.integer >> 32) * 6.6103666e-7 - 709.0598


cdef void wright_omega(Py_ssize_t n, const double* z, double* w) noexcept nogil:
    """Write the w with w + log(w) = z, for up to BLOCK entries in [−700, 1e200].

    A guess of log(w) to within 0.1 is improved by two steps of Halley's method and one
    of Newton's. These need only exp, which vectorises.
    """
    cdef double[BLOCK] u
    cdef double large, small, defect, slope
    cdef Py_ssize_t i
    for i in range(n):
        large, small = max(z[i], 1.5), min(z[i], 1.5)
        u[i] = rough_log(large - 0.7 * rough_log(large)) - 0.22
        u[i] += small - 0.08 * max(small + 2.5, 0) ** 2
        w[i] = u[i]
    for _ in range(2):
        elementary.exp(n, w)
        for i in range(n):
            defect, slope = (z[i] - u[i]) - w[i], 1 + w[i]
            u[i] += defect / (slope + 0.5 * defect * (w[i] / slope))
            w[i] = u[i]
    elementary.exp(n, w)
    for i in range(n):
        w[i] += w[i] * (((z[i] - u[i]) - w[i]) / (1 + w[i]))


cdef class EntropyKernel(OperatorKernel):
    """Σ x·log(x/y) − x + y, or with no y, Σ x·log(x)."""

    cdef const double* y
    cdef const double* log_y

    def __init__(self, shape, dtype, double lam, y=None, log_y=None):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.y, self.log_y = <double*>self.hold(y), <double*>self.hold(log_y)

    cdef inline double flat_at(self, Py_ssize_t i) noexcept nogil:
        """Return the log of the x where the slope is zero."""
        return -1 if self.log_y == NULL else self.log_y[i]

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            if x[i] < -self.slack:
                return INFINITY
            if x[i] > 0:
                value += x[i] * (log(x[i]) - self.flat_at(i) - 1)
            if self.y != NULL:
                value += self.y[i]
        return value

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double[BLOCK] z, w
        cdef double log_t = log(t)
        cdef Py_ssize_t start, i, j, count
        for start from 0 <= start < self.size by BLOCK:
            count = min(BLOCK, self.size - start)
            for j in range(count):
                z[j] = v[start + j] / t + self.flat_at(start + j) - log_t
                z[j] = clamp(z[j], -700, 1e200)
            wright_omega(count, z, w)
            for j in range(count):
                i = start + j
                if z[j] == -700:
                    out[i] = exp(min(v[i] / t, 1e300) + self.flat_at(i))
                else:
                    out[i] = v[i] if z[j] == 1e200 else t * w[j]
        return 0


cdef class FamilyKernel(OperatorKernel):
    """The loss of a regression family, summed over the linear predictors x."""

    cdef Loss loss

    def __init__(self, shape, dtype, Loss loss not None, y):
        OperatorKernel.__init__(self, shape, dtype)
        cdef double* ones = self.doubles(NULL, self.size)
        cdef Py_ssize_t i
        for i in range(self.size):
            ones[i] = 1
        self.loss = loss
        loss.bind(self.size, <double*>self.hold(y), ones, ones)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double* residual = self.scratch(2 * self.size)
        return self.loss.evaluate(x, residual, residual + self.size)

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i
        self.evaluate(x)
        for i in range(self.size):
            out[i] = -self.room[i]
        return 0
