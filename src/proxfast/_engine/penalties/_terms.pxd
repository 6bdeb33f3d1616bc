"""The formulas of one coefficient's penalty."""

from libc.math cimport INFINITY, fabs


# h(b) = lam·|b| + ridge·b²/2 on [lower, upper]. A penalty may put several slots' lam·b
# into one norm, in place of each lam·|b|.
cdef struct Term:
    double lam, ridge, lower, upper
    double l1, l2  # lam and ridge at alpha = 1

cdef struct Interval:
    double low, high

# Two factors by which to scale a dual point. The first keeps every conjugate finite.
# The second also brings each correlation within the slope at its coefficient, which is
# better under a faint ridge or a far bound.
cdef struct Scalings:
    double finite, inside


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef inline bint is_unpenalised(const Term* h) noexcept nogil:
    return h.lam + h.ridge == 0


cdef inline double term_value(const Term* h, double b) noexcept nogil:
    return fabs(b) * (h.lam + 0.5 * h.ridge * fabs(b))


cdef inline Interval subdifferential(const Term* h, double b) noexcept nogil:
    cdef Interval slopes
    # A table, since a branch on the sign would be mispredicted half the time.
    cdef double[2] kinks
    kinks[0], kinks[1] = -h.lam, h.lam
    slopes.low, slopes.high = h.ridge * b + kinks[b > 0], h.ridge * b + kinks[b >= 0]
    if b <= h.lower:
        slopes.low = -INFINITY
    if b >= h.upper:
        slopes.high = INFINITY
    return slopes


cdef inline double violation(const Term* h, double b, double c) noexcept nogil:
    """Return the signed distance of a correlation from the subdifferential at b."""
    cdef Interval slopes = subdifferential(h, b)
    return c - min(max(c, slopes.low), slopes.high)


cdef inline bint is_smooth_at(const Term* h, double b) noexcept nogil:
    return h.lower < b < h.upper and (b != 0 or h.lam == 0)


cdef inline Interval piece(const Term* h, double b, double heading) noexcept nogil:
    """Return the interval on which h is smooth: around b, or towards `heading`."""
    if h.lam == 0:
        return Interval(h.lower, h.upper)
    if b > 0 or (b == 0 and heading > 0):
        return Interval(max(h.lower, 0), h.upper)
    return Interval(h.lower, min(h.upper, 0))


cdef inline void lower_scalings(
    Scalings* s, const Term* h, double b, Interval c
) noexcept nogil:
    """Make the scalings small enough for a correlation that lies in an interval."""
    cdef double up = h.lam + h.ridge * max(b, 0), down = h.lam - h.ridge * min(b, 0)
    if c.high > up and b < h.upper:
        s.inside = min(s.inside, up / c.high)
        if h.ridge == 0 and h.upper == INFINITY:
            s.finite = min(s.finite, up / c.high)
    if -c.low > down and b > h.lower:
        s.inside = min(s.inside, down / -c.low)
        if h.ridge == 0 and h.lower == -INFINITY:
            s.finite = min(s.finite, down / -c.low)


cdef inline double gap_at_slope(const Term* h, double b, double t) noexcept nogil:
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


cdef inline double term_gap(
    const Term* h, double b, Interval c, double s
) noexcept nogil:
    """Return the largest gap for s times a correlation. It is convex, so at an end."""
    if b == 0 and max(c.high, -c.low) <= h.lam:
        return 0
    return max(gap_at_slope(h, b, s * c.low), gap_at_slope(h, b, s * c.high))
