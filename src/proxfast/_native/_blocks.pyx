"""The float64 kernels of the regression engine, built portably and for SIMD.

They exist because its products are thin and their columns scattered: BLAS would want
them contiguous, and would spend most of its time packing them.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport rint, sqrt
from libc.stdint cimport int16_t

from proxfast._native._tables cimport INTERLEAVE, PANEL, BlockOps

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

cdef extern from "_native/_vector.h" nogil:
    enum: VEC_WIDTH
    ctypedef struct vec:
        pass
    vec vec_fill(double x)
    vec vec_load(const double* p)
    vec vec_load_first(const double* p, Py_ssize_t count)
    void vec_store(double* p, vec a)
    vec vec_fma(vec a, vec b, vec c)
    vec vec_add(vec a, vec b)
    vec vec_mul(vec a, vec b)
    void vec_store_pairs(int16_t* out, Py_ssize_t stride, vec a)
    double vec_sum(vec a)
    void vec_sum_each(double* out, vec a, vec b, vec c, vec d)
    int vec_greater_bits(vec a, vec b)
    ctypedef struct sums:
        pass
    sums sums_zero()
    sums sums_add(sums total, const int16_t* eight_pairs, const int16_t* pair)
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
ctypedef fused Width:
    One
    Two
    Three
    Four

cdef enum:
    STRETCH = 768  # rows of four columns that fit the L1 cache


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


cdef inline void tile_dots(
    Width* width, Py_ssize_t i, Py_ssize_t stop, double** columns, double** vectors,
    double* out,
) noexcept nogil:
    """out[4·v + c] = columns[c][i:stop] @ vectors[v][i:stop], for four columns."""
    cdef vec[16] totals
    cdef vec[4] b
    cdef vec a
    cdef int c, v, m = sizeof(Width)
    for v in range(4 * m):
        totals[v] = vec_fill(0)
    while i + VEC_WIDTH <= stop:
        for v in range(m):
            b[v] = vec_load(vectors[v] + i)
        for c in range(4):
            a = vec_load(columns[c] + i)
            for v in range(m):
                totals[4 * v + c] = vec_fma(a, b[v], totals[4 * v + c])
        i += VEC_WIDTH
    if i < stop:
        for v in range(m):
            b[v] = vec_load_first(vectors[v] + i, stop - i)
        for c in range(4):
            a = vec_load_first(columns[c] + i, stop - i)
            for v in range(m):
                totals[4 * v + c] = vec_fma(a, b[v], totals[4 * v + c])
    for v in range(m):
        vec_sum_each(
            out + 4 * v, totals[4 * v], totals[4 * v + 1], totals[4 * v + 2],
            totals[4 * v + 3],
        )


cdef inline Py_ssize_t next_tile(
    Py_ssize_t start, Py_ssize_t stop, double** columns, Py_ssize_t m,
    double** vectors, double* out,
) noexcept nogil:
    """Run `tile_dots` on the first few of m vectors, and return how many."""
    if m == 1:
        tile_dots(<One*>NULL, start, stop, columns, vectors, out)
        return 1
    if m == 2 or m == 4:
        tile_dots(<Two*>NULL, start, stop, columns, vectors, out)
        return 2
    tile_dots(<Three*>NULL, start, stop, columns, vectors, out)
    return 3


cdef void add_dots(
    Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m, double** vectors,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    """out[v·stride + c] += columns[c] @ vectors[v]."""
    cdef double* four[4]
    cdef double[12] tile
    cdef Py_ssize_t start, first, c, v, k, done
    for start from 0 <= start < n by STRETCH:
        for first in range(0, count, 4):
            for c in range(4):
                four[c] = columns[min(first + c, count - 1)]
            v = 0
            while v < m:
                done = next_tile(
                    start, min(n, start + STRETCH), four, m - v, vectors + v, tile
                )
                for k in range(done):
                    for c in range(min(4, count - first)):
                        out[(v + k) * stride + first + c] += tile[4 * k + c]
                v += done


cdef inline void add_four(
    Py_ssize_t n, double** columns, const double* weights, double* out
) noexcept nogil:
    cdef double* x[4]
    cdef vec[4] w
    cdef vec total
    cdef Py_ssize_t c, i = 0
    for c in range(4):
        x[c], w[c] = columns[c], vec_fill(weights[c])
    while i + VEC_WIDTH <= n:
        total = vec_load(out + i)
        for c in range(4):
            total = vec_fma(w[c], vec_load(x[c] + i), total)
        vec_store(out + i, total)
        i += VEC_WIDTH
    while i < n:
        for c in range(4):
            out[i] += weights[c] * x[c][i]
        i += 1


cdef void add_combination(
    Py_ssize_t n, Py_ssize_t count, double** columns, const double* weights, double* out
) noexcept nogil:
    """out += Σ weights[c]·columns[c], reading no column whose weight is zero."""
    cdef double* four[4]
    cdef double[4] four_weights
    cdef Py_ssize_t c, held = 0
    for c in range(count):
        four[held], four_weights[held] = columns[c], weights[c]
        held += weights[c] != 0
        if held == 4:
            add_four(n, four, four_weights, out)
            held = 0
    if held:
        for c in range(held, 4):
            four[c], four_weights[c] = four[0], 0
        add_four(n, four, four_weights, out)


cdef inline void tile_combinations(
    Width* width, Py_ssize_t i, Py_ssize_t count, double** columns,
    const double* weights, Py_ssize_t stride, double** vectors,
) noexcept nogil:
    """Do `add_combinations` on four registers' worth of rows, from row i."""
    cdef vec[16] totals
    cdef vec[4] w
    cdef vec a
    cdef Py_ssize_t c, k, v, m = sizeof(Width)
    for v in range(m):
        for k in range(4):
            totals[4 * v + k] = vec_load(vectors[v] + i + k * VEC_WIDTH)
    for c in range(count):
        for v in range(m):
            w[v] = vec_fill(weights[v * stride + c])
        for k in range(4):
            a = vec_load(columns[c] + i + k * VEC_WIDTH)
            for v in range(m):
                totals[4 * v + k] = vec_fma(a, w[v], totals[4 * v + k])
    for v in range(m):
        for k in range(4):
            vec_store(vectors[v] + i + k * VEC_WIDTH, totals[4 * v + k])


