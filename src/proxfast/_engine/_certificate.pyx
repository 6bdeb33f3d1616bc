"""The duality gap.

For any vector θ, with F the loss, r its negated gradient and h the penalty,

    primal − dual = [F(η) + F*(−θ) + θ·η] + Σ [h(b) + h*(z·θ) − b·(z·θ)],

a sum of terms that are not negative, so nothing cancels. Here θ = s·(r − H·Z_T·d).
Scaling by s ≤ 1 brings correlations within their limits. It cannot bring them to a
limit of zero, or of less than rounding. For those features, T, the Newton step d puts
z·θ exactly on a slope of h, and moves any other correlation by at most ‖H·Z_T·d‖.

The first term is at most ((1 − s)·reach + s·energy)²/2. For least squares, `reach` is
‖r‖ and `energy` is ‖Z_T·d‖. For the other losses the term is a Kullback–Leibler
divergence, which χ² bounds as long as d moves no predictor by more than ½: the squares
of the two are then twice Pearson's statistic and twice dᵀZᵀHZd. By convexity, it is
also at most (1 − s)·F + s·energy²/2, which is better where Pearson's is huge.

Features outside the working set add nothing: the engine has shown that they are within
their limits by more than `allowance`.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from proxfast._matrix._design cimport Columns
from proxfast._native._simd cimport norm_of
from proxfast._engine._counts cimport PROJECTION
from proxfast._matrix._curvature cimport Curvature
from proxfast._engine._factor cimport MAX_STAGED
from proxfast._engine.penalties._penalty cimport (
    Interval,
    Term,
    clip,
    fenchel_gap,
    group_norm,
    is_smooth_at,
    subdifferential,
)

# The gap is relative to the primal objective, or to this share of the null objective.
cdef double FLOOR = 1e6 * DBL_EPSILON


cdef class Certificate(Workspace):
    def __init__(self, WorkingSet ws, double tol):
        self.ws, self.tol = ws, tol
        self.factor = Factor(ws.least_diagonal)

    cdef void reset(self, double null_loss) noexcept nogil:
        self.floor = FLOOR * null_loss
        self.allowance = 1e-13

    cdef bint is_exact_fit(
        self, Py_ssize_t size, const double* coef, Evidence evidence
    ) noexcept nogil:
        """Return whether θ = 0 is proof enough, whatever other features might do."""
        cdef double limit = self.tol * self.floor - evidence.loss - evidence.loss_error
        # Other losses fall that low only on their way to separation.
        if self.ws.curvature is not None or limit < 0:
            return False
        return self.ws.penalty_at(size, coef) <= limit

    cdef double gap(
        self, const double* coef, const double* correlation, Evidence evidence
    ) except -1 nogil:
        """Return the relative gap at the working set's alpha.

        If only a larger `allowance` would have met `tol`, that is raised for next time.
        """
        cdef Py_ssize_t size = self.ws.size
        cdef double primal = evidence.loss + self.ws.penalty_at(size, coef)
        cdef double scale = max(primal - evidence.loss_error, self.floor)
        cdef double best = primal + evidence.loss_error, shift, projected
        cdef int attempt
        self.scale = scale
        if not primal < INFINITY:
            return INFINITY
        self.coef, self.correlation, self.evidence = coef, correlation, evidence
        self.centre = self.doubles(self.centre, 3 * size)
        self.radius, self.violations = self.centre + size, self.centre + 2 * size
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


cdef void forget_projection(Certificate c) noexcept nogil:
    cdef Py_ssize_t slot
    c.energy = 0
    for slot in range(c.ws.size):
        c.centre[slot], c.radius[slot] = c.correlation[slot], 1


# A coefficient or a group, as one number with a range of correlations. For a group
# these are norms, and `askew` is what the angle between the two vectors adds.
cdef struct Summary:
    Term h
    double b, low, high, askew


cdef inline Py_ssize_t summarise(
    Certificate c, Py_ssize_t slot, double error, Summary* out
) noexcept nogil:
    """Describe what starts at a slot, and return where it ends."""
    cdef Py_ssize_t j, stop = c.ws.shared_end(slot)
    cdef const Term* h = c.ws.terms
    cdef double doubt = error * c.radius[slot], norm = 0, aligned = 0
    if stop == slot + 1:
        out.h, out.b, out.askew = h[slot], c.coef[slot], 0
        out.low, out.high = c.centre[slot] - doubt, c.centre[slot] + doubt
        return stop
    doubt = 0
    for j in range(slot, stop):
        norm += (c.centre[j] / h[j].lam) ** 2
        doubt += (error * c.radius[j] / h[j].lam) ** 2
        aligned += c.coef[j] * c.centre[j] - fabs(c.coef[j]) * error * c.radius[j]
    out.h = Term(1, h[slot].ridge / h[slot].lam ** 2, -INFINITY, INFINITY, 0, 0, False)
    out.b = group_norm(stop - slot, c.ws.lam + slot, c.coef + slot)
    out.low = out.high = sqrt(norm) + sqrt(doubt)
    out.askew = max(0, out.b * out.high - aligned)
    return stop


cdef double bound(Certificate c, double shift) noexcept nogil:
    """Return the better gap of two scalings, where correlations moved by `shift`.

    One keeps every conjugate finite. The other also brings each correlation within
    the slope at its coefficient, which is better under a faint ridge or a far bound.
    """
    cdef double error = c.evidence.error + shift, finite = 1, inside = 1, up, down
    cdef Py_ssize_t slot = 0
    cdef Summary x
    while slot < c.ws.size:
        slot = summarise(c, slot, error, &x)
        up, down = x.h.lam + x.h.ridge * max(x.b, 0), x.h.lam - x.h.ridge * min(x.b, 0)
        if x.high > up and x.b < x.h.upper:
            inside = min(inside, up / x.high)
            if x.h.ridge == 0 and x.h.upper == INFINITY:
                finite = min(finite, up / x.high)
        if -x.low > down and x.b > x.h.lower:
            inside = min(inside, down / -x.low)
            if x.h.ridge == 0 and x.h.lower == -INFINITY:
                finite = min(finite, down / -x.low)
    if finite == 0:
        return INFINITY
    if inside == finite:
        return gap_at(c, finite, error)
    return min(gap_at(c, finite, error), gap_at(c, inside, error))


cdef double gap_at(Certificate c, double s, double error) noexcept nogil:
    cdef double total, energy = c.energy + c.evidence.noise
    cdef Py_ssize_t slot = 0
    cdef Summary x
    if s < 1:
        s *= 1 - 2 * DBL_EPSILON
    total = (1 - s) * (c.evidence.loss + c.evidence.loss_error) + 0.5 * energy ** 2
    if c.evidence.reach < INFINITY:
        total = min(total, 0.5 * ((1 - s) * c.evidence.reach + energy) ** 2)
    while slot < c.ws.size:
        slot = summarise(c, slot, error, &x)
        if x.b != 0 or max(x.high, -x.low) > x.h.lam:
            total += s * x.askew + max(
                fenchel_gap(&x.h, x.b, s * x.low), fenchel_gap(&x.h, x.b, s * x.high)
            )
    return total


cdef Interval slopes_at(Certificate c, Py_ssize_t slot) noexcept nogil:
    """Return the subdifferential, or for a group at zero everything."""
    cdef double slope = c.correlation[slot] - c.violations[slot]
    cdef Term* h = c.ws.terms + slot
    if c.ws.shared_end(slot) == slot + 1 and not (h.follows and h.lam):
        return subdifferential(h, c.coef[slot])
    return Interval(slope, slope) if c.coef[slot] else Interval(-INFINITY, INFINITY)


cdef Py_ssize_t choose_tight(Certificate c, bint free_only) except -1 nogil:
    """List the slots whose correlation is at a limit, those on a smooth piece first."""
    cdef Py_ssize_t slot, count = 0, size = c.ws.size
    cdef double t, margin = c.allowance + c.evidence.error + 100 * c.evidence.noise
    cdef Interval slopes
    cdef Term* h
    cdef int smooth
    c.slots = c.indices(c.slots, 2 * size)
    c.features, c.loaded = c.slots + size, c.pointers(c.loaded, size)
    c.ws.find_violations(c.coef, c.correlation, c.violations)
    for smooth in range(1, -1, -1):
        for slot in range(size):
            h, t = c.ws.terms + slot, c.correlation[slot]
            if is_smooth_at(h, c.coef[slot]) != smooth or (
                free_only and h.lam + h.ridge > 0
            ):
                continue
            slopes = slopes_at(c, slot)
            if t + margin >= slopes.high or t - margin <= slopes.low:
                c.slots[count], c.features[count] = slot, c.ws.features[slot]
                c.loaded[count] = c.ws.loaded[slot]
                count += 1
    return count


cdef double project(Certificate c, bint free_only) except -1 nogil:
    """Choose T and put its correlations on target. Return the shift, or infinity."""
    cdef Py_ssize_t count = choose_tight(c, free_only), first, staged, index
    cdef double least_pivot = 1
    cdef bint reuse = c.ws.n_gram == c.ws.size and c.ws.curvature is None
    if count == 0 or 12.0 * count * count > 2 * c.ws.budget:
        return INFINITY
    c.ws.counts.route |= PROJECTION
    forget_projection(c)
    c.factor.clear()
    if reuse:
        c.factor.attach(c.ws.gram, c.ws.gram_stride, count)
    else:
        c.gram = c.doubles(c.gram, count * count)
        c.ws.gram_rows(
            Columns(count, c.features, c.loaded), <Curvature>c.evidence.curvature, 0,
            c.gram, count,
        )
        c.factor.attach(c.gram, count, count)
    for first from 0 <= first < count by MAX_STAGED:
        c.ws.team.poll()
        staged = min(count - first, MAX_STAGED)
        for index in range(staged):
            c.factor.staged_keys[index] = (
                c.slots[first + index] if reuse else first + index
            )
        c.factor.stage(staged)
        for index in range(staged):
            least_pivot = min(least_pivot, hold(c, index, c.slots[first + index]))
    # Twice the computed length covers the rounding of pivots that passed `hold`.
    c.energy = 2 * norm_of(c.factor.size, c.factor.u)
    c.energy += c.evidence.error * sqrt(count / least_pivot)
    return c.energy if c.ws.curvature is None else curved_shift(c, count)


cdef double curved_shift(Certificate c, Py_ssize_t count) except -1 nogil:
    """Return a bound on ‖H·Z_T·d‖, or infinity if θ might leave the loss's domain."""
    cdef Py_ssize_t i
    cdef const double* solution = c.factor.solution()
    c.step = c.doubles(c.step, count)
    memset(c.step, 0, count * sizeof(double))
    for i in range(c.factor.size):
        c.step[c.factor.keys[i]] = solution[i]
    return c.evidence.error * sqrt(count) + 2 * (<Curvature>c.evidence.curvature).bound_shift(
        c.ws.design, c.ws.team, Columns(count, c.features, c.loaded), c.step, c.energy
    )


