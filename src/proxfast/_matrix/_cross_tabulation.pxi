# The Gram block of some levels, from sums over each pair of bundles.
#
# Sums go by *cell*: a combination with any level that was asked for, or a bundle's one
# cell for the rest. Two cells of a bundle share no row, so the first bundle, which is
# the largest, needs no line of the table.


cdef struct Crossing:
    void* design
    Py_ssize_t parts
    const double* diagonal
    int* cell_of  # by combination
    # Each cell's levels, as positions in the selection, from firsts[cell] on.
    int* levels
    int* firsts
    Py_ssize_t cells, unlined
    Py_ssize_t last_bundle  # where its cells begin
    # For each part, `size` sums: by cell, and then a line for each lined cell.
    Py_ssize_t size
    double* sums


cdef int cross_tabulate(
    FactorDesign Z, Team team, const Selection* s, GramBlock block
) except -1 nogil:
    """Fill the selected levels' entries of a block, and overwrite their other ones."""
    cdef Py_ssize_t c, part, size = Z.crossed.size
    cdef Py_ssize_t factors = Z.crossed.firsts[Z.crossed.count]
    cdef int* position = <int*>allocate_scratch(
        4 * (Z.p + 3 * size + Z.crossed.count + 1 + factors * WIDEST_CROSSED_BUNDLE)
    )
    cdef Crossing job
    job.design, job.diagonal, job.sums = <void*>Z, block.diagonal, NULL
    job.cell_of = position + Z.p
    job.firsts = job.cell_of + size
    job.levels = job.firsts + size + Z.crossed.count + 1
    memset(position, -1, Z.p * sizeof(int))
    for c in range(s.columns.count):
        position[s.columns.features[c]] = c
    list_cells(Z.crossed, position, &job)
    job.size = (1 + job.cells - job.unlined) * job.cells
    job.parts = min(Z.count_parts(), 2 if 32 * job.size < block.budget else 1)
    try:
        job.sums = <double*>allocate_scratch(
            8 * (job.parts * job.size + 3 * block.columns.count)
        )
        team.run(cross_tabulate_part, &job, job.parts)
        for part in range(1, job.parts):
            by_precision.gradient_step(
                job.size, job.sums, -1, job.sums + part * job.size, job.sums
            )
        sum_margins(&job)
        add_up_cells(&job, s, block)
        centre_levels(Z, s, block, job.sums + job.parts * job.size)
    finally:
        free_scratch(job.sums)
        free_scratch(position)
    return 0


cdef void list_cells(
    Bundles bundles, const int* position, Crossing* job
) noexcept nogil:
    cdef Py_ssize_t b, f, combination, rest, digit, cells = 0, count = 0
    cdef Member member
    for b in range(bundles.count):
        rest, cells = cells, cells + 1
        job.firsts[rest], job.last_bundle = count, rest
        for combination in range(bundles.starts[b + 1] - bundles.starts[b]):
            job.firsts[cells] = count
            for f in range(bundles.firsts[b], bundles.firsts[b + 1]):
                member = bundles.members[f]
                digit = <int>combination // member.step % member.base
                if digit < member.levels and position[member.low + digit] >= 0:
                    job.levels[count], count = position[member.low + digit], count + 1
            job.cell_of[bundles.starts[b] + combination] = (
                cells if count > job.firsts[cells] else rest
            )
            cells += count > job.firsts[cells]
        if b == 0:
            job.unlined = cells
    job.firsts[cells], job.cells = count, cells


cdef int cross_tabulate_part(
    void* context, Py_ssize_t part, int worker
) except -1 nogil:
    cdef Crossing* job = <Crossing*>context
    return cross_tabulate_rows(<FactorDesign>job.design, job, part)


