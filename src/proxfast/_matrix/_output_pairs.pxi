# ZᵀHZ for several outputs on factors, as a cross-tabulation for each pair of outputs.
#
# Between outputs k and l, H is the diagonal −uₖ·uₗ. A cross-tabulation takes about as
# long whatever the number of levels, where a product for each column does not.

cdef struct OutputPairs:
    Outputs outputs
    GramBlock block
    const double* diagonal
    const double* coupling
    bint is_refused


cdef bint sums_by_pairs(StackedDesign S, GramBlock block) noexcept nogil:
    """Return whether that beats the other ways."""
    if not S.has_factors:
        return False
    cdef double count = block.columns.count, each = S.cost(block.columns, True)
    if sums_by_coupling(S, block):
        each = S.height * (count + block.start) / 2
    cdef double side = min(2 * count / S.outputs, S.features)
    cdef double pair = S.tabulation_cost + 150 * side * side + 2e5
    return pair * S.outputs * (S.outputs + 1) / 2 < (count - block.start) * each


cdef int sum_by_pairs(
    StackedDesign S, Team team, GramBlock block, Curvature curvature
) except -1 nogil:
    """Fill a block, and return whether the inner design would."""
    cdef double* room = <double*>allocate_scratch(16 * S.n)
    cdef OutputPairs job
    job.block, job.diagonal, job.coupling = block, room, room + S.n
    job.block.budget //= team.width()
    job.outputs.design, job.outputs.team, job.outputs.shared = <void*>S, <void*>team, 1
    job.outputs.listed.positions, job.is_refused = NULL, False
    try:
        curvature.write_diagonal(room)
        curvature.write_coupling(room + S.n)
        open_outputs(S, &job.outputs, block.columns, 0)
        team.run(pair_task, &job, S.outputs * (S.outputs + 1) // 2)
    finally:
        free_scratch(job.outputs.listed.positions)
        free_scratch(room)
    return not job.is_refused


cdef int pair_task(void* context, Py_ssize_t task, int worker) except -1 nogil:
    cdef OutputPairs* job = <OutputPairs*>context
    cdef Py_ssize_t k = 0
    while task > k:
        k += 1
        task -= k
    return sum_pair(<StackedDesign>job.outputs.design, job, k, task)


cdef int sum_pair(
    StackedDesign S, OutputPairs* job, Py_ssize_t k, Py_ssize_t other
) except -1 nogil:
    cdef const Outputs* lists = &job.outputs
    cdef Py_ssize_t a, b, row, column, n = S.height, p = S.features
    cdef Py_ssize_t most = 1 + min(
        p,
        lists.starts[k + 1] - lists.starts[k]
        + lists.starts[other + 1] - lists.starts[other],
    )
    cdef double* gram = <double*>allocate_scratch(8 * (most * (most + 4) + n + p + 1))
    cdef double* diagonal = gram + most * most
    # The features that either output has, each one's place among them, and by place
    # its position in the block for each of the two outputs. Any of these may be −1.
    cdef Py_ssize_t* places = <Py_ssize_t*>(diagonal + n)
    cdef Py_ssize_t* rows = places + p + 1
    cdef Py_ssize_t* columns = rows + most
    cdef Columns either = Columns(0, columns + most, <double**>(columns + 2 * most))
    cdef GramBlock block = job.block
    cdef double sign = 1 if k == other else -1
    memset(places, -1, 8 * (p + 1 + 2 * most))
    list_output(lists, k, p, places, &either, rows)
    list_output(lists, other, p, places, &either, columns)
    memcpy(diagonal, (job.diagonal if k == other else job.coupling) + k * n, 8 * n)
    if k != other:
        blocks.standardise(n, diagonal, 0, job.coupling + other * n, 1)
    try:
        if either.count and not S.Z.sum_gram(
            <Team>lists.team,
            GramBlock(either, diagonal, 0, 1, gram, most, block.budget),
        ):
            job.is_refused = True
            return 0
        for a in range(either.count):
            for b in range(either.count if rows[a] >= 0 else 0):
                row, column = rows[a], columns[b]
                if column >= 0 and max(row, column) >= block.start:
                    block.out[row * block.stride + column] = sign * gram[a * most + b]
                    block.out[column * block.stride + row] = sign * gram[a * most + b]
    finally:
        free_scratch(gram)
    return 0


cdef void list_output(
    const Outputs* lists, Py_ssize_t k, Py_ssize_t p, Py_ssize_t* places,
    Columns* either, Py_ssize_t* positions,
) noexcept nogil:
    """Add an output's features, and last its intercept, to those listed so far."""
    cdef Py_ssize_t at, j, stop = lists.starts[k + 1]
    for at in range(lists.starts[k], stop + (lists.intercepts[k] >= 0)):
        j = lists.listed.columns.features[at] if at < stop else p
        if places[j] < 0:
            places[j], either.features[either.count] = either.count, j
            either.loaded[either.count] = NULL
            either.count += 1
        if at < stop and lists.listed.columns.loaded[at] != NULL:
            either.loaded[places[j]] = lists.listed.columns.loaded[at]
        positions[places[j]] = (
            lists.listed.positions[at] if at < stop else lists.intercepts[k]
        )
