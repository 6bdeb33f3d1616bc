from proxfast._workspace cimport Workspace


cdef class Curvature(Workspace):
    cdef double typical

    cdef void apply(self, double* v) noexcept nogil
    cdef double largest_change(self, const double* v) noexcept nogil
