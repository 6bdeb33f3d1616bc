from proxfast._native._tables cimport VectorOps


cdef class LinearMap:
    cdef readonly Py_ssize_t rows, columns
    cdef readonly object dtype
    cdef const VectorOps* ops

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil


cdef class DenseMap(LinearMap):
    cdef readonly object array
    cdef void* data
    cdef bint by_columns
