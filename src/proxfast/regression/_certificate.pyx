"""The duality gap of penalised least squares.

For any vector θ, with r the residual and h each coefficient's penalty,

    primal − dual = ‖r − θ‖²/2 + Σ [h(b) + h*(z·θ) − b·(z·θ)],

a sum of terms that are not negative, so nothing cancels. Here θ = s·(r − Z_T·d).
Scaling by s ≤ 1 brings correlations within their limits. It cannot bring them to a
limit of zero, or of less than rounding. For those features, T, the Newton step d puts
z·θ exactly on a slope of h, and moves any other correlation by at most ‖Z_T·d‖.

Features outside the working set add nothing: the engine has shown that they are within
their limits by more than `allowance`.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from proxfast._matrix._design cimport Columns
from proxfast._simd cimport norm_of
from proxfast.regression._factor cimport MAX_STAGED
from proxfast.regression._penalty cimport (
    Interval,
    Term,
    clip,
    fenchel_gap,
    is_smooth_at,
    subdifferential,
    value,
)

# The gap is relative to the primal objective, or to this share of the null objective.
cdef double FLOOR = 1e6 * DBL_EPSILON


cdef class Certificate(Workspace):
    def __init__(self, WorkingSet ws, double tol):
        self.ws, self.tol = ws, tol
        self.factor = Factor()

    cdef void reset(self, double null_loss) noexcept nogil:
        self.floor = FLOOR * null_loss
        self.allowance = 1e-13

    cdef bint is_exact_fit(
        self, Py_ssize_t size, const double* coef, Evidence evidence
    ) noexcept nogil:
        """Return whether θ = 0 is proof enough, whatever other features might do."""
        cdef double limit = self.tol * self.floor - evidence.loss - evidence.loss_error
        return limit >= 0 and penalty_of(self.ws.terms, size, coef) <= limit

    cdef double gap(
        self, const double* coef, const double* correlation, Evidence evidence
    ) except -1 nogil:
        """Return the relative gap at the working set's alpha.

        If only a larger `allowance` would have met `tol`, that is raised for next time.
        """
        cdef Py_ssize_t size = self.ws.size
        cdef double primal = evidence.loss + penalty_of(self.ws.terms, size, coef)
        cdef double scale = max(primal - evidence.loss_error, self.floor)
        cdef double best = primal + evidence.loss_error, shift, projected
        cdef int attempt
        if not primal < INFINITY:
            return INFINITY
        self.coef, self.correlation, self.evidence = coef, correlation, evidence
        self.centre = self.doubles(self.centre, 2 * size)
        self.radius = self.centre + size
        forget_projection(self)
        best = min(best, bound(self, 0))
        for attempt in range(2):
            if best <= self.tol * scale:
                break
            shift = project(self, attempt == 0)
            if shift == INFINITY:
                continue
            projected = bound(self, shift)
            if shift <= self.allowance:
                best = min(best, projected)
            elif projected <= self.tol * scale:
                self.allowance = 4 * shift
                break
        return 0 if best <= 0 else best / scale


cdef double penalty_of(const Term* h, Py_ssize_t size, const double* b) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t slot
    for slot in range(size):
        total += value(h + slot, b[slot])
    return total


cdef void forget_projection(Certificate c) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(c.ws.size):
        c.centre[slot], c.radius[slot] = c.correlation[slot], 1


cdef double bound(Certificate c, double shift) noexcept nogil:
    """Return the better gap of two scalings, where ‖Z_T·d‖ is at most `shift`.

    One keeps every conjugate finite. The other also brings each correlation within
    the slope at its coefficient, which is better under a faint ridge or a far bound.
    """
    cdef double error = c.evidence.error + shift, finite = 1, inside = 1
    cdef double b, high, low, up, down
    cdef Py_ssize_t slot
    cdef Term* h
    for slot in range(c.ws.size):
        h, b = c.ws.terms + slot, c.coef[slot]
        high = c.centre[slot] + error * c.radius[slot]
        low = c.centre[slot] - error * c.radius[slot]
        up, down = h.lam + h.ridge * max(b, 0), h.lam - h.ridge * min(b, 0)
        if high > up and b < h.upper:
            inside = min(inside, up / high)
            if h.ridge == 0 and h.upper == INFINITY:
                finite = min(finite, up / high)
        if -low > down and b > h.lower:
            inside = min(inside, down / -low)
            if h.ridge == 0 and h.lower == -INFINITY:
                finite = min(finite, down / -low)
    if inside == finite:
        return gap_at(c, finite, shift)
    return min(gap_at(c, finite, shift), gap_at(c, inside, shift))


cdef double gap_at(Certificate c, double s, double shift) noexcept nogil:
    cdef double residual = sqrt(2 * (c.evidence.loss + c.evidence.loss_error))
    cdef double total, b, t, error
    cdef Py_ssize_t slot
    cdef Term* h
    if s < 1:
        s *= 1 - 2 * DBL_EPSILON
    total = 0.5 * ((1 - s) * residual + s * shift + c.evidence.noise) ** 2
    for slot in range(c.ws.size):
        h, b, t = c.ws.terms + slot, c.coef[slot], c.centre[slot]
        error = (c.evidence.error + shift) * c.radius[slot]
        if b != 0 or fabs(t) + error > h.lam:
            total += max(
                fenchel_gap(h, b, s * (t - error)), fenchel_gap(h, b, s * (t + error))
            )
    return total


cdef Py_ssize_t choose_tight(Certificate c, bint free_only) except -1 nogil:
    """List the slots whose correlation is at a limit, those on a smooth piece first."""
    cdef Py_ssize_t slot, count = 0, size = c.ws.size
    cdef double t, margin = c.allowance + c.evidence.error + 100 * c.evidence.noise
    cdef Interval slopes
    cdef Term* h
    cdef int smooth
    c.slots = c.indices(c.slots, 2 * size)
    c.features, c.loaded = c.slots + size, c.pointers(c.loaded, size)
    for smooth in range(1, -1, -1):
        for slot in range(size):
            h, t = c.ws.terms + slot, c.correlation[slot]
            if is_smooth_at(h, c.coef[slot]) != smooth or (
                free_only and h.lam + h.ridge > 0
            ):
                continue
            slopes = subdifferential(h, c.coef[slot])
            if t + margin >= slopes.high or t - margin <= slopes.low:
                c.slots[count], c.features[count] = slot, c.ws.features[slot]
                c.loaded[count] = c.ws.loaded[slot]
                count += 1
    return count


cdef double project(Certificate c, bint free_only) except -1 nogil:
    """Choose T and put its correlations on target. Return ‖Z_T·d‖, or infinity."""
    cdef Py_ssize_t count = choose_tight(c, free_only), first, staged, index
    cdef double least_pivot = 1
    if count == 0 or 12.0 * count * count > 2 * c.ws.budget:
        return INFINITY
    forget_projection(c)
    c.factor.clear()
    if c.ws.n_gram == c.ws.size:
        c.factor.attach(c.ws.gram, c.ws.gram_stride, count)
    else:
        c.gram = c.doubles(c.gram, count * count)
        c.ws.gram_rows(Columns(count, c.features, c.loaded), 0, c.gram, count)
        c.factor.attach(c.gram, count, count)
    for first from 0 <= first < count by MAX_STAGED:
        c.ws.team.poll()
        staged = min(count - first, MAX_STAGED)
        for index in range(staged):
            c.factor.staged_keys[index] = (
                c.slots[first + index] if c.ws.n_gram == c.ws.size else first + index
            )
        c.factor.stage(staged)
        for index in range(staged):
            least_pivot = min(least_pivot, hold(c, index, c.slots[first + index]))
    # Twice the computed length covers the rounding of pivots that passed `hold`.
    return 2 * norm_of(c.factor.size, c.factor.u) + c.evidence.error * sqrt(
        count / least_pivot
    )


cdef double hold(Certificate c, Py_ssize_t index, Py_ssize_t slot) except -1 nogil:
    """Put a staged slot on target if that can be done. Return its squared pivot, or 1.

    A column within rounding of the others' span gets the correlation that theirs
    imply, and counts as on target if that is within rounding of a slope.
    """
    cdef Interval slopes = subdifferential(c.ws.terms + slot, c.coef[slot])
    cdef double target = clip(c.correlation[slot], slopes.low, slopes.high)
    cdef double pivot = c.factor.squared_pivot(index, 0), amplification = 1, implied
    cdef double miss = c.factor.unexplained(index, c.correlation[slot] - target)
    if pivot < 1e-6:
        amplification = c.factor.amplification(index)
    if pivot > max(4 * DBL_EPSILON, 0 if c.evidence.from_rows else 1e-10) * (
        amplification * amplification
    ):
        c.factor.append(index, pivot, miss)
    else:
        implied = target + miss
        target, pivot = clip(implied, slopes.low, slopes.high), 1
        if not c.evidence.from_rows or (
            fabs(implied - target) > c.evidence.error * amplification
        ):
            return 1
    c.centre[slot], c.radius[slot] = target, 0
    return pivot
