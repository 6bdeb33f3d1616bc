# What the methods with multipliers share: two residuals, and a step between them.

from libc.math cimport isfinite, sqrt

from proxfast._native._tables cimport VectorOps

# Iterations that adaptation gets to find a step, where the problem suggests none.
cdef Py_ssize_t SEARCH = 200


cdef inline double ratio(double size, double scale) noexcept nogil:
    # A scale may be zero for a while, which is not divergence.
    return 0 if size == 0 else min(size / scale, 1e6)


cdef class Balanced(State):
    """A state whose `residual` is the larger of a primal and a dual one.

    `scales` is a `Scales`. Where the problem gives no length, the primal residual is
    relative to x, and where it gives no gradient, the dual one to the multipliers.
    """

    def __init__(self, f, g, x0, double step, scales, double tol, bint adapt):
        super().__init__(f, g, x0, step)
        self.natural, self.primal_scale = scales.step, scales.length
        self.dual_scale, self.origin_is_optimal = scales.slope, scales.origin_is_optimal
        self.share = min(1, 1e3 * self.ops.eps / tol)
        self.tol, self.adapt = tol, adapt
        self.next_adaptation = 2
        self.marked_x = self.copy_of(x0)

    cdef void judge(
        self, double step, double split, double x_norm, double moved, double pull
    ) noexcept nogil:
        """Set `residual` from four lengths.

        `split` is how far the terms' points are apart, and `moved` is the step times
        what their subgradients fail to cancel. `pull` is the step times their size.
        """
        cdef double length, dual_length, share = self.share, stretch = 1
        if self.natural:
            stretch = step / self.natural
        elif self.n_iter < SEARCH:
            share = 0
        if self.origin_is_optimal and self.n_iter == 0:
            # All may vanish together, and then nothing is relative to anything.
            self.least = self.ops.eps * max(split, moved)
        # Each scale is at least a share of what rounds into its residual, so that
        # `tol` stays in reach; but a step far from the natural one cannot earn that.
        if self.primal_scale:
            length = max(self.primal_scale, self.share * x_norm)
        else:
            length = max(x_norm, share * pull / max(1, stretch), self.least)
        cdef bint is_still = moved <= 4 * self.ops.eps * x_norm
        x_norm *= self.trust
        dual_length = max(pull, self.least, share * x_norm * min(1, stretch))
        # The gradient at the origin may be far steeper than any near x.
        dual_length = max(dual_length, min(self.dual_scale * step, x_norm))
        cdef double primal = ratio(split, length), dual = ratio(moved, dual_length)
        if is_still and self.is_too_short(dual_length):
            dual = 1
        self.residual = max(primal, dual) if isfinite(split + moved) else split + moved

    cdef bint is_time_to_adapt(self) noexcept nogil:
        """The intervals grow, so the method runs ever longer at a fixed step."""
        if not (self.adapt and self.n_iter >= self.next_adaptation):
            return False
        if self.natural or self.n_iter >= SEARCH:
            self.next_adaptation += self.next_adaptation // 5
        self.next_adaptation += 2 if self.natural else 4
        return self.residual >= 100 * self.ops.eps

    cdef double travel_ratio(
        self, Kernel space, const void* multiplier, double unit
    ) except -1 nogil:
        """Return how far x has come since the last call, over how far the multiplier.

        A step should weigh the two by that (Applegate and others, 2021). The
        multiplier has the shape of `space`, and is in units of `unit`.
        """
        cdef const VectorOps* ops = self.ops
        if self.marked_multiplier == NULL:
            self.marked_multiplier = space.allocate(space.size)
        ops.gradient_step(
            space.size, self.marked_multiplier, unit, multiplier, self.marked_multiplier
        )
        cdef double travel = ops.distance(self.size, self.x, self.marked_x)
        travel /= ops.distance(space.size, self.marked_multiplier, NULL)
        self.f.copy(self.x, self.marked_x)
        ops.scale(space.size, unit, multiplier, self.marked_multiplier)
        return travel

    cdef double tempered(self, double imbalance) noexcept nogil:
        """Return the factor by which to move a step that is too short by this much.

        Where nothing moved it is NaN, and the step may have drowned in rounding.
        """
        return min(max(sqrt(imbalance), 0.1), 10) if imbalance == imbalance else 10
