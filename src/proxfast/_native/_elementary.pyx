"""exp and log over arrays, to about an ulp, built portably and for SIMD.

The C library's versions take one number at a time, and would cost more than the
matrix products around them. These have no branches or tables, so they vectorise.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from proxfast._native._tables cimport ElementaryOps


cdef union Bits:
    double real
    uint64_t integer


cdef inline double exp_near_zero(double r) noexcept nogil:
    # Taylor's series to the 13th power, as two chains that run side by side.
    cdef double s = r * r
    cdef double even = 1 / 2. + s * (1 / 24. + s * (1 / 720. + s * (
        1 / 40320. + s * (1 / 3628800. + s * (1 / 479001600.))
    )))
    cdef double odd = 1 / 6. + s * (1 / 120. + s * (1 / 5040. + s * (
        1 / 362880. + s * (1 / 39916800. + s * (1 / 6227020800.))
    )))
    return 1 + (r + s * (even + r * odd))


cdef void exp(Py_ssize_t n, double* x) noexcept nogil:
    """x = exp(x), with x first clamped to [−708, 709]."""
    # Adding this rounds to an integer, and leaves it in the low bits.
    cdef double rounder = 6755399441055744.0, v, k
    cdef Bits power
    cdef Py_ssize_t i
    for i in range(n):
        v = -708 if x[i] < -708 else x[i]
        v = 709 if v > 709 else v
        power.real = v * 1.4426950408889634 + rounder
        k = power.real - rounder
        power.integer = (power.integer + 1023) << 52
        # log 2 is split so that the first product is exact.
        v = (v - k * 0.6931471803691238) - k * 1.9082149292705877e-10
        x[i] = power.real * exp_near_zero(v)


cdef inline double twice_atanh(double t, int pairs) noexcept nogil:
    """Return log((1 + t) / (1 − t)), from the first term and so many pairs of more."""
    cdef double s = t * t, even = 0, odd = 0
    cdef int k
    for k in range(pairs - 1, -1, -1):
        even = even * (s * s) + 1.0 / (4 * k + 3)
        odd = odd * (s * s) + 1.0 / (4 * k + 5)
    return 2 * (t + t * s * (even + s * odd))


cdef void log1p(Py_ssize_t n, double* x) noexcept nogil:
    """x = log(1 + x), for x in [0, 1]."""
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = twice_atanh(x[i] / (2 + x[i]), 8)


cdef void log(Py_ssize_t n, double* x) noexcept nogil:
    """x = log(x), for a finite x above 1e-307."""
    cdef uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd
    cdef uint64_t fraction = 0x000fffffffffffff, two_to_52 = 0x4330000000000000
    cdef Bits m, power
    cdef double k
    cdef Py_ssize_t i
    for i in range(n):
        # x = m·2ᵏ, with m between √½ and √2.
        m.real = x[i]
        m.integer += one - root_half
        power.integer = m.integer >> 52 | two_to_52
        m.integer = (m.integer & fraction) + root_half
        k = power.real - (4503599627370496.0 + 1023)
        x[i] = k * 0.6931471803691238 + (
            twice_atanh((m.real - 1) / (m.real + 1), 5) + k * 1.9082149292705877e-10
        )


cdef void logistic(
    Py_ssize_t n, const double* y, const double* eta, double* residual,
    double* curvature, double* loss,
) noexcept nogil:
    """Write y − p, p·(1 − p) and log(1 + exp η) − y·η, for p = 1 / (1 + exp(−η))."""
    cdef double* odds = loss  # of the less likely class
    cdef double likelier, rarer, share, predictor
    cdef Py_ssize_t i
    for i in range(n):
        odds[i] = -fabs(eta[i])
    exp(n, odds)
    for i in range(n):
        share, predictor, likelier = y[i], eta[i], 1 / (1 + odds[i])
        rarer = odds[i] * likelier
        residual[i] = (
            share * (rarer if predictor > 0 else likelier)
            - (1 - share) * (likelier if predictor > 0 else rarer)
        )
        curvature[i] = rarer * likelier
    for i in range(n):
        loss[i] = twice_atanh(odds[i] / (2 + odds[i]), 8) + max(
            (1 - y[i]) * eta[i], -y[i] * eta[i]
        )


cdef void poisson(
    Py_ssize_t n, const double* y, const double* log_y, const double* eta,
    double* residual, double* mean, double* loss,
) noexcept nogil:
    """Write y − μ, μ = exp η, and y·(log y − η) − (y − μ)."""
    cdef double d, count, series
    cdef bint is_close
    cdef Py_ssize_t i
    for i in range(n):
        mean[i] = 709 if eta[i] > 709 else eta[i]
    for i in range(n):
        loss[i] = mean[i] - log_y[i]
    exp(n, mean)
    for i in range(n):
        residual[i] = y[i] - mean[i]
        # The terms cancel near a perfect fit, where the series of eᵈ − 1 − d is short.
        d, count = loss[i], y[i]
        series = d * d * (1 / 2. + d * (1 / 6. + d * (1 / 24. + d * (1 / 120.))))
        is_close = (fabs(d) < 3e-3) & (count > 0)
        loss[i] = count * series if is_close else -count * d - residual[i]


cdef void softmax_product(
    Py_ssize_t n, Py_ssize_t classes, Py_ssize_t stride, const double* p, double scale,
    double* v,
) noexcept nogil:
    """v = scale·p·(v − Σ p·v), summed over classes that lie `stride` apart."""
    cdef double[128] means
    cdef Py_ssize_t start, size, first, i, k
    for start from 0 <= start < n by 128:
        size = min(128, n - start)
        for i in range(size):
            means[i] = 0
        for k in range(classes):
            first = k * stride + start
            for i in range(size):
                means[i] += p[first + i] * v[first + i]
        for k in range(classes):
            first = k * stride + start
            for i in range(size):
                v[first + i] = (v[first + i] - means[i]) * p[first + i] * scale


cdef ElementaryOps kernels = ElementaryOps(
    exp=exp, log1p=log1p, log=log, logistic=logistic, poisson=poisson,
    softmax_product=softmax_product,
)
table = PyCapsule_New(&kernels, NULL, NULL)
