from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._factor cimport Factor
from proxfast._engine._working_set cimport WorkingSet


# What the data say about one set of coefficients.
cdef struct Evidence:
    double loss, loss_error
    double error  # in an exact correlation
    double screen_error  # in a screened one
    double noise  # the least violation that a solver can make sense of
    double reach  # ‖r‖, or its like for another loss; see _certificate.pyx
    bint from_rows
    void* curvature  # the Curvature at this point, or None


cdef class Certificate(Workspace):
    cdef WorkingSet ws
    cdef Factor factor
    cdef double tol, floor, allowance
    cdef double scale  # that the last gap was relative to
    cdef const double* coef
    cdef const double* correlation
    cdef Evidence evidence
    cdef double* centre
    cdef double* radius
    cdef Py_ssize_t* slots
    cdef Py_ssize_t* features
    cdef double** loaded
    cdef double* gram
    cdef double* step
    cdef double* violations
    cdef double energy

    cdef void reset(self, double null_loss) noexcept nogil
    cdef bint is_exact_fit(
        self, Py_ssize_t size, const double* coef, Evidence evidence
    ) noexcept nogil
    cdef double gap(
        self, const double* coef, const double* correlation, Evidence evidence
    ) except -1 nogil
