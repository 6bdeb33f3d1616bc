from proxfast.functions._kernel cimport Kernel
from proxfast.solvers._state cimport State


cdef class Balanced(State):
    cdef bint adapt
    cdef double tol, share, natural, primal_scale, dual_scale, least
    cdef bint origin_is_optimal
    cdef Py_ssize_t next_adaptation
    cdef void* marked_x
    cdef void* marked_multiplier

    cdef void judge(
        self, double split, double x_norm, double moved, double pull
    ) noexcept nogil
    cdef bint is_time_to_adapt(self) noexcept nogil
    cdef double travel_ratio(
        self, Kernel space, const void* multiplier, double unit
    ) except -1 nogil
    cdef double tempered(self, double imbalance) noexcept nogil
