# A Gram block of sparse columns, from the pairs of entries that share a row or, where
# that would take longer, from dense tiles of a few rows.

cdef enum:
    PAIRED_ENTRIES = 16384  # that are put in order of their rows at once
    TILE_ROWS = 256


cdef struct Pairing:
    void* design
    void* team
    GramBlock block
    Py_ssize_t parts, height
    # For each part, a lower triangle and then a line of each column's sum.
    double* sums


cdef double pairing_cost(SparseDesign Z, Columns columns) noexcept nogil:
    cdef double entries = Z.entries(columns)
    return 20.0 * (4 * Z.n + entries * (8 + entries / Z.n) + 2.0 * columns.count ** 2)


cdef double tiling_cost(SparseDesign Z, Columns columns) noexcept nogil:
    cdef double count = columns.count
    return 20.0 * Z.entries(columns) + Z.n * (count + 1) * (6 + count / 2)


cdef int sum_sparse_gram(
    SparseDesign Z, Team team, GramBlock block, bint by_tiles
) except -1 nogil:
    cdef Py_ssize_t a, b, part, count = block.columns.count, size = count * (count + 1)
    cdef Py_ssize_t parts = min(tasks_for(team, pairing_cost(Z, block.columns)), 2)
    cdef double* sums = <double*>allocate_scratch(8 * (parts * size + 2 * count))
    cdef Py_ssize_t held = max(PAIRED_ENTRIES, 16 * count)
    cdef Py_ssize_t height = max(Z.n * held // (Z.entries(block.columns) + Z.n), 16)
    cdef Pairing job = Pairing(<void*>Z, <void*>team, block, parts, height, sums)
    cdef double* centres = sums + parts * size
    cdef double* totals = centres + count  # each less half of its centre's part
    cdef double total = 1 if block.diagonal == NULL else blocks.dot(
        Z.n, Z.weights, block.diagonal
    )
    cdef Column column
    try:
        team.run(tile_part if by_tiles else pair_part, &job, parts)
        for part in range(1, parts):
            for a in range(size):
                sums[a] += sums[part * size + a]
        for a in range(count):
            column = Z.stored[block.columns.features[a]]
            centres[a] = column.centre * column.scale
            totals[a] = sums[count * count + a] - centres[a] * total / 2
        for a in range(block.start, count):
            for b in range(a + 1):
                block.out[a * block.stride + b] = block.out[b * block.stride + a] = (
                    sums[a * count + b]
                    - (centres[a] * totals[b] + totals[a] * centres[b])
                )
    finally:
        free_scratch(sums)
    return 0


cdef int tile_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Pairing* job = <Pairing*>context
    return tile_rows(<SparseDesign>job.design, <Team>job.team, job, part)


cdef int tile_rows(
    SparseDesign Z, Team team, const Pairing* job, Py_ssize_t part
) except -1 nogil:
    cdef Py_ssize_t c, e, i, start, stop, size, count = job.block.columns.count
    cdef Py_ssize_t length = TILE_ROWS + 8  # an odd number of cache lines
    cdef const Py_ssize_t* features = job.block.columns.features
    cdef double* sums = job.sums + part * count * (count + 1)
    cdef double* tile = <double*>allocate_scratch(8 * (count + 1) * (length + 2))
    cdef double* weights = tile + count * length
    cdef double** lines = <double**>(weights + length)
    cdef Py_ssize_t* nexts = <Py_ssize_t*>(lines + count)
    cdef Column column
    memset(sums, 0, 8 * count * (count + 1))
    start, stop = share(Z.n, 1, part, job.parts)
    for c in range(count):
        lines[c] = tile + c * length
        nexts[c] = entries_before(Z.stored[features[c]], start)
    try:
        while start < stop:
            team.poll()
            size = min(TILE_ROWS, stop - start)
            memcpy(weights, Z.weights + start, size * sizeof(double))
            if job.block.diagonal != NULL:
                blocks.standardise(size, weights, 0, job.block.diagonal + start, 1)
            memset(tile, 0, count * length * sizeof(double))
            for c in range(count):
                column, e = Z.stored[features[c]], nexts[c]
                while e < column.size and column.rows[e] < start + size:
                    i = column.rows[e] - start
                    if weights[i]:  # An outlier in a row of no weight might overflow.
                        lines[c][i] = column.values[e] * column.scale
                    e += 1
                nexts[c] = e
            add_lower_dots(size, count, lines, weights, 0, sums, count)
            blocks.add_dots(size, count, lines, 1, &weights, sums + count * count, 0)
            start += size
    finally:
        free_scratch(tile)
    return 0


cdef int pair_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Pairing* job = <Pairing*>context
    return pair_rows(<SparseDesign>job.design, <Team>job.team, job, part)


cdef int pair_rows(
    SparseDesign Z, Team team, const Pairing* job, Py_ssize_t part
) except -1 nogil:
    cdef Py_ssize_t c, e, i, start, stop, size, count = job.block.columns.count
    cdef Py_ssize_t room = 0
    cdef const Py_ssize_t* features = job.block.columns.features
    cdef double* sums = job.sums + part * count * (count + 1)
    # By column, its next entry and the first after this stretch. By row, its end.
    cdef Py_ssize_t* nexts = <Py_ssize_t*>allocate_scratch(
        8 * (2 * count + job.height + 1)
    )
    cdef Py_ssize_t* afters = nexts + count
    cdef Py_ssize_t* ends = afters + count
    cdef double* values = NULL
    cdef int* places = NULL
    cdef double weight
    cdef Column column
    memset(sums, 0, 8 * count * (count + 1))
    start, stop = share(Z.n, 1, part, job.parts)
    for c in range(count):
        afters[c] = entries_before(Z.stored[features[c]], start)
    try:
        while start < stop:
            team.poll()
            size = min(job.height, stop - start)
            memset(ends, 0, 8 * (size + 1))
            for c in range(count):
                column, e = Z.stored[features[c]], afters[c]
                nexts[c] = e
                while e < column.size and column.rows[e] < start + size:
                    ends[column.rows[e] - start + 1] += 1
                    e += 1
                afters[c] = e
            for i in range(size):
                ends[i + 1] += ends[i]
            if ends[size] > room:
                free_scratch(values)
                values, room = NULL, 2 * ends[size]
                values = <double*>allocate_scratch(12 * room)
                places = <int*>(values + room)
            for c in range(count):
                column = Z.stored[features[c]]
                for e in range(nexts[c], afters[c]):
                    i = column.rows[e] - start
                    values[ends[i]] = column.values[e] * column.scale
                    places[ends[i]] = c
                    ends[i] += 1
            for i in range(size):
                weight, e = Z.weights[start + i], ends[i - 1] if i else 0
                if weight > 0:  # An outlier in a row of no weight might overflow.
                    if job.block.diagonal != NULL:
                        weight *= job.block.diagonal[start + i]
                    add_pairs(ends[i] - e, places + e, values + e, weight, count, sums)
            start += size
    finally:
        free_scratch(values)
        free_scratch(nexts)
    return 0


cdef inline void add_pairs(
    Py_ssize_t size, const int* places, const double* values, double weight,
    Py_ssize_t count, double* sums,
) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(size):
        scatter_add(a + 1, places, weight * values[a], values, sums + places[a] * count)
        sums[count * count + places[a]] += weight * values[a]
