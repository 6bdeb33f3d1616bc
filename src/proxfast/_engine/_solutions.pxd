from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._counts cimport Counts
from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._engine._working_set cimport WorkingSet


cdef class Solutions(Workspace):
    cdef Py_ssize_t count, entries, outputs
    cdef double* values
    cdef int* features
    cdef Py_ssize_t* ends
    cdef double* intercepts
    cdef double* lost
    cdef double* gaps
    cdef Py_ssize_t* steps
    cdef Py_ssize_t* order
    cdef Counts counts

    cdef void take_counts(self, Counts* counts) noexcept nogil
    cdef int sort_slots(self, WorkingSet ws) except -1 nogil
    cdef int add(
        self, Datafit datafit, const double* coefs, double gap, double scale,
        Py_ssize_t steps,
    ) except -1 nogil