cdef void add_combinations(
    Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m,
    const double* weights, Py_ssize_t stride, double** vectors,
) noexcept nogil:
    """vectors[v] += Σ weights[v·stride + c]·columns[c], for m ≥ 2 vectors."""
    cdef Py_ssize_t c, v, i = 0
    cdef const double* own
    cdef double** out
    cdef double[4] last
    cdef vec total
    while i + 4 * VEC_WIDTH <= n:
        v = 0
        while v < m:
            own, out = weights + v * stride, vectors + v
            if m - v == 2 or m - v == 4:
                tile_combinations(<Two*>NULL, i, count, columns, own, stride, out)
                v += 2
            else:
                tile_combinations(<Three*>NULL, i, count, columns, own, stride, out)
                v += 3
        i += 4 * VEC_WIDTH
    while i < n:
        for v in range(m):
            total = vec_fill(0)
            for c in range(count):
                total = vec_fma(
                    vec_fill(weights[v * stride + c]),
                    vec_load_first(columns[c] + i, n - i), total,
                )
            vec_store(last, total)
            for c in range(min(VEC_WIDTH, n - i)):
                vectors[v][i + c] += last[c]
        i += VEC_WIDTH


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


cdef void standardise(
    Py_ssize_t n, double* x, double mean, const double* roots, double scale
) noexcept nogil:
    """x = (x − mean)·roots·scale."""
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = (x[i] - mean) * roots[i] * scale


cdef void forward_solve(
    double** rows, const double* inverse_diagonal, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t m, double** vectors,
) noexcept nogil:
    """Solve L x = vector in place, for m vectors that are solved up to `start`."""
    cdef double* four[4]
    cdef double[12] tile
    cdef double* x
    cdef double entry
    cdef Py_ssize_t first, i, j, v, k, done
    for first in range(start, stop, 4):
        for i in range(4):
            four[i] = rows[min(first + i, stop - 1)]
        v = 0
        while v < m:
            done = next_tile(0, first, four, m - v, vectors + v, tile)
            for k in range(done):
                x = vectors[v + k] + first
                for i in range(min(4, stop - first)):
                    entry = x[i] - tile[4 * k + i]
                    for j in range(i):
                        entry -= four[i][first + j] * x[j]
                    x[i] = entry * inverse_diagonal[first + i]
            v += done


cdef void backward_solve(
    double** rows, const double* inverse_diagonal, Py_ssize_t size, double* x
) noexcept nogil:
    """Solve Lᵀ x = vector in place."""
    cdef double[4] weights
    cdef double entry
    cdef Py_ssize_t first, i, j
    while size:
        first = (size - 1) // 4 * 4
        for i in range(size - 1, first - 1, -1):
            entry = x[i]
            for j in range(size - 1, i, -1):
                entry -= rows[j][i] * x[j]
            x[i] = entry * inverse_diagonal[i]
            weights[i - first] = -x[i]
        if size - first == 4:
            add_four(first, rows + first, weights, x)
        else:
            add_combination(first, size - first, rows + first, weights, x)
        size = first


