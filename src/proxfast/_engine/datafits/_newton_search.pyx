"""The tolerances of Newton's method, wherever the rows lie."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite

from proxfast._engine._counts cimport NEWTON, ROWS
from proxfast._engine.penalties._penalty cimport Term
from proxfast._engine._working_set cimport WorkingSet


cdef class NewtonDatafit(Datafit):
    """A datafit whose Hessian changes with the coefficients."""

    def __init__(self, Loss loss not None, WorkingSet ws):
        super().__init__(ws)
        self.loss = loss

    cdef void take_scales(self, double largest_offset) noexcept nogil:
        """Begin a problem, whose response the loss has studied."""
        self.ws.counts.route |= NEWTON | ROWS
        self.unit, self.null_curvature, self.slack = 1, self.loss.null_curvature, 0.45
        # Past this a row is saturated, and its rounding no longer matters.
        self.largest_offset = min(largest_offset, 40)

    cdef double null_objective(self) noexcept nogil:
        # Without an offset it is below this. With one it can be astronomical.
        return min(self.evidence[0].loss, 100)

    cdef double noise_at(self, const double* coef) noexcept nogil:
        cdef double mass = 1 + self.largest_offset
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            mass += fabs(coef[slot])
        return DBL_EPSILON * mass * self.loss.magnitude

    cdef double slack_at(
        self, InnerSolver inner, const double* coef, double loss
    ) noexcept nogil:
        """Return the relative violation at which the gap should be within tolerance.

        It may be larger than the gap: rescaling the dual point costs a share of the
        penalty, and only under a large Pearson statistic a share of the loss too.
        """
        cdef double penalty = self.ws.penalty_at(self.ws.size, coef), leeway = 1
        if self.evidence[0].reach < 100 and penalty > 0:
            leeway = min(1 + loss / penalty, 20)
        return self.slack * min(inner.tol, 1e-4) * leeway

    cdef Step describe_step(
        self, const double* start, const double* end, double before, double noise
    ) noexcept nogil:
        """`before` is the objective at the start."""
        cdef double move, held = 0, free = 0
        cdef Py_ssize_t slot
        cdef Term* h
        for slot in range(self.ws.size):
            move, h = end[slot] - start[slot], self.ws.terms + slot
            if h.lam + h.ridge > 0 or isfinite(h.upper if move > 0 else h.lower):
                held += fabs(move)
            else:
                free += fabs(move)
        cdef double rounding = 1000 * (noise + DBL_EPSILON * before)
        return Step(held + free, before + rounding, held < 1e-3 * free)

    cdef bint may_separate(self, Step step, double change, double gain) noexcept nogil:
        """Where free features separate the data, full steps gain ever less."""
        return step.free and change > 0.5 and gain < 1e-9

    cdef void tighten(self) noexcept nogil:
        self.slack /= 10
