# Three-operator splitting for f(x) + g(x) + h(Kx): Yan's PD3O (2018).
#
# With no K it is the method of Davis and Yin (2017), and with f = 0 Chambolle and
# Pock's.
#
# The step that balances x against y can be far longer than 1/L, as in deblurring. Such
# a step is stable if the gradient is taken near a running average of x, as in the
# accelerated methods of Nesterov, and of Chen, Lan and Ouyang (2014).

from libc.math cimport INFINITY, sqrt

from proxfast._linear_maps._maps cimport LinearMap
from proxfast._native._blas cimport dot
from proxfast._native._tables cimport VectorOps
from proxfast.functions._kernels._kernel cimport Kernel

from proxfast.solvers._problem import Evidence, Split


cdef struct Iterate:
    void* x
    void* gradient  # of f at the anchor
    void* y  # the multiplier, a subgradient of h
    void* pull  # Kᵀy
    void* defect  # a subgradient of g at x, plus the gradient and the pull
    bint is_averaged  # whether the next two are in use
    void* average
    void* between


cdef inline void* anchor(Iterate iterate) noexcept nogil:
    return iterate.between if iterate.is_averaged else iterate.x


cdef class PrimalDual(Balanced):
    """y ← prox_{δ·h*}(y + δ·K(x − step·defect)); x ← prox_g(x − step·(∇f(x) + Kᵀy)).

    The dual step is δ = 1 / (step·‖K‖²), so one step sets both, and `norm` rises if
    products prove it too low. `longest` is 1/L, and falls when the gradients prove it
    too long, unless the step was given. Only an averaged step exceeds it.
    None for K is the identity.
    """

    cdef Kernel h
    cdef LinearMap K
    cdef Py_ssize_t k
    cdef double norm, longest, first_pull
    cdef bint smooth, explore, accelerate
    cdef Iterate now, trial
    cdef void* w  # the proximal point of h
    cdef void* image
    cdef void* probe
    cdef void* marked_anchor
    cdef void* marked_gradient

    def __init__(
        self, Kernel f, Kernel g, Kernel h not None, LinearMap K, double norm, x0,
        double step, lipschitz, bint smooth, bint accelerate, scales, tol, adapt,
    ):
        super().__init__(f, g, x0, step, scales, tol, adapt)
        self.h, self.K, self.norm, self.smooth = h, K, norm, smooth
        self.k = 0 if K is None else self.size // K.columns
        self.explore = lipschitz is None
        self.accelerate = accelerate and adapt and smooth and not self.explore
        self.trust = not (self.explore and adapt)
        self.longest = step if self.explore else 1 / <double>lipschitz
        self.now, self.trial = self.new_iterate(), self.new_iterate()
        self.w, self.image = self.rows(), self.rows()
        self.probe = f.allocate(self.size)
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
        if self.accelerate:
            self.marked_anchor = f.allocate(self.size)
            self.marked_gradient = f.allocate(self.size)

    cdef void* rows(self) except NULL:
        return self.h.allocate(self.h.size)

    cdef Iterate new_iterate(self) except *:
        cdef Iterate iterate
        iterate.x, iterate.y = self.f.allocate(self.size), self.rows()
        iterate.gradient = self.f.allocate(self.size)
        iterate.pull = self.f.allocate(self.size)
        iterate.defect = self.f.allocate(self.size)
        iterate.is_averaged, iterate.average, iterate.between = False, NULL, NULL
        if self.accelerate:
            iterate.average = self.f.allocate(self.size)
            iterate.between = self.f.allocate(self.size)
        return iterate

    cdef int multiply(self, bint transpose, const void* x, void* out) except -1 nogil:
        if self.K is not None:
            return self.K.apply(transpose, self.k, x, out)
        self.f.copy(x, out)
        return 0

    def evidence(self):
        slope = self.array_of(self.f, self.now.gradient)
        pull = self.array_of(self.f, self.now.pull)
        rest = self.array_of(self.f, self.now.defect) - slope - pull
        self.multiply(False, self.x, self.image)
        image, w = self.array_of(self.h, self.image), self.array_of(self.h, self.w)
        y = self.array_of(self.h, self.now.y)
        return Evidence([slope, rest, pull], Split(self.h, image, w), y)

    cdef double inform_terms(self, double residual) noexcept nogil:
        return max(Balanced.inform_terms(self, residual), self.h.follow(residual))

    cdef double other_terms(self) except? -1 nogil:
        self.multiply(False, self.x, self.image)
        cdef double value = self.h.value_within(self.image, 0)
        if value == INFINITY and self.n_iter:
            value = self.h.value_within(self.w, 0)
        return self.f.value_within(self.x, 0) + value

    cdef int iterate(self, double* g_value) except -1 nogil:
        cdef double split = self.attempt(g_value), first_step = self.step
        while self.K is not None and self.raise_norm():
            split = self.attempt(g_value)
        while self.adapt and self.smooth and not self.was_short_enough():
            self.step = self.longest = self.plain_step() / 2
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

        self.multiply(True, trial.y, trial.pull)
        ops.gradient_step(n, now.x, step, trial.pull, trial.x)
        if self.smooth:
            ops.gradient_step(n, trial.x, step, now.gradient, trial.x)
        self.g.prox(trial.x, step, trial.x, g_value)

        ops.gradient_step(n, now.x, 1, trial.x, trial.defect)
        ops.scale(n, 1 / step, trial.defect, trial.defect)
        if self.smooth:
            self.update_average()
            self.f.gradient(anchor(self.trial), trial.gradient, NULL)
            ops.gradient_step(n, trial.defect, 1, now.gradient, trial.defect)
            ops.gradient_step(n, trial.defect, -1, trial.gradient, trial.defect)
        return (
            ops.distance(m, self.image, self.w) / self.norm
            + ops.distance(n, self.probe, trial.x)
        )

    cdef double plain_step(self) noexcept nogil:
        """Return the step, as far as it could go without averaging."""
        return min(self.step, self.longest) if self.accelerate else self.step

    cdef void update_average(self) noexcept nogil:
        """Move the average towards x by 1/(step·L) of the way, and the anchor again."""
        cdef Iterate now = self.now, trial = self.trial
        cdef double lag = 1 - self.plain_step() / self.step
        self.trial.is_averaged = lag > 0
        if lag > 0:
            before = now.average if now.is_averaged else now.x
            self.ops.momentum(self.size, trial.x, -lag, before, trial.average)
            self.ops.momentum(self.size, trial.x, -lag, trial.average, trial.between)

    cdef bint raise_norm(self) noexcept nogil:
        """Raise `norm` if Kᵀ stretched the move of y by more, and say whether."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t m = self.h.size
        cdef double moved = ops.distance(m, self.trial.y, self.now.y)
        cdef double turned = ops.distance(self.size, self.trial.pull, self.now.pull)
        cdef double excess = turned / self.norm - moved
        # An operator may round to single precision, whatever that of the solve.
        if not (excess > 0 and excess > 1e-5 * ops.distance(m, self.trial.y, NULL)):
            return False
        if not 0 < turned / moved < INFINITY:
            return False
        self.norm = 1.05 * turned / moved
        return True

    cdef bint was_short_enough(self) noexcept nogil:
        """Return whether the gradient turned no more than the step allows."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double turned = ops.distance(n, self.trial.gradient, self.now.gradient)
        cdef double moved = ops.distance(n, anchor(self.trial), anchor(self.now))
        cdef double step = self.plain_step(), excess = step * turned - 1.2 * moved
        if self.explore:
            self.weigh_step(moved, turned)
        cdef double size = step * ops.distance(n, self.now.gradient, NULL)
        return excess <= 100 * ops.eps * (size + ops.distance(n, self.x, NULL))

    cdef int conclude(self, double split) except -1 nogil:
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double x_norm = ops.distance(n, self.x, NULL)
        cdef double step = self.plain_step()
        cdef double moved = step * ops.distance(n, self.now.defect, NULL)
        cdef double pull = ops.distance(n, self.now.pull, NULL)
        if self.smooth:
            pull = max(pull, ops.distance(n, self.now.gradient, NULL))
        if self.n_iter == 0:
            self.first_pull = pull
        if self.explore and not self.dual_scale:
            # Beside a barrier any gradient is rounding, so it must have fallen too.
            self.trust *= 0 < moved <= 1e-6 * self.step * self.first_pull
        self.judge(step, split, x_norm, moved, step * pull)
        if self.now.is_averaged and self.residual <= self.tol:
            # It is x that is returned, so its own gradient has the last word.
            self.f.gradient(self.x, self.probe, NULL)
            ops.gradient_step(n, self.now.gradient, 1, self.probe, self.probe)
            moved = step * ops.distance(n, self.now.defect, self.probe)
            self.judge(step, split, x_norm, moved, step * pull)
        if self.is_time_to_adapt():
            self.rebalance()
        return 0

    cdef int rebalance(self) except -1 nogil:
        cdef double ideal = self.travel_ratio(self.h, self.now.y, self.norm)
        if self.explore and self.step == self.longest:
            self.longest *= 10
        cdef double limit = self.longest
        if self.accelerate:
            limit *= max(1, min(self.useful_stretch(), ideal / 2 / self.longest))
        self.step = min(self.step * self.tempered(ideal / self.step), limit)
        return 0

    cdef double useful_stretch(self) noexcept nogil:
        """Return how many times 1/L a step can be, before the average lags too far.

        That is √(L/μ), for the curvature μ of f along the way since the last call, and
        no more than a share of the iterations so far.
        """
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef void* way = self.marked_anchor
        cdef void* turn = self.marked_gradient
        ops.gradient_step(n, anchor(self.now), 1, way, way)
        ops.gradient_step(n, self.now.gradient, 1, turn, turn)
        cdef double length = ops.distance(n, way, NULL)
        ops.scale(n, 1 / length, way, way)
        cdef double share = self.longest * dot(ops.single, n, way, turn) / length
        self.f.copy(anchor(self.now), way)
        self.f.copy(self.now.gradient, turn)
        return min(self.n_iter / 4.0, 1 / sqrt(share)) if share > 0 else 1