cdef inline void rotate(
    Width* width, double** rows, Py_ssize_t start, Py_ssize_t stop,
    const double* rotations,
) noexcept nogil:
    # Each row is one chain of dependent operations, so several go side by side.
    cdef double* x[4]
    cdef double[4] carry
    cdef double cosine, sine, entry
    cdef Py_ssize_t r, j, m = sizeof(Width)
    for r in range(m):
        x[r], carry[r] = rows[r], rows[r][start]
    for j in range(start, stop):
        cosine, sine = rotations[2 * j], rotations[2 * j + 1]
        for r in range(m):
            entry = x[r][j + 1]
            x[r][j] = cosine * carry[r] + sine * entry
            carry[r] = cosine * entry - sine * carry[r]
    for r in range(m):
        x[r][stop] = carry[r]


cdef void retriangulate(
    double** rows, Py_ssize_t start, Py_ssize_t stop, double* rotations, double* u
) noexcept nogil:
    """Rotate away the entry right of the diagonal in rows[start:stop], and rotate u."""
    cdef Py_ssize_t first, r, reached
    cdef double a, b, length
    for first in range(start, stop, 4):
        reached = start
        if first + 4 <= stop:
            rotate(<Four*>NULL, rows + first, start, first, rotations)
            reached = first
        for r in range(first, min(first + 4, stop)):
            rotate(<One*>NULL, rows + r, reached, r, rotations)
            a, b = rows[r][r], rows[r][r + 1]
            rows[r][r] = length = sqrt(a * a + b * b)
            rotations[2 * r], rotations[2 * r + 1] = a / length, b / length
    rotate(<One*>NULL, &u, start, stop, rotations)


cdef void quantise(
    Py_ssize_t n, const double* x, double mean, const double* roots, double scale,
    int16_t* out, Py_ssize_t stride,
) noexcept nogil:
    """Round (x − mean)·roots·scale into pairs that lie `stride` apart.

    NULL roots are ones. A last pair is padded with zero.
    """
    cdef vec entries
    cdef Py_ssize_t i = 0, k
    while i + VEC_WIDTH <= n:
        entries = vec_add(vec_load(x + i), vec_fill(-mean))
        if roots != NULL:
            entries = vec_mul(entries, vec_load(roots + i))
        vec_store_pairs(out, stride, vec_mul(entries, vec_fill(scale)))
        i, out = i + VEC_WIDTH, out + VEC_WIDTH // 2 * stride
    for i in range(i, n, 2):
        out[1] = 0
        for k in range(min(2, n - i)):
            out[k] = <int16_t>rint(
                (x[i + k] - mean) * (1 if roots == NULL else roots[i + k]) * scale
            )
        out += stride


cdef inline void tile_sketch_dots(
    Width* width, Py_ssize_t pairs, const int16_t* panel, const int16_t* vectors,
    const double* scales, double* out, Py_ssize_t stride,
) noexcept nogil:
    cdef sums[4] left, right
    cdef const int16_t* pair
    cdef Py_ssize_t i, v, m = sizeof(Width)
    for v in range(m):
        left[v] = right[v] = sums_zero()
    for i in range(pairs):
        prefetch(panel + 2048)
        for v in range(m):
            pair = vectors + 2 * (v * pairs + i)
            left[v] = sums_add(left[v], panel, pair)
            right[v] = sums_add(right[v], panel + PANEL, pair)
        panel += 2 * PANEL
    for v in range(m):
        sums_store(out + v * stride, left[v], scales[v])
        sums_store(out + v * stride + PANEL // 2, right[v], scales[v])


cdef void sketch_dots(
    Py_ssize_t pairs, const int16_t* panel, Py_ssize_t m, const int16_t* vectors,
    const double* scales, double* out, Py_ssize_t stride,
) noexcept nogil:
    """out[v·stride + c] = scales[v]·(column c of the panel @ vector v)."""
    while m >= 4:
        tile_sketch_dots(<Four*>NULL, pairs, panel, vectors, scales, out, stride)
        m, vectors = m - 4, vectors + 8 * pairs
        scales, out = scales + 4, out + 4 * stride
    if m == 3:
        tile_sketch_dots(<Three*>NULL, pairs, panel, vectors, scales, out, stride)
    elif m == 2:
        tile_sketch_dots(<Two*>NULL, pairs, panel, vectors, scales, out, stride)
    elif m == 1:
        tile_sketch_dots(<One*>NULL, pairs, panel, vectors, scales, out, stride)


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


cdef BlockOps kernels = BlockOps(
    dot=dot,
    add_dots=add_dots,
    add_combination=add_combination,
    add_combinations=add_combinations,
    mean_and_square=mean_and_square,
    standardise=standardise,
    forward_solve=forward_solve,
    backward_solve=backward_solve,
    retriangulate=retriangulate,
    quantise=quantise,
    sketch_dots=sketch_dots,
    sparse_dots=sparse_dots,
    exceeding=exceeding,
)
table = PyCapsule_New(&kernels, NULL, NULL)
