from proxfast._workspace cimport Workspace


cdef class Solutions(Workspace):
    cdef Py_ssize_t count, entries, outputs
    cdef double* values
    cdef int* features
    cdef Py_ssize_t* ends
    cdef double* intercepts
    cdef double* gaps
    cdef Py_ssize_t* steps

    cdef int reserve(self, Py_ssize_t entries) except -1 nogil
    cdef void finish(self, double gap, Py_ssize_t steps) noexcept nogil
