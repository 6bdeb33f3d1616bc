# A `Pass` over some of the columns of a tall X, a stretch of rows at a time.

cdef enum:
    LEAST_STRETCH = 256  # the shortest stretch of a column that is worth reading
    LONGEST_STRETCH = 512  # so that the vectors of a step stay in the L1 cache
    STRETCH_PARTS = 8
    PART_COST = 40000  # multiply-adds that are worth another thread
    STEP_COST = 30  # for each row and output


cdef struct Stretching:
    Pass stages
    Columns columns
    Py_ssize_t stride  # of the weights


cdef struct Stretch:
    double** columns
    # Those that must be read, with their places in `tile`.
    Columns missing
    double* tile


cdef int open_stretch(
    DenseDesign Z, Columns columns, Py_ssize_t height, Stretch* s
) except -1 nogil:
    cdef Py_ssize_t c, count = columns.count, missing = 0, room = 0
    # An odd number of cache lines, so that the columns do not share cache sets.
    cdef Py_ssize_t length = (height + 7) & ~7 | 8
    if not are_loaded(columns, Z.p):
        room = (count - count_loaded(columns)) * length
    s.tile = <double*>allocate_scratch(8 * (room + 3 * count))
    s.columns = <double**>(s.tile + room)
    s.missing.loaded = s.columns + count
    s.missing.features = <Py_ssize_t*>(s.columns + 2 * count)
    for c in range(count if room else 0):
        if source_of(Z, columns, c) == NULL:
            s.columns[c] = s.missing.loaded[missing] = s.tile + missing * length
            s.missing.features[missing], missing = columns.features[c], missing + 1
    s.missing.count = missing
    return 0


cdef bint stretches_fit(DenseDesign Z, Columns columns) noexcept nogil:
    """Return whether all parts at once can hold a stretch of the columns not loaded."""
    cdef Py_ssize_t rows = min(Z.n, STRETCH_PARTS * LEAST_STRETCH)
    return 8 * rows * (columns.count - count_loaded(columns)) <= Z.budget


cdef inline double* source_of(
    DenseDesign Z, Columns columns, Py_ssize_t c
) noexcept nogil:
    """Return where a column of Z lies whole, or NULL."""
    if columns.features[c] == Z.p:
        return Z.roots
    return NULL if columns.loaded == NULL else columns.loaded[c]


cdef void move_stretch(
    DenseDesign Z, Columns columns, Py_ssize_t start, Py_ssize_t size, Stretch* s
) noexcept nogil:
    cdef Py_ssize_t c
    cdef double* source
    for c in range(columns.count):
        source = source_of(Z, columns, c)
        if source != NULL:
            s.columns[c] = source + start
    if s.missing.count:
        Z.read_standardised(s.missing, start, size)


cdef double run_stretches(
    DenseDesign Z, Team team, Columns columns, Pass stages, const double* weights,
    double* out, Py_ssize_t stride,
) except? -1 nogil:
    """Do as `run_pass`, where there is a step or there are no weights."""
    cdef Py_ssize_t c, v, part, m = stages.m, count = columns.count
    cdef Py_ssize_t step_cost = STEP_COST if weights != NULL else 0
    cdef Py_ssize_t cost = Z.n * ((m + 3) * count // 4 + m * step_cost)
    cdef double total = 0
    cdef const double* own
    # The parts do not depend on the threads, so neither does the rounding.
    stages.parts = min(cost // (2 * PART_COST), Z.n // (2 * LEAST_STRETCH)) * 2
    stages.parts = min(max(stages.parts, 1), STRETCH_PARTS)
    stages.design, stages.weights = <void*>Z, <double*>weights
    stages.width = (count + 7) // 8 * 8
    stages.sums = <double*>allocate_scratch(8 * stages.parts * (m * stages.width + 1))
    stages.totals = stages.sums + stages.parts * m * stages.width
    cdef Stretching job = Stretching(stages, columns, stride)
    try:
        team.run(stretch_part, &job, stages.parts)
        for v in range(m):
            memset(out + v * stride, 0, count * sizeof(double))
        for part in range(stages.parts):
            total += stages.totals[part]
            for v in range(m):
                own = stages.sums + (part * m + v) * stages.width
                for c in range(count):
                    out[v * stride + c] += own[c]
    finally:
        free_scratch(stages.sums)
    return total


cdef int stretch_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Stretching* job = <Stretching*>context
    cdef Pass* stages = &job.stages
    cdef Py_ssize_t v, start, stop, size, m = stages.m, count = job.columns.count
    cdef Py_ssize_t height = max(2 * TILE // (count + 8) & ~31, LEAST_STRETCH)
    if stages.step == NULL:  # The last rows of a combination are still in the cache.
        part = stages.parts - 1 - part
    cdef double* sums = stages.sums + part * m * stages.width
    cdef double* vectors[MAX_VECTORS]
    cdef double total = 0
    cdef Stretch stretch
    start, stop = share((<DenseDesign>stages.design).n, 8, part, stages.parts)
    height = min(height, LONGEST_STRETCH, stop - start)
    open_stretch(<DenseDesign>stages.design, job.columns, height, &stretch)
    memset(sums, 0, m * stages.width * sizeof(double))
    while start < stop:
        size = min(height, stop - start)
        move_stretch(<DenseDesign>stages.design, job.columns, start, size, &stretch)
        if stages.step != NULL:
            for v in range(m):
                vectors[v] = stages.combinations[v] + start
                memset(vectors[v], 0, size * sizeof(double))
            blocks.add_combinations(
                size, count, stretch.columns, m, stages.weights, job.stride, vectors
            )
            total += stages.step(stages.context, start, start + size)
        for v in range(m):
            vectors[v] = stages.vectors[v] + start
        blocks.add_dots(size, count, stretch.columns, m, vectors, sums, stages.width)
        start += size
    stages.totals[part] = total
    free_scratch(stretch.tile)
    return 0
