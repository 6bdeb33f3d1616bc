# ZᵀHZ for several outputs, where a row's Hessian is −uₖ·uₗ between outputs k and l.
#
# Those entries are then the Gram matrix of the columns uₖ∘z, negated. Those within
# one output come from H's own diagonal, as a difference would lose their digits.

cdef enum:
    COUPLED_ROWS = 256


cdef struct Coupling:
    void* team
    Py_ssize_t parts, n, outputs, count, start
    # By column: the feature's entries, and the output.
    double** columns
    Py_ssize_t* owners
    const double* diagonal
    const double* coupling
    double* sums  # for each part, the block's rows from `start` on, negated


cdef bint sums_by_coupling(StackedDesign S, GramBlock block) noexcept nogil:
    """Return whether that fits the budget, and beats a product for each column."""
    cdef double count = block.columns.count, n = S.height
    cdef double room = 2 * S.n + n * min(count, S.features) + count * (2 * count + 600)
    if 2 * (count - block.start) * S.outputs < count:
        return False  # Weighting all the columns would cost more than a few new rows.
    return 32 * room < block.budget and (
        count * n < S.cost(block.columns, True) + 60.0 * S.n
    )


cdef int sum_coupled(
    StackedDesign S, Team team, GramBlock block, Curvature curvature
) except -1 nogil:
    cdef Py_ssize_t a, b, part, count = block.columns.count, start = block.start
    cdef Py_ssize_t size = (count - start) * count
    cdef Py_ssize_t parts = min(
        tasks_for(team, S.height * (0.5 * size + 8 * count)), team.width(),
        1 + block.budget // (64 * (size + COUPLED_ROWS * count)),
    )
    cdef double* room = <double*>allocate_scratch(
        8 * (2 * S.n + parts * size + 2 * count)
    )
    cdef double* sums = room + 2 * S.n
    cdef double* expanded = NULL
    cdef double* row
    cdef Coupling job = Coupling(
        <void*>team, parts, S.height, S.outputs, count, start,
        <double**>(sums + parts * size), <Py_ssize_t*>(sums + parts * size + count),
        room, room + S.n, sums,
    )
    try:
        curvature.write_diagonal(room)
        curvature.write_coupling(room + S.n)
        find_entries(S, team, block.columns, &job, &expanded)
        team.run(couple_part, &job, parts)
        for part in range(1, parts):
            by_precision.gradient_step(size, sums, -1, sums + part * size, sums)
        for a in range(start, count):
            row = sums + (a - start) * count
            for b in range(a + 1):
                block.out[a * block.stride + b] = -row[b]
                block.out[b * block.stride + a] = -row[b]
    finally:
        free_scratch(room)
        free_scratch(expanded)
    return 0


cdef int find_entries(
    StackedDesign S, Team team, Columns columns, Coupling* job, double** expanded
) except -1 nogil:
    """Set the job's columns. Those not loaded go to scratch, which the caller frees."""
    cdef Merged merged
    cdef Py_ssize_t c, j, count = 0
    S.open_merged(&merged, columns, NULL)
    cdef Columns used = merged.columns
    cdef double** targets = <double**>merged.table
    try:
        if merged.positions[S.features] >= 0:
            used.loaded[used.count - 1] = S.roots
        expanded[0] = <double*>allocate_scratch(
            8 * S.height * (used.count - count_loaded(used))
        )
        for c in range(used.count):
            if used.loaded[c] == NULL:
                targets[count] = used.loaded[c] = expanded[0] + count * S.height
                used.features[count], count = used.features[c], count + 1
        if count:
            S.Z.load(team, Columns(count, used.features, targets))
        for c in range(columns.count):
            j = columns.features[c]
            job.columns[c] = used.loaded[merged.positions[j % S.block]]
            job.owners[c] = j // S.block
    finally:
        free_scratch(merged.positions)
    return 0


cdef int couple_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Coupling* job = <Coupling*>context
    cdef Py_ssize_t c, k, first, stop, row, height, count = job.count
    cdef Py_ssize_t size = (count - job.start) * count, length = COUPLED_ROWS + 8
    cdef double* sums = job.sums + part * size
    cdef double* tile = <double*>allocate_scratch(8 * (count * (length + 2) + size))
    cdef double** columns = <double**>(tile + count * length + size)
    first, stop = share(job.n, 8, part, job.parts)
    memset(sums, 0, size * sizeof(double))
    try:
        for row from first <= row < stop by COUPLED_ROWS:
            (<Team>job.team).poll()
            height = min(COUPLED_ROWS, stop - row)
            for c in range(count):
                columns[c] = tile + c * length
                memcpy(columns[c], job.columns[c] + row, height * sizeof(double))
                blocks.standardise(
                    height, columns[c], 0, job.coupling + job.owners[c] * job.n + row, 1
                )
            add_lower_dots(height, count, columns, NULL, job.start, sums, count)
        for k in range(job.outputs):
            (<Team>job.team).poll()
            write_own_block(job, k, first, stop, columns, tile + count * length, sums)
    finally:
        free_scratch(tile)
    return 0


cdef int write_own_block(
    const Coupling* job, Py_ssize_t k, Py_ssize_t first, Py_ssize_t stop,
    double** columns, double* own, double* sums,
) except -1 nogil:
    """Replace the sums within an output. `columns` has room for a list after it."""
    cdef Py_ssize_t* places = <Py_ssize_t*>(columns + job.count)
    cdef Py_ssize_t a, b, count = 0, start = 0
    for a in range(job.count):
        if job.owners[a] == k:
            columns[count], places[count] = job.columns[a] + first, a
            count, start = count + 1, start + (a < job.start)
    if start == count:
        return 0
    memset(own, 0, (count - start) * count * sizeof(double))
    add_lower_dots(
        stop - first, count, columns, job.diagonal + k * job.n + first, start, own,
        count,
    )
    for a in range(start, count):
        for b in range(a + 1):
            sums[(places[a] - job.start) * job.count + places[b]] = -own[b]
        own += count
    return 0
