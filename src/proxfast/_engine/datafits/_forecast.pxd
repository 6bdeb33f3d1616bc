from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._working_set cimport WorkingSet

cdef enum:
    DEPTH = 3  # solutions remembered, the latest first


cdef class Forecast(Workspace):
    cdef WorkingSet ws
    cdef Py_ssize_t count
    cdef double log_alphas[DEPTH]
    cdef double* residuals[DEPTH]
    # By feature, so that the working set may change meanwhile.
    cdef double* coefs[DEPTH]
    cdef double* correlations[DEPTH]
    cdef Py_ssize_t* stamps
    cdef Py_ssize_t clock
    cdef double* saved

    cdef int remember(self, const double* residual) except -1 nogil
    cdef int move_anchor(self) except -1 nogil
    cdef void restore_anchor(self) noexcept nogil
