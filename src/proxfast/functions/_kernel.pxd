from proxfast._tables cimport VectorOps


cdef class Kernel:
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef Py_ssize_t size
    cdef const VectorOps* ops
    cdef list owned

    cdef void* allocate(self, Py_ssize_t size) except NULL
    cdef int value(self, const void* x, double* value) except -1 nogil
    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil
    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil
    cdef int next_prox(
        self, const void* v, const void* shift, double step, void* out
    ) except -1 nogil
