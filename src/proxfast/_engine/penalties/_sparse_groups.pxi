# Groups whose members have kinks of their own: from an L1 norm, or from bounds.
#
# With x = lam∘b, a group's norm is share·‖x‖₁ + (1 − share)·‖x‖₂. Each member keeps its
# L1 part, its ridge and its bounds as one `Term`, so that only the Euclidean part ties
# members together. docs/theory.md derives the gap.

from libc.float cimport DBL_EPSILON

from proxfast._engine.penalties._terms cimport clip, gap_at_slope, subdifferential

# A screening score needs no more digits once it is below this share of the level.
cdef double FAR_INSIDE = 0.7


# A member's correlation is ridge·b + lam·pull + held, where a bound takes `held`.
cdef struct Split:
    double pull, held


cdef class SparseGroupLasso(GroupLasso):
    """`shares` has the L1 norm's share for each column. Bounds must allow zero.

    Here `lam` is the Euclidean part alone, which a slot that stands alone lacks.
    """

    cdef object array
    cdef const double* shares
    cdef Term* own  # per slot: its penalty but for the Euclidean part
    cdef double* pulls  # room for one group
    cdef Py_ssize_t newcomers  # the first slot that the last `admit` may have added

    def __init__(self, cnp.ndarray shares not None, *arguments):
        super().__init__(*arguments)
        self.array, self.shares = shares, <double*>shares.data
        self.pulls = self.doubles(NULL, self.ws.design.p)

    def make_solver(self, model, double tol):
        return GroupSolver(model, self, tol, SparseGroupDescent(model, self))

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        self.own = <Term*>self.grow(self.own, capacity * sizeof(Term))
        return GroupLasso.reserve(self, capacity)

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        self.newcomers = self.ws.size
        return GroupLasso.admit(self, feature)

    cdef void unpin(self, Py_ssize_t slot, double b) noexcept nogil:
        """Free this member alone, and not the others that came in with it."""
        cdef Py_ssize_t other
        for other in range(self.newcomers, self.ws.size):
            self.pin(other)
        GroupLasso.unpin(self, slot, b)

    cdef inline double share_of(self, Py_ssize_t slot) noexcept nogil:
        return self.shares[self.ws.features[slot]]

    cdef int set_alpha(self, double alpha) except -1 nogil:
        cdef Py_ssize_t slot, stop, start = 0
        cdef double share
        GroupLasso.set_alpha(self, alpha)
        while start < self.ws.size:
            stop = self.ends[start]
            share = self.share_of(start) if stop > start + 1 else 1
            for slot in range(start, stop):
                self.own[slot] = self.terms[slot]
                self.own[slot].lam *= share
                self.lam[slot] *= 1 - share
            start = stop
        return 0

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        cdef Py_ssize_t slot, stop, start = 0
        cdef double total = 0
        while start < size:
            stop = self.ends[start]
            total += group_norm(stop - start, self.lam + start, coef + start)
            for slot in range(start, stop):
                total += term_value(self.own + slot, coef[slot])
            start = stop
        return total

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        cdef Py_ssize_t j, stop, start = 0
        cdef double norm, inverse, slope
        while start < self.ws.size:
            stop = self.ends[start]
            norm = group_norm(stop - start, self.lam + start, coef + start)
            inverse = 1 / norm if norm > 0 else 0
            for j in range(start, stop):
                slope = self.lam[j] * (self.lam[j] * coef[j] * inverse)
                out[j] = violation(self.own + j, coef[j], correlation[j] - slope)
            if norm == 0 and self.lam[start] > 0:
                keep_beyond_ball(stop - start, self.lam + start, out + start)
            start = stop
        return 0

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        """Give a member of a group at zero the slopes that it would have alone."""
        cdef Py_ssize_t j, stop, start = 0
        cdef double norm, slope
        ElasticNet.slopes(self, coef, correlation, out)
        while start < self.ws.size:
            stop = self.ends[start]
            norm = group_norm(stop - start, self.lam + start, coef + start)
            for j in range(start, stop if norm > 0 else start):
                slope = self.lam[j] * (self.lam[j] * coef[j] / norm)
                out[j] = subdifferential(self.own + j, coef[j])
                out[j] = Interval(out[j].low + slope, out[j].high + slope)
            start = stop
        return 0

    cdef inline Split split(
        self, Py_ssize_t slot, double b, double norm, double correlation
    ) noexcept nogil:
        """Leave to a bound that b is on whatever exceeds the norm's slope there."""
        cdef const Term* h = self.own + slot
        cdef double slope = 0, rest = correlation - h.ridge * b, pull = rest
        if not h.lower < b < h.upper:
            if b != 0 and norm > 0:
                slope = h.lam + self.lam[slot] * (self.lam[slot] * fabs(b) / norm)
            if b >= h.upper:
                pull = min(pull, slope)
            if b <= h.lower:
                pull = max(pull, -slope)
        return Split(pull / self.terms[slot].lam, rest - pull)

    cdef void gather_pulls(
        self, const DualPoint* point, Py_ssize_t start, double norm
    ) noexcept nogil:
        """Write the largest pull that each member of a group may have."""
        cdef Py_ssize_t j
        cdef Interval c
        for j in range(start, self.ends[start]):
            c = correlation_range(point, j)
            self.pulls[j - start] = max(
                self.split(j, point.coef[j], norm, c.high).pull,
                -self.split(j, point.coef[j], norm, c.low).pull,
            )

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        cdef Py_ssize_t size, start = 0
        cdef double level
        while start < self.ws.size:
            size = self.ends[start] - start
            if size == 1:
                lower_scalings(
                    out, self.terms + start, point.coef[start],
                    correlation_range(point, start),
                )
            else:
                self.gather_pulls(
                    point, start, group_norm(size, self.lam + start, point.coef + start)
                )
                level = sparse_dual_norm(size, self.pulls, self.share_of(start), 1)
                # `group_gap` sums the pulls again, and must find them within the ball.
                level *= 1 + (8 + size) * DBL_EPSILON
                out.inside = min(out.inside, 1 / level)
                if self.ridge[start] == 0:
                    out.finite = min(out.finite, 1 / level)
            start += size
        return 0

    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil:
        cdef Py_ssize_t start = 0
        cdef double total = 0
        while start < self.ws.size:
            if self.ends[start] == start + 1:
                total += term_gap(
                    self.terms + start, point.coef[start],
                    correlation_range(point, start), s,
                )
            else:
                total += self.group_gap(point, start, s)
            start = self.ends[start]
        return total

    cdef double group_gap(
        self, const DualPoint* point, Py_ssize_t start, double s
    ) noexcept nogil:
        """Share each correlation between the Euclidean norm and the member's term.

        Both parts rise with the correlation, so each is at its worst at an end.
        """
        cdef Py_ssize_t j, stop = self.ends[start]
        cdef double norm = group_norm(
            stop - start, self.lam + start, point.coef + start
        )
        cdef double share = self.share_of(start), length = 0, total = 0, aligned = 0
        cdef double b, lam, within, beyond, slope, worst, least
        cdef int end
        cdef Interval c
        cdef Split parts
        self.gather_pulls(point, start, norm)
        for j in range(stop - start):
            length += max(s * self.pulls[j] - share, 0) ** 2
        length = sqrt(length)
        cdef double taken = (1 - share) / length if length > 1 - share else 1
        if norm == 0 and taken == 1:
            return 0
        for j in range(start, stop):
            b, lam, c = point.coef[j], self.terms[j].lam, correlation_range(point, j)
            worst, least = 0, INFINITY
            for end in range(2):
                parts = self.split(j, b, norm, c.high if end else c.low)
                within = clip(s * parts.pull, -share, share)
                beyond = lam * (s * parts.pull - within)
                slope = s * (self.ridge[j] * b + parts.held) + lam * within
                slope += (1 - taken) * beyond
                worst = max(worst, gap_at_slope(self.own + j, b, slope))
                least = min(least, taken * beyond * b)
            total, aligned = total + worst, aligned + least
        return total + max(0, norm - aligned)

    cdef inline double pull_at_zero(self, Py_ssize_t j, double c) noexcept nogil:
        """Return a feature's correlation over its limit, on the side that it is on."""
        cdef double limit = self.weights.limit(j, c)
        return fabs(c) / limit if limit > 0 else 0

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        """Score each feature by its group's dual norm, on a side that is open."""
        cdef Py_ssize_t first, j, size, p = self.ws.design.p
        cdef double level, up, down, unseen = INFINITY
        cdef double enough = FAR_INSIDE * test.level if test.level < INFINITY else 0
        for j in range(self.ws.design.padded_p):
            self.scores[j] = unseen if j < p else 0
        for first in range(p):
            if self.scores[first] != unseen:
                continue
            size, j = 0, first
            while size == 0 or j != first:
                self.pulls[size] = self.pull_at_zero(j, test.scores[j])
                size, j = size + 1, self.next_in_group[j]
            level = sparse_dual_norm(size, self.pulls, self.shares[first], enough)
            for _ in range(size):
                up, down = self.weights.up[j], self.weights.down[j]
                if up < INFINITY:
                    self.scores[j] = level * up
                else:
                    self.scores[j] = -level * down if down < INFINITY else 0
                j = self.next_in_group[j]
        test.scores, test.margin = self.scores, test.margin * self.spread
        return 0

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        cdef Py_ssize_t slot, size = 0
        cdef double level = 0
        for slot in range(self.ws.size - 1, -1, -1):
            self.pulls[size] = self.pull_at_zero(
                self.ws.features[slot], correlation[slot]
            )
            size += 1
            if not self.follows[slot]:
                level = max(
                    level, sparse_dual_norm(size, self.pulls, self.share_of(slot), 0)
                )
                size = 0
        return level


cdef double sparse_dual_norm(
    Py_ssize_t size, const double* g, double share, double enough
) noexcept nogil:
    """Return the level at which ‖(g − share·level)₊‖₂ = (1 − share)·level, for g ≥ 0.

    The difference is convex, and falls at least as fast as the level rises. So Newton's
    method climbs to the root, and the level plus the difference is never below it.
    That bound is returned as soon as it is less than `enough`.
    """
    cdef double level = 0, inverse, part, total, length, slope, excess
    cdef Py_ssize_t j
    for j in range(size):
        level = max(level, g[j])
    if not 1e-300 < level < INFINITY:
        return level * size
    while True:
        inverse, total, length = 1 / level, 0, 0
        for j in range(size):
            part = max(g[j] * inverse - share, 0)
            total, length = total + part, length + part * part
        length = sqrt(length)
        excess = max(length - (1 - share), 0)
        if excess == 0 or level * (1 + excess) < enough:
            break
        slope = 1 - share + share * total / length
        if not excess > 2 * DBL_EPSILON * slope:
            break
        level *= 1 + excess / slope
    return level * (1 + excess)