cdef double hold(Certificate c, Py_ssize_t index, Py_ssize_t slot) except -1 nogil:
    """Put a staged slot on target if that can be done. Return its squared pivot, or 1.

    A column within rounding of the others' span gets the correlation that theirs
    imply, and counts as on target if that is within rounding of a slope.
    """
    cdef Interval slopes = slopes_at(c, slot)
    cdef double target = clip(c.correlation[slot], slopes.low, slopes.high)
    cdef double pivot = c.factor.squared_pivot(index, 0), amplification = 1
    cdef double miss = c.factor.unexplained(index, c.correlation[slot] - target)
    cdef double implied = target + miss
    cdef double nearest = clip(implied, slopes.low, slopes.high)
    if pivot < 1e-6 * c.factor.diagonal:
        amplification = c.factor.amplification(index)
    cdef double rounding = DBL_EPSILON * c.factor.diagonal * amplification ** 2
    if c.evidence.from_rows and not pivot > 64 * rounding and (
        fabs(implied - nearest) <= c.evidence.error * amplification
    ):
        target, pivot = nearest, 1
    elif pivot > (4 if c.evidence.from_rows else 5e5) * rounding:
        c.factor.append(index, pivot, miss)
    else:
        return 1
    c.centre[slot], c.radius[slot] = target, 0
    return pivot
