"""The vector kernels of the splitting solvers, in float32 and float64.

This file is compiled twice, portably and for SIMD. An output may be the same array as
an input. Sums are taken in float64, over independent lanes so that they vectorise
without the compiler reordering any arithmetic.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport copysign, fabs, sqrt

from proxfast._native._tables cimport (
    Ascend,
    Combine,
    DualUpdate,
    Excess,
    Follow,
    Reduce,
    Scale,
    Screen,
    Shrink,
    Turn,
    Variation,
    VectorOps,
    real,
)

cdef enum:
    LANES = 16


cdef inline double fold(double* lanes) noexcept nogil:
    cdef int k
    for k in range(4):
        lanes[k] = (lanes[k] + lanes[k + 4]) + (lanes[k + 8] + lanes[k + 12])
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


cdef inline real shrink(real v, real t) noexcept nogil:
    # v − clamp(v, −t, t) has no branch, and keeps a NaN.
    cdef real clamped = v if v < t else t
    clamped = clamped if clamped > -t else -t
    return v - clamped


cdef double soft_threshold(
    Py_ssize_t n, const real* v, double t, const real* weights, real* out
) noexcept nogil:
    """out = sign(v)·max(|v| − t·weights, 0). Return Σ weights·|out|.

    NULL weights are ones.
    """
    cdef double[LANES] lanes = [0] * 16
    cdef real[LANES] block
    cdef Py_ssize_t i, k, whole = n - n % LANES
    if weights != NULL:
        for i in range(n):
            out[i] = shrink(v[i], <real>(t * weights[i]))
        return norm_l1(n, out, weights)
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            block[k] = shrink(v[i + k], <real>t)
        for k in range(LANES):
            out[i + k] = block[k]
            lanes[k] += fabs(block[k])
    for i in range(whole, n):
        out[i] = shrink(v[i], <real>t)
        lanes[0] += fabs(out[i])
    return fold(lanes)


cdef double norm_l1(Py_ssize_t n, const real* x, const real* weights) noexcept nogil:
    """Return Σ weights·|x|. NULL weights are ones."""
    cdef double[LANES] lanes = [0] * 16
    cdef double rest = 0
    cdef Py_ssize_t i, k, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            lanes[k] += fabs(x[i + k]) * (1 if weights == NULL else weights[i + k])
    for i in range(whole, n):
        rest += fabs(x[i]) * (1 if weights == NULL else weights[i])
    return fold(lanes) + rest if whole else rest


cdef inline double squared_distance(
    Py_ssize_t n, const real* a, const real* b, double unit
) noexcept nogil:
    cdef double[LANES] lanes = [0] * 16
    cdef double gap, rest = 0
    cdef Py_ssize_t i, k, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            gap = unit * (a[i + k] - (0 if b == NULL else b[i + k]))
            lanes[k] += gap * gap
    for i in range(whole, n):
        gap = unit * (a[i] - (0 if b == NULL else b[i]))
        rest += gap * gap
    return fold(lanes) + rest if whole else rest


cdef double distance(Py_ssize_t n, const real* a, const real* b) noexcept nogil:
    """Return ‖a − b‖₂, even where its square is out of range. A NULL b is zero."""
    cdef double unit, squared = squared_distance(n, a, b, 1)
    if 1e-280 < squared < 1e280:
        return sqrt(squared)
    unit = 1e200 if squared < 1 else 1e-200
    return sqrt(squared_distance(n, a, b, unit)) / unit


cdef double dot(Py_ssize_t n, const real* a, const real* b) noexcept nogil:
    """Return Σ a·b."""
    cdef double[LANES] lanes = [0] * 16
    cdef Py_ssize_t i, k, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            lanes[k] += <double>a[i + k] * b[i + k]
    for i in range(whole, n):
        lanes[0] += <double>a[i] * b[i]
    return fold(lanes)


cdef void gradient_step(
    Py_ssize_t n, const real* x, double step, const real* gradient, real* out
) noexcept nogil:
    """out = x − step·gradient."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <real>(x[i] - step * gradient[i])


