"""exp and log1p over arrays, to about an ulp, built portably and for SIMD.

The C library's versions take one number at a time, and would cost more than the
matrix products around them. These have no branches or tables, so they vectorise.
"""

from cpython.pycapsule cimport PyCapsule_New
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


cdef void log1p(Py_ssize_t n, double* x) noexcept nogil:
    """x = log(1 + x) for x in [0, 1], as the series of 2·atanh(x / (2 + x))."""
    cdef double t, s, q, even, odd
    cdef Py_ssize_t i
    cdef int k
    for i in range(n):
        t = x[i] / (2 + x[i])
        s = t * t
        q, even, odd = s * s, 0, 0
        for k in range(7, -1, -1):
            even = even * q + 1.0 / (4 * k + 3)
            odd = odd * q + 1.0 / (4 * k + 5)
        x[i] = 2 * (t + t * s * (even + s * odd))


cdef ElementaryOps kernels = ElementaryOps(exp=exp, log1p=log1p)
table = PyCapsule_New(&kernels, NULL, NULL)
