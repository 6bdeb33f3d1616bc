# ISTA and FISTA: a gradient step on f, then the prox of g.

from libc.math cimport NAN, isfinite, sqrt
from libc.string cimport memcpy

from proxfast._native._tables cimport VectorOps
from proxfast.functions._kernels._kernel cimport Kernel

from proxfast.solvers._problem import Evidence


cpdef enum StepRule:
    FIXED  # the user's step, whatever comes of it
    GUARDED  # 1/L, shortened if the gradients prove L too small
    BACKTRACKING


cdef class ForwardBackward(State):
    """x ← prox(z − step·∇f(z)), where z is x with momentum, or without.

    The residual is ‖z − x‖ / step, the gradient mapping at z, over `scale`.
    """

    cdef StepRule rule
    cdef bint accelerate, restart, f_has_value
    # Backtracking leaves ∇f(x) behind, which is ∇f(z) when there is no momentum.
    cdef bint has_gradient
    cdef double scale, t, first_move
    # The momentum at which a short step may force a restart. It doubles whenever the
    # step then proves to have been long enough.
    cdef double patience
    cdef bint must_restart, catching_up
    cdef void* previous
    cdef void* z
    cdef void* gradient
    # The point and gradient of the iteration before, or a trial when backtracking.
    cdef void* other_z
    cdef void* other_gradient

    def __init__(
        self, Kernel f, Kernel g, x0, double step, StepRule rule, double scale,
        bint accelerate, bint restart, bint f_has_value,
    ):
        super().__init__(f, g, x0, step)
        self.rule, self.scale = rule, scale
        self.accelerate, self.restart = accelerate, restart
        self.f_has_value = f_has_value
        self.t, self.patience = 1, 10
        self.z = self.copy_of(x0)
        self.previous = f.allocate(self.size)
        self.gradient = f.allocate(self.size)
        self.other_z = f.allocate(self.size)
        self.other_gradient = f.allocate(self.size)

    def evidence(self):
        slope = self.array_of(self.f, self.other_gradient)
        mapping = (self.array_of(self.f, self.other_z) - self.solution()) / self.step
        return Evidence([slope, mapping - slope])

    cdef int iterate(self, double* g_value) except -1 nogil:
        cdef double moved
        self.x, self.previous = self.previous, self.x
        if self.rule == BACKTRACKING:
            moved = self.backtrack(g_value)
        else:
            self.f.gradient(self.z, self.gradient, NULL)
            if self.rule == GUARDED and self.n_iter > 0:
                self.guard_step()
            moved = self.descend(g_value)
        self.measure(moved)
        self.extrapolate()
        return 0

    cdef double descend(self, double* g_value) except? -1 nogil:
        """Take the step from z to x, and return its length."""
        self.ops.gradient_step(self.size, self.z, self.step, self.gradient, self.x)
        self.g.prox(self.x, self.step, self.x, g_value)
        return self.ops.distance(self.size, self.x, self.z)

    cdef void measure(self, double moved) noexcept nogil:
        if self.scale == 0:
            self.scale = moved / self.step
        if self.n_iter == 0:
            self.first_move = moved
        cdef double length = self.step * self.scale
        if self.rule == BACKTRACKING:
            # With no bound on it, the gradient at the origin may dwarf all near x.
            length = min(length, max(
                self.step * self.ops.distance(self.size, self.gradient, NULL),
                self.trust * self.ops.distance(self.size, self.x, NULL),
                self.ops.eps * self.first_move,
            ))
            # That may vanish for an iteration, which is not divergence.
            length = max(length, min(1e-6 * moved, self.step * self.scale))
        self.residual = 0 if moved == 0 else moved / length
        if moved == 0 and self.is_too_short(length):
            self.residual = 1

    cdef void extrapolate(self) noexcept nogil:
        cdef double t = self.t, weight = 0
        if self.must_restart or self.restart and 0 < self.ops.momentum_opposition(
            self.size, self.z, self.x, self.previous
        ):
            self.t, self.must_restart = 1, False
        elif self.accelerate:
            self.t = (1 + sqrt(1 + 4 * t * t)) / 2
            weight = (t - 1) / self.t
        self.z, self.other_z = self.other_z, self.z
        self.gradient, self.other_gradient = self.other_gradient, self.gradient
        self.ops.momentum(self.size, self.x, weight, self.previous, self.z)
        self.has_gradient = weight == 0

    cdef void guard_step(self) noexcept nogil:
        """Take the last step again, shorter, if it turned the gradient more than L can.

        Going on from where it landed could be arbitrarily far from the optimum.
        """
        cdef const VectorOps* ops = self.ops
        cdef double moved = ops.distance(self.size, self.z, self.other_z)
        cdef double turned = ops.distance(self.size, self.gradient, self.other_gradient)
        cdef double excess = self.step * turned - 1.05 * moved
        if excess > 0 and excess > 100 * ops.eps * (
            ops.distance(self.size, self.z, NULL) + self.step * self.scale
        ):
            self.step = moved / turned / 1.05
            self.t = 1
            self.z, self.other_z = self.other_z, self.z
            self.gradient, self.other_gradient = self.other_gradient, self.gradient

    cdef double backtrack(self, double* g_value) except? -1 nogil:
        """Descend by a step with step·‖∇f(x) − ∇f(z)‖ ≤ ‖x − z‖ / 2.

        For convex f that implies the usual quadratic bound, and unlike a comparison
        of values it does not drown in rounding near the optimum.
        """
        cdef double moved, turned, accepted = self.step
        if not (self.has_gradient or self.is_smooth_at(self.z, self.gradient)):
            # Momentum left the domain of f.
            self.t = 1
            memcpy(self.z, self.previous, self.size * self.ops.itemsize)
            self.f.gradient(self.z, self.gradient, NULL)
        if self.t == 1 and self.residual > 0:
            # FISTA's analysis lets the step grow only where there is no momentum.
            self.step = min(self.step * (2 if self.accelerate else 1.1), 1e200)
        while self.step > 1e-100 * accepted:
            moved = self.descend(g_value)
            if not isfinite(moved):
                break
            if self.is_smooth_at(self.x, self.other_gradient):
                turned = self.ops.distance(
                    self.size, self.gradient, self.other_gradient
                )
                if self.step * turned <= moved / 2:
                    self.weigh_step(moved, turned)
                    # Where f has flattened, only a restart lets the step catch up.
                    if self.restart and self.t > self.patience and (
                        self.step * turned <= moved / 100
                    ):
                        self.must_restart = self.catching_up = True
                    return moved
            self.step /= 2
            self.patience *= 1 + self.catching_up
            self.catching_up = False
        return NAN

    cdef int is_smooth_at(self, const void* point, void* gradient) except -1 nogil:
        """Return whether the point is in the domain of f, and store its gradient."""
        cdef double value = 0
        if self.f_has_value:
            self.f.value(point, &value)
        if not isfinite(value):
            return False
        self.f.gradient(point, gradient, NULL)
        return isfinite(self.ops.distance(self.size, gradient, NULL))
