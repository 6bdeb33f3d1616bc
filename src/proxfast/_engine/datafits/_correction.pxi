# A dual point from the Newton step that has been solved for, but not taken.
#
# The scaled residual has a gap of the first order in the violations, so it would need
# several more passes. But the model's correlations at its minimum are slopes of the
# penalty, and they belong to θ = r − H₀·Z·d, for the step d and the model's Hessian H₀.
# That θ has a gap of the second order. docs/theory.md has the derivation.

from proxfast._engine._counts cimport CORRECTION
from proxfast._engine._rounding cimport GRAM_ERROR
from proxfast._engine._tuning cimport BOUNDED_MOVE, CORRECTED_SHIFT, FOUND_MOVE
from proxfast._engine.penalties._terms cimport Term, violation

# An old Hessian's step may fall short, so one this many times as long must also leave
# the support as it is.
cdef double SUPPORT_MARGIN = 2


cdef bint has_true_gram(Newton f) noexcept nogil:
    """Return whether the Gram matrix is ZᵀH₀Z, for one H₀ on all or some rows."""
    if f.model.n_gram < f.ws.size or (<Point>f.points[MODEL]).damping:
        return False
    return f.model.curvature.thinning <= 1 or (
        f.ws.design.extent != NULL and not f.model.has_grown
    )


cdef int corrects(Newton f, double slack, double noise) except -1 nogil:
    """Return whether the step to `ws.coef` should certify the anchor.

    If so, the step is undone, and the current point keeps its `Correction`.
    """
    cdef Py_ssize_t slot, size = f.ws.size
    cdef double* step = f.doubles(f.step, 2 * size)
    cdef double b, square, ridges = 0, least_lam = INFINITY
    cdef Term* h
    f.step = step
    if not has_true_gram(f):
        return False
    for slot in range(size):
        h, step[slot] = f.penalty.terms + slot, f.ws.coef[slot] - f.model.anchor[slot]
        b = f.model.anchor[slot]
        if step[slot] and not share_piece(h, b, b + SUPPORT_MARGIN * step[slot]):
            return False
        ridges += 0.5 * h.ridge * step[slot] ** 2
        least_lam = min(least_lam, h.lam or INFINITY)
    cdef double* changes = (<Point>f.points[f.current]).reserve_correction(size)
    f.model.multiply(step, True, changes)
    square = max(blocks.dot(size, step, changes), 0)
    cdef double room = 0.8 * f.tol
    room *= f.value_at(f.current) + f.penalty.value(size, f.model.anchor)
    cdef double thinning = max(f.model.curvature.thinning, 1)
    if not thinning * square + ridges < room:
        return False
    for slot in range(size):
        h, b = f.penalty.terms + slot, f.model.anchor[slot]
        if not is_smooth_at(h, b) and violation(
            h, b, f.model.anchor_correlation[slot] - SUPPORT_MARGIN * changes[slot]
        ) ** 2 > (slack * h.lam + noise) ** 2:
            return False
    cdef double* left = step + size
    by_precision.gradient_step(size, f.model.anchor_correlation, 1, changes, left)
    f.penalty.violations(f.ws.coef, left, changes + size)
    if f.penalty.excess(changes + size, slack, noise) > 1:
        return False

    cdef double ratio = thinning * (<Point>f.points[MODEL]).gain * f.loss.largest_ratio(
        (<Point>f.points[MODEL]).state, (<Point>f.points[f.current]).state
    )
    if not ratio * square + ridges < room:
        return False
    cdef double mass = by_precision.norm_l1(size, step, NULL)
    cdef double largest = thinning * f.largest_curvature()
    cdef Correction found = Correction(size, changes, 0, 0, GRAM_ERROR * largest * mass)
    square += found.error * mass
    found.length, found.shift = sqrt(ratio * square), sqrt(largest * square)
    if not f.screens():
        least_lam = INFINITY
    cdef double safe = CORRECTION_SHARE * f.loss.largest_safe_move / ratio
    if found.shift > CORRECTED_SHIFT * least_lam:
        f.doubts_outsiders = True
        return False
    cdef double move = FOUND_MOVE if f.ws.design.extent == NULL else BOUNDED_MOVE
    if not step_is_within(f, min(safe, move * sqrt(f.tol) * f.loss.predictor_unit)):
        return False
    f.ws.counts.route |= CORRECTION
    (<Point>f.points[f.current]).correction = found
    memcpy(f.ws.coef, f.model.anchor, size * sizeof(double))
    return True


cdef inline bint share_piece(const Term* h, double a, double b) noexcept nogil:
    """Return whether the penalty is smooth all the way from a to b."""
    return is_smooth_at(h, a) and is_smooth_at(h, b) and (a * b > 0 or h.lam == 0)


cdef int step_is_within(Newton f, double limit) except -1 nogil:
    """Return whether `step` moves no predictor further than the limit."""
    cdef Py_ssize_t slot, j, n = f.ws.design.n, p = f.ws.design.features
    cdef const double* extent = f.ws.design.extent
    cdef double total = 0
    if extent == NULL:
        memset(f.rows.last_eta, 0, n * sizeof(double))
        f.ws.accumulate(1, f.step, &f.rows.last_eta)
        return moves_within(n, f.rows.last_eta, f.rows.inverse_roots, limit)
    for slot in range(f.ws.size):
        j = f.ws.features[slot]
        if f.step[slot]:
            total += fabs(f.step[slot]) * (1 if j == p else extent[j])
    return total <= limit
