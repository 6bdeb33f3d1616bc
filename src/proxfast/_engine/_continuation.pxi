# The way down to an alpha, which decides what stationary point a concave penalty finds.
#
# It is always in short steps from the null model, or from the user's start. Where the
# alphas asked for lie far apart, the *rungs* of a ladder between them are solved too,
# and not recorded. The rungs are the default grid of a path, so that a lone fit and a
# coarse grid find the points that the default path does.

from libc.math cimport pow

cdef enum:
    FINE_RUNGS = 99  # below the top; each of the rest halves alpha
    MAX_RUNGS = FINE_RUNGS + 40
# A step of up to this many rungs is short enough as it is.
cdef double LONGEST_STEP = 1.5


cdef int descend(
    Engine e, const double* alphas, Py_ssize_t count, Solutions out
) except -1 nogil:
    """Solve and record descending alphas, by way of the ladder if that matters."""
    if count == 1 and e.is_convex and e.anchor_alpha == INFINITY:
        e.inner.expect_lone_alpha()
    if e.is_convex or alphas[0] == 0:
        return e.follow(alphas, count, out)
    cdef double depth = 1e-2 if e.design.n_weighted < e.design.features else 1e-4
    cdef double least_ratio = pow(depth, LONGEST_STEP / FINE_RUNGS)
    cdef Py_ssize_t run
    if e.reached_alpha == INFINITY:
        e.top_alpha = e.reached_alpha = entry_alpha(e, e.weights.l1_ratio)
    while count:
        if 0 < alphas[0] < least_ratio * e.reached_alpha:
            if take_rungs(e, depth, alphas[0]):
                break
        run = 1
        while run < count and alphas[run] >= least_ratio * alphas[run - 1]:
            run += 1
        e.reached_alpha = min(alphas[run - 1], e.top_alpha)
        alphas, count = alphas + run, count - run
        if e.follow(alphas - run, run, out):
            break
    return e.record_unsolved(count, out) if count else 0


cdef int take_rungs(Engine e, double depth, double target) except -1 nogil:
    """Solve the rungs on the way to a target, and return whether that was abandoned."""
    cdef double rungs[MAX_RUNGS]
    cdef double rung = e.top_alpha
    cdef Py_ssize_t index, count = 0
    for index in range(1, MAX_RUNGS + 1):
        if index <= FINE_RUNGS:
            rung = e.top_alpha * pow(depth, <double>index / FINE_RUNGS)
        else:
            rung /= 2
        # The margin leaves out a rung that is one of the ends but for rounding.
        if 1.001 * target < rung < e.reached_alpha / 1.001:
            rungs[count] = rung
            count += 1
    return e.follow(rungs, count, None)


cdef void go_back(Engine e, Py_ssize_t point) noexcept nogil:
    """Go on from a block's first point that was not accepted.

    From the block's last, features that entered at smaller alphas might stay.
    """
    memcpy(
        e.ws.coef, e.block.coefs + point * e.solved_size, e.solved_size * sizeof(double)
    )
