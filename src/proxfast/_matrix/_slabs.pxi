# Operations on most of the columns of a dense X at once, a *slab* of rows at a time.
#
# They read X in place, once, and where it lies by rows they never transpose it. A slab
# holds X − centre, for the rounded centres. What that rounding leaves, the norms and
# the weights are applied to the vectors instead, which are much smaller.

from libc.math cimport fabs
from libc.string cimport memcpy

from proxfast._native._simd cimport by_precision

cdef enum:
    SLAB = 8192  # entries
    SLAB_ROWS = 512
    SLAB_PARTS = 16
    SHORT_ROW = 256


# What one pass does to each slab. A stage is skipped if its first field is NULL.
cdef struct Pass:
    void* design
    Py_ssize_t parts, m
    Py_ssize_t width  # of a row of weights or sums, in whole cache lines
    double* centres  # and then what each one's rounding left
    bint is_uncentred  # the slab is X itself, and the whole centre is left
    # Combine the columns, with m rows of p weights and their sum over what was left.
    double* weights
    double** combinations  # are added to, or before a step overwritten
    RowStep step
    void* context
    # Correlate them. Each part has m rows of sums, each ending in the vector's own.
    double** vectors
    double* sums
    double* totals


cdef inline Pass new_pass(
    Py_ssize_t m, double** combinations, double** vectors
) noexcept nogil:
    return Pass(
        NULL, 0, m, 0, NULL, False, NULL, combinations, NULL, NULL, vectors, NULL, NULL
    )


cdef struct Slab:
    Py_ssize_t height, stride
    double* entries
    double* rows[SLAB_ROWS]
    double* ahead[SLAB_ROWS]  # the rows to fetch meanwhile


