from proxfast._engine.inner._active_set cimport ActiveSet
from proxfast._engine.inner._descent cimport Descent
from proxfast._engine.inner._group_descent cimport GroupDescent
from proxfast._engine._working_set cimport WorkingSet


cdef class InnerSolver:
    cdef WorkingSet ws
    cdef ActiveSet active_set
    cdef Descent descent
    cdef GroupDescent group_descent
    cdef double noise_share
    cdef double looseness, tol, slack, descent_slack, descent_steps, overspent
    cdef double work  # of the last solve, in multiply-adds
    cdef bint finished, insist_on_exact

    cdef void reset(self) noexcept nogil
    cdef void forget_factor(self) noexcept nogil
    cdef void scale_factor(self, double gain) noexcept nogil
    cdef double cost_of_hessian(self) noexcept nogil
    cdef void tighten(self) noexcept nogil
    cdef bint gains_by_rough_solve(
        self, Py_ssize_t n_admitted, bint under_way
    ) noexcept nogil
    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil
    cdef Py_ssize_t solve(self, double noise, Py_ssize_t max_steps) except -1 nogil
