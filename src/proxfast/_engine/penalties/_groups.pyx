"""The group lasso: a sum of ‖lam∘b‖₂ over groups, whose slots lie side by side."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.string cimport memcpy

from proxfast._engine.penalties._elastic_net cimport ElasticNet
from proxfast._engine.penalties._penalty cimport (
    DualPoint,
    PenaltyWeights,
    ScreeningTest,
    correlation_range,
)
from proxfast._engine.penalties._terms cimport (
    Interval,
    Scalings,
    Term,
    lower_scalings,
    term_gap,
    term_value,
    violation,
)

import numpy as np

cnp.import_array()


def group_penalty(cycles, spread, shares, ws, PenaltyWeights weights not None):
    """Return the penalty of some groups. `shares` is None without an L1 norm."""
    if shares is None and weights.lower == NULL:
        return GroupLasso(cycles, spread, ws, weights)
    shares = np.zeros(len(cycles)) if shares is None else shares
    return SparseGroupLasso(shares, cycles, spread, ws, weights)


# A group as one coefficient: its norm, and the largest dual norm of its correlations.
# The angle between the two vectors adds `misalignment` to the gap.
cdef struct Radial:
    Term h
    double b, misalignment
    Interval correlation


cdef class GroupLasso(ElasticNet):
    """`cycles` holds each column's next in its group. Bounds need the subclass.

    An error in a correlation moves a group's dual norm by at most `spread` times as
    much, in the units of the member with the least weight.
    """

    cdef object cycles
    cdef const Py_ssize_t* next_in_group
    cdef double spread
    cdef bint has_norm, is_bound
    cdef double* scores  # by feature
    # Per slot: whether it shares a group with the one before.
    cdef char* follows
    # If `has_norm`: each term's lam and ridge again, close together for the loops over
    # groups, and by a group's first slot its end. Without lam, a slot stands alone.
    cdef double* lam
    cdef double* ridge
    cdef Py_ssize_t* ends
    cdef double* scratch

    is_entrywise = False

    def __init__(self, cnp.ndarray cycles not None, double spread, ws, weights):
        super().__init__(ws, weights)
        self.cycles, self.next_in_group = cycles, <Py_ssize_t*>cycles.data
        self.spread, self.block_size = spread, spread * spread
        self.scores = self.doubles(NULL, self.ws.design.padded_p)

    def make_solver(self, model, double tol):
        return GroupSolver(model, self, tol, GroupDescent(model, self))

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        self.follows = <char*>self.grow(self.follows, capacity)
        self.lam = self.doubles(self.lam, capacity)
        self.ridge = self.doubles(self.ridge, capacity)
        self.scratch = self.doubles(self.scratch, capacity)
        self.ends = self.indices(self.ends, capacity)
        return ElasticNet.reserve(self, capacity)

    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t slot
        ElasticNet.keep(self, kept, size)
        for slot in range(size):
            self.follows[slot] = self.follows[kept[slot]]

    cdef int begin(self, double unit, double null_curvature) except -1 nogil:
        if not self.is_bound:
            self.ungroup_free()
        self.is_bound = True
        return ElasticNet.begin(self, unit, null_curvature)

    cdef int ungroup_free(self) except -1 nogil:
        """Take out of its group each free column, such as a standardised constant."""
        cdef Py_ssize_t* following = self.indices(NULL, self.ws.design.p)
        cdef Py_ssize_t j
        for j in range(self.ws.design.p):
            following[j] = j if self.weights.is_free(j) else self.next_in_group[j]
            while following[j] != j and self.weights.is_free(following[j]):
                following[j] = self.next_in_group[following[j]]
        self.next_in_group = following
        return 0

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        """Admit the whole group, in the cycle's order from its lowest column."""
        if self.ws.slot_of[feature] >= 0:
            return self.ws.slot_of[feature]
        cdef Py_ssize_t slot, first = self.ws.size, lowest = feature
        cdef Py_ssize_t j = self.next_in_group[feature]
        cdef bint can_move
        while j != feature:
            lowest, j = min(lowest, j), self.next_in_group[j]
        j = lowest
        while True:
            can_move = min(self.weights.up[j], self.weights.down[j]) < INFINITY
            if can_move and self.ws.slot_of[j] < 0:
                slot = self.ws.add(j)
                self.follows[slot] = slot > first
            j = self.next_in_group[j]
            if j == lowest:
                break
        if self.ws.slot_of[feature] < 0:  # It is excluded, so it stands alone.
            slot = self.ws.add(feature)
            self.follows[slot] = False
        return self.ws.slot_of[feature]

    cdef int keep_whole(self, Py_ssize_t* wanted) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.ws.size - 1, 0, -1):
            if self.follows[slot]:
                wanted[slot - 1] |= wanted[slot]
        for slot in range(1, self.ws.size):
            if self.follows[slot]:
                wanted[slot] = wanted[slot - 1]
        return 0

    cdef int set_alpha(self, double alpha) except -1 nogil:
        cdef Py_ssize_t slot, size = self.ws.size
        ElasticNet.set_alpha(self, alpha)
        self.has_norm = alpha * self.weights.l1_ratio > 0
        for slot in range(size - 1, -1, -1):
            self.lam[slot] = self.terms[slot].lam
            self.ridge[slot] = self.terms[slot].ridge
            self.ends[slot] = slot + 1
            if slot + 1 < size and self.follows[slot + 1] and self.lam[slot]:
                self.ends[slot] = self.ends[slot + 1]
        return 0

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t j, stop, slot = 0
        while slot < size:
            stop = self.ends[slot]
            if stop == slot + 1:
                total += term_value(self.terms + slot, coef[slot])
            else:
                total += group_norm(stop - slot, self.lam + slot, coef + slot)
                for j in range(slot, stop):
                    total += 0.5 * self.ridge[j] * coef[j] * coef[j]
            slot = stop
        return total

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        cdef Py_ssize_t stop, slot = 0
        while slot < self.ws.size:
            stop = self.ends[slot]
            if stop == slot + 1:
                out[slot] = violation(self.terms + slot, coef[slot], correlation[slot])
            else:
                group_violations(
                    stop - slot, self.lam + slot, self.ridge + slot, coef + slot,
                    correlation + slot, out + slot,
                )
            slot = stop
        return 0

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        """Give a non-zero group its gradient, and leave one at zero unprojected."""
        cdef Py_ssize_t slot
        cdef double slope
        ElasticNet.slopes(self, coef, correlation, out)
        self.violations(coef, correlation, self.scratch)
        for slot in range(self.ws.size):
            if self.ends[slot] > slot + 1 or (self.follows[slot] and self.lam[slot]):
                slope = correlation[slot] - self.scratch[slot]
                out[slot] = Interval(slope, slope)
                if coef[slot] == 0:
                    out[slot] = Interval(-INFINITY, INFINITY)
        return 0

    cdef Radial radial(self, const DualPoint* point, Py_ssize_t slot) noexcept nogil:
        """Return the group that starts at a slot as one coefficient."""
        cdef Py_ssize_t j, stop = self.ends[slot]
        cdef double doubt, doubts = 0, norm = 0, aligned = 0
        cdef Radial x
        if stop == slot + 1:
            x.h, x.b, x.misalignment = self.terms[slot], point.coef[slot], 0
            x.correlation = correlation_range(point, slot)
            return x
        for j in range(slot, stop):
            doubt = point.error * point.radius[j]
            norm += (point.centre[j] / self.lam[j]) ** 2
            doubts += (doubt / self.lam[j]) ** 2
            aligned += point.coef[j] * point.centre[j] - fabs(point.coef[j]) * doubt
        norm = sqrt(norm) + sqrt(doubts)
        x.h = Term(1, self.ridge[slot] / self.lam[slot] ** 2, -INFINITY, INFINITY, 0, 0)
        x.b = group_norm(stop - slot, self.lam + slot, point.coef + slot)
        x.misalignment = max(0, x.b * norm - aligned)
        x.correlation = Interval(norm, norm)
        return x

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        cdef Py_ssize_t slot = 0
        cdef Radial x
        while slot < self.ws.size:
            x, slot = self.radial(point, slot), self.ends[slot]
            lower_scalings(out, &x.h, x.b, x.correlation)
        return 0

    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil:
        cdef Py_ssize_t slot = 0
        cdef double total = 0
        cdef Radial x
        while slot < self.ws.size:
            x, slot = self.radial(point, slot), self.ends[slot]
            total += s * x.misalignment + term_gap(&x.h, x.b, x.correlation, s)
        return total

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        """Score each feature by its group, which stays at zero while ‖c/up‖ ≤ level."""
        cdef Py_ssize_t first, j, p = self.ws.design.p
        cdef const double* up = self.weights.up
        cdef double* out = self.scores
        cdef double norm, unseen = -1, summed = -2  # No score is negative.
        for j in range(self.ws.design.padded_p):
            out[j] = unseen if j < p else 0
        for first in range(p):
            if out[first] != unseen:
                continue
            norm, j = 0, first
            while out[j] == unseen:
                if up[j] > 0:
                    norm += (test.scores[j] / up[j]) ** 2
                out[j], j = summed, self.next_in_group[j]
            norm = sqrt(norm)
            while out[j] == summed:
                out[j] = norm * up[j] if up[j] < INFINITY else 0
                j = self.next_in_group[j]
        test.scores, test.margin = out, test.margin * self.spread
        return 0

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        cdef double up, norm = 0, level = 0
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            up = self.weights.up[self.ws.features[slot]]
            norm *= self.follows[slot]
            if up > 0:
                norm = hypot(norm, correlation[slot] / up)
            level = max(level, norm)
        return level


