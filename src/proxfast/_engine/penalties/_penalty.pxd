from proxfast._engine._working_set cimport SlotData
from proxfast._engine.penalties._terms cimport Interval, Scalings, Term
from proxfast._matrix._design cimport Design
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace


cdef class PenaltyWeights(Workspace):
    cdef Design design
    cdef object arrays
    cdef const double* factor
    cdef const double* norm_factor
    cdef const double* lower
    cdef const double* upper
    cdef double l1_ratio
    cdef bint standardize
    cdef bint holds_all  # every feature that can move is always active
    cdef double* up
    cdef double* down
    cdef Py_ssize_t* always_active
    cdef Py_ssize_t n_always_active

    cdef int bind(self, Team team) except -1 nogil
    cdef double column_scale(self, Py_ssize_t j) noexcept nogil
    cdef bint finds_shifts(self) noexcept nogil
    cdef bint is_free(self, Py_ssize_t j) noexcept nogil
    cdef bint is_always_active(self, Py_ssize_t j) noexcept nogil
    cdef Interval bounds(self, Py_ssize_t j) noexcept nogil
    cdef Term term(self, Py_ssize_t j, double unit) noexcept nogil
    cdef double to_internal(self, Py_ssize_t j, double b, double unit) noexcept nogil
    cdef double to_original(
        self, Py_ssize_t j, double b, double unit
    ) except? -1 nogil

    cdef inline double limit(self, Py_ssize_t j, double correlation) noexcept nogil:
        return self.up[j] if correlation > 0 else self.down[j]


# Coefficients, and a dual point's correlations, each within error·radius of its centre.
cdef struct DualPoint:
    const double* coef
    const double* centre
    const double* radius
    double error
    bint is_balanced  # they are orthogonal to the penalty's `free_direction`


# A feature outside the working set is shown to belong at zero if its score s has
# −level·down < s ± margin < level·up.
cdef struct ScreeningTest:
    const double* scores
    double level, margin


cdef inline Interval correlation_range(
    const DualPoint* point, Py_ssize_t slot
) noexcept nogil:
    cdef double doubt = point.error * point.radius[slot]
    return Interval(point.centre[slot] - doubt, point.centre[slot] + doubt)


cdef class Penalty(SlotData):
    cdef PenaltyWeights weights
    cdef double unit, null_curvature, alpha
    cdef double block_size  # the most features that enter at once
    cdef bint has_ties  # whether it has kinks where coefficients are equal
    cdef Term* terms

    # What all penalties share.
    cdef int begin(self, double unit, double null_curvature) except -1 nogil
    cdef int set_alpha(self, double alpha) except -1 nogil
    cdef double excess(
        self, const double* violations, double slack, double noise
    ) noexcept nogil
    cdef double slack_for_ridge(self, double gap) noexcept nogil
    cdef bint free_direction(self, double* out) noexcept nogil
    cdef void pin(self, Py_ssize_t slot) noexcept nogil
    cdef void unpin(self, Py_ssize_t slot, double b) noexcept nogil

    # What each must define.
    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil
    cdef int keep_whole(self, Py_ssize_t* wanted) except -1 nogil
    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil
    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil
    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil
    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil
    cdef double fenchel_gap(self, const DualPoint* point, double s) except? -1 nogil
    cdef int screening_test(self, ScreeningTest* test) except -1 nogil
    cdef double entry_level(self, const double* correlation) except? -1 nogil

    cdef inline bint has_ridge(self) noexcept nogil:
        return self.weights.l1_ratio < 1

    cdef inline double level_at(self, double alpha) noexcept nogil:
        """Return what multiplies `weights.up` and `weights.down` at an alpha."""
        return alpha * self.weights.l1_ratio / (self.unit * self.null_curvature)
