from proxfast._native._tables cimport VectorOps
from proxfast._runtime._workspace cimport Workspace


cdef class Kernel(Workspace):
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef Py_ssize_t size, parts
    cdef const VectorOps* ops
    cdef list owned
    cdef double slack
    cdef bint screens_input, met_non_finite

    cdef void* allocate(self, Py_ssize_t size) except NULL nogil
    cdef const void* hold(self, array) except? NULL
    cdef void copy(self, const void* x, void* out) noexcept nogil
    cdef double value_within(self, const void* x, double slack) except? -1 nogil
    cdef int value(self, const void* x, double* value) except -1 nogil
    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil
    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil
    cdef int next_prox(
        self, const void* v, const void* shift, double step, void* out
    ) except -1 nogil
