from proxfast._engine.datafits._datafit cimport MAX_BLOCK, Datafit


cdef class LeastSquares(Datafit):
    cdef double null_loss, tol
    cdef double loose_tol  # that an iterative solve aims at, until one is refused
    cdef double* means
    cdef bint by_gram
    cdef double* target
    cdef double* products
    cdef double* weights
    cdef double** gram_rows
    cdef double* residuals[MAX_BLOCK]

    cdef double take_response(self, const double* y) except -1 nogil
    cdef int evaluate_by_gram(self, Py_ssize_t row, double mass) except -1 nogil
    cdef int evaluate_by_rows(self, Py_ssize_t m, bint screen) except -1 nogil
