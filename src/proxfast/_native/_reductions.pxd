"""Sums and extremes of float64 arrays, over lanes so that they vectorise."""

from libc.math cimport INFINITY


cdef inline double total(Py_ssize_t n, const double* x) noexcept nogil:
    """Return Σ x, summed pairwise so that rounding does not grow with n."""
    cdef double[8] lanes = [0] * 8
    cdef double rest = 0
    cdef Py_ssize_t i, k, whole = n - n % 8
    if n > 256:
        return total(whole // 2, x) + total(n - whole // 2, x + whole // 2)
    for i from 0 <= i < whole by 8:
        for k in range(8):
            lanes[k] += x[i + k]
    for i in range(whole, n):
        rest += x[i]
    for k in range(4):
        rest += lanes[k] + lanes[k + 4]
    return rest


cdef struct Range:
    double low, high


cdef inline Range range_of(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double[4] low = [INFINITY] * 4, high = [-INFINITY] * 4
    cdef Range extent = Range(INFINITY, -INFINITY)
    cdef Py_ssize_t i, k, whole = n - n % 4
    for i from 0 <= i < whole by 4:
        for k in range(4):
            low[k], high[k] = min(low[k], x[i + k]), max(high[k], x[i + k])
    for i in range(whole, n):
        extent = Range(min(extent.low, x[i]), max(extent.high, x[i]))
    for k in range(4):
        extent = Range(min(extent.low, low[k]), max(extent.high, high[k]))
    return extent


cdef inline void scatter_add(
    Py_ssize_t n, const int* places, double factor, const double* x, double* out
) noexcept nogil:
    """out[places] += factor·x, where places may repeat."""
    cdef Py_ssize_t[4] four
    cdef Py_ssize_t i, k, whole = n - n % 4
    for i from 0 <= i < whole by 4:
        for k in range(4):  # ahead of the stores, so that no load waits behind one
            four[k] = places[i + k]
        for k in range(4):
            out[four[k]] += factor * x[i + k]
    for i in range(whole, n):
        out[places[i]] += factor * x[i]


cdef inline double gathered_dot(
    Py_ssize_t n, const int* places, const double* x, const double* table
) noexcept nogil:
    """Return x @ table[places]."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i, whole = n - n % 4
    for i from 0 <= i < whole by 4:
        a += x[i] * table[places[i]]
        b += x[i + 1] * table[places[i + 1]]
        c += x[i + 2] * table[places[i + 2]]
        d += x[i + 3] * table[places[i + 3]]
    for i in range(whole, n):
        a += x[i] * table[places[i]]
    return (a + b) + (c + d)