cdef void momentum(
    Py_ssize_t n, const real* x, double weight, const real* previous, real* out
) noexcept nogil:
    """out = x + weight·(x − previous)."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] + <real>weight * (x[i] - previous[i])


cdef double momentum_opposition(
    Py_ssize_t n, const real* z, const real* x, const real* previous
) noexcept nogil:
    """Return ⟨z − x, x − previous⟩, which is positive when momentum points uphill."""
    cdef double[LANES] lanes = [0] * 16
    cdef Py_ssize_t i, k, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            lanes[k] += <double>(z[i + k] - x[i + k]) * (x[i + k] - previous[i + k])
    for i in range(whole, n):
        lanes[0] += <double>(z[i] - x[i]) * (x[i] - previous[i])
    return fold(lanes)


cdef void admm_dual_update(
    Py_ssize_t n, const real* x, const real* z, real* u
) noexcept nogil:
    """u += x − z."""
    cdef Py_ssize_t i
    for i in range(n):
        u[i] += x[i] - z[i]


cdef void scale(Py_ssize_t n, double factor, const real* x, real* out) noexcept nogil:
    """out = factor·x."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <real>(factor * x[i])


cdef double scale_and_screen(
    Py_ssize_t n, double factor, const real* x, real* out
) noexcept nogil:
    """out = factor·x. Return zero if that is finite, and else NaN."""
    cdef real[LANES] lanes = [0] * 16
    cdef real[LANES] block
    cdef Py_ssize_t i, k, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            block[k] = <real>(factor * x[i + k])
        for k in range(LANES):
            out[i + k] = block[k]
            lanes[k] += block[k] - block[k]
    scale(n - whole, factor, x + whole, out + whole)
    return norm_l1(LANES, lanes, <real*>NULL) + squared_distance(
        n - whole, out + whole, out + whole, 1
    )


cdef double excess(
    Py_ssize_t n, const real* x, double level, double* count
) noexcept nogil:
    """Return Σ max(x − level, 0), and add the number of x ≥ level to `count`."""
    cdef double[LANES] lanes = [0] * 16, tally = [0] * 16
    cdef double over, rest = 0, others = 0
    cdef Py_ssize_t i, k, whole = n - n % LANES
    if n > 4096:  # Pairwise, so that rounding does not grow with n.
        i = whole // 2
        return excess(i, x, level, count) + excess(n - i, x + i, level, count)
    for i from 0 <= i < whole by LANES:
        for k in range(LANES):
            over = x[i + k] - level
            lanes[k] += over + fabs(over)
            tally[k] += copysign(1, over)
    for i in range(whole, n):
        over = x[i] - level
        rest += over + fabs(over)
        others += copysign(1, over)
    count[0] += 0.5 * (n + (fold(tally) + others if whole else others))
    return 0.5 * (fold(lanes) + rest if whole else rest)


include "_native/_flows.pxi"


cdef VectorOps table_for(real eps) noexcept:
    return VectorOps(
        single=real is float,
        itemsize=sizeof(real),
        eps=eps,
        soft_threshold=<Shrink>soft_threshold[real],
        norm_l1=<Reduce>norm_l1[real],
        distance=<Reduce>distance[real],
        dot=<Reduce>dot[real],
        gradient_step=<Combine>gradient_step[real],
        momentum=<Combine>momentum[real],
        scale=<Scale>scale[real],
        scale_and_screen=<Screen>scale_and_screen[real],
        excess=<Excess>excess[real],
        momentum_opposition=<Turn>momentum_opposition[real],
        admm_dual_update=<DualUpdate>admm_dual_update[real],
        ascend_flows=<Ascend>ascend_flows[real],
        follow_flows=<Follow>follow_flows[real],
        variation=<Variation>variation[real],
    )


cdef VectorOps[2] by_precision
by_precision[0] = table_for[double](DBL_EPSILON)
by_precision[1] = table_for[float](FLT_EPSILON)
table = PyCapsule_New(by_precision, NULL, NULL)
