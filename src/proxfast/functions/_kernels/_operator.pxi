# The template of an operator: three formulas on finite float64 arrays.

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, NAN, isfinite, sqrt

from proxfast._native._simd cimport by_precision, norm_of


cdef class OperatorKernel(Kernel):
    """lam·f, from a subclass that defines f.

    It writes `evaluate`, `solve` for the prox of t·f, and `differentiate` if f is
    smooth. These never see an empty or non-finite array, nor t = 0, and `norm` is the
    norm of their input. float32 is widened on the way in and rounded on the way out.
    """

    def __init__(self, shape, dtype, double lam=1):
        Kernel.__init__(self, shape, dtype)
        self.lam = lam
        self.screens_input = True

    cdef double evaluate(self, const double* x) except? -1 nogil:
        return NAN

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef double evaluate_solution(self, const double* x) except? -1 nogil:
        """Return f at what `solve` has just written."""
        self.norm = norm_of(self.size, x)
        return self.evaluate(x)

    cdef double* scratch(self, Py_ssize_t size) except NULL nogil:
        self.room = self.doubles(self.room, size)
        return self.room

    cdef double tolerance(self) noexcept nogil:
        """Return how far rounding may have moved the input out of a set."""
        cdef double share = 2 * self.ops.eps + 32 * DBL_EPSILON * sqrt(self.size)
        return self.slack + share * self.norm

    cdef const double* read(self, const void* x) except NULL nogil:
        cdef Py_ssize_t i
        self.norm = self.ops.distance(self.size, x, NULL)
        if not self.ops.single:
            return <double*>x
        self.widened = self.doubles(self.widened, self.size)
        for i in range(self.size):
            self.widened[i] = (<float*>x)[i]
        return self.widened

    cdef void write(self, const double* result, void* out) noexcept nogil:
        cdef Py_ssize_t i
        if self.ops.single:
            for i in range(self.size):
                (<float*>out)[i] = <float>result[i]

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = 0
        if self.size and self.lam:
            point = self.read(x)
            value[0] = self.lam * self.evaluate(point) if isfinite(self.norm) else NAN
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if value != NULL:
            self.value(x, value)
        cdef const double* point = self.read(x)
        cdef double* result = self.widened if self.ops.single else <double*>out
        if not (self.size and isfinite(self.norm)):
            self.copy(x, out)
            return 0
        self.differentiate(point, result)
        if self.lam != 1:
            by_precision.scale(self.size, self.lam, result, result)
        self.write(result, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef const double* point = self.read(v)
        cdef double* result = self.widened if self.ops.single else <double*>out
        self.met_non_finite = not isfinite(self.norm)
        if self.met_non_finite or not (self.size and self.lam):
            self.copy(v, out)
            return 0 if value == NULL else self.value(out, value)
        self.solve(point, clamp(step * self.lam, DBL_MIN, 1e300), result)
        self.write(result, out)
        if value != NULL:
            value[0] = self.lam * self.evaluate_solution(result)
        return 0


cdef class SetKernel(OperatorKernel):
    """An indicator, whose `solve` projects. A point is in the set if that leaves it."""

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double tolerance = self.tolerance()
        self.projection = self.doubles(self.projection, self.size)
        self.solve(x, 1, self.projection)
        if by_precision.distance(self.size, x, self.projection) <= tolerance:
            return 0
        return INFINITY

    cdef double evaluate_solution(self, const double* x) except? -1 nogil:
        return 0
