# Products with sparse columns.
#
# A tall matrix is cut into *bands* of rows. A thread takes a band through all the
# stages of a product, while its share of the vectors is in the cache. Where that would
# leave too few entries of a column in a band, threads split the columns instead.
#
# Several vectors are interleaved, so that one instruction serves them all. A *buffer*
# holds `width` numbers for each of a band's rows, and then for a row of totals.

cdef enum:
    BAND_ROWS = 2048  # at the least
    BAND_ENTRIES = 96  # of a column, that repay finding it
    BAND_PARTS = 8
    STEP_ROWS = 512  # of a sweep's step at once
    FETCH_AHEAD = 2  # columns
    FETCHED_ENTRIES = 256  # after which the processor sees the pattern


cdef struct Band:
    Py_ssize_t start, stop
    const Column* columns
    # Where it begins and ends in each column, or NULL if it has all the rows.
    const int* firsts
    const int* lasts


# The stages are: combine the columns, take a sweep's step, and correlate.
cdef struct Product:
    void* design
    Columns columns
    Py_ssize_t m, width, stride
    const double* weights  # or NULL, not to combine
    double** combinations
    Sweep* plan  # or NULL, to add to the combinations and take no step
    double** vectors  # or NULL, not to correlate
    double* out
    Py_ssize_t parts, bands
    double* room


