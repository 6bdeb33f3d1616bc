"""The interface of a penalty.

Every penalty is a norm of lam∘b, plus a ridge, within bounds. This base holds each
slot's lam, ridge and bounds, and a subclass supplies the norm. Each method takes the
whole working set, so that there is no virtual call per coefficient.
"""

from libc.math cimport INFINITY, fabs, sqrt

from proxfast._engine._working_set cimport SlotData, WorkingSet
from proxfast._engine.penalties._terms cimport clip

include "_weights.pxi"


cdef class Penalty(SlotData):
    """One engine's penalty. Arrays run over the slots, unless they are said not to."""

    # If not, a solution depends on where it is reached from. See _continuation.pxi.
    is_convex = True
    # Whether some mix of its features costs nothing, so that no alpha zeroes them.
    floats = False
    # Whether it is the sum of the slots' terms.
    is_entrywise = False

    def __init__(self, WorkingSet ws, PenaltyWeights weights not None):
        self.weights, self.block_size = weights, 1
        super().__init__(ws)

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        self.terms = <Term*>self.grow(self.terms, capacity * sizeof(Term))
        return 0

    cdef void add(self, Py_ssize_t slot) noexcept nogil:
        self.terms[slot] = self.weights.term(self.ws.features[slot], self.unit)
        self.ws.coef[slot] = clip(0, self.terms[slot].lower, self.terms[slot].upper)

    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(size):
            self.terms[slot] = self.terms[kept[slot]]

    cdef int begin(self, double unit, double null_curvature) except -1 nogil:
        """Take a new problem's scales, and hold only the always active features."""
        cdef Py_ssize_t i
        self.unit, self.null_curvature = unit, null_curvature
        self.ws.keep_only(NULL)
        for i in range(self.weights.n_always_active):
            self.admit(self.weights.always_active[i])
        return 0

    cdef int set_alpha(self, double alpha) except -1 nogil:
        """Scale the terms. This must follow any change of the working set."""
        cdef Py_ssize_t slot
        self.alpha = alpha
        alpha /= self.null_curvature
        for slot in range(self.ws.size):
            self.terms[slot].lam = min(alpha * self.terms[slot].l1, 1e200)
            self.terms[slot].ridge = min(alpha * self.terms[slot].l2, 1e200)
        return 0

    cdef double excess(
        self, const double* violations, double slack, double noise
    ) noexcept nogil:
        """Return the largest ratio of a violation to slack·(its slope) + noise."""
        cdef double ridge_slope = 0, least_lam = INFINITY, worst = 0, allowed
        cdef Py_ssize_t slot, n_free = 1, size = self.ws.size
        if self.weights.l1_ratio == 0 and self.alpha > 0:
            return ridge_excess(self, violations, slack, noise)
        for slot in range(size):
            ridge_slope += (self.terms[slot].ridge * self.ws.coef[slot]) ** 2
            if self.terms[slot].lam > 0:
                least_lam = min(least_lam, self.terms[slot].lam)
            else:
                n_free += 1
        noise += slack * sqrt(ridge_slope / max(size, 1))
        # The certificate charges a free feature's violation to all the others.
        least_lam = 0.3 * least_lam / sqrt(n_free) if least_lam < INFINITY else 0
        for slot in range(size):
            allowed = slack * max(self.terms[slot].lam, least_lam) + noise
            if fabs(violations[slot]) > worst * allowed:
                worst = fabs(violations[slot]) / allowed
        return worst

    cdef double slack_for_ridge(self, double gap) noexcept nogil:
        """Return the relative violation that the ridge alone keeps within a gap."""
        return 0

    cdef bint free_direction(self, double* out) noexcept nogil:
        """Return whether some move costs the norm nothing; write it, of unit L1 norm.

        There must then be no feature outside the working set that could enter.
        """
        return False

    cdef void pin(self, Py_ssize_t slot) noexcept nogil:
        """Fix a coefficient as near zero as it may be. Only alpha = 0 may follow."""
        cdef Term* h = self.terms + slot
        h.lower = h.upper = self.ws.coef[slot] = clip(0, h.lower, h.upper)

    cdef void unpin(self, Py_ssize_t slot, double b) noexcept nogil:
        """Give a coefficient its own bounds back, and move it towards b."""
        cdef Term own = self.weights.term(self.ws.features[slot], self.unit)
        self.terms[slot].lower, self.terms[slot].upper = own.lower, own.upper
        self.ws.coef[slot] = clip(b, own.lower, own.upper)

    def make_solver(self, model, double tol):
        """Return the `InnerSolver` for this penalty."""
        raise NotImplementedError

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        """Return a feature's slot, adding it and the rest of its group if need be."""
        return not_implemented()

    cdef int keep_whole(self, Py_ssize_t* wanted) except -1 nogil:
        """Also flag the other slots in each flagged slot's group."""
        return not_implemented()

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        """Return the penalty, where the slots from `size` on are zero."""
        return not_implemented()

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        """Write the KKT violations: the correlations less the nearest subgradient."""
        return not_implemented()

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        """Write where a projection should put each correlation. Any choice is sound."""
        return not_implemented()

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        """Lower the scalings in `out` as far as the dual point needs."""
        return not_implemented()

    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil:
        """Return a bound on h(b) + h*(t) − b·t, for t = s·(the correlations)."""
        return not_implemented()

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        """Turn the lasso's test, on every feature's correlation, into this penalty's.

        If all features outside the working set pass, they must add nothing to the gap.
        """
        return not_implemented()

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        """Return the dual norm: the level below which a penalised slot leaves zero."""
        return not_implemented()


cdef double ridge_excess(
    Penalty h, const double* violations, double slack, double noise
) noexcept nogil:
    """Do `excess` in the norm that a ridge's gap has: Σ violation²/ridge."""
    cdef double ridge, v, total = 0, free = 0, inverses = 0, value = 0
    cdef Py_ssize_t slot, n_free = 0
    for slot in range(h.ws.size):
        ridge, v = h.terms[slot].ridge, violations[slot]
        if ridge > 1e-200:
            total, inverses = total + v * v / ridge, inverses + 1 / ridge
            value += ridge * h.ws.coef[slot] ** 2
        else:
            free, n_free = free + v * v, n_free + 1
    if inverses == 0:
        return sqrt(free) / (noise * sqrt(h.ws.size) + 1e-300)
    # The certificate charges a free feature's violation to all the others, unless it
    # finds what each really gets.
    if h.weights.finds_shifts():
        free *= min(<double>n_free / (h.ws.size - n_free), 1)
    total += free / max(n_free, 1) * inverses
    return sqrt(total / (slack * slack * value + 2 * noise * noise * inverses + 1e-300))


cdef int not_implemented() except -1 nogil:
    with gil:
        raise NotImplementedError
