# ADMM in scaled form, with step = 1/rho. It is also Douglas–Rachford splitting.

from libc.math cimport INFINITY

from proxfast._native._tables cimport VectorOps

from proxfast.solvers._problem import Evidence, Split


cdef class Admm(Balanced):
    """w ← prox_f(x − u); x ← prox_g(w + u); u ← u + w − x.

    The primal residual is ‖w − x‖, and the dual one rho·‖x − previous x‖.
    """

    cdef Py_ssize_t steps_at_rho
    cdef double last_step
    cdef void* w
    cdef void* u
    cdef void* previous

    def __init__(self, f, g, x0, u0, step, scales, tol, adapt):
        super().__init__(f, g, x0, step, scales, tol, adapt)
        self.u = self.copy_of(u0)
        self.w = self.copy_of(x0)
        self.previous = self.f.allocate(self.size)

    def evidence(self):
        x, w = self.solution(), self.array_of(self.f, self.w)
        slope = self.array_of(self.f, self.u) / self.step
        defect = (self.array_of(self.f, self.previous) - x) / self.last_step
        return Evidence([defect - slope, slope], Split(self.f, x, w))

    cdef double other_terms(self) except? -1 nogil:
        cdef double value = self.f.value_within(self.x, 0)
        return self.f.value_within(self.w, 0) if value == INFINITY else value

    cdef int iterate(self, double* g_value) except -1 nogil:
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        ops.gradient_step(n, self.x, 1, self.u, self.w)
        # The shortcut lets rounding build up, so it is not taken for long at a time,
        # nor near the end.
        if self.steps_at_rho % 16 and self.residual > 1e3 * self.tol:
            ops.momentum(n, self.x, 1, self.previous, self.previous)
            self.f.next_prox(self.w, self.previous, self.step, self.w)
        else:
            self.f.prox(self.w, self.step, self.w, NULL)
        self.steps_at_rho += 1
        self.last_step = self.step
        self.x, self.previous = self.previous, self.x
        ops.gradient_step(n, self.w, -1, self.u, self.x)
        self.g.prox(self.x, self.step, self.x, g_value)
        ops.admm_dual_update(n, self.w, self.x, self.u)

        cdef double split = ops.distance(n, self.w, self.x)
        cdef double moved = ops.distance(n, self.x, self.previous)
        cdef double x_norm = ops.distance(n, self.x, NULL)
        cdef double u_norm = ops.distance(n, self.u, NULL)
        cdef double factor
        self.judge(self.step, split, x_norm, moved, u_norm)
        if self.is_time_to_adapt():
            if self.primal_scale:  # Make the residuals meet (Wohlberg, 2017).
                factor = (moved and moved / u_norm) / (split and split / x_norm)
            else:
                factor = self.travel_ratio(self.f, self.u, 1 / self.step) / self.step
            factor = self.tempered(factor)
            self.step *= factor
            self.steps_at_rho = 0
            ops.scale(n, factor, self.u, self.u)
        return 0
