# Three-operator splitting for f(x) + g(x) + h(Kx): Yan's PD3O (2018).
#
# With no K it is the method of Davis and Yin (2017), and with f = 0 Chambolle and
# Pock's.

from libc.math cimport INFINITY

from proxfast._linear_maps._maps cimport LinearMap
from proxfast._native._tables cimport VectorOps
from proxfast.functions._kernels._kernel cimport Kernel

from proxfast.solvers._problem import Evidence, Split


cdef struct Iterate:
    void* x
    void* gradient  # of f at x
    void* y  # the multiplier, a subgradient of h
    void* defect  # a subgradient of g at x, plus ∇f(x) + Kᵀy


cdef class PrimalDual(Balanced):
    """y ← prox_{δ·h*}(y + δ·K(x − step·defect)); x ← prox_g(x − step·(∇f(x) + Kᵀy)).

    The dual step is δ = 1 / (step·‖K‖²), so one step sets both. A step is at most
    `longest`, which falls when the gradients prove it too long, unless it was given.
    None for K is the identity.
    """

    cdef Kernel h
    cdef LinearMap K
    cdef Py_ssize_t k
    cdef double norm, longest, first_pull
    cdef bint smooth, explore
    cdef Iterate now, trial
    cdef void* w  # the proximal point of h
    cdef void* image
    cdef void* probe
    cdef void* pull

    def __init__(
        self, Kernel f, Kernel g, Kernel h not None, LinearMap K, double norm, x0,
        double step, lipschitz, bint smooth, scales, tol, adapt,
    ):
        super().__init__(f, g, x0, step, scales, tol, adapt)
        self.h, self.K, self.norm, self.smooth = h, K, norm, smooth
        self.k = 0 if K is None else self.size // K.columns
        self.explore = lipschitz is None
        self.trust = not (self.explore and adapt)
        self.longest = step if self.explore else 1 / <double>lipschitz
        self.now, self.trial = self.new_iterate(), self.new_iterate()
        self.w, self.image = self.rows(), self.rows()
        self.probe, self.pull = f.allocate(self.size), f.allocate(self.size)
        f.copy(self.x, self.now.x)
        f.gradient(self.x, self.now.gradient, NULL)
        # An adapted step starts from x0 itself, as a prox could leave the domain of f.
        steepness = self.ops.distance(self.size, self.now.gradient, NULL)
        if not (adapt and steepness < INFINITY):
            g.prox(self.x, step, self.now.x, NULL)
            f.gradient(self.now.x, self.now.gradient, NULL)
        self.ops.gradient_step(self.size, self.x, 1, self.now.x, self.x)
        self.ops.gradient_step(
            self.size, self.now.gradient, -1 / step, self.x, self.now.defect
        )
        self.x = self.now.x

    cdef void* rows(self) except NULL:
        return self.h.allocate(self.h.size)

    cdef Iterate new_iterate(self) except *:
        return Iterate(
            x=self.f.allocate(self.size),
            gradient=self.f.allocate(self.size),
            y=self.rows(),
            defect=self.f.allocate(self.size),
        )

    cdef int multiply(self, bint transpose, const void* x, void* out) except -1 nogil:
        if self.K is not None:
            return self.K.apply(transpose, self.k, x, out)
        self.f.copy(x, out)
        return 0

    def evidence(self):
        slope = self.array_of(self.f, self.now.gradient)
        pull = self.array_of(self.f, self.pull)
        rest = self.array_of(self.f, self.now.defect) - slope - pull
        self.multiply(False, self.x, self.image)
        image, w = self.array_of(self.h, self.image), self.array_of(self.h, self.w)
        y = self.array_of(self.h, self.now.y)
        return Evidence([slope, rest, pull], Split(self.h, image, w), y)

    cdef double other_terms(self) except? -1 nogil:
        self.multiply(False, self.x, self.image)
        cdef double value = self.h.value_within(self.image, 0)
        if value == INFINITY and self.n_iter:
            value = self.h.value_within(self.w, 0)
        return self.f.value_within(self.x, 0) + value

    cdef int iterate(self, double* g_value) except -1 nogil:
        cdef double split = self.attempt(g_value), first_step = self.step
        while self.adapt and self.smooth and not self.was_short_enough():
            self.step = self.longest = self.step / 2
            if self.step < 1e-100 * first_step:
                break
            split = self.attempt(g_value)
        self.now, self.trial = self.trial, self.now
        self.x = self.now.x
        self.conclude(split)
        return 0

    cdef double attempt(self, double* g_value) except? -1 nogil:
        """Write the next iterate in `trial`, and return a bound on ‖Kx − w‖ / ‖K‖."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size, m = self.h.size
        cdef Iterate now = self.now, trial = self.trial
        cdef double step = self.step, h_step = step * self.norm * self.norm
        ops.gradient_step(n, now.x, step, now.defect, self.probe)
        self.multiply(False, self.probe, self.image)
        ops.gradient_step(m, self.image, -h_step, now.y, trial.y)
        self.h.prox(trial.y, h_step, self.w, NULL)
        ops.gradient_step(m, trial.y, 1, self.w, trial.y)
        ops.scale(m, 1 / h_step, trial.y, trial.y)

        self.multiply(True, trial.y, self.pull)
        ops.gradient_step(n, now.x, step, self.pull, trial.x)
        if self.smooth:
            ops.gradient_step(n, trial.x, step, now.gradient, trial.x)
        self.g.prox(trial.x, step, trial.x, g_value)

        ops.gradient_step(n, now.x, 1, trial.x, trial.defect)
        ops.scale(n, 1 / step, trial.defect, trial.defect)
        if self.smooth:
            self.f.gradient(trial.x, trial.gradient, NULL)
            ops.gradient_step(n, trial.defect, 1, now.gradient, trial.defect)
            ops.gradient_step(n, trial.defect, -1, trial.gradient, trial.defect)
        return (
            ops.distance(m, self.image, self.w) / self.norm
            + ops.distance(n, self.probe, trial.x)
        )

    cdef bint was_short_enough(self) noexcept nogil:
        """Return whether the gradient turned no more than the step allows."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double turned = ops.distance(n, self.trial.gradient, self.now.gradient)
        cdef double moved = ops.distance(n, self.trial.x, self.now.x)
        cdef double excess = self.step * turned - 1.2 * moved
        if self.explore:
            self.weigh_step(moved, turned)
        cdef double size = self.step * ops.distance(n, self.now.gradient, NULL)
        return excess <= 100 * ops.eps * (size + ops.distance(n, self.x, NULL))

    cdef int conclude(self, double split) except -1 nogil:
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double x_norm = ops.distance(n, self.x, NULL)
        cdef double moved = self.step * ops.distance(n, self.now.defect, NULL)
        cdef double pull = ops.distance(n, self.pull, NULL)
        if self.smooth:
            pull = max(pull, ops.distance(n, self.now.gradient, NULL))
        if self.n_iter == 0:
            self.first_pull = pull
        if self.explore and not self.dual_scale:
            # Beside a barrier any gradient is rounding, so it must have fallen too.
            self.trust *= 0 < moved <= 1e-6 * self.step * self.first_pull
        self.judge(split, x_norm, moved, self.step * pull)
        if self.is_time_to_adapt():
            self.rebalance()
        return 0

    cdef int rebalance(self) except -1 nogil:
        cdef double ideal = self.travel_ratio(self.h, self.now.y, self.norm)
        if self.explore and self.step == self.longest:
            self.longest *= 10
        self.step = min(self.step * self.tempered(ideal / self.step), self.longest)
        return 0
