from proxfast._runtime._workspace cimport Workspace


cdef class Loss(Workspace):
    cdef Py_ssize_t n, outputs, response_rows, state_size
    cdef const double* y
    cdef const double* weights
    cdef const double* roots
    cdef double* scratch
    cdef bint by_rows  # `evaluate_rows` takes any stretch of rows, in any thread
    cdef bint ignores_shift  # adding one number to every η changes nothing
    cdef double null_curvature, magnitude

    cdef int bind(
        self, Py_ssize_t n, const double* y, const double* weights, const double* roots
    ) except -1 nogil
    cdef int initialise(self) except -1 nogil
    cdef double guess_intercept(self, Py_ssize_t k, const double* offset) noexcept nogil
    cdef double typical_offset(self, const double* offset) noexcept nogil
    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil
    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil
    cdef double recession_test(self, const double* move) noexcept nogil
    cdef void hessian_product(self, const double* state, double* v) noexcept nogil
    cdef double pearson(
        self, const double* residual, const double* state
    ) noexcept nogil
    cdef double typical_curvature(self, const double* state) noexcept nogil
