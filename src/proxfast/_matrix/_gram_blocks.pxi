# The ways to a block of ZᵀHZ that serve every design.

from proxfast._native._blas cimport add_gram

from proxfast._native._simd import instruction_set

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

cdef enum:
    # These many rows of so many columns stay in the L2 cache, and of a band in L1.
    DOT_ROWS = 512
    DOT_COLUMNS = 126
    BAND = 6
    BAND_ROOM = BAND * (DOT_ROWS + 8)

# The entries of a symmetric matrix, on or below its diagonal, in some rows and columns.
cdef struct Patch:
    Py_ssize_t top, bottom, left, right

# BLAS packs its operands, which pays only for more lines than this. The widest tiles
# keep up with it at any size.
cdef Py_ssize_t MOST_UNPACKED = 2 ** 30 if instruction_set == "avx512" else 128


cdef inline void add_dots_and_fetch(
    Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m, double** vectors,
    double* out, Py_ssize_t stride, Py_ssize_t n_ahead, double** ahead, Py_ssize_t row,
) noexcept nogil:
    """Do `add_dots`, and between its tiles fetch n rows of the columns `ahead`."""
    cdef Py_ssize_t c, k, i, piece = 2 * (n // (2 * count) + 1)
    for c from 0 <= c < count by 4:
        for k in range(n_ahead):
            for i from c * piece <= i < min((c + 4) * piece, n) by 8:
                prefetch(ahead[k] + row + i)
        blocks.add_dots(n, min(4, count - c), columns + c, m, vectors, out + c, stride)


cdef void add_patch(
    Py_ssize_t n, double** columns, const double* scales, Patch patch, double* out,
    Py_ssize_t stride, double* scaled,
) noexcept nogil:
    """Do `add_lower_dots` on a patch, whose corner `out` is, in room for a band."""
    cdef double* band[BAND]
    cdef double* stretches[DOT_COLUMNS]
    cdef double* target
    cdef Py_ssize_t row, size, width, a, k, m
    for row from 0 <= row < n by DOT_ROWS:
        size = min(DOT_ROWS, n - row)
        for k in range(patch.left, patch.right):
            stretches[k - patch.left] = columns[k] + row
        for a from max(patch.top, patch.left) <= a < patch.bottom by BAND:
            m = min(BAND, patch.bottom - a)
            for k in range(m):
                band[k] = columns[a + k] + row
            width = min(a + m, patch.right) - patch.left
            target = out + (a - patch.top) * stride
            if scales == NULL:
                blocks.add_dots(size, width, stretches, m, band, target, stride)
                continue
            blocks.scale_columns(size, m, band, scales + row, scaled, DOT_ROWS + 8)
            for k in range(m):
                band[k] = scaled + k * (DOT_ROWS + 8)
            add_dots_and_fetch(
                size, width, stretches, m, band, target, stride,
                min(BAND, patch.bottom - a - m), columns + a + m, row,
            )


cdef int add_lower_dots(
    Py_ssize_t n, Py_ssize_t count, double** columns, const double* scales,
    Py_ssize_t start, double* out, Py_ssize_t stride,
) except -1 nogil:
    """out[(a − start)·stride + b] += Σ scales·columns[a]·columns[b], for start, b ≤ a.

    A few entries to the right of the diagonal change too. NULL scales are ones.
    """
    cdef Py_ssize_t left
    cdef Patch patch
    cdef double* scaled = <double*>allocate_scratch(8 * BAND_ROOM)
    for left from 0 <= left < count by DOT_COLUMNS:
        patch = Patch(start, count, left, min(left + DOT_COLUMNS, count))
        add_patch(n, columns, scales, patch, out + left, stride, scaled)
    free_scratch(scaled)
    return 0


cdef int add_gram_of_lines(
    Py_ssize_t count, Py_ssize_t n, const double* lines, Py_ssize_t stride, double* out
) except -1 nogil:
    """Do `add_lower_dots` on all of some evenly spaced vectors, without scales."""
    cdef Py_ssize_t c
    if count > MOST_UNPACKED:
        add_gram(False, count, n, lines, stride, out)
        return 0
    cdef double** columns = <double**>allocate_scratch(8 * count)
    for c in range(count):
        columns[c] = <double*>lines + c * stride
    try:
        return add_lower_dots(n, count, columns, NULL, 0, out, count)
    finally:
        free_scratch(columns)


cdef void add_gram_of_rows(
    Py_ssize_t count, Py_ssize_t n, const double* rows, Py_ssize_t stride, double* out
) noexcept nogil:
    """Do `add_gram_of_lines` for the columns of n evenly spaced rows."""
    if count > MOST_UNPACKED:
        add_gram(True, count, n, rows, stride, out)
    else:
        blocks.add_outer_products(count, n, rows, stride, out)


cdef int gram_by_sums(
    Design Z, Team team, GramBlock block, Curvature curvature
) except -1 nogil:
    """Fill a block through `sum_gram`, and return whether the design would."""
    if curvature is None:
        return Z.sum_gram(team, block)
    cdef Py_ssize_t count = block.columns.count, rank = curvature.rank
    if not curvature.has_diagonal:
        return False
    # Every column is projected again, which a few new ones do not repay.
    if rank and 8 * (count - block.start) < count:
        return False
    if rank and 16 * count * (rank + 2 * count) > block.budget:
        return False
    cdef bint by_patches = curvature.thinning <= 1 and suits_patches(Z, block)
    cdef Py_ssize_t size = Z.n + (count * count if rank and not by_patches else 0)
    cdef double* diagonal = <double*>allocate_scratch(8 * size)
    curvature.write_diagonal(diagonal)
    block.diagonal = diagonal
    cdef GramBlock sums = block
    if rank:  # A design may write the earlier entries too, which would then lack RᵀR.
        sums.out, sums.stride = diagonal + Z.n, count
    else:
        sums.thinning = max(curvature.thinning, 1)
    try:
        if not (by_patches or Z.sum_gram(team, sums)):
            return False
        if by_patches or rank:
            fill_patches(Z, team, block, curvature, NULL if by_patches else sums.out)
    finally:
        free_scratch(diagonal)
    return True


cdef int multiply_columns(
    Design Z, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
    Py_ssize_t stop, double* out, Py_ssize_t stride,
) except -1 nogil:
    """Write some rows of ZᵀHZ, up to and including the diagonal."""
    cdef double* vectors[GRAM_GROUP]
    cdef double* scratch = NULL
    cdef Py_ssize_t c, m = stop - start
    cdef bint as_loaded = curvature is None and Z.n == Z.height
    for c in range(m):
        vectors[c] = columns.loaded[start + c]
        as_loaded &= vectors[c] != NULL
    try:
        if not as_loaded:
            scratch = <double*>allocate_scratch(m * Z.n * sizeof(double))
            for c in range(m):
                vectors[c] = scratch + c * Z.n
            Z.expand(team, part_of(columns, start, stop), vectors)
        if curvature is not None:
            for c in range(m):
                curvature.apply(vectors[c])
        Z.correlate(team, part_of(columns, 0, stop), m, vectors, out, stride)
    finally:
        free_scratch(scratch)
    return 0
