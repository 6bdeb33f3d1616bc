from proxfast._native._tables cimport VectorOps
from proxfast._runtime._workspace cimport Workspace


cdef class Kernel(Workspace):
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef Py_ssize_t size, parts
    cdef const VectorOps* ops
    cdef list owned
    cdef double slack
    cdef bint screens_input, met_non_finite

    cdef void* allocate(self, Py_ssize_t size) except NULL nogil
    cdef const void* hold(self, array) except? NULL
    cdef void copy(self, const void* x, void* out) noexcept nogil
    cdef double value_within(self, const void* x, double slack) except? -1 nogil
    cdef int value(self, const void* x, double* value) except -1 nogil
    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil
    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil
    cdef int next_prox(
        self, const void* v, const void* shift, double step, void* out
    ) except -1 nogil
    cdef double follow(self, double residual) noexcept nogil


cdef class OperatorKernel(Kernel):
    cdef double lam, norm
    cdef double* widened
    cdef double* room

    cdef double* scratch(self, Py_ssize_t size) except NULL nogil
    cdef double tolerance(self) noexcept nogil
    cdef const double* read(self, const void* x) except NULL nogil
    cdef void write(self, const double* result, void* out) noexcept nogil
    cdef double evaluate(self, const double* x) except? -1 nogil
    cdef int differentiate(self, const double* x, double* out) except -1 nogil
    cdef int solve(self, const double* v, double t, double* out) except -1 nogil
    cdef double evaluate_solution(self, const double* x) except? -1 nogil


cdef class SetKernel(OperatorKernel):
    cdef double* projection


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    x = x if x > low else low
    return x if x < high else high
