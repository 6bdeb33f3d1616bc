from proxfast._native._tables cimport VectorOps
from proxfast.functions._kernels._kernel cimport Kernel


cdef class State:
    cdef readonly Kernel f, g
    cdef const VectorOps* ops
    cdef Py_ssize_t size
    cdef void* x
    cdef readonly Py_ssize_t n_iter
    cdef readonly double residual, step
    cdef readonly bint diverged
    cdef double first_residual, trust

    cdef void* copy_of(self, array) except NULL
    cdef array_of(self, Kernel space, const void* data)
    cdef bint is_too_short(self, double length) noexcept nogil
    cdef void weigh_step(self, double moved, double turned) noexcept nogil
    cdef double inform_terms(self, double residual) noexcept nogil
    cdef double other_terms(self) except? -1 nogil
    cdef int iterate(self, double* g_value) except -1 nogil


cdef class Balanced(State):
    cdef bint adapt
    cdef double tol, share, natural, primal_scale, dual_scale, least
    cdef bint origin_is_optimal
    cdef Py_ssize_t next_adaptation
    cdef void* marked_x
    cdef void* marked_multiplier

    cdef void judge(
        self, double step, double split, double x_norm, double moved, double pull
    ) noexcept nogil
    cdef bint is_time_to_adapt(self) noexcept nogil
    cdef double travel_ratio(
        self, Kernel space, const void* multiplier, double unit
    ) except -1 nogil
    cdef double tempered(self, double imbalance) noexcept nogil
