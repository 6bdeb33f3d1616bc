# Rough solves, which find about which features a distant alpha needs.
#
# They take a few cheap steps on each working set, and certify nothing.

from libc.math cimport ceil, log, pow

from proxfast._engine._tuning cimport (
    APPROACH_DEPTH,
    APPROACH_ENTRIES,
    APPROACH_ITERATIONS,
    APPROACH_RATIO,
    APPROACH_STEPS,
    APPROACH_SUPPORT,
    APPROACH_WIDTH,
    MAX_ROUGH_ROUNDS,
    ROUGH_INTAKE,
    ROUGH_SHARE,
    ROUGH_STEPS,
    ROUGH_SUPPORT,
    TALL_GRAM_ROWS,
    TALL_GRAM_SLOTS,
)


cdef double room_for_support(Engine e) noexcept nogil:
    """Return about the most slots in use. A lasso needs no more groups than rows."""
    return e.design.n * e.penalty.block_size / max(e.weights.l1_ratio, 1e-3) ** 2


cdef bint is_crowded(Engine e) noexcept nogil:
    """Return whether rough steps, which drop few features, would swell the support."""
    return e.ws.support_size() >= ROUGH_SUPPORT * room_for_support(e)


cdef int step_roughly(Engine e, double alpha, Py_ssize_t most) except -1 nogil:
    """Take at most so many steps on the working set, and screen where they end."""
    e.extend_anchor()
    e.penalty.set_alpha(alpha)
    cdef Py_ssize_t steps = e.datafit.minimise_roughly(
        e.inner, min(most, e.max_iter - e.steps)
    )
    e.steps += steps
    e.ws.counts.steps += steps
    e.ws.counts.route |= ROUGH
    return e.anchor_here()


cdef bint has_cheap_gram(Engine e) noexcept nogil:
    """Return whether a Gram matrix serves for good, and costs less than rough steps."""
    return (
        e.model.is_exact() and e.design.worth_loading and e.design.outputs == 1
        and e.ws.size < TALL_GRAM_SLOTS
        and e.design.n > TALL_GRAM_ROWS * e.design.features
    )


cdef int solve_roughly(Engine e, double alpha) except -1 nogil:
    """Go on while features pour in, as exact solves are then wasted. Return if so."""
    cdef Py_ssize_t rounds = 0
    if e.design.works_by_gram or has_cheap_gram(e):
        return False
    while (
        rounds < MAX_ROUGH_ROUNDS and e.steps < e.max_iter
        and e.screening.n_admitted > ROUGH_INTAKE // (2 if rounds else 1)
        and e.screening.n_admitted > ROUGH_SHARE * e.ws.size
        and not is_crowded(e)
    ):
        step_roughly(e, alpha, ROUGH_STEPS)
        e.screening.anticipate(0, alpha, alpha)
        rounds += 1
    # Nearly all the features would then be in doubt, and cost a second solve.
    if rounds and not e.model.is_exact() and (
        2 * e.ws.size > e.design.features * e.design.outputs
    ):
        e.screening.admit_all()
    return rounds > 0


cdef int solve_until_pause(Engine e, double alpha) except -1 nogil:
    """Solve the working set loosely, and screen there."""
    e.datafit.paused, e.datafit.pause_cost, e.datafit.may_correct = False, 0, False
    e.solve_block(&alpha, 1)
    e.block.alphas = NULL
    e.ws.counts.route |= ROUGH
    return e.anchor_at_last()


cdef bint suits_approach(Engine e) noexcept nogil:
    """Return whether X is large and wide, and the model has only its intercepts."""
    cdef double n = e.design.n_weighted, p = e.design.features
    if e.closed or e.weights.holds_all or e.design.works_by_gram:
        return False
    if e.penalty.has_ties:
        return False  # The solver for SLOPE and the fused lasso is slow from there.
    if e.max_iter < APPROACH_ITERATIONS:  # Those few are for the alpha asked for.
        return False
    if e.ws.size > (e.design.outputs if e.intercept_slot(0) >= 0 else 0):
        return False
    return (
        e.is_convex and e.anchor_alpha == INFINITY and p >= APPROACH_WIDTH * n
        and n * p >= APPROACH_ENTRIES
        and e.design.n * e.penalty.block_size >= APPROACH_SUPPORT
    )


cdef bint has_heavy_means(Engine e) noexcept nogil:
    """Return whether most columns are mostly their mean, so that all look alike."""
    cdef Py_ssize_t j, count = 0
    for j in range(0 if e.design.centred else e.design.features):
        count += 2 * e.design.deviation[j] < e.design.norm[j]
    return 2 * count > e.design.features


cdef int approach(Engine e, double target) except -1 nogil:
    """Come down to a very small alpha by way of some larger ones, if that suits.

    In one jump, the first features to enter would fit y almost exactly, and it would
    take many rounds to exchange them for the right ones.
    """
    if not (suits_approach(e) and 0 < target < INFINITY) or has_heavy_means(e):
        return 0
    cdef double alpha, depth = e.screening.strongest_level(0)
    depth /= e.penalty.level_at(target)
    if not APPROACH_DEPTH < depth < INFINITY:
        return 0
    cdef Py_ssize_t index, again
    cdef Py_ssize_t count = <Py_ssize_t>ceil(log(depth) / log(APPROACH_RATIO))
    count = min(count, MAX_ROUGH_ROUNDS // 2)
    for index in range(count - 1, 0, -1):
        alpha = target * pow(depth, <double>index / count)
        for again in range(2):
            e.screening.anticipate(0, alpha if again else INFINITY, alpha)
            if e.penalty.block_size > 1 or is_crowded(e):  # Rough steps drop too few.
                solve_until_pause(e, alpha)
            else:
                step_roughly(e, alpha, APPROACH_STEPS)
            if not e.screening.backlog:
                break
    return 0