cdef int open_slab(DenseDesign Z, Py_ssize_t extra, Slab* slab) except -1 nogil:
    """Make room for a slab, and after it for `extra` vectors as long as it is high."""
    cdef Py_ssize_t i
    slab.height = min(max(SLAB * (1 + 3 * (extra > 2)) // Z.p // 8 * 8, 8), SLAB_ROWS)
    slab.stride = (Z.p + 7) // 8 * 8 | 8
    slab.entries = <double*>allocate_scratch(8 * slab.height * (slab.stride + extra))
    for i in range(slab.height):
        slab.rows[i] = slab.ahead[i] = slab.entries + i * slab.stride
    return 0


cdef inline double* plain_row(DenseDesign Z, Py_ssize_t i) noexcept nogil:
    return <double*>(<char*>Z.data + Z.source_row(i) * Z.layout.row_stride)


cdef inline Py_ssize_t fetch_distance(DenseDesign Z) noexcept nogil:
    """Return how many entries ahead to fetch rows that are read in place."""
    return Z.has_plain_rows * (8 + 1024 // Z.p) * (Z.layout.row_stride // 8)


cdef inline void look_ahead(DenseDesign Z, Py_ssize_t start, Slab* slab) noexcept nogil:
    """List the rows of the next slab, if they are read in place."""
    cdef Py_ssize_t i
    for i in range(min(slab.height, Z.n - start) if Z.has_plain_rows else 0):
        slab.ahead[i] = plain_row(Z, start + i)


cdef inline void fetch_rows(
    DenseDesign Z, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Ask early for rows too short for the processor to see that they are next."""
    cdef Py_ssize_t i, j
    cdef const double* row
    if Z.has_plain_rows and Z.p < SHORT_ROW:
        for i in range(start, min(start + size, Z.n)):
            row = plain_row(Z, i)
            for j from 0 <= j < Z.p by 8:
                prefetch(row + j)


cdef void read_slab(
    DenseDesign Z, const double* centres, Py_ssize_t start, Py_ssize_t size,
    double** rows,
) noexcept nogil:
    """Write rows of X − centres. Without centres, `rows` may be pointed at X's own."""
    cdef Py_ssize_t i, source
    cdef double* row
    for i in range(size):
        if Z.has_plain_rows:
            row = plain_row(Z, start + i)
        else:
            source = Z.source_row(start + i)
            Z.read_rows(Columns(1, &source, rows + i))
            row = rows[i]
        if centres == NULL:
            rows[i] = row
        else:
            by_precision.gradient_step(Z.p, row, 1, centres, rows[i])


cdef void write_centres(DenseDesign Z, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(Z.p):
        out[j] = Z.centre(j)
        out[Z.p + j] = (Z.shift[j] - out[j]) + Z.mean[j]


cdef bint has_light_centres(DenseDesign Z) noexcept nogil:
    """Return whether products with X itself round no worse than those with Z."""
    cdef Py_ssize_t j
    for j in range(Z.p):
        if fabs(Z.centre(j)) > 2 * (Z.norm[j] or 1):
            return False
    return True


cdef double run_pass(
    DenseDesign Z, Team team, Columns columns, Pass job, const double* weights,
    double* out, Py_ssize_t stride,
) except? -1 nogil:
    """Do `accumulate`, a step and `correlate`, as far as each is asked for."""
    cdef Py_ssize_t c, j, v, part, p = Z.p, m = job.m
    cdef Py_ssize_t width = (p + 8) // 8 * 8, size = m * width
    cdef double constant, total = 0
    cdef double* own
    job.design, job.width = <void*>Z, width
    job.parts = min(max(Z.n * p * (m + 3) // (32 * SLAB) * 2, 1), SLAB_PARTS)
    job.sums = <double*>allocate_scratch(8 * (2 * p + (size + 1) * (job.parts + 1)))
    job.totals = job.sums + size * (job.parts + 1)
    job.centres = job.totals + job.parts + 1
    memset(job.sums, 0, 8 * (size + 1) * (job.parts + 1))
    write_centres(Z, job.centres)
    job.is_uncentred = has_light_centres(Z)
    for j in range(p if job.is_uncentred else 0):
        job.centres[p + j] = job.centres[j]
    if weights != NULL:
        job.weights = job.sums + size * job.parts
        for v in range(m):
            own, constant = job.weights + v * job.width, 0
            for c in range(columns.count):
                j = columns.features[c]
                if j == p:
                    constant = weights[v * stride + c]
                else:
                    own[j] = weights[v * stride + c] * Z.inverse_norm(j)
            own[p] = blocks.dot(p, own, job.centres + p) - constant
    try:
        team.run(pass_part, &job, job.parts)
        for part in range(job.parts):
            total += job.totals[part]
            if part:
                own = job.sums + part * size
                by_precision.gradient_step(size, job.sums, -1, own, job.sums)
        for v in range(0 if out == NULL else m):
            own = job.sums + v * job.width
            for c in range(columns.count):
                j = columns.features[c]
                out[v * stride + c] = own[j] if j == p else (
                    (own[j] - job.centres[p + j] * own[p]) * Z.inverse_norm(j)
                )
    finally:
        free_scratch(job.sums)
    return total


cdef int pass_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Pass* job = <Pass*>context
    cdef Py_ssize_t i, v, start, stop, size, m = job.m, p = (<DenseDesign>job.design).p
    cdef const double* roots
    cdef double* weights[MAX_VECTORS]
    cdef double* sums[MAX_VECTORS]
    cdef double* own
    cdef double* target
    cdef double total = 0
    cdef const double* centres = NULL if job.is_uncentred else job.centres
    cdef Slab slab
    open_slab(<DenseDesign>job.design, m, &slab)
    cdef double* numbers = slab.entries + slab.height * slab.stride
    for v in range(m):
        weights[v] = NULL if job.weights == NULL else job.weights + v * job.width
        sums[v] = job.sums + (part * m + v) * job.width
    start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
    while start < stop:
        size = min(slab.height, stop - start)
        roots = (<DenseDesign>job.design).roots + start
        read_slab(<DenseDesign>job.design, centres, start, size, slab.rows)
        if m == 1:
            look_ahead(<DenseDesign>job.design, start + size, &slab)
        if job.weights != NULL:
            if m == 1:
                blocks.row_dots(p, size, slab.rows, weights[0], numbers, slab.ahead)
            else:
                memset(numbers, 0, m * size * sizeof(double))
                blocks.add_dots(p, size, slab.rows, m, weights, numbers, size)
            for v in range(m):
                own, target = numbers + v * size, job.combinations[v] + start
                blocks.standardise(size, own, weights[v][p], roots, 1)
                if job.step == NULL:
                    by_precision.gradient_step(size, target, -1, own, target)
                else:
                    memcpy(target, own, size * sizeof(double))
        if job.step != NULL:
            total += job.step(job.context, start, start + size)
        if job.vectors != NULL:
            for v in range(m):
                own = job.vectors[v] + start
                for i in range(size):
                    numbers[v * size + i] = roots[i] * own[i]
                sums[v][p] += blocks.dot(size, roots, own)
            if m == 1:
                blocks.add_rows(
                    p, size, slab.rows, numbers, sums[0], slab.ahead + size // 2
                )
            else:
                blocks.add_combinations(p, size, slab.rows, m, numbers, size, sums)
        start += size
    job.totals[part] = total
    free_scratch(slab.entries)
    return 0
