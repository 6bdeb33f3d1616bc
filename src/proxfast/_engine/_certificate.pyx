"""The duality gap. docs/theory.md has the derivation.

For any vector θ, with F the loss, r its negated gradient and h the penalty,

    primal − dual = [F(η) + F*(−θ) + θ·η] + [h(b) + h*(Zᵀθ) − b·Zᵀθ].

Neither half is negative, so nothing cancels. The datafit bounds the first, and the
penalty the second. This module chooses θ = s·(r − H·Z_T·d).

Scaling by s ≤ 1 brings correlations within their limits. It cannot bring them to a
limit of zero, or of less than rounding. For those features, T, the Newton step d puts
z·θ exactly on a slope of h, and shifts any other correlation by at most ‖H·Z_T·d‖.
If the datafit offers a `Correction`, that is first taken from r.

Features outside the working set add nothing: the engine has shown that they are within
their limits by more than `allowance`.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from proxfast._engine._counts cimport PROJECTION
from proxfast._engine._factor cimport MAX_STAGED
from proxfast._engine._rounding cimport (
    CLEAR_PIVOT,
    DEPENDENT_PIVOT,
    GAP_FLOOR,
    LENGTH_MARGIN,
    PRODUCT_ERROR,
    SCALE_MARGIN,
    SPARE_SHIFT,
    TRUSTED_PIVOT,
    TRUSTED_PIVOT_OF_SUMS,
)
from proxfast._engine._tuning cimport (
    CHEAP_REFINEMENTS,
    CHOLESKY_COST,
    REFINEMENT_COST,
    SCREENED_SHIFT,
    SMALL_WORKING_SET,
)
from proxfast._engine.datafits._datafit cimport Correction
from proxfast._engine.penalties._penalty cimport DualPoint
from proxfast._engine.penalties._terms cimport (
    Scalings,
    Term,
    clip,
    is_smooth_at,
    is_unpenalised,
)
from proxfast._matrix._design cimport Columns, Curvature
from proxfast._native._simd cimport blocks, by_precision, norm_of

# Where `tol` is out of reach, a gap that falls to this share is still worth having.
cdef double WORTH_A_ROUND = 1e-6
# So is this, if the shift is mere rounding, which no refinement would remove.
cdef double WORTH_A_LAST_ROUND = 0.1
# Between bounds this close, a free feature adds little to the gap without a projection.
cdef double NARROW = 1e3


cdef inline double doubt_in_loss(const Evaluation* evaluation) noexcept nogil:
    """Return how far the loss may be out. Only the gap of θ = 0 feels all of that."""
    return evaluation.loss_error + sqrt(2 * fabs(evaluation.loss)) * evaluation.noise


cdef class Certificate(Workspace):
    def __init__(self, Datafit datafit, double tol):
        self.ws, self.model, self.penalty = datafit.ws, datafit.model, datafit.penalty
        self.datafit, self.tol, self.is_convex = datafit, tol, self.penalty.is_convex
        self.factor = Factor(self.model.least_diagonal)

    cdef void reset(self) noexcept nogil:
        """Begin a problem, whose null model has just been evaluated."""
        self.floor = GAP_FLOOR * self.datafit.null_objective()
        self.allowance = 1e-13

    cdef int is_exact_fit(
        self, Py_ssize_t size, const double* coef, const Evaluation* evaluation
    ) except -1 nogil:
        """Return whether θ = 0 is proof enough, whatever other features might do."""
        cdef double room = self.tol * self.floor - evaluation.loss
        room -= doubt_in_loss(evaluation)
        # Other losses fall that low only on their way to separation.
        if room < 0 or not self.model.is_exact():
            return False
        return self.penalty.value(size, coef) <= room

    cdef int measure(
        self, const double* coef, const double* correlation,
        const Evaluation* evaluation, Py_ssize_t refinements, Gap* out,
    ) except -1 nogil:
        """Write the gap at the penalty's alpha, after so many refinements.

        If a larger `allowance` would have met `tol`, or have done far better, that is
        raised, and `hoped_for` is the gap if the outsiders are within it.
        """
        cdef Py_ssize_t size = self.ws.size
        cdef double primal = evaluation.loss + self.penalty.value(size, coef)
        cdef double scale = max(primal - evaluation.loss_error, self.floor)
        cdef double best = primal + evaluation.loss_error, shift, projected, worth
        cdef int attempt
        cdef bint is_refined = refinements > 0
        self.hoped_for = INFINITY
        out[0] = Gap(INFINITY, primal, evaluation.loss, scale)
        if not primal < INFINITY:
            return 0
        if self.is_exact_fit(size, coef, evaluation):
            # Such a point is not screened, so no other θ is known to be feasible.
            best = primal + doubt_in_loss(evaluation)
            out.relative = 0 if best <= 0 else best / scale
            return 0
        self.coef, self.correlation, self.evaluation = coef, correlation, evaluation
        self.centre = self.doubles(self.centre, 4 * size)
        self.radius, self.direction = self.centre + size, self.centre + 2 * size
        cdef bint is_corrected = evaluation.correction.size > 0
        cdef double spare = SPARE_SHIFT * evaluation.correction.shift * is_corrected
        if is_corrected:
            take_correction(self, self.centre + 3 * size)
        forget_projection(self)
        best = min(best, bound(self, 0))
        if best > self.tol * scale and self.model.is_exact() and not self.is_convex:
            best = min(best, bound_without_dual(self))
        if best > self.tol * scale and can_balance(self) and (
            self.penalty.free_direction(self.direction)
        ):
            shift = balance(self)
            best = best if shift == INFINITY else min(best, bound(self, shift))
        cdef bint may_take_all = not is_corrected and projects_all(self, refinements)
        for attempt in range(2 if may_take_all else 1):
            if best <= self.tol * scale:
                break
            shift = project(self, free_only=attempt == 0)
            if shift == INFINITY:
                continue
            projected, worth = bound(self, shift), WORTH_A_ROUND
            if attempt == 0 and projected > self.tol * scale and can_shift(self, shift):
                if bound(self, 0) <= self.tol * scale:
                    projected = min(projected, bound_after_shift(self, &shift))
            if is_refined and shift <= 10 * evaluation.noise:
                worth = WORTH_A_LAST_ROUND
            if shift <= self.allowance + spare or self.penalty.weights.holds_all:
                best = min(best, projected)
            elif projected <= self.tol * scale or projected < worth * best or (
                # The shift may carry a slot past its limit, unless it is held in T.
                is_refined and projected == INFINITY and best >= primal
            ):
                self.allowance = 4 * shift
                self.hoped_for = max(projected, evaluation.loss_error, 0) / scale
                break
        # The objective is reported too, so it must be as good as the gap.
        best = max(best, evaluation.loss_error)
        out.relative = 0 if best <= 0 else best / scale
        return 0


cdef bint projects_all(Certificate c, Py_ssize_t refinements) noexcept nogil:
    """Return whether to project all the tight slots, sooner than refine once more."""
    cdef double size = c.ws.size
    if size <= SMALL_WORKING_SET or refinements >= CHEAP_REFINEMENTS:
        return True
    return CHOLESKY_COST * size ** 3 < (
        refinements * REFINEMENT_COST * c.ws.product_cost(False)
    )


cdef void take_correction(Certificate c, double* room) noexcept nogil:
    cdef Py_ssize_t slot
    cdef const Correction* correction = &c.evaluation.correction
    for slot in range(c.ws.size):
        room[slot] = c.correlation[slot]
        if slot < correction.size:
            room[slot] -= correction.changes[slot]
    c.correlation = room


cdef void forget_projection(Certificate c) noexcept nogil:
    cdef Py_ssize_t slot
    c.length, c.is_balanced = 0, False
    for slot in range(c.ws.size):
        c.centre[slot], c.radius[slot] = c.correlation[slot], 1


cdef double bound(Certificate c, double shift) except? -1 nogil:
    """Return the lesser gap of two scalings, if correlations may be off by `shift`."""
    cdef Scalings s = Scalings(1, 1)
    cdef DualPoint point = DualPoint(
        c.coef, c.centre, c.radius, c.evaluation.error + shift, c.is_balanced
    )
    cdef const Correction* correction = &c.evaluation.correction
    cdef Py_ssize_t slot
    # Slots that came after a correction may have moved by all of its shift.
    for slot in range(correction.size or c.ws.size, c.ws.size):
        c.radius[slot] = 1 + correction.shift / point.error
    c.penalty.dual_scalings(&point, &s)
    if s.finite == 0:
        return INFINITY
    if s.inside == s.finite:
        return gap_at(c, &point, s.finite)
    return min(gap_at(c, &point, s.finite), gap_at(c, &point, s.inside))


cdef double bound_without_dual(Certificate c) except? -1 nogil:
    """Return the gap at θ = 0: the loss alone, where a concave penalty is flat."""
    cdef DualPoint point = DualPoint(c.coef, c.centre, c.radius, 0, False)
    return gap_at(c, &point, 0) + doubt_in_loss(c.evaluation)


cdef double gap_at(Certificate c, const DualPoint* point, double s) except? -1 nogil:
    if s < 1:
        s *= SCALE_MARGIN
    cdef double length = c.length + c.evaluation.noise
    if c.evaluation.correction.size:  # The datafit takes √2 off, as a margin.
        length += 1.42 * c.evaluation.correction.length
    return (
        c.datafit.fenchel_gap(c.evaluation, s, length) + c.penalty.fenchel_gap(point, s)
    )


cdef Py_ssize_t choose_tight(Certificate c, bint free_only) except -1 nogil:
    """List the slots whose correlation is at a limit, those on a smooth piece first."""
    cdef Py_ssize_t slot, count = 0, size = c.ws.size
    cdef double t, margin = c.allowance + c.evaluation.error + 100 * c.evaluation.noise
    cdef Term* h
    cdef int smooth
    c.slots = c.indices(c.slots, 2 * size)
    c.features, c.loaded = c.slots + size, c.pointers(c.loaded, size)
    c.slopes = <Interval*>c.grow(c.slopes, size * sizeof(Interval))
    c.penalty.slopes(c.coef, c.correlation, c.slopes)
    for smooth in range(1, -1, -1):
        for slot in range(size):
            h, t = c.penalty.terms + slot, c.correlation[slot]
            if is_smooth_at(h, c.coef[slot]) != smooth:
                continue
            if free_only and (not is_unpenalised(h) or h.upper - h.lower < NARROW):
                continue
            if t + margin >= c.slopes[slot].high or t - margin <= c.slopes[slot].low:
                c.slots[count], c.features[count] = slot, c.ws.features[slot]
                c.loaded[count] = c.ws.loaded[slot]
                count += 1
    return count


cdef inline bint reuses_gram(Certificate c) noexcept nogil:
    return c.model.n_gram == c.ws.size and c.model.is_exact()


cdef double project(Certificate c, bint free_only) except -1 nogil:
    """Choose T, and put its correlations on slopes of the penalty.

    Return a bound on the shift in any other correlation, or infinity on failure.
    """
    cdef Py_ssize_t count = choose_tight(c, free_only)
    cdef bint reuse = reuses_gram(c)
    c.n_tight = count
    if count == 0 or 12.0 * count * count > 2 * c.ws.budget:
        return INFINITY
    c.ws.counts.route |= PROJECTION
    forget_projection(c)
    c.factor.clear()
    if reuse:
        c.factor.attach(c.model.gram, c.model.gram_stride, count)
    else:
        attach_own_gram(c, count, count)
    set_length(c, count, put_all_on_target(c, count, reuse))
    return c.length if c.model.is_exact() else curved_shift(c, count)


cdef int can_shift(Certificate c, double shift) except -1 nogil:
    """Return whether the last projection's effect on every correlation can be found.

    It must be so short that finding it adds nothing to their rounding.
    """
    cdef Py_ssize_t slot
    if reuses_gram(c) or not c.penalty.weights.finds_shifts():
        return False
    if c.evaluation.correction.size:
        return False
    for slot in range(0 if c.penalty.weights.holds_all else c.ws.size):
        if 0 < SCREENED_SHIFT * c.penalty.terms[slot].lam < shift:
            return False
    write_step(c)
    shift += by_precision.norm_l1(c.n_tight, c.step, NULL)
    return PRODUCT_ERROR * shift < 0.01 * c.evaluation.error


cdef double bound_after_shift(Certificate c, double* whole_shift) except? -1 nogil:
    """Take the last projection's step in one pass, and return the gap from there.

    On many features, charging each with the whole shift would need far more passes.
    Outsiders still bear it, and what is added to it here.
    """
    cdef Py_ssize_t n = c.ws.design.n, size = c.ws.size
    cdef const double* correlation = c.correlation
    cdef double length = c.length, gap = INFINITY
    c.image = c.doubles(c.image, n + size)
    memset(c.image, 0, n * sizeof(double))
    c.ws.design.accumulate(
        c.ws.team, Columns(c.n_tight, c.features, c.loaded), 1, c.step, 0, &c.image
    )
    if not c.model.is_exact():
        (<Curvature>c.evaluation.curvature).apply(c.image)
    c.ws.correlate(0, 1, &c.image, c.image + n, 0)
    by_precision.gradient_step(size, correlation, 1, c.image + n, c.image + n)
    c.correlation = c.image + n
    # A second projection takes up the first's error, in the other half of a safe move.
    cdef double shift = project(c, True)
    if shift < INFINITY and not c.model.is_exact():
        by_precision.scale(c.n_tight, 2, c.step, c.step)
        shift = shift_of_step(c, Columns(c.n_tight, c.features, c.loaded), c.n_tight)
    if shift < INFINITY:
        c.length += length
        gap = bound(c, shift)
        whole_shift[0] += shift
    c.correlation = correlation
    return gap


cdef int attach_own_gram(
    Certificate c, Py_ssize_t count, Py_ssize_t side
) except -1 nogil:
    """Give the factor a square matrix that begins with the listed slots' Hessian."""
    c.gram = c.doubles(c.gram, side * side)
    if count:
        c.ws.design.gram_block(
            c.ws.team, Columns(count, c.features, c.loaded),
            <Curvature>c.evaluation.curvature, 0, c.gram, side, c.ws.budget,
        )
    return c.factor.attach(c.gram, side, side)