cdef inline double group_norm(
    Py_ssize_t size, const double* lam, const double* b
) noexcept nogil:
    """Return ‖lam∘b‖₂."""
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(size):
        total += (lam[j] * b[j]) ** 2
    return sqrt(total)


cdef void group_violations(
    Py_ssize_t size, const double* lam, const double* ridge, const double* b,
    const double* c, double* out,
) noexcept nogil:
    cdef double norm = group_norm(size, lam, b)
    cdef Py_ssize_t j
    if norm > 0:
        norm = 1 / norm
        for j in range(size):
            out[j] = c[j] - b[j] * (ridge[j] + lam[j] * lam[j] * norm)
        return
    memcpy(out, c, size * sizeof(double))
    keep_beyond_ball(size, lam, out)


cdef inline void keep_beyond_ball(
    Py_ssize_t size, const double* lam, double* c
) noexcept nogil:
    """Shorten c by what a group at zero can take up, which is ‖c/lam‖₂ ≤ 1."""
    cdef double beyond = 0
    cdef Py_ssize_t j
    for j in range(size):
        beyond += (c[j] / lam[j]) ** 2
    beyond = 1 - 1 / sqrt(beyond) if beyond > 1 else 0
    for j in range(size):
        c[j] *= beyond


include "_sparse_groups.pxi"
include "../inner/_group_descent.pxi"
include "../inner/_sparse_group_descent.pxi"
