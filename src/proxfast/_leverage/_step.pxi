# The Newton step that leaves out each row, and the tests of whether to trust it.

from libc.math cimport INFINITY, fabs

# A step is doubtful if the row's odds h/(1 − h) exceed both 1 and this many times those
# of the mean leverage, or if its leverage h is above the largest.
cdef double ODDS = 3, LARGEST_LEVERAGE = 0.95
# Or if the row has this share of all Cook's distances, which stands for moving every
# coefficient by about half its standard error, and so across many kinks.
cdef double INFLUENCE = 0.2
# Or if it has this share of the weight, by which it changes alpha.
cdef double WEIGHT = 0.1
# Or if the step is longer than so many of the loss's `predictor_unit`, or would be on a
# typical feature outside the support, whose entry no step can foresee.
cdef double MOVE = 2
# Rounding may take a leverage this far below zero.
cdef double LEAST_LEVERAGE = -1e-9


# What the rows have at one alpha.
cdef struct Steps:
    Py_ssize_t n
    const double* shares
    const double* residuals
    const double* ones
    double* h
    double* moves
    double* cook
    double largest_share
    # The limits of a leverage, of a move, and of share·|residual|.
    double most_leverage, most_move, most_pull


def step(
    double[:, ::1] eta, const double[:, ::1] variances, const double[:, ::1] drifts,
    const double[::1] y, const double[:, ::1] residuals,
    const double[:, ::1] curvatures, const double[::1] shares, RowLoss loss,
    unsigned char[:, ::1] doubtful,
):
    """Move each η, of alphas × rows, by the Newton step that leaves its row out.

    With the variance q = zᵀH⁻¹z, the drift u = zᵀH⁻¹·∇penalty, and the leverage
    h = share·curvature·q, that is share·(u − residual·q)/(1 − h). For least squares,
    `loss` and its derivatives are None, and so are the drifts if η already has share·u.

    Return, for each alpha, Σh²/Σh over the rows that are not doubtful.
    """
    cdef Py_ssize_t a, n = eta.shape[1]
    cdef double[::1] typical = np.empty(len(eta)), ones = np.ones(n)
    cdef double[:, ::1] room = np.zeros((5, n))
    cdef double* misses = &room[3, 0]
    cdef const double* zeros = &room[4, 0]
    cdef Steps s = Steps(
        n, &shares[0], misses, &ones[0], &room[0, 0], &room[1, 0], &room[2, 0],
        np.max(shares), 0, INFINITY, INFINITY,
    )
    cdef bint is_quadratic = loss is None, has_drifts = drifts is not None
    cdef double mean
    if not is_quadratic:
        s.most_move = MOVE * loss.predictor_unit
    with nogil:
        for a in range(eta.shape[0]):
            memcpy(s.h, &variances[a, 0], n * sizeof(double))
            blocks.standardise(n, s.h, 0, s.shares, 1)
            if is_quadratic:
                by_precision.gradient_step(n, &y[0], 1, &eta[a, 0], misses)
            else:
                s.residuals = &residuals[a, 0]
                blocks.standardise(n, s.h, 0, &curvatures[a, 0], 1)
                s.most_pull = s.most_move * blocks.dot(n, s.shares, &curvatures[a, 0])
            find_moves(s, &variances[a, 0], &drifts[a, 0] if has_drifts else zeros)
            by_precision.gradient_step(n, &eta[a, 0], -1, s.moves, &eta[a, 0])
            mean = blocks.dot(n, s.h, s.ones) / n
            s.most_leverage = ODDS * mean / (1 + (ODDS - 1) * mean)
            s.most_leverage = min(max(s.most_leverage, 0.5), LARGEST_LEVERAGE)
            if are_all_sound(s):
                memset(&doubtful[a, 0], 0, n)
            else:
                mark_doubtful(s, &doubtful[a, 0])
                mean = blocks.dot(n, s.h, s.ones) / n
            typical[a] = blocks.dot(n, s.h, s.h) / (n * mean) if mean > 0 else 0
    return np.asarray(typical)


cdef void find_moves(
    Steps s, const double* variances, const double* drifts
) noexcept nogil:
    """Go on from the leverages, in loops with few enough arrays to vectorise."""
    cdef Py_ssize_t i
    cdef double* gains = s.cook
    for i in range(s.n):
        gains[i] = s.shares[i] / (1 - s.h[i])
    for i in range(s.n):
        s.moves[i] = gains[i] * (drifts[i] - s.residuals[i] * variances[i])
        s.cook[i] = (gains[i] * s.residuals[i]) ** 2 * variances[i]


cdef bint are_all_sound(Steps s) noexcept nogil:
    """Return whether the extremes show that `mark_doubtful` would mark no row."""
    cdef double influence = blocks.dot(s.n, s.cook, s.ones)
    # Twice the sum of the negative leverages.
    cdef double below = blocks.dot(s.n, s.h, s.ones)
    below -= by_precision.norm_l1(s.n, s.h, NULL)
    return (
        # A sum of the moves' sizes would show a NaN, which their extreme may overlook.
        by_precision.norm_l1(s.n, s.moves, NULL) < INFINITY
        and LEAST_LEVERAGE <= below
        and blocks.largest_magnitude(s.n, s.h) < s.most_leverage
        and blocks.largest_magnitude(s.n, s.cook) <= INFLUENCE * influence
        and s.largest_share <= WEIGHT
        and blocks.largest_magnitude(s.n, s.moves) < s.most_move
        and s.largest_share * blocks.largest_magnitude(s.n, s.residuals) < s.most_pull
    )


cdef void mark_doubtful(Steps s, unsigned char* doubtful) noexcept nogil:
    """Test each row, and set the leverage of those that fail to zero."""
    cdef Py_ssize_t i
    cdef double influence = 0
    for i in range(s.n):
        influence += s.cook[i] if s.h[i] < LARGEST_LEVERAGE else 0
    for i in range(s.n):
        # A NaN fails every one of these.
        doubtful[i] = not (
            LEAST_LEVERAGE <= s.h[i] <= s.most_leverage
            and s.cook[i] <= INFLUENCE * influence
            and s.shares[i] <= WEIGHT
            and fabs(s.moves[i]) < s.most_move
            and s.shares[i] * fabs(s.residuals[i]) < s.most_pull
        )
        if doubtful[i]:
            s.h[i] = 0
