# Sums over all the rows of a dense X: its columns' statistics, and Gram blocks.

cdef enum:
    GRAM_ROWS = 256
    MOMENT_ROWS = 8


cdef int measure_by_rows(DenseDesign Z, Team team) except -1 nogil:
    """Record the columns' statistics, from the sums of X − shift and of its squares."""
    cdef Py_ssize_t j, part, p = Z.p
    cdef double mean, square, shift
    cdef double* column = NULL
    # For each part, the two sums and the largest |X − shift|.
    cdef double* sums = <double*>allocate_scratch(24 * p * SLAB_PARTS)
    cdef Job job = Job(<void*>Z, SLAB_PARTS, Z.every_column, 0, NULL, sums, 3 * p)
    try:
        Z.read_shifts(Z.every_column)
        team.run(sum_slabs if Z.has_slabs else sum_stretches, &job, job.parts)
        for part in range(1, job.parts):
            by_precision.gradient_step(2 * p, sums, -1, sums + 3 * p * part, sums)
            for j in range(2 * p, 3 * p):
                sums[j] = max(sums[j], sums[3 * p * part + j])
        for j in range(p):
            mean, square, shift = sums[j], sums[p + j], Z.shift[j]
            if has_accurate_variance(mean, square):
                Z.record(j, shift, mean, sqrt(square - mean * mean))
            else:
                team.poll()
                if column == NULL:
                    column = <double*>allocate_scratch(8 * Z.n)
                Z.read(Columns(1, &j, &column), 0, Z.n)
                Z.measure(j, shift, column)
            if Z.extent != NULL:
                record_extent(Z, j, shift, sums[2 * p + j])
    finally:
        free_scratch(sums)
        free_scratch(column)
    return 0


