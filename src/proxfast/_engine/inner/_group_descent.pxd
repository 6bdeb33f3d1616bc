from proxfast._engine.inner._descent cimport Descent
from proxfast._engine._factor cimport Factor


# With x = lam∘b and d = lam∘direction over a group: x·x, x·d and d·d.
cdef struct Line:
    double here, across, ahead


cdef class GroupDescent(Descent):
    cdef Factor factor
    cdef Line* lines  # by a group's first slot, from `bend` for `propose`
    cdef double* hessian
    cdef Py_ssize_t* members

    cdef int newton_direction(self) except -1 nogil
