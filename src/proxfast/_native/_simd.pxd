from proxfast._native._tables cimport BlockOps, ElementaryOps, VectorOps

cdef const VectorOps* by_precision
cdef const BlockOps* blocks
cdef const ElementaryOps* elementary


cdef inline const VectorOps* vector_ops(bint single) noexcept nogil:
    return by_precision + single


cdef inline double norm_of(Py_ssize_t n, const double* x) noexcept nogil:
    return by_precision.distance(n, x, NULL)