cdef int sum_slabs(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, first, start, stop, size, p = job.columns.count
    cdef const double* shift = (<DenseDesign>job.design).shift
    cdef const double* weights = (<DenseDesign>job.design).weights
    cdef double* sums = job.numbers + part * job.stride
    cdef Py_ssize_t[MOMENT_ROWS] sources
    cdef double* rows[MOMENT_ROWS]
    cdef Py_ssize_t ahead = fetch_distance(<DenseDesign>job.design)
    # Each run of GRAM_ROWS rows is summed apart, to keep the chains short.
    cdef double* own = <double*>allocate_scratch(8 * p * (3 + MOMENT_ROWS))
    memset(sums, 0, 16 * p)
    memset(own + 2 * p, 0, 8 * p)
    start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
    while start < stop:
        memset(own, 0, 16 * p)
        for first from start <= first < min(start + GRAM_ROWS, stop) by MOMENT_ROWS:
            size = min(MOMENT_ROWS, stop - first)
            if (<DenseDesign>job.design).has_plain_rows:
                for i in range(size):
                    rows[i] = plain_row(<DenseDesign>job.design, first + i)
            else:
                for i in range(size):
                    rows[i] = own + (3 + i) * p
                    sources[i] = (<DenseDesign>job.design).source_row(first + i)
                (<DenseDesign>job.design).read_rows(
                    Columns(size, &sources[0], &rows[0])
                )
            blocks.add_moments(p, size, rows, weights + first, shift, own, ahead)
        by_precision.gradient_step(2 * p, sums, -1, own, sums)
        start += GRAM_ROWS
    memcpy(sums + 2 * p, own + 2 * p, 8 * p)
    free_scratch(own)
    return 0


cdef int sum_stretches(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t c, first, start, stop, size, p = job.columns.count
    cdef Py_ssize_t height = 4 * GRAM_ROWS, width = min(p, NARROWEST_SLAB)
    cdef const double* weights = (<DenseDesign>job.design).weights
    cdef double* sums = job.numbers + part * job.stride
    cdef double* tile = <double*>allocate_scratch(8 * width * (height + 8))
    cdef double* columns[NARROWEST_SLAB]
    cdef double* largest
    cdef double square
    cdef Columns group
    for c in range(width):
        columns[c] = tile + c * (height + 8)
    memset(sums, 0, 24 * p)
    for first from 0 <= first < p by width:
        group = part_of(job.columns, first, first + width)
        group.loaded = columns
        start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
        while start < stop:
            size = min(height, stop - start)
            (<DenseDesign>job.design).read(group, start, size)
            for c in range(group.count):
                sums[first + c] += blocks.mean_and_square(
                    size, columns[c], weights + start, &square
                )
                sums[p + first + c] += square
                if (<DenseDesign>job.design).extent != NULL:
                    largest = sums + 2 * p + first + c
                    largest[0] = max(
                        largest[0], blocks.largest_magnitude(size, columns[c])
                    )
            start += size
    free_scratch(tile)
    return 0


cdef struct GramJob:
    void* design
    void* team
    Py_ssize_t parts, thinning
    Py_ssize_t first  # of the block's rows that `sums` has, for each part
    Columns columns
    const double* diagonal
    double* centres
    double* sums


cdef int sum_gram_over_rows(DenseDesign Z, Team team, GramBlock block) except -1 nogil:
    """Fill a block, with each thread's rows summed apart."""
    cdef Py_ssize_t i, j, part, count = block.columns.count, stride = block.stride
    cdef bint by_slabs = Z.goes_by_rows(block.columns) and 4 * block.start < 3 * count
    cdef Py_ssize_t first = 0 if by_slabs else block.start
    cdef Py_ssize_t size = (count - first) * count
    cdef Py_ssize_t parts = min(
        tasks_for(team, 0.5 * Z.n * (size + 30 * count)), team.width(),
        block.budget // (32 * size + 1),
    )
    parts = max(parts, 1)
    if block.thinning > 1 and first == 0:
        parts += parts % 2
    else:
        block.thinning = 1
    cdef double* sums = <double*>allocate_scratch(8 * (parts * size + 2 * Z.p))
    cdef GramJob job = GramJob(
        <void*>Z, <void*>team, parts, block.thinning, first, block.columns,
        block.diagonal, sums + parts * size, sums,
    )
    cdef double* row
    try:
        if by_slabs:
            write_centres(Z, job.centres)
        team.run(gram_of_slabs if by_slabs else gram_of_stretches, &job, parts)
        if job.thinning > 1 and not halves_agree(&job):
            job.thinning = 1
            team.run(gram_of_slabs if by_slabs else gram_of_stretches, &job, parts)
        for i in range(block.start, count):
            row = sums + (i - first) * count
            for part in range(1, parts):
                by_precision.gradient_step(i + 1, row, -1, row + part * size, row)
            by_precision.scale(i + 1, job.thinning, row, block.out + i * stride)
        for first from block.start <= first < count by 16:
            for j in range(min(first + 16, count)):
                for i in range(max(first, j + 1), min(first + 16, count)):
                    block.out[j * stride + i] = block.out[i * stride + j]
    finally:
        free_scratch(sums)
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


cdef int gram_of_stretches(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t start, stop, size, count = job.columns.count
    cdef double* total = job.sums + part * (count - job.first) * count
    cdef const double* scales
    cdef Stretch stretch
    memset(total, 0, 8 * (count - job.first) * count)
    start, stop = share((<DenseDesign>job.design).n, 8, part, job.parts)
    cdef Py_ssize_t height = GRAM_ROWS * (2 if job.thinning == 1 else 1)
    height = min(height, stop - start)
    if job.thinning > 1:  # Each part samples all of X, as the rows may be sorted.
        start, stop = part * job.thinning * height, (<DenseDesign>job.design).n
    open_stretch(<DenseDesign>job.design, job.columns, height, &stretch)
    try:
        while start < stop:
            (<Team>job.team).poll()
            size = min(height, stop - start)
            move_stretch(<DenseDesign>job.design, job.columns, start, size, &stretch)
            scales = job.diagonal
            if scales != NULL:
                scales += start
            add_lower_dots(
                size, count, stretch.columns, scales, job.first, total, count
            )
            start += height * (job.parts * job.thinning if job.thinning > 1 else 1)
    finally:
        free_scratch(stretch.tile)
    return 0


cdef int gram_of_slabs(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t start, stop, size, count = job.columns.count
    cdef Py_ssize_t p = (<DenseDesign>job.design).p, stride = (count + 7) // 8 * 8 | 8
    cdef Py_ssize_t entries = stride * GRAM_ROWS
    cdef double* slab = <double*>allocate_scratch(8 * (entries + p + 1 + 2 * count))
    cdef double* total = job.sums + part * count * count
    memset(total, 0, 8 * count * count)
    start, stop = part * job.thinning * GRAM_ROWS, (<DenseDesign>job.design).n
    try:
        while start < stop:
            (<Team>job.team).poll()
            size = min(GRAM_ROWS, stop - start)
            gather_rows(
                <DenseDesign>job.design, job, start, size, slab, stride, slab + entries
            )
            add_gram_of_rows(count, size, slab, stride, total)
            start += job.parts * job.thinning * GRAM_ROWS
    finally:
        free_scratch(slab)
    return 0


cdef void gather_rows(
    DenseDesign Z, GramJob* job, Py_ssize_t start, Py_ssize_t size, double* slab,
    Py_ssize_t stride, double* row,
) noexcept nogil:
    """Write some rows of √D·Z. `row` has room for one of X, and two of the slab."""
    cdef Py_ssize_t i, c, j, count = job.columns.count
    cdef const Py_ssize_t* features = job.columns.features
    cdef double* left = row + Z.p + 1
    cdef double* inverse_norms = left + count
    cdef double scale
    cdef bint is_in_order = True
    for c in range(count):
        j = features[c]
        is_in_order &= j == c
        left[c] = job.centres[Z.p + j] if j < Z.p else 0
        inverse_norms[c] = Z.inverse_norm(j) if j < Z.p else 1
    row[Z.p] = 1
    for i in range(start, start + size):
        fetch_rows(Z, i + 8, 1)
        read_slab(Z, job.centres, i, 1, &row)
        if is_in_order:
            by_precision.gradient_step(count, row, 1, left, slab)
        for c in range(0 if is_in_order else count):
            slab[c] = row[features[c]] - left[c]
        scale = Z.roots[i] * (1 if job.diagonal == NULL else sqrt(job.diagonal[i]))
        blocks.standardise(count, slab, 0, inverse_norms, scale)
        slab += stride