cdef int cross_tabulate_rows(
    FactorDesign Z, const Crossing* job, Py_ssize_t part
) except -1 nogil:
    cdef Py_ssize_t a, b, i, start, stop, size, count = Z.crossed.count
    cdef double* sums = job.sums + part * job.size
    cdef double* terms = <double*>allocate_scratch(STRETCH * (16 + 4 * count))
    cdef int* lines = <int*>(terms + STRETCH)
    cdef int* places = lines + STRETCH
    cdef int* cells = places + STRETCH
    cdef int width = job.cells, first = job.unlined - 1
    cdef int* own
    cdef const int* codes
    memset(sums, 0, job.size * sizeof(double))
    start, stop = share(Z.n, 8, part, job.parts)
    while start < stop:
        size = min(STRETCH, stop - start)
        memcpy(terms, Z.weights + start, size * sizeof(double))
        if job.diagonal != NULL:
            blocks.standardise(size, terms, 0, job.diagonal + start, 1)
        for a in range(count):
            codes, own = Z.crossed.codes + a * Z.n + start, cells + a * STRETCH
            for i in range(size):
                own[i] = job.cell_of[codes[i]]
            for i in range(size):
                lines[i] = (own[i] - first) * width
            for b in range(a):
                own = cells + b * STRETCH
                for i in range(size):
                    places[i] = lines[i] + own[i]
                scatter_add(size, places, 1, terms, sums)
        if count == 1:
            scatter_add(size, cells, 1, terms, sums)
        start += size
    free_scratch(terms)
    return 0


cdef void sum_margins(const Crossing* job) noexcept nogil:
    """Find each cell's own sum, from the lines."""
    cdef Py_ssize_t cell
    cdef const double* line
    for cell in range(job.unlined, job.cells):
        line = job.sums + (1 + cell - job.unlined) * job.cells
        job.sums[cell] = pairwise_sum(job.unlined, line)
        if cell >= job.last_bundle:
            by_precision.gradient_step(job.unlined, job.sums, -1, line, job.sums)


cdef void add_up_cells(
    const Crossing* job, const Selection* s, GramBlock block
) noexcept nogil:
    """Write the sum over the rows that have each pair of levels."""
    cdef Py_ssize_t cell, other, a, b, row, column, stride = block.stride
    cdef const double* line
    for a in range(s.columns.count):
        memset(block.out + s.positions[a] * stride, 0, 8 * block.columns.count)
    for cell in range(job.cells):
        for a in range(job.firsts[cell], job.firsts[cell + 1]):
            row = s.positions[job.levels[a]]
            for b in range(job.firsts[cell], job.firsts[cell + 1]):
                block.out[row * stride + s.positions[job.levels[b]]] += job.sums[cell]
            if cell < job.unlined:
                continue
            line = job.sums + (1 + cell - job.unlined) * job.cells
            for other in range(cell):
                for b in range(job.firsts[other], job.firsts[other + 1]):
                    column = s.positions[job.levels[b]]
                    block.out[row * stride + column] += line[other]
                    block.out[column * stride + row] += line[other]


cdef void centre_levels(
    FactorDesign Z, const Selection* s, GramBlock block, double* room
) noexcept nogil:
    """Turn those sums into the products of centred, unit columns."""
    cdef Py_ssize_t a, b, j, count = block.columns.count
    cdef double total = 1 if block.diagonal == NULL else blocks.dot(
        Z.n, Z.weights, block.diagonal
    )
    cdef double* means = room
    cdef double* sums = room + count  # each less half of what its mean accounts for
    cdef double* scales = room + 2 * count
    cdef double* row
    cdef double mean, own, scale
    memset(room, 0, 3 * count * sizeof(double))
    for b in range(s.columns.count):
        a, j = s.positions[b], s.columns.features[b]
        means[a], scales[a] = Z.mean[j], Z.inverse_norm(j)
        sums[a] = block.out[a * (block.stride + 1)] - means[a] * total / 2
    for j in range(s.columns.count):
        a = s.positions[j]
        row = block.out + a * block.stride
        mean, own, scale = means[a], sums[a], scales[a]
        for b in range(count):
            row[b] = (row[b] - (mean * sums[b] + own * means[b])) * (scale * scales[b])
