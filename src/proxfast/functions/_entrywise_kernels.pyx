"""Kernels of convex functions that sum one formula over the entries."""

from libc.math cimport INFINITY, NAN, exp, fabs, hypot, log, sqrt

from proxfast._losses._loss cimport Loss
from proxfast.functions._operator cimport OperatorKernel, clamp


cdef class HuberKernel(OperatorKernel):
    cdef double delta

    def __init__(self, shape, dtype, double lam, double delta):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.delta = delta

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double slope, value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            slope = clamp(x[i], -self.delta, self.delta)
            value += slope * (x[i] - slope / 2)
        return value

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        cdef double delta = self.delta
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = clamp(x[i], -delta, delta)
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


cdef inline double wright_omega(double z) noexcept nogil:
    """Return the w with w + log(w) = z, for z > −40.

    Two steps of the quartic iteration of Fritsch, Shafer and Crowley (1973) suffice.
    """
    cdef double defect, bend, w = z - log(z) if z > 1 else exp(z)
    if z <= 1:
        w /= 1 + 0.64 * w
    for _ in range(2):
        defect = (z - w - log(w)) / (1 + w)
        bend = 2 * (1 + w) + 4 * defect / 3
        w += w * defect * (bend - defect) / (bend - 2 * defect)
    return w


cdef class EntropyKernel(OperatorKernel):
    """Σ x·log(x/y) − x + y, or with no y, Σ x·log(x)."""

    cdef const double* y

    def __init__(self, shape, dtype, double lam, y):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.y = <double*>self.hold(y)

    cdef inline double flat_at(self, Py_ssize_t i) noexcept nogil:
        """Return the log of the x where the slope is zero."""
        return -1 if self.y == NULL else log(self.y[i])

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
        cdef double exponent, log_t = log(t)
        cdef Py_ssize_t i
        for i in range(self.size):
            exponent = self.flat_at(i)
            if exponent > -INFINITY:
                exponent += v[i] / t
            if exponent - log_t < -38:
                out[i] = exp(exponent)
            elif exponent > 1e100:
                out[i] = v[i]
            else:
                out[i] = t * wright_omega(exponent - log_t)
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
