from proxfast.regression._active_set cimport ActiveSet
from proxfast.regression._descent cimport Descent
from proxfast.regression._working_set cimport WorkingSet


cdef class InnerSolver:
    cdef WorkingSet ws
    cdef ActiveSet active_set
    cdef Descent descent
    cdef double tol, slack, descent_slack, descent_steps, overspent
    cdef bint finished, insist_on_exact

    cdef void reset(self) noexcept nogil
    cdef void try_harder(self) noexcept nogil
    cdef Py_ssize_t solve(self, double noise, Py_ssize_t max_steps) except -1 nogil
