from proxfast._workspace cimport Workspace
from proxfast.regression._penalty cimport Interval
from proxfast.regression._working_set cimport WorkingSet


cdef class Descent(Workspace):
    cdef WorkingSet ws
    cdef bint finished, by_gram
    cdef Py_ssize_t image_size
    cdef double* image
    cdef double* trial_image
    # Per slot.
    cdef double* correlation
    cdef double* force
    cdef double* direction
    cdef double* move
    cdef double* scratch
    cdef double** rows

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil
