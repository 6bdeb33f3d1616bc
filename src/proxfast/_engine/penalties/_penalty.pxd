from libc.math cimport INFINITY, fabs, sqrt

from proxfast._matrix._design cimport Design
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace


# One coefficient's penalty, h(b) = lam·|b| + ridge·b²/2 on [lower, upper]. The
# coefficients of a group lie side by side, and share ‖lam∘b‖₂ in place of each lam·|b|.
cdef struct Term:
    double lam, ridge, lower, upper
    double l1, l2  # lam and ridge at alpha = 1
    bint follows  # whether it shares a group with the one before

cdef struct Interval:
    double low, high


cdef class Penalty(Workspace):
    cdef Design design
    cdef object arrays
    cdef const double* factor
    cdef const double* lower
    cdef const double* upper
    cdef double l1_ratio
    cdef bint standardize
    cdef double* up
    cdef double* down
    cdef Py_ssize_t* always_active
    cdef Py_ssize_t n_always_active
    cdef const Py_ssize_t* next_in_group
    cdef const double* group_weight
    cdef double group_spread

    cdef int bind(self, Team team) except -1 nogil
    cdef int ungroup_constants(self) except -1 nogil
    cdef const double* as_single(self, const double* c, double* out) noexcept nogil
    cdef double stretch(self, Py_ssize_t j) noexcept nogil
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


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef inline double value(const Term* h, double b) noexcept nogil:
    return fabs(b) * (h.lam + 0.5 * h.ridge * fabs(b))


cdef inline double group_norm(
    Py_ssize_t size, const double* lam, const double* b
) noexcept nogil:
    """Return ‖lam∘b‖₂."""
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(size):
        total += (lam[j] * b[j]) ** 2
    return sqrt(total)


cdef inline Interval subdifferential(const Term* h, double b) noexcept nogil:
    cdef Interval slopes
    slopes.low = h.ridge * b + (h.lam if b > 0 else -h.lam)
    slopes.high = h.ridge * b + (h.lam if b >= 0 else -h.lam)
    if b <= h.lower:
        slopes.low = -INFINITY
    if b >= h.upper:
        slopes.high = INFINITY
    return slopes


cdef inline double violation(const Term* h, double b, double correlation) noexcept nogil:
    """Return the steepest descent of the objective along b: zero where b is optimal."""
    cdef Interval slopes = subdifferential(h, b)
    return correlation - clip(correlation, slopes.low, slopes.high)


cdef inline bint is_smooth_at(const Term* h, double b) noexcept nogil:
    return h.lower < b < h.upper and (b != 0 or h.lam == 0)


cdef inline Interval piece(const Term* h, double b, double heading) noexcept nogil:
    """Return the stretch on which h is smooth: around b, or towards `heading`."""
    if h.lam == 0:
        return Interval(h.lower, h.upper)
    if b > 0 or (b == 0 and heading > 0):
        return Interval(max(h.lower, 0), h.upper)
    return Interval(h.lower, min(h.upper, 0))


cdef inline double fenchel_gap(const Term* h, double b, double t) noexcept nogil:
    """Return h(b) + h*(t) − b·t, which is zero if t is a slope of h at b."""
    cdef double excess = t - clip(t, -h.lam, h.lam), best = 0
    if excess != 0:
        best = excess / h.ridge  # infinite without a ridge, as it should be
    best = clip(best, h.lower, h.upper)
    if fabs(best) == INFINITY:
        return INFINITY
    return (
        (best - b) * (t - 0.5 * h.ridge * (best + b)) - h.lam * (fabs(best) - fabs(b))
    )
