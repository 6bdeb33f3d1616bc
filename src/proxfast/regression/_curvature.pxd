from proxfast._matrix._design cimport Columns, Design
from proxfast._team cimport Team
from proxfast._workspace cimport Workspace


cdef class Curvature(Workspace):
    cdef double typical

    cdef void apply(self, double* v) noexcept nogil
    cdef double push(
        self, Design design, Team team, Columns columns, const double* d, double energy
    ) except -1 nogil
