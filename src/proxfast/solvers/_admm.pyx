"""ADMM in scaled form, with step = 1/rho."""

from libc.math cimport isfinite, sqrt

from proxfast._tables cimport VectorOps
from proxfast.functions._kernel cimport Kernel
from proxfast.solvers._state cimport State


cdef inline double ratio(double size, double scale) noexcept nogil:
    return 0 if size == 0 else size / scale


cdef class Admm(State):
    """w ← prox_f(x − u); x ← prox_g(w + u); u ← u + w − x.

    The residual is the larger of ‖w − x‖ over `primal_scale`, a length, and of
    rho·‖x − previous x‖ over `dual_scale`, a gradient. A large x or u raises its
    scale, so that rounding cannot put `tol` out of reach.
    """

    cdef bint adapt
    cdef double primal_scale, dual_scale, share_of_x, tol
    cdef Py_ssize_t next_adaptation, steps_at_rho
    cdef void* w
    cdef void* u
    cdef void* previous

    def __init__(
        self, Kernel f, Kernel g, x0, u0, double step, double primal_scale,
        double dual_scale, double tol, bint adapt,
    ):
        super().__init__(f, g, x0, step)
        self.primal_scale, self.dual_scale = primal_scale, dual_scale
        self.share_of_x = min(1, 1e3 * self.ops.eps / tol)
        self.tol, self.adapt = tol, adapt
        self.next_adaptation = 2
        self.u = self.copy_of(u0)
        self.w = f.allocate(self.size)
        self.previous = f.allocate(self.size)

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
        self.x, self.previous = self.previous, self.x
        ops.gradient_step(n, self.w, -1, self.u, self.x)
        self.g.prox(self.x, self.step, self.x, g_value)
        ops.admm_dual_update(n, self.w, self.x, self.u)

        cdef double split = ops.distance(n, self.w, self.x)
        cdef double moved = ops.distance(n, self.x, self.previous)
        cdef double x_norm = ops.distance(n, self.x, NULL)
        cdef double u_norm = ops.distance(n, self.u, NULL)
        if self.primal_scale == 0:
            self.primal_scale = max(split, moved)
            self.dual_scale = self.primal_scale / self.step
        cdef double primal = ratio(
            split, max(self.share_of_x * x_norm, self.primal_scale)
        )
        cdef double dual_length = max(u_norm, self.dual_scale * self.step)
        cdef double dual = ratio(moved, dual_length)
        if moved == 0 and not self.adapt and self.is_too_short(dual_length):
            dual = 1
        self.residual = max(primal, dual) if isfinite(primal + dual) else primal + dual
        if self.adapt and self.n_iter >= self.next_adaptation and self.residual > 0:
            self.balance(ratio(split, x_norm), ratio(moved, u_norm))
        return 0

    cdef void balance(self, double primal, double dual) noexcept nogil:
        """Move rho so that the two relative residuals meet (Wohlberg, 2017).

        The intervals grow, so ADMM runs ever longer with a fixed rho, and converges.
        """
        cdef double factor = sqrt(dual / primal)
        self.next_adaptation += 2 + self.next_adaptation // 5
        if factor != factor or self.residual < 100 * self.ops.eps:
            return
        factor = min(max(factor, 0.1), 10)
        self.step *= factor
        self.steps_at_rho = 0
        self.ops.scale(self.size, factor, self.u, self.u)