cdef int cut_into_bands(SparseDesign Z) except -1 nogil:
    """Find where each band begins in each column."""
    cdef Py_ssize_t j, k, entries = Z.starts[Z.p]
    # Working sets favour the long columns, so the mean one may have few entries.
    Z.n_bands = min(Z.n // BAND_ROWS, entries // (16 * Z.p)) // 2 * 2 or 1
    if Z.n_bands == 1:
        return 0
    Z.cuts = <int*>Z.grow(Z.cuts, (Z.p + 1) * (Z.n_bands + 1) * sizeof(int))
    for j in range(Z.p + 1):
        for k in range(Z.n_bands + 1):
            Z.cuts[k * (Z.p + 1) + j] = entries_before(Z.stored[j], row_of_cut(Z, k))
    return 0


cdef inline Py_ssize_t row_of_cut(SparseDesign Z, Py_ssize_t k) noexcept nogil:
    return Z.n if k == Z.n_bands else Z.n * k // Z.n_bands // 8 * 8


cdef inline Band band_of(
    SparseDesign Z, Py_ssize_t index, Py_ssize_t bands
) noexcept nogil:
    """Return one of so many bands, each of which joins some of the design's."""
    cdef Py_ssize_t first, last
    first, last = share(Z.n_bands, 1, index, bands)
    cdef Band band = Band(0, Z.n, Z.stored, NULL, NULL)
    if bands > 1:
        band.start, band.firsts = row_of_cut(Z, first), Z.cuts + first * (Z.p + 1)
        band.stop, band.lasts = row_of_cut(Z, last), Z.cuts + last * (Z.p + 1)
    return band


cdef inline Column column_in(const Band* band, Py_ssize_t j) noexcept nogil:
    cdef Column column = band.columns[j]
    if band.firsts != NULL:
        column.size = band.lasts[j] - band.firsts[j]
        column.rows += band.firsts[j]
        column.values += band.firsts[j]
    return column


cdef inline Column next_column(
    const Band* band, const Columns* columns, Py_ssize_t c
) noexcept nogil:
    """Return a listed column, and ask early for a later one, which may lie anywhere.

    GCC would drop a function that only asked.
    """
    cdef Column ahead
    cdef Py_ssize_t entry
    if c + 2 * FETCH_AHEAD < columns.count:
        prefetch(band.columns + columns.features[c + 2 * FETCH_AHEAD])
        ahead = column_in(band, columns.features[c + FETCH_AHEAD])
        for entry from 0 <= entry < min(ahead.size + 8, FETCHED_ENTRIES) by 16:
            prefetch(ahead.rows + entry)
            prefetch(ahead.values + entry)
            prefetch(ahead.values + entry + 8)
    return column_in(band, columns.features[c])


cdef Py_ssize_t count_bands(SparseDesign Z, Columns columns) noexcept nogil:
    """Return into how many bands to cut these columns."""
    cdef Py_ssize_t most = Z.entries(columns) // (BAND_ENTRIES * columns.count + 1)
    return min(most if columns.count else Z.n, Z.n_bands) // 2 * 2 or 1


cdef inline Product new_product(
    Columns columns, Py_ssize_t m, Py_ssize_t stride
) noexcept nogil:
    """Return a product that has no stages yet."""
    cdef Product job
    memset(&job, 0, sizeof(job))
    job.columns, job.m, job.stride = columns, m, stride
    return job


cdef double multiply(SparseDesign Z, Team team, Product job) except? -1 nogil:
    """Do a product's stages, and return the sum of its step."""
    cdef Py_ssize_t entries = Z.entries(job.columns)
    cdef double cost = Z.cost(job.columns, False) * (1 + job.m // 4)
    # Interleaving saves reading the columns for each vector, but transposes those.
    cdef Py_ssize_t reads = entries + 8 * job.columns.count
    job.width = INTERLEAVE if (job.m - 2) * reads > 4 * Z.n else 1
    job.design = <void*>Z
    job.bands = count_bands(Z, job.columns)
    if job.bands == 1 and job.plan == NULL:
        job.parts = tasks_for(team, cost)
        return split_columns(Z, team, job)
    # The parts do not depend on the threads, so neither does the rounding.
    job.parts = min(job.bands, BAND_PARTS)
    cdef Py_ssize_t part, v, size = job.m * job.columns.count + 1
    cdef double total = 0
    job.room = <double*>allocate_scratch(8 * job.parts * size)
    try:
        team.run(band_part, &job, job.parts)
        for part in range(1, job.parts):
            by_precision.gradient_step(
                size, job.room, -1, job.room + part * size, job.room
            )
        for v in range(job.m if job.vectors != NULL else 0):
            memcpy(
                job.out + v * job.stride, job.room + v * job.columns.count,
                job.columns.count * sizeof(double),
            )
        total = job.room[size - 1]
    finally:
        free_scratch(job.room)
    return total


cdef int band_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Product* job = <Product*>context
    return multiply_bands(<SparseDesign>job.design, job, part)


cdef int multiply_bands(
    SparseDesign Z, const Product* job, Py_ssize_t part
) except -1 nogil:
    """Write a part's correlations, and then the sum of its steps, to its room."""
    cdef Py_ssize_t index, first, last, v, m, row, count = job.columns.count
    cdef Py_ssize_t height = (Z.n_bands // job.bands + 1) * (Z.n // Z.n_bands + 9)
    cdef double* sums = job.room + part * (job.m * count + 1)
    cdef double* buffer = <double*>allocate_scratch(8 * job.width * height)
    cdef Band band
    memset(sums, 0, (job.m * count + 1) * sizeof(double))
    first, last = share(job.bands, 1, part, job.parts)
    for index in range(first, last):
        band = band_of(Z, index, job.bands)
        for v from 0 <= v < (job.m if job.weights != NULL else 0) by job.width:
            m = min(job.width, job.m - v)
            scatter(job, band, m, job.weights + v * job.stride, buffer)
            add_combinations(Z, job, band, m, buffer, job.combinations + v)
        if job.plan != NULL:
            for row from band.start <= row < band.stop by STEP_ROWS:
                sums[job.m * count] += job.plan.step(
                    job.plan.context, row, min(row + STEP_ROWS, band.stop)
                )
        for v from 0 <= v < (job.m if job.vectors != NULL else 0) by job.width:
            m = min(job.width, job.m - v)
            weigh_vectors(Z, job.width, band, m, job.vectors + v, buffer)
            gather(job, band, m, buffer, sums + v * count, count)
    free_scratch(buffer)
    return 0


cdef int split_columns(SparseDesign Z, Team team, Product job) except -1 nogil:
    """Combine or correlate, a buffer's worth of vectors at a time."""
    cdef Py_ssize_t part, v, first, total = job.m, size = job.width * (Z.n + 1)
    cdef Band whole = band_of(Z, 0, 1)
    cdef bint combines = job.weights != NULL
    if combines:  # Each part has a buffer of its own.
        job.parts = min(job.parts, team.width(), 4)
    job.room = <double*>allocate_scratch(8 * size * (job.parts if combines else 1))
    try:
        for first from 0 <= first < total by job.width:
            job.m = min(job.width, total - first)
            if combines:
                team.run(scatter_part, &job, job.parts)
                for part in range(1, job.parts):
                    by_precision.gradient_step(
                        size, job.room, -1, job.room + part * size, job.room
                    )
                add_combinations(
                    Z, &job, whole, job.m, job.room, job.combinations + first
                )
                job.weights += job.width * job.stride
            else:
                weigh_vectors(Z, job.width, whole, job.m, job.vectors + first, job.room)
                for v in range(job.m):
                    memset(job.out + v * job.stride, 0, 8 * job.columns.count)
                team.run(gather_part, &job, job.parts)
                job.out += job.width * job.stride
    finally:
        free_scratch(job.room)
    return 0


cdef int scatter_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Product job = (<Product*>context)[0]
    cdef Band whole = band_of(<SparseDesign>job.design, 0, 1)
    cdef Py_ssize_t start, stop
    start, stop = share(job.columns.count, 1, part, job.parts)
    job.columns = part_of(job.columns, start, stop)
    scatter(
        &job, whole, job.m, job.weights + start,
        job.room + part * job.width * (whole.stop + 1),
    )
    return 0


cdef int gather_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Product job = (<Product*>context)[0]
    cdef Band whole = band_of(<SparseDesign>job.design, 0, 1)
    cdef Py_ssize_t start, stop
    start, stop = share(job.columns.count, 1, part, job.parts)
    job.columns = part_of(job.columns, start, stop)
    gather(&job, whole, job.m, job.room, job.out + start, job.stride)
    return 0


cdef void scatter(
    const Product* job, Band band, Py_ssize_t m, const double* weights, double* buffer
) noexcept nogil:
    """Write Σ weights·columns, unweighted and uncentred. The totals are its centres."""
    cdef Py_ssize_t c, v, width = job.width, size = width * (band.stop - band.start)
    cdef double* by_row = buffer - width * band.start
    cdef double[INTERLEAVE] own, centres
    cdef double weight, centre = 0
    cdef bint is_used
    cdef Columns columns = job.columns
    cdef Column column
    memset(own, 0, sizeof(own))
    memset(centres, 0, sizeof(centres))
    memset(buffer, 0, size * sizeof(double))
    for c in range(columns.count if width == 1 else 0):
        if weights[c] != 0:
            column = next_column(&band, &columns, c)
            weight = weights[c] * column.scale
            centre += weight * column.centre
            scatter_add(column.size, column.rows, weight, column.values, by_row)
    centres[0] = centre
    for c in range(columns.count if width > 1 else 0):
        is_used = False
        for v in range(m):
            own[v] = weights[v * job.stride + c]
            is_used |= own[v] != 0
        if is_used:
            column = next_column(&band, &columns, c)
            for v in range(INTERLEAVE):
                own[v] *= column.scale
                centres[v] += own[v] * column.centre
            blocks.sparse_updates(column.size, column.rows, column.values, own, by_row)
    memcpy(buffer + size, centres, width * sizeof(double))


cdef void add_combinations(
    SparseDesign Z, const Product* job, Band band, Py_ssize_t m, const double* buffer,
    double** combinations,
) noexcept nogil:
    """Centre and weigh what `scatter` wrote, and add it or, in a sweep, write it."""
    cdef Py_ssize_t v, first, size, height = band.stop - band.start
    cdef const double* centres = buffer + job.width * height
    cdef double* out
    for first from 0 <= first < height by 256:
        size = min(256, height - first)
        for v in range(m):
            out = combinations[v] + band.start + first
            if job.plan != NULL:
                memset(out, 0, size * sizeof(double))
            blocks.add_centred(
                size, buffer + first * job.width + v, job.width, centres[v],
                Z.roots + band.start + first, out,
            )


cdef void weigh_vectors(
    SparseDesign Z, Py_ssize_t width, Band band, Py_ssize_t m, double** vectors,
    double* buffer,
) noexcept nogil:
    """Write √w·vector, and its totals."""
    cdef Py_ssize_t i, v, height = band.stop - band.start
    cdef const double* roots = Z.roots + band.start
    cdef double* own[INTERLEAVE]
    for v in range(width):
        own[v] = vectors[min(v, m - 1)] + band.start
    for v in range(m):
        buffer[width * height + v] = blocks.dot(height, roots, own[v])
    for i in range(height if width == 1 else 0):
        buffer[i] = roots[i] * own[0][i]
    if width > 1:
        blocks.interleave(0, height, own, roots, buffer)


cdef void gather(
    const Product* job, Band band, Py_ssize_t m, const double* buffer, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    """Add the correlations with what `weigh_vectors` wrote."""
    cdef const double* by_row = buffer - job.width * band.start
    cdef const double* totals = by_row + job.width * band.stop
    cdef double[INTERLEAVE] dots
    cdef Py_ssize_t c, v
    cdef Columns columns = job.columns
    cdef Column column
    for c in range(columns.count if job.width == 1 else 0):
        column = next_column(&band, &columns, c)
        dots[0] = gathered_dot(column.size, column.rows, column.values, by_row)
        out[c] += (dots[0] - column.centre * totals[0]) * column.scale
    for c in range(columns.count if job.width > 1 else 0):
        column = next_column(&band, &columns, c)
        blocks.sparse_dots(column.size, column.rows, column.values, by_row, dots)
        for v in range(m):
            out[v * stride + c] += (dots[v] - column.centre * totals[v]) * column.scale
