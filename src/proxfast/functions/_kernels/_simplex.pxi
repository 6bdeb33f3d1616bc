# Kernels that cut the entries at the level where what is above has a given sum.
#
# Levels are measured from an entry near them, so that a result is accurate relative to
# itself, however large v is.

from libc.math cimport ceil, copysign, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from proxfast._native._ordering cimport kth_largest
from proxfast._native._reductions cimport range_of, total
from proxfast._native._simd cimport blocks, by_precision
from proxfast.functions._kernels._kernel cimport OperatorKernel, SetKernel, clamp

cdef enum:
    BLOCK = 128


cdef double water_level(
    Py_ssize_t n, const double* v, bint absolute, double top, double radius,
    double* kept,
) noexcept nogil:
    """Return the τ with Σ max(d − τ, 0) = radius > 0, for d = v − top or |v| − top.

    `top` is the largest such entry. This is Condat's method (2016), with the bound
    raised once a block so that the filter has no branch. Each Newton step after that
    halves the candidates or their excess, so there are at most about 30 + log₂(n).
    """
    cdef double d, above, before, running = 0, level = -radius
    cdef Py_ssize_t start, i, first, count = 0
    for start from 0 <= start < n by BLOCK:
        first = count
        if absolute and -top > level:  # All would pass, and this loop vectorises.
            count += min(BLOCK, n - start)
            for i in range(count - first):
                kept[first + i] = fabs(v[start + i]) - top
        else:
            for i in range(start, min(start + BLOCK, n)):
                d = (fabs(v[i]) if absolute else v[i]) - top
                kept[count] = d
                count += d > level
        if count > first:
            running += total(count - first, kept + first)
            level = max(level, (running - radius) / count)
    while count <= BLOCK:
        # For so few, dropping entries at each step beats a vectorised pass over all.
        first, count = count, 0
        for i in range(first):
            d = kept[i]
            kept[count] = d
            count += d >= level
        level = (total(count, kept) - radius) / count
        if count == first:
            return level
    above = count + 1
    while True:
        before, above = above, 0
        d = by_precision.excess(count, kept, level, &above)
        level += (d - radius) / above
        if above >= before:
            return level
        if count > BLOCK and 3 * above < count:
            first, count = count, 0
            for i in range(first):
                d = kept[i]
                kept[count] = d
                count += d >= level


cdef class SimplexKernel(SetKernel):
    cdef double radius, cap

    def __init__(self, shape, dtype, double radius, double cap):
        SetKernel.__init__(self, shape, dtype)
        self.radius, self.cap = radius, cap

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, rank, n = self.size
        cdef double* work = self.scratch(n)
        cdef double origin, level, cap = self.cap
        if self.radius == 0:
            memset(out, 0, n * sizeof(double))
            return 0
        if cap >= self.radius:
            origin = range_of(n, v).high
            level = water_level(n, v, False, origin, self.radius, work)
        else:
            # The level is within one cap below the last entry needed to fill the sum.
            rank = <Py_ssize_t>clamp(ceil(self.radius / cap), 1, n)
            origin = kth_largest(n, <double*>memcpy(work, v, n * sizeof(double)), rank)
            level = self.refine(v, origin, self.capped_level(v, origin))
        for i in range(n):
            out[i] = clamp((v[i] - origin) - level, 0, cap)
        return 0

    cdef double capped_level(self, const double* v, double origin) noexcept nogil:
        """Narrow a bracket at random kinks, as Kiwiel (2008) does.

        In the bracket an entry has one kink: it leaves the cap, or reaches zero.
        """
        cdef double* undecided = self.room
        cdef double cap = self.cap, low = -cap, high = 0
        # The decided entries sum to fixed − sloping·level.
        cdef double d, pivot, mass, fixed = 0, sloping = 0
        cdef bint capped, free
        cdef Py_ssize_t i, before, count = self.size
        cdef uint64_t noise = 1
        for i in range(count):
            undecided[i] = clamp(v[i] - origin, -cap, cap)
        while True:
            before, count = count, 0
            for i in range(before):
                d = undecided[i]
                capped = d - cap >= high
                free = (d - cap <= low) & (d >= high)
                fixed += cap * capped + d * free
                sloping += free
                undecided[count] = d
                count += (d > low) & (not capped) & (not free)
            if count == 0:
                break
            noise = noise * 6364136223846793005ULL + 1442695040888963407ULL
            pivot = undecided[(noise >> 20) % count]
            if pivot >= high:
                pivot -= cap
            mass = fixed - sloping * pivot
            for i in range(count):
                mass += clamp(undecided[i] - pivot, 0, cap)
            low, high = (pivot, high) if mass > self.radius else (low, pivot)
        return clamp((fixed - self.radius) / sloping, low, high) if sloping else high

    cdef double refine(
        self, const double* v, double origin, double level
    ) noexcept nogil:
        """Take the search's rounding out of the sum, by one step of Newton's method."""
        cdef double* x = self.room
        cdef double cap = self.cap, free = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            x[i] = clamp((v[i] - origin) - level, 0, cap)
            free += (x[i] > 0) & (x[i] < cap)
        return level + (total(self.size, x) - self.radius) / free if free else level


cdef class BallL1Kernel(SetKernel):
    cdef double radius

    def __init__(self, shape, dtype, double radius):
        SetKernel.__init__(self, shape, dtype)
        self.radius = radius

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size
        cdef double level = 0, top = 0
        # ‖v‖₁ ≥ ‖v‖₂, which often saves the sum.
        if self.norm > self.radius or by_precision.norm_l1(n, v, NULL) > self.radius:
            top = blocks.largest_magnitude(n, v)
            if self.radius > 0:
                level = water_level(n, v, True, top, self.radius, self.scratch(n))
            level = max(level, -top)
        for i in range(n):
            out[i] = copysign(max((fabs(v[i]) - top) - level, 0), v[i]) + 0.0
        return 0


cdef class NormLinfKernel(OperatorKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        return blocks.largest_magnitude(self.size, x)

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size
        cdef double top, limit = 0
        if self.norm > t or by_precision.norm_l1(n, v, NULL) > t:
            top = blocks.largest_magnitude(n, v)
            limit = max(top + water_level(n, v, True, top, t, self.scratch(n)), 0)
        for i in range(n):
            out[i] = clamp(v[i], -limit, limit) + 0.0
        return 0
