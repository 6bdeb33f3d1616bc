from proxfast._tables cimport VectorOps


cdef const VectorOps* vector_ops(bint single) noexcept nogil
