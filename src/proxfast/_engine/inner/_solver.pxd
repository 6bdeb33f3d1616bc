from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.inner._active_set cimport ActiveSet
from proxfast._engine.inner._descent cimport Descent
from proxfast._engine.penalties._penalty cimport Penalty
from proxfast._runtime._workspace cimport Workspace


# If `finished`, no violation is above `slack` times its feature's slope.
cdef struct Outcome:
    Py_ssize_t steps
    bint finished
    double slack
    double cost  # in multiply-adds at the speed of gemm


cdef class InnerSolver(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef double tol

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil
    cdef void reset(self) noexcept nogil
    cdef void tighten(self) noexcept nogil
    cdef void expect_lone_alpha(self) noexcept nogil
    cdef int observe(self, const double* move, const double* after) except -1 nogil
    cdef bint learns_curvature(self) noexcept nogil
    cdef void forget_factor(self) noexcept nogil
    cdef void scale_factor(self, double gain) noexcept nogil
    cdef double hessian_cost(self) noexcept nogil
    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil


cdef class EntrywiseSolver(InnerSolver):
    cdef ActiveSet active_set
    cdef Descent descent
    cdef double slack, noise_share, descent_steps, overspent
    cdef bint insist_on_exact

    cdef Py_ssize_t descend(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil
    cdef int iterate(
        self, double slack, double noise, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil
    cdef void count_steps(self, Py_ssize_t steps, bint finished) noexcept nogil
    cdef double descent_cost(self) noexcept nogil
    cdef double newton_cost(self) noexcept nogil
    cdef bint affords_newton(self) noexcept nogil
