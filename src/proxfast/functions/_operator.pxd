from proxfast.functions._kernel cimport Kernel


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
