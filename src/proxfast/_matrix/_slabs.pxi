# Operations on most of the columns of a dense X at once, a *slab* of rows at a time.
#
# They read X in place, once, and where it lies by rows they never transpose it. A slab
# holds X − centre, for the rounded centres. What that rounding leaves, the norms and
# the weights are applied to the vectors instead, which are much smaller.

from libc.math cimport fabs
from libc.string cimport memcpy

from proxfast._native._blas cimport add_gram
from proxfast._native._simd cimport by_precision

cdef enum:
    SLAB = 16384  # entries
    SLAB_ROWS = 512
    SLAB_PARTS = 8
    GRAM_SLAB_ROWS = 256


# What one pass does to each slab. A stage is skipped if its first field is NULL.
cdef struct Pass:
    void* design
    Py_ssize_t parts, m
    double* centres  # and then what each one's rounding left
    bint in_place  # the slab is X itself, and the whole centre is left
    # Combine the columns, with m rows of p weights and their sum over what was left.
    double* weights
    double** combinations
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
        NULL, 0, m, NULL, False, NULL, combinations, NULL, NULL, vectors, NULL, NULL
    )


cdef struct Slab:
    Py_ssize_t height, stride
    double* entries
    double* rows[SLAB_ROWS]


cdef int open_slab(DenseDesign Z, Py_ssize_t extra, Slab* slab) except -1 nogil:
    """Make room for a slab, and after it for `extra` vectors as long as it is high."""
    cdef Py_ssize_t i
    slab.height = min(max(SLAB // Z.p // 8 * 8, 16), SLAB_ROWS)
    slab.stride = (Z.p + 7) // 8 * 8 | 8
    slab.entries = <double*>allocate_scratch(8 * slab.height * (slab.stride + extra))
    for i in range(slab.height):
        slab.rows[i] = slab.entries + i * slab.stride
    return 0


cdef inline double* plain_row(DenseDesign Z, Py_ssize_t i) noexcept nogil:
    return <double*>(<char*>Z.data + Z.source_row(i) * Z.layout.row_stride)


cdef void read_slab(
    DenseDesign Z, const double* centres, Py_ssize_t start, Py_ssize_t size,
    double** rows,
) noexcept nogil:
    cdef Py_ssize_t i, source
    cdef const void* row
    for i in range(size):
        if Z.has_plain_rows:
            row = plain_row(Z, start + i)
        else:
            source = Z.source_row(start + i)
            Z.read_rows(Columns(1, &source, rows + i))
            row = rows[i]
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
    cdef Py_ssize_t c, j, v, part, p = Z.p, m = job.m, size = m * (p + 1)
    cdef double total = 0
    cdef double* own
    job.design = <void*>Z
    job.parts = min(max(Z.n * p // (4 * SLAB), 1), SLAB_PARTS)
    job.centres = <double*>allocate_scratch(8 * (2 * p + (size + 1) * (job.parts + 1)))
    job.sums = job.centres + 2 * p
    job.totals = job.sums + size * job.parts
    memset(job.sums, 0, 8 * (size + 1) * (job.parts + 1))
    write_centres(Z, job.centres)
    job.in_place = Z.has_plain_rows and has_light_centres(Z)
    for j in range(p if job.in_place else 0):
        job.centres[p + j] = job.centres[j]
    if weights != NULL:
        job.weights = job.totals + job.parts
        for v in range(m):
            own = job.weights + v * (p + 1)
            for c in range(columns.count):
                j = columns.features[c]
                own[j] = weights[v * stride + c] * Z.inverse_norm(j)
            own[p] = blocks.dot(p, own, job.centres + p)
    try:
        team.run(pass_part, &job, job.parts)
        for part in range(job.parts):
            total += job.totals[part]
            if part:
                own = job.sums + part * size
                by_precision.gradient_step(size, job.sums, -1, own, job.sums)
        for v in range(0 if out == NULL else m):
            own = job.sums + v * (p + 1)
            for c in range(columns.count):
                j = columns.features[c]
                out[v * stride + c] = own[j] - job.centres[p + j] * own[p]
                out[v * stride + c] *= Z.inverse_norm(j)
    finally:
        free_scratch(job.centres)
    return total


cdef int pass_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Pass* job = <Pass*>context
    cdef Py_ssize_t i, v, start, stop, size, m = job.m, p = (<DenseDesign>job.design).p
    cdef const double* roots
    cdef double* weights[MAX_VECTORS]
    cdef double* sums[MAX_VECTORS]
    cdef double* own
    cdef Slab slab
    open_slab(<DenseDesign>job.design, m, &slab)
    cdef double* numbers = slab.entries + slab.height * slab.stride
    for v in range(m):
        weights[v] = NULL if job.weights == NULL else job.weights + v * (p + 1)
        sums[v] = job.sums + (part * m + v) * (p + 1)
    start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
    while start < stop:
        size = min(slab.height, stop - start)
        roots = (<DenseDesign>job.design).roots + start
        if job.in_place:
            for i in range(size):
                slab.rows[i] = plain_row(<DenseDesign>job.design, start + i)
        else:
            read_slab(<DenseDesign>job.design, job.centres, start, size, slab.rows)
        if job.weights != NULL:
            memset(numbers, 0, m * size * sizeof(double))
            blocks.add_dots(p, size, slab.rows, m, weights, numbers, size)
            for v in range(m):
                own = numbers + v * size
                blocks.standardise(size, own, weights[v][p], roots, 1)
                by_precision.gradient_step(
                    size, job.combinations[v] + start, -1, own,
                    job.combinations[v] + start,
                )
        if job.step != NULL:
            job.totals[part] += job.step(job.context, start, start + size)
        if job.vectors != NULL:
            for v in range(m):
                own = job.vectors[v] + start
                for i in range(size):
                    numbers[v * size + i] = roots[i] * own[i]
                sums[v][p] += blocks.dot(size, roots, own)
            if m == 1:
                blocks.add_combination(p, size, slab.rows, numbers, sums[0])
            else:
                blocks.add_combinations(p, size, slab.rows, m, numbers, size, sums)
        start += size
    free_scratch(slab.entries)
    return 0


cdef int measure_by_rows(DenseDesign Z, Team team) except -1 nogil:
    """Record the columns' statistics, from the sums of X − shift and of its squares."""
    cdef Py_ssize_t j, part, p = Z.p
    cdef double mean, square
    cdef double* column = NULL
    cdef double* sums = <double*>allocate_scratch(16 * p * SLAB_PARTS)
    cdef Job job = Job(<void*>Z, SLAB_PARTS, Z.every_column, 0, NULL, sums, 2 * p)
    try:
        Z.read_shifts(Z.every_column)
        team.run(moments_part, &job, job.parts)
        for part in range(1, job.parts):
            by_precision.gradient_step(2 * p, sums, -1, sums + 2 * p * part, sums)
        for j in range(p):
            mean, square = sums[j], sums[p + j]
            if has_accurate_variance(mean, square):
                Z.record(j, Z.shift[j], mean, sqrt(square - mean * mean))
                continue
            team.poll()
            if column == NULL:
                column = <double*>allocate_scratch(8 * Z.n)
            Z.read(Columns(1, &j, &column), 0, Z.n)
            Z.measure(j, Z.shift[j], column)
    finally:
        free_scratch(sums)
        free_scratch(column)
    return 0


cdef int moments_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, start, stop, size, p = job.columns.count
    cdef const double* shift = (<DenseDesign>job.design).shift
    cdef const double* weights = (<DenseDesign>job.design).weights
    cdef double* sums = job.numbers + part * job.stride
    cdef Slab slab
    # Each slab is summed apart, in rows after its own, to keep the chains short.
    open_slab(<DenseDesign>job.design, p // 8 + 1, &slab)
    cdef double* own = slab.entries + slab.height * slab.stride
    memset(sums, 0, 16 * p)
    start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
    while start < stop:
        size = min(slab.height, stop - start)
        read_slab(<DenseDesign>job.design, shift, start, size, slab.rows)
        memset(own, 0, 16 * p)
        blocks.add_combination(p, size, slab.rows, weights + start, own)
        for i in range(size):
            blocks.standardise(p, slab.rows[i], 0, slab.rows[i], 1)
        blocks.add_combination(p, size, slab.rows, weights + start, own + p)
        by_precision.gradient_step(2 * p, sums, -1, own, sums)
        start += size
    free_scratch(slab.entries)
    return 0


cdef struct GramJob:
    void* design
    void* team
    Py_ssize_t parts, thinning
    Columns columns
    const double* scales  # of the rows: √H
    double* centres
    double* sums


cdef int gram_by_slabs(
    DenseDesign Z, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
    double* out, Py_ssize_t stride, Py_ssize_t parts,
) except -1 nogil:
    """Do `gram_block` for a diagonal curvature, by one syrk for each slab."""
    cdef Py_ssize_t i, j, part, count = columns.count, size = count * count
    cdef double* scales = <double*>allocate_scratch(8 * (Z.n + 2 * Z.p + parts * size))
    cdef GramJob job = GramJob(
        <void*>Z, <void*>team, parts, 1, columns, scales, scales + Z.n,
        scales + Z.n + 2 * Z.p,
    )
    cdef double total
    try:
        for i in range(Z.n):
            scales[i] = 1
        if curvature is not None:
            curvature.apply(scales)
            for i in range(Z.n):
                scales[i] = sqrt(scales[i])
        write_centres(Z, job.centres)
        if curvature is not None and parts % 2 == 0:
            job.thinning = max(curvature.thinning, 1)
        team.run(gram_part, &job, parts)
        if job.thinning > 1 and not halves_agree(&job):
            job.thinning = 1
            team.run(gram_part, &job, parts)
        for i in range(start, count):
            for j in range(i + 1):
                total = 0
                for part in range(parts):
                    total += job.sums[part * size + i * count + j]
                out[i * stride + j] = out[j * stride + i] = total * job.thinning
    finally:
        free_scratch(scales)
    return 0


cdef bint halves_agree(const GramJob* job) noexcept nogil:
    """Return whether a sample saw enough of every column, as of a rare level."""
    cdef Py_ssize_t c, part, count = job.columns.count
    cdef double[2] halves
    for c in range(count):
        halves[0] = halves[1] = 0
        for part in range(job.parts):
            halves[part % 2] += job.sums[(part * count + c) * count + c]
        if not min(halves[0], halves[1]) > 0.7 * max(halves[0], halves[1]):
            return False
    return True


cdef int gram_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t start, stop, size, count = job.columns.count
    cdef Py_ssize_t p = (<DenseDesign>job.design).p
    cdef bint by_rows = (<DenseDesign>job.design).goes_by_rows(job.columns)
    cdef Py_ssize_t stride = ((count if by_rows else GRAM_SLAB_ROWS) + 7) // 8 * 8 | 8
    cdef Py_ssize_t entries = stride * (GRAM_SLAB_ROWS if by_rows else count)
    cdef double* slab = <double*>allocate_scratch(8 * (entries + p + 1 + 2 * count))
    cdef double* total = job.sums + part * count * count
    memset(total, 0, 8 * count * count)
    start, stop = part * job.thinning * GRAM_SLAB_ROWS, (<DenseDesign>job.design).n
    try:
        while start < stop:
            (<Team>job.team).poll()
            size = min(GRAM_SLAB_ROWS, stop - start)
            if by_rows:
                gather_rows(
                    <DenseDesign>job.design, job, start, size, slab, stride,
                    slab + entries,
                )
            else:
                gather_columns(<DenseDesign>job.design, job, start, size, slab, stride)
            add_gram(by_rows, count, size, slab, stride, total)
            start += job.parts * job.thinning * GRAM_SLAB_ROWS
    finally:
        free_scratch(slab)
    return 0


cdef void gather_rows(
    DenseDesign Z, GramJob* job, Py_ssize_t start, Py_ssize_t size, double* slab,
    Py_ssize_t stride, double* row,
) noexcept nogil:
    """Write some rows of √H·Z. `row` has room for one of X, and two of the slab."""
    cdef Py_ssize_t i, c, j, count = job.columns.count
    cdef const Py_ssize_t* features = job.columns.features
    cdef double* left = row + Z.p + 1
    cdef double* inverse_norms = left + count
    cdef double scale
    for c in range(count):
        j = features[c]
        left[c] = job.centres[Z.p + j] if j < Z.p else 0
        inverse_norms[c] = Z.inverse_norm(j) if j < Z.p else 1
    row[Z.p] = 1
    for i in range(start, start + size):
        read_slab(Z, job.centres, i, 1, &row)
        for c in range(count):
            slab[c] = row[features[c]] - left[c]
        scale = Z.roots[i] * job.scales[i]
        blocks.standardise(count, slab, 0, inverse_norms, scale)
        slab += stride


cdef void gather_columns(
    DenseDesign Z, GramJob* job, Py_ssize_t start, Py_ssize_t size, double* slab,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(job.columns.count):
        if job.columns.features[c] == Z.p:
            memcpy(slab, Z.roots + start, 8 * size)
        elif job.columns.loaded[c] != NULL:
            memcpy(slab, job.columns.loaded[c] + start, 8 * size)
        else:
            Z.read_standardised(
                Columns(1, job.columns.features + c, &slab), start, size
            )
        blocks.standardise(size, slab, 0, job.scales + start, 1)
        slab += stride
