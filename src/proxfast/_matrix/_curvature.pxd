from proxfast._matrix._design cimport Columns, Design
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace


cdef class Curvature(Workspace):
    cdef double typical

    cdef void apply(self, double* v) noexcept nogil
    cdef double bound_shift(
        self, Design design, Team team, Columns columns, const double* d, double energy
    ) except -1 nogil
