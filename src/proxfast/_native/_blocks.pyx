"""The float64 kernels of the regression engine, built portably and for SIMD.

They exist because its products are thin and their columns scattered: BLAS would want
them contiguous, and would spend most of its time packing them.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport fabs, rint, sqrt
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from proxfast._native._tables cimport INTERLEAVE, PANEL, BlockOps

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

cdef extern from "_native/_vector.h" nogil:
    enum: VEC_WIDTH
    enum: TILE_VECTORS
    ctypedef struct vec:
        pass
    vec vec_fill(double x)
    vec vec_load(const double* p)
    vec vec_load_first(const double* p, Py_ssize_t count)
    void vec_store(double* p, vec a)
    void vec_store_first(double* p, Py_ssize_t count, vec a)
    vec vec_fma(vec a, vec b, vec c)
    vec vec_add(vec a, vec b)
    vec vec_mul(vec a, vec b)
    vec vec_max(vec a, vec b)
    void vec_store_pairs(int16_t* out, Py_ssize_t stride, vec a)
    void vec_transpose(vec* square)
    double vec_sum(vec a)
    void vec_sum_each(double* out, vec a, vec b, vec c, vec d)
    int vec_greater_bits(vec a, vec b)
    ctypedef struct sums:
        pass
    sums sums_zero()
    sums sums_add(sums total, const int16_t* eight_pairs, int32_t both)
    void sums_store(double* out, sums total, double scale)

# A fused argument whose size is a loop bound: the loop unrolls into registers.
cdef struct One:
    char[1] size
cdef struct Two:
    char[2] size
cdef struct Three:
    char[3] size
cdef struct Four:
    char[4] size


cdef struct Five:
    char[5] size


cdef struct Six:
    char[6] size
ctypedef fused Width:
    One
    Two
    Three
    Four
    Five
    Six

cdef inline double sum_of_four(const vec* a) noexcept nogil:
    return vec_sum(vec_add(vec_add(a[0], a[1]), vec_add(a[2], a[3])))


cdef double dot(Py_ssize_t n, const double* a, const double* b) noexcept nogil:
    """Return a @ b."""
    cdef vec[4] totals
    cdef Py_ssize_t k, i = 0
    for k in range(4):
        totals[k] = vec_fill(0)
    while i + 4 * VEC_WIDTH <= n:
        for k in range(4):
            totals[k] = vec_fma(vec_load(a + i), vec_load(b + i), totals[k])
            i += VEC_WIDTH
    while i < n:
        totals[0] = vec_fma(
            vec_load_first(a + i, n - i), vec_load_first(b + i, n - i), totals[0]
        )
        i += VEC_WIDTH
    return sum_of_four(totals)


cdef double mean_and_square(
    Py_ssize_t n, const double* x, const double* weights, double* square
) noexcept nogil:
    """Return weights @ x, and store weights @ x²."""
    cdef vec[4] firsts, seconds
    cdef vec term
    cdef Py_ssize_t k, i = 0
    for k in range(4):
        firsts[k] = seconds[k] = vec_fill(0)
    while i + 4 * VEC_WIDTH <= n:
        for k in range(4):
            term = vec_mul(vec_load(weights + i), vec_load(x + i))
            firsts[k] = vec_add(term, firsts[k])
            seconds[k] = vec_fma(term, vec_load(x + i), seconds[k])
            i += VEC_WIDTH
    while i < n:
        term = vec_mul(vec_load_first(weights + i, n - i), vec_load_first(x + i, n - i))
        firsts[0] = vec_add(term, firsts[0])
        seconds[0] = vec_fma(term, vec_load_first(x + i, n - i), seconds[0])
        i += VEC_WIDTH
    square[0] = sum_of_four(seconds)
    return sum_of_four(firsts)


cdef void add_moments(
    Py_ssize_t n, Py_ssize_t count, double** rows, const double* weights,
    const double* shift, double* out, Py_ssize_t ahead,
) noexcept nogil:
    """out += Σ weights[r]·(rows[r] − shift), and out[n:] the same of the squares.

    out[2n:] rises to the largest |rows[r] − shift|. Meanwhile it fetches the rows that
    lie so far `ahead`.
    """
    cdef vec first, second, largest, entries, term, origin, minus = vec_fill(-1)
    cdef Py_ssize_t i, r
    for i from 0 <= i < n by VEC_WIDTH:
        first = second = vec_fill(0)
        origin = vec_load_first(shift + i, n - i)
        largest = vec_load_first(out + 2 * n + i, n - i)
        for r in range(count):
            prefetch(rows[r] + i + ahead)
            entries = vec_fma(minus, origin, vec_load_first(rows[r] + i, n - i))
            term = vec_mul(vec_fill(weights[r]), entries)
            first, second = vec_add(first, term), vec_fma(term, entries, second)
            largest = vec_max(largest, vec_max(entries, vec_mul(minus, entries)))
        vec_store_first(out + 2 * n + i, n - i, largest)
        first = vec_add(first, vec_load_first(out + i, n - i))
        second = vec_add(second, vec_load_first(out + n + i, n - i))
        vec_store_first(out + i, n - i, first)
        vec_store_first(out + n + i, n - i, second)


cdef void widen(
    Py_ssize_t n, const float* x, double origin, double* out, Py_ssize_t ahead
) noexcept nogil:
    """out = x − origin, while fetching the entries that lie so far `ahead`."""
    cdef Py_ssize_t i, k, whole = n - n % 16
    for i from 0 <= i < whole by 16:
        prefetch(x + i + ahead)
        for k in range(16):
            out[i + k] = x[i + k] - origin
    for i in range(whole, n):
        out[i] = x[i] - origin


cdef void standardise(
    Py_ssize_t n, double* x, double mean, const double* roots, double scale
) noexcept nogil:
    """x = (x − mean)·roots·scale."""
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = (x[i] - mean) * roots[i] * scale


cdef void standardise_copy(
    Py_ssize_t n, const double* x, double shift, double mean, const double* roots,
    double scale, double* out, const double* ahead,
) noexcept nogil:
    """Do `standardise` on x − shift, into out, while fetching n entries `ahead`."""
    cdef vec entries, first = vec_fill(-shift), second = vec_fill(-mean)
    cdef Py_ssize_t i, whole = n - n % VEC_WIDTH
    for i from 0 <= i < whole by VEC_WIDTH:
        prefetch(ahead + i)
        entries = vec_add(vec_add(vec_load(x + i), first), second)
        entries = vec_mul(entries, vec_load(roots + i))
        vec_store(out + i, vec_mul(entries, vec_fill(scale)))
    for i in range(whole, n):
        out[i] = ((x[i] - shift) - mean) * roots[i] * scale


cdef void scale_columns(
    Py_ssize_t n, Py_ssize_t count, double** columns, const double* scales, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    """out[c·stride + i] = scales[i]·columns[c][i].

    Memory delivers several columns side by side faster than one after another.
    """
    cdef Py_ssize_t i, c, whole = n - n % VEC_WIDTH
    cdef vec scale
    for i from 0 <= i < whole by VEC_WIDTH:
        scale = vec_load(scales + i)
        for c in range(count):
            vec_store(out + c * stride + i, vec_mul(scale, vec_load(columns[c] + i)))
    for c in range(count):
        for i in range(whole, n):
            out[c * stride + i] = scales[i] * columns[c][i]


cdef void scale_and_shift(
    Py_ssize_t n, double* x, const double* scales, const double* shifts
) noexcept nogil:
    """x = x·scales + shifts."""
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = x[i] * scales[i] + shifts[i]


cdef double largest_magnitude(Py_ssize_t n, const double* x) noexcept nogil:
    """Return max |x|, or zero if there are no entries."""
    cdef vec above = vec_fill(0), below = vec_fill(0), minus = vec_fill(-1)
    cdef Py_ssize_t i, whole = n - n % VEC_WIDTH
    for i from 0 <= i < whole by VEC_WIDTH:
        above = vec_max(vec_load(x + i), above)
        below = vec_max(vec_mul(minus, vec_load(x + i)), below)
    cdef double largest = largest_lane(vec_max(above, below))
    for i in range(whole, n):
        largest = max(largest, fabs(x[i]))
    return largest


cdef inline double largest_lane(vec values) noexcept nogil:
    cdef double[VEC_WIDTH] lanes
    cdef double largest = 0
    cdef int k
    vec_store(lanes, values)
    for k in range(VEC_WIDTH):
        largest = max(largest, lanes[k])
    return largest


cdef double largest_difference(
    Py_ssize_t n, const double* a, const double* b
) noexcept nogil:
    """Return max |a − b|, or zero if there are no entries."""
    cdef vec difference, above = vec_fill(0), below = vec_fill(0), minus = vec_fill(-1)
    cdef Py_ssize_t i, whole = n - n % VEC_WIDTH
    for i from 0 <= i < whole by VEC_WIDTH:
        difference = vec_fma(minus, vec_load(b + i), vec_load(a + i))
        above = vec_max(above, difference)
        below = vec_max(below, vec_mul(minus, difference))
    cdef double largest = largest_lane(vec_max(above, below))
    for i in range(whole, n):
        largest = max(largest, fabs(a[i] - b[i]))
    return largest


cdef double largest_ratio(
    Py_ssize_t n, const double* a, const double* b
) noexcept nogil:
    """Return the least κ ≥ 0 with a ≤ κ·b, for entries that are not negative."""
    cdef double largest = 0
    cdef vec bound = vec_fill(0)
    cdef Py_ssize_t i, k
    # Records are rare, so only they need a division.
    for i from 0 <= i < n by VEC_WIDTH:
        if i + VEC_WIDTH > n or vec_greater_bits(
            vec_load(a + i), vec_mul(bound, vec_load(b + i))
        ):
            for k in range(i, min(i + VEC_WIDTH, n)):
                if a[k] > largest * b[k]:
                    largest = a[k] / b[k]
            bound = vec_fill(largest)
    return largest


cdef void sparse_dots(
    Py_ssize_t size, const int* rows, const double* values, const double* vectors,
    double* out,
) noexcept nogil:
    """out = values @ vectors[rows], where a row of `vectors` has INTERLEAVE entries."""
    cdef vec[4] totals
    cdef const double* row
    cdef Py_ssize_t entry, k
    for k in range(INTERLEAVE // VEC_WIDTH):
        totals[k] = vec_fill(0)
    for entry in range(size):
        row = vectors + <Py_ssize_t>rows[entry] * INTERLEAVE
        for k in range(INTERLEAVE // VEC_WIDTH):
            totals[k] = vec_fma(
                vec_fill(values[entry]), vec_load(row + k * VEC_WIDTH), totals[k]
            )
    for k in range(INTERLEAVE // VEC_WIDTH):
        vec_store(out + k * VEC_WIDTH, totals[k])


cdef void sparse_updates(
    Py_ssize_t size, const int* rows, const double* values, const double* weights,
    double* vectors,
) noexcept nogil:
    """vectors[rows] += values ⊗ weights, for `vectors` as in `sparse_dots`."""
    cdef vec[4] factors
    cdef double* row
    cdef Py_ssize_t entry, k
    for k in range(INTERLEAVE // VEC_WIDTH):
        factors[k] = vec_load(weights + k * VEC_WIDTH)
    for entry in range(size):
        row = vectors + <Py_ssize_t>rows[entry] * INTERLEAVE
        for k in range(INTERLEAVE // VEC_WIDTH):
            vec_store(row, vec_fma(vec_fill(values[entry]), factors[k], vec_load(row)))
            row += VEC_WIDTH


cdef void interleave(
    Py_ssize_t start, Py_ssize_t stop, double** vectors, const double* scales,
    double* out,
) noexcept nogil:
    """out[(i − start)·INTERLEAVE + v] = scales[i]·vectors[v][i], for i up to stop."""
    cdef vec[INTERLEAVE] square
    cdef Py_ssize_t v, k, i = start
    while i + VEC_WIDTH <= stop:
        for v from 0 <= v < INTERLEAVE by VEC_WIDTH:
            for k in range(VEC_WIDTH):
                square[k] = vec_mul(vec_load(vectors[v + k] + i), vec_load(scales + i))
            vec_transpose(square)
            for k in range(VEC_WIDTH):
                vec_store(out + (i - start + k) * INTERLEAVE + v, square[k])
        i += VEC_WIDTH
    for i in range(i, stop):
        for v in range(INTERLEAVE):
            out[(i - start) * INTERLEAVE + v] = scales[i] * vectors[v][i]


cdef void scatter_rows(
    Py_ssize_t size, const int* rows, const double* values, const double* sources,
    double* vectors,
) noexcept nogil:
    """vectors[rows[i]] += values[i]·sources[i], for rows of INTERLEAVE entries."""
    cdef double* row
    cdef vec value
    cdef Py_ssize_t i, k
    for i in range(size):
        prefetch(vectors + <Py_ssize_t>rows[min(i + 32, size - 1)] * INTERLEAVE)
        row, value = vectors + <Py_ssize_t>rows[i] * INTERLEAVE, vec_fill(values[i])
        for k from 0 <= k < INTERLEAVE by VEC_WIDTH:
            vec_store(row + k, vec_fma(value, vec_load(sources + k), vec_load(row + k)))
        sources += INTERLEAVE


cdef void add_centred(
    Py_ssize_t n, const double* x, Py_ssize_t step, double centre, const double* roots,
    double* out,
) noexcept nogil:
    """out += roots·(x[::step] − centre), where a root of zero hides any overflow."""
    cdef Py_ssize_t i
    cdef double term
    for i in range(n if step == 1 else 0):  # apart, so that it vectorises
        term = roots[i] * (x[i] - centre)
        out[i] += term if roots[i] else 0
    for i in range(n if step > 1 else 0):
        term = roots[i] * (x[i * step] - centre)
        out[i] += term if roots[i] else 0


cdef Py_ssize_t exceeding(
    Py_ssize_t n, const double* x, double margin, const double* up, const double* down,
    double level, Py_ssize_t* out,
) noexcept nogil:
    """List the j with x + margin > level·up or margin − x > level·down, and count them.

    An infinite limit is never exceeded, even at level 0. n is a multiple of PANEL.
    """
    cdef vec entries, margins = vec_fill(margin), levels = vec_fill(level)
    cdef Py_ssize_t j, k, count = 0
    cdef int bits
    for j from 0 <= j < n by VEC_WIDTH:
        entries = vec_load(x + j)
        bits = vec_greater_bits(
            vec_add(entries, margins), vec_mul(levels, vec_load(up + j))
        ) | vec_greater_bits(
            vec_fma(entries, vec_fill(-1), margins), vec_mul(levels, vec_load(down + j))
        )
        if bits:
            for k in range(VEC_WIDTH):
                out[count] = j + k
                count += bits >> k & 1
    return count


include "_products.pxi"
include "_triangular.pxi"
include "_sketch.pxi"

cdef BlockOps kernels = BlockOps(
    dot=dot,
    add_dots=add_dots,
    row_dots=row_dots,
    add_rows=add_rows,
    add_combination=add_combination,
    add_combinations=add_combinations,
    add_outer_products=add_outer_products,
    mean_and_square=mean_and_square,
    add_moments=add_moments,
    widen=widen,
    standardise=standardise,
    standardise_copy=standardise_copy,
    scale_columns=scale_columns,
    scale_and_shift=scale_and_shift,
    largest_magnitude=largest_magnitude,
    largest_difference=largest_difference,
    largest_ratio=largest_ratio,
    forward_solve=forward_solve,
    backward_solve=backward_solve,
    rotate_pair=rotate_pair,
    retriangulate=retriangulate,
    quantise=quantise,
    sketch_dots=sketch_dots,
    sparse_dots=sparse_dots,
    sparse_updates=sparse_updates,
    interleave=interleave,
    scatter_rows=scatter_rows,
    add_centred=add_centred,
    exceeding=exceeding,
)
table = PyCapsule_New(&kernels, NULL, NULL)