cdef double put_all_on_target(
    Certificate c, Py_ssize_t count, bint keyed_by_slot
) except -1 nogil:
    """Offer each listed slot to T, and return the least squared pivot."""
    cdef Py_ssize_t first, staged, index
    cdef double least_pivot = 1
    for first from 0 <= first < count by MAX_STAGED:
        c.ws.team.poll()
        staged = min(count - first, MAX_STAGED)
        for index in range(staged):
            c.factor.staged_keys[index] = (
                c.slots[first + index] if keyed_by_slot else first + index
            )
        c.factor.stage(staged)
        for index in range(staged):
            least_pivot = min(
                least_pivot, put_on_target(c, index, c.slots[first + index])
            )
    return least_pivot


cdef void set_length(
    Certificate c, Py_ssize_t count, double least_pivot
) noexcept nogil:
    c.length = LENGTH_MARGIN * norm_of(c.factor.size, c.factor.u)
    c.length += c.evaluation.error * sqrt(count / least_pivot)


cdef int write_step(Certificate c) except -1 nogil:
    """Write d for the listed slots, if the factor is keyed by the list."""
    cdef Py_ssize_t i
    cdef const double* solution = c.factor.solution()
    c.step = c.doubles(c.step, c.n_tight)
    memset(c.step, 0, c.n_tight * sizeof(double))
    for i in range(c.factor.size):
        c.step[c.factor.keys[i]] = solution[i]
    return 0


