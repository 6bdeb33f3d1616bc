from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._certificate cimport Evidence
from proxfast._engine.inner._solver cimport InnerSolver
from proxfast._engine._working_set cimport WorkingSet

cdef enum:
    MAX_BLOCK = 8  # sets of coefficients that one pass over the data evaluates


# The solutions of one round, a row for each alpha.
cdef struct Block:
    Py_ssize_t rows, max_steps
    const double* alphas
    double* coefs
    Py_ssize_t* steps
    bint screened


cdef class Datafit(Workspace):
    cdef WorkingSet ws
    cdef double unit, null_curvature
    cdef bint separated
    cdef double* step  # by slot: once `separated`, the move that showed it
    cdef Evidence evidence[MAX_BLOCK]
    cdef double* screened

    cdef int set_response(self, const double* y, const double* products) except -1 nogil
    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil
    cdef double null_objective(self) noexcept nogil
    cdef Py_ssize_t minimise(
        self, InnerSolver inner, Py_ssize_t row, double noise, Py_ssize_t max_steps
    ) except -1 nogil
    cdef int polish(self, InnerSolver inner, Block block) except -1 nogil
    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil
    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil
    cdef void settle_intercepts(self, double* intercepts) noexcept nogil
    cdef void tighten(self) noexcept nogil
    cdef double intercept(self, Py_ssize_t output) noexcept nogil
