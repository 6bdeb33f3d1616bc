"""The weighted L1 norm, with which every coefficient stands alone."""

from libc.math cimport fabs, sqrt

from proxfast._engine.inner._solver cimport EntrywiseSolver
from proxfast._engine.penalties._penalty cimport (
    DualPoint,
    Penalty,
    ScreeningTest,
    correlation_range,
)
from proxfast._engine.penalties._terms cimport (
    Interval,
    Scalings,
    lower_scalings,
    subdifferential,
    term_gap,
    term_value,
    violation,
)


cdef class ElasticNet(Penalty):
    """Every penalty becomes this where its norm vanishes, as at alpha = 0."""

    is_entrywise = True

    def make_solver(self, model, double tol):
        if self.weights.l1_ratio == 0:
            return QuasiNewton(model, self, tol)
        return EntrywiseSolver(model, self, tol)

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        cdef Py_ssize_t slot = self.ws.slot_of[feature]
        return slot if slot >= 0 else self.ws.add(feature)

    cdef int keep_whole(self, Py_ssize_t* wanted) except -1 nogil:
        return 0

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t slot
        for slot in range(size):
            total += term_value(self.terms + slot, coef[slot])
        return total

    cdef double slack_for_ridge(self, double gap) noexcept nogil:
        # A violation v adds v² / (2·ridge).
        cdef double total = 0
        cdef Py_ssize_t slot
        if not 0 < self.weights.l1_ratio < 1:
            return 0
        for slot in range(self.ws.size):
            if self.terms[slot].lam > 0:
                total += self.terms[slot].lam ** 2 / self.terms[slot].ridge
        return sqrt(gap / total) if total > 0 else 0

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            out[slot] = violation(self.terms + slot, coef[slot], correlation[slot])
        return 0

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            out[slot] = subdifferential(self.terms + slot, coef[slot])
        return 0

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            lower_scalings(
                out, self.terms + slot, point.coef[slot], correlation_range(point, slot)
            )
        return 0

    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            total += term_gap(
                self.terms + slot, point.coef[slot], correlation_range(point, slot), s
            )
        return total

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        return 0

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        cdef double limit, level = 0
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            limit = self.weights.limit(self.ws.features[slot], correlation[slot])
            if limit > 0:
                level = max(level, fabs(correlation[slot]) / limit)
        return level


include "_concave.pxi"
include "../inner/_quasi_newton.pxi"
include "../inner/_reweighting.pxi"