cdef double curved_shift(Certificate c, Py_ssize_t count) except -1 nogil:
    """Return a bound on ‖H·Z_T·d‖, or infinity if θ might leave the loss's domain."""
    write_step(c)
    return shift_of_step(c, Columns(count, c.features, c.loaded), count)


cdef double shift_of_step(
    Certificate c, Columns columns, Py_ssize_t count
) except -1 nogil:
    cdef double shift = (<Curvature>c.evaluation.curvature).bound_shift(
        c.ws.team, columns, c.step, c.length
    )
    return c.evaluation.error * sqrt(count) + LENGTH_MARGIN * shift


cdef double put_on_target(
    Certificate c, Py_ssize_t index, Py_ssize_t slot
) except -1 nogil:
    """Add a staged slot to T if that can be done. Return its squared pivot, or 1.

    A column within rounding of the others' span gets the correlation that theirs
    imply, and counts as on target if that is within rounding of a slope.
    """
    cdef Interval slopes = c.slopes[slot]
    cdef bint from_rows = c.evaluation.from_rows
    cdef double target = clip(c.correlation[slot], slopes.low, slopes.high)
    cdef double pivot = c.factor.squared_pivot(index, 0), amplification = 1, spread = 1
    cdef double miss = c.factor.unexplained(index, c.correlation[slot] - target)
    cdef double implied = target + miss
    cdef double nearest = clip(implied, slopes.low, slopes.high)
    if pivot < CLEAR_PIVOT * c.factor.diagonal:
        amplification = c.factor.amplification(index)
        spread = c.factor.spread
    cdef double rounding = DBL_EPSILON * c.factor.diagonal * amplification ** 2
    if from_rows and not pivot > DEPENDENT_PIVOT * rounding and (
        fabs(implied - nearest) <= c.evaluation.error * spread
    ):
        target, pivot = nearest, 1
    elif pivot > (TRUSTED_PIVOT if from_rows else TRUSTED_PIVOT_OF_SUMS) * rounding:
        c.factor.append(index, pivot, miss)
    else:
        return 1
    c.centre[slot], c.radius[slot] = target, 0
    return pivot


include "_balance.pxi"
