# Kernels of the norms. Those at the heart of the lasso run in their own precision.

from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from proxfast._native._ordering cimport (
    Entry,
    magnitude_of,
    sort_magnitudes,
    sorted_l1_prox,
)
from proxfast._native._simd cimport by_precision
from proxfast.functions._kernels._kernel cimport Kernel, OperatorKernel


cdef class NormL1Kernel(Kernel):
    cdef double lam
    cdef const void* weights

    def __init__(self, shape, dtype, double lam, weights):
        Kernel.__init__(self, shape, dtype)
        self.lam, self.weights = lam, self.hold(weights)
        self.screens_input = True

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.lam * self.ops.norm_l1(self.size, x, self.weights)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double norm = self.ops.soft_threshold(
            self.size, v, step * self.lam, self.weights, out
        )
        # A sum of finite entries may overflow, but out − out is then still zero.
        self.met_non_finite = not (
            isfinite(norm) or self.ops.distance(self.size, out, out) == 0
        )
        if value != NULL:
            value[0] = self.lam * norm
        return 0


cdef class SquaredNormL2Kernel(Kernel):
    cdef double lam

    def __init__(self, shape, dtype, double lam):
        Kernel.__init__(self, shape, dtype)
        self.lam, self.screens_input = lam, True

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
        cdef double share = 1 / (1 + step * self.lam)
        self.met_non_finite = self.ops.scale_and_screen(self.size, share, v, out) != 0
        if value != NULL:
            self.value(out, value)
        return 0


cdef inline double shrinkage(double norm, double t) noexcept nogil:
    """Return the factor that shortens a vector of this norm by t, or to zero."""
    return (norm - t) / norm if norm > t else t == 0


cdef class NormL2Kernel(OperatorKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        return self.norm

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        by_precision.scale(self.size, shrinkage(self.norm, t), v, out)
        return 0


cdef class GroupNormKernel(OperatorKernel):
    """Σ weights·‖group‖, where `runs` lists (end, group) for each stretch of x.

    With no runs each complex entry is a group, which is the complex L1 norm.
    """

    cdef Py_ssize_t count, run_count, width
    cdef const Py_ssize_t* runs
    cdef const double* weights

    def __init__(self, shape, dtype, double lam, Py_ssize_t count, runs, weights):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.count = self.run_count = count
        self.runs = <Py_ssize_t*>self.hold(runs)
        self.weights = <double*>self.hold(weights)
        self.width = 2
        if runs is not None and self.size:
            self.run_count = len(runs)
            self.width = self.size // self.runs[2 * self.run_count - 2]

    cdef inline Py_ssize_t end_of(self, Py_ssize_t run) noexcept nogil:
        return self.width * (run + 1 if self.runs == NULL else self.runs[2 * run])

    cdef inline Py_ssize_t group_of(self, Py_ssize_t run) noexcept nogil:
        return run if self.runs == NULL else self.runs[2 * run + 1]

    cdef double* group_norms(self, const double* x) except NULL nogil:
        cdef double* norms = self.scratch(self.count)
        # Powers of two keep the squares in range, and change no digit.
        cdef double square, unit = 1
        cdef Py_ssize_t run, i, start = 0
        if not 1e-100 < self.norm < 1e150:
            unit = 2.0 ** 600 if self.norm < 1 else 2.0 ** -600
        memset(norms, 0, self.count * sizeof(double))
        for run in range(self.run_count):
            square = 0
            for i in range(start, self.end_of(run)):
                square += (unit * x[i]) * (unit * x[i])
            norms[self.group_of(run)] += square
            start = self.end_of(run)
        unit = 1 / unit
        for i in range(self.count):
            norms[i] = unit * sqrt(norms[i])
        return norms

    cdef double evaluate(self, const double* x) except? -1 nogil:
        return by_precision.norm_l1(self.count, self.group_norms(x), self.weights)

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double* factors = self.group_norms(v)
        cdef double factor
        cdef Py_ssize_t run, i, start = 0
        for i in range(self.count):
            factors[i] = shrinkage(
                factors[i], t if self.weights == NULL else t * self.weights[i]
            )
        for run in range(self.run_count):
            factor = factors[self.group_of(run)]
            for i in range(start, self.end_of(run)):
                out[i] = factor * v[i] + 0.0
            start = self.end_of(run)
        return 0


cdef class SlopeKernel(OperatorKernel):
    cdef const double* weights
    cdef Entry* entries

    def __init__(self, shape, dtype, double lam, weights):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.weights = <double*>self.hold(weights)
        self.entries = <Entry*>self.grow(NULL, 2 * self.size * sizeof(Entry))

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(sort_magnitudes(self.size, x, 0, self.entries)):
            value += self.weights[i] * magnitude_of(self.entries[i])
        return value

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double* levels = self.scratch(self.size)
        sorted_l1_prox(self.size, v, self.weights, t, self.entries, levels, out)
        return 0
