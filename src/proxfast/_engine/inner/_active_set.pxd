from proxfast._engine._factor cimport Factor
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._ranking cimport Ranked
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.penalties._penalty cimport Penalty
from proxfast._engine.penalties._terms cimport Interval
from proxfast._runtime._workspace cimport Workspace


cdef class ActiveSet(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef Factor factor
    cdef double factor_alpha, slack, noise
    cdef Py_ssize_t intake
    cdef bint finished
    cdef Py_ssize_t* members  # the factor's features, as slots move between solves
    # Per slot.
    cdef char* role
    cdef Interval* pieces
    cdef double* correlation
    cdef double* moved
    cdef double* products
    cdef double** rows
    cdef Ranked* ranked

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil
