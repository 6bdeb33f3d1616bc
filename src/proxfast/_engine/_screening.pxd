from proxfast._runtime._workspace cimport Workspace
from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._engine._ranking cimport Ranked
from proxfast._engine._working_set cimport WorkingSet


cdef class Screening(Workspace):
    cdef WorkingSet ws
    cdef Datafit datafit
    cdef Py_ssize_t* flagged
    cdef Ranked* outsiders
    cdef Py_ssize_t* wanted
    cdef double* predicted
    cdef double* earlier
    cdef double* singles
    cdef double earlier_alpha
    cdef Py_ssize_t n_admitted  # by the last guess

    cdef int admit_doubtful(
        self, Py_ssize_t row, double alpha, double allowance, double slack, bint force
    ) except -1 nogil
    cdef int admit_violators(self, Py_ssize_t row, double alpha) except -1 nogil
    cdef int admit_strongest(self, Py_ssize_t row) except -1 nogil
    cdef int remember(self, Py_ssize_t row, double alpha) except -1 nogil
    cdef int anticipate(
        self, Py_ssize_t row, double alpha, double target
    ) except -1 nogil
