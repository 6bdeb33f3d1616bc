from proxfast._engine.inner._solver cimport EntrywiseSolver, Outcome
from proxfast._engine.penalties._elastic_net cimport ElasticNet
from proxfast._engine.penalties._penalty cimport DualPoint


cdef class NormPenalty(ElasticNet):
    # The slots that the norm holds at this alpha, and for each slot whether it is one.
    cdef Py_ssize_t* members
    cdef Py_ssize_t n_members
    cdef char* is_member
    cdef double* x  # room for two vectors over the members
    # By member: the norm's part of a dual point, over lam, and how far it may be off.
    cdef double* share
    cdef double* doubt

    # What each must define, for vectors of any length up to p, the rest being zero.
    cdef double norm(self, Py_ssize_t n, const double* x) except? -1 nogil
    cdef double dual_norm(self, Py_ssize_t n, const double* g) except? -1 nogil
    cdef int norm_prox(self, Py_ssize_t n, double* x, double t) except -1 nogil

    cdef double free_level(self, const double* coef) noexcept nogil
    cdef double take_share(self, const DualPoint* point) except? -1 nogil
    cdef int prox(self, double* b, double step, const double* metric) except -1 nogil


cdef class ProximalGradient(EntrywiseSolver):
    cdef NormPenalty norm
    cdef double lipschitz
    cdef bint finished
    cdef double* room

    cdef int descend_within(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil
