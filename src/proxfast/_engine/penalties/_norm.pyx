"""Any norm Ω of x = lam∘b, given its value, its dual norm and its prox.

One that depends on more than the entries' magnitudes also defines `take_share` and
`entry_level`, in place of the dual norm.

The norm holds the slots that have a lam and can move, its *members*. The other slots,
such as an intercept, are treated entrywise.
"""

from libc.math cimport INFINITY, fabs

from proxfast._engine.penalties._penalty cimport (
    DualPoint,
    ScreeningTest,
    correlation_range,
)
from proxfast._engine.penalties._terms cimport (
    Interval,
    Scalings,
    Term,
    clip,
    lower_scalings,
    term_gap,
    term_value,
)
from proxfast._native._simd cimport blocks


cdef class NormPenalty(ElasticNet):
    """It screens nothing, and is solved by proximal gradient, unless told better."""

    is_entrywise = False

    def __cinit__(self):
        self.has_ties = True

    def make_solver(self, model, double tol):
        return ProximalGradient(model, self, tol)

    cdef double norm(self, Py_ssize_t n, const double* x) except? -1 nogil:
        with gil:
            raise NotImplementedError

    cdef double dual_norm(self, Py_ssize_t n, const double* g) except? -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int norm_prox(self, Py_ssize_t n, double* x, double t) except -1 nogil:
        """Replace x by the prox of t·Ω."""
        with gil:
            raise NotImplementedError

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        self.members = self.indices(self.members, capacity)
        self.is_member = <char*>self.grow(self.is_member, capacity)
        self.x = self.doubles(self.x, 4 * capacity)
        self.share, self.doubt = self.x + 2 * capacity, self.x + 3 * capacity
        return ElasticNet.reserve(self, capacity)

    cdef int set_alpha(self, double alpha) except -1 nogil:
        cdef Py_ssize_t slot
        cdef Term* h
        ElasticNet.set_alpha(self, alpha)
        self.n_members = 0
        for slot in range(self.ws.size):
            h = self.terms + slot
            self.is_member[slot] = h.lam > 0 and h.lower < h.upper
            self.members[self.n_members] = slot
            self.n_members += self.is_member[slot]
        return 0

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        cdef Py_ssize_t i, slot
        cdef double total = 0
        for slot in range(size):
            if self.is_member[slot]:
                total += 0.5 * self.terms[slot].ridge * coef[slot] ** 2
            else:
                total += term_value(self.terms + slot, coef[slot])
        for i in range(self.n_members):
            slot = self.members[i]
            self.x[i] = self.terms[slot].lam * coef[slot] if slot < size else 0
        return total + self.norm(self.n_members, self.x)

    cdef int prox(self, double* b, double step, const double* metric) except -1 nogil:
        """Replace b by the prox of the norm and the bounds, but not of the ridge.

        Distances are weighted by the `metric`, which for members is a multiple of lam².
        """
        cdef Py_ssize_t i, slot, first = self.members[0]
        cdef Term* h = self.terms
        for slot in range(self.ws.size):
            b[slot] = clip(b[slot], h[slot].lower, h[slot].upper)
        for i in range(self.n_members):
            self.x[i] = h[self.members[i]].lam * b[self.members[i]]
        self.norm_prox(self.n_members, self.x, step * h[first].lam ** 2 / metric[first])
        for i in range(self.n_members):
            b[self.members[i]] = self.x[i] / h[self.members[i]].lam
        return 0

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        """For the members, write the gradient mapping at a step as long as x."""
        cdef Py_ssize_t i, slot, n = self.n_members
        cdef double* moved = self.x + n
        cdef Term* h
        ElasticNet.violations(self, coef, correlation, out)
        for i in range(n):
            self.x[i] = self.terms[self.members[i]].lam * coef[self.members[i]]
        cdef double t = max(blocks.largest_magnitude(n, self.x), 1e-100)
        for i in range(n):
            slot = self.members[i]
            h = self.terms + slot
            moved[i] = t * (correlation[slot] - h.ridge * coef[slot]) / h.lam
            moved[i] += self.x[i]
        self.norm_prox(n, moved, t)
        for i in range(n):
            slot = self.members[i]
            out[slot] = (moved[i] - self.x[i]) / t * self.terms[slot].lam
        return 0

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        """Send a member to the subgradient that the prox finds, unless it is idle."""
        cdef Py_ssize_t i, slot
        cdef double slope
        cdef double* violations = self.doubles(NULL, self.ws.size)
        ElasticNet.slopes(self, coef, correlation, out)
        self.violations(coef, correlation, violations)
        for i in range(self.n_members):
            slot = self.members[i]
            slope = correlation[slot] - violations[slot]
            out[slot] = Interval(slope, slope)
            if coef[slot] == violations[slot] == 0:
                out[slot] = Interval(-INFINITY, INFINITY)
        self.release(violations)
        return 0

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            if not self.is_member[slot]:
                lower_scalings(
                    out, self.terms + slot, point.coef[slot],
                    correlation_range(point, slot),
                )
        cdef double feasible = 1 / max(self.take_share(point), 1)
        out.inside = min(out.inside, feasible)
        if point.is_balanced or not self.has_ridge():
            out.finite = min(out.finite, feasible)
        return 0

    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil:
        """Split s·c into a multiple of `share`, in the norm's dual ball, and a rest.

        The conjugate of a sum is at most the sum of the conjugates at any such split.
        """
        cdef double scale = min(s, 1 / self.take_share(point))
        cdef double b, apart, doubt, rest, total = 0, aligned = 0
        cdef double level = self.free_level(point.coef)
        cdef Py_ssize_t i, slot
        cdef Term* h
        for slot in range(self.ws.size):
            if not self.is_member[slot]:
                h, b = self.terms + slot, point.coef[slot]
                total += term_gap(h, b, correlation_range(point, slot), s)
        for i in range(self.n_members):
            slot = self.members[i]
            h, b = self.terms + slot, point.coef[slot]
            self.x[i] = h.lam * b
            apart = self.x[i] - level
            aligned += apart * self.share[i] - fabs(apart) * self.doubt[i]
            if point.is_balanced:  # Without the ridge, the conjugate is no smaller.
                total += 0.5 * h.ridge * b * b
                continue
            rest = s * point.centre[slot] - scale * h.lam * self.share[i] - h.ridge * b
            # The share follows the correlation's own error, and may have more.
            doubt = point.error * point.radius[slot]
            rest = fabs(rest) + (s - scale) * doubt
            rest += scale * max(h.lam * self.doubt[i] - doubt, 0)
            if rest > 0 and (h.ridge > 0 or s > scale):
                total += 0.5 * rest * rest / h.ridge
        return total + max(0, self.norm(self.n_members, self.x) - scale * aligned)

    cdef double free_level(self, const double* coef) noexcept nogil:
        """Return a constant that can be taken from x, as the share sums to zero."""
        return 0

    cdef double take_share(self, const DualPoint* point) except? -1 nogil:
        """Write `share` and `doubt`, and return the largest dual norm within them."""
        cdef Py_ssize_t i, slot
        cdef double c
        cdef Term* h
        for i in range(self.n_members):
            slot = self.members[i]
            h, c = self.terms + slot, point.centre[slot]
            # Screening assumes that the share is no more than the correlation.
            c = clip(c - h.ridge * point.coef[slot], -fabs(c), fabs(c))
            self.share[i] = c / h.lam
            self.doubt[i] = point.error * point.radius[slot] / h.lam
            self.x[i] = fabs(self.share[i]) + self.doubt[i]
        return self.dual_norm(self.n_members, self.x)

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        test.level = 0  # so that every feature fails
        return 0

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        cdef Py_ssize_t slot, n = 0
        cdef double up
        for slot in range(self.ws.size):
            up = self.weights.up[self.ws.features[slot]]
            if 0 < up < INFINITY:
                self.x[n], n = correlation[slot] / up, n + 1
        return self.dual_norm(n, self.x)


include "../inner/_proximal_gradient.pxi"
