# A block of ZᵀDZ − (RZ)ᵀ(RZ), for a Hessian D − RᵀR, a square patch to a task.
#
# Threads then need no sums of their own, and one that is delayed leaves its patches to
# the others.

from proxfast._native._ordering cimport Entry, sort_by_key

cdef enum:
    MOST_SIDE = 96  # of a patch
    PATCH_GRAIN = 12  # whole bands, and whole tiles of four columns
    # With fewer columns than this, threads do better to split the rows.
    PATCHED_COLUMNS = 128
    # Of INTERLEAVE columns, which stay in the L2 cache and do not share its sets.
    PROJECTED_ROWS = 2056


cdef struct Patching:
    void* design
    void* team
    void* curvature
    GramBlock block
    const double* sums  # ZᵀDZ as a square matrix, or NULL to find it from `columns`
    double** columns
    double** projections
    Entry* by_feature  # the columns, as neighbours in a row of X share a cache line
    Py_ssize_t parts, side, across


cdef bint suits_patches(Design Z, GramBlock block) noexcept nogil:
    return (
        Z.outputs == 1 and Z.worth_loading and block.columns.count >= PATCHED_COLUMNS
        and are_loaded(block.columns, Z.features)
    )


cdef int fill_patches(
    Design Z, Team team, GramBlock block, Curvature curvature, const double* sums
) except -1 nogil:
    """Fill a block. Its columns must be loaded unless ZᵀDZ is known, as `sums`."""
    cdef Py_ssize_t c, count = block.columns.count, rank = curvature.rank
    cdef Py_ssize_t length = (rank + 7) // 8 * 8 | 8 if rank else 0
    # For each column, its projection, two pointers, and two entries for the sort.
    cdef double* room = <double*>allocate_scratch(8 * count * (length + 6))
    cdef double** pointers = <double**>(room + count * length)
    cdef Py_ssize_t each = curvature.projection_room + INTERLEAVE * projected_rows(Z)
    cdef Py_ssize_t parts = min(
        tasks_for(team, 40.0 * Z.n * count), team.width(),
        1 + block.budget // (32 * each),
    )
    cdef Py_ssize_t side = min((count // 3 // PATCH_GRAIN + 1) * PATCH_GRAIN, MOST_SIDE)
    cdef Patching job = Patching(
        <void*>Z, <void*>team, <void*>curvature, block, sums, pointers,
        pointers + count, <Entry*>(pointers + 2 * count), parts, side,
        (count + side - 1) // side,
    )
    for c in range(count):
        job.columns[c] = block.columns.loaded[c]
        if block.columns.features[c] == Z.features:
            job.columns[c] = <double*>Z.roots
        job.projections[c] = room + c * length
        job.by_feature[c] = Entry(block.columns.features[c], c)
    cdef Py_ssize_t index, new = count - block.start
    cdef Py_ssize_t patches = job.across * ((new + side - 1) // side)
    cdef double cost = 0.5 * new * count * (rank + Z.n * (sums == NULL))
    try:
        if rank:
            sort_by_key(count, job.by_feature)
            team.run(project_part, &job, job.parts)
        if tasks_for(team, cost) > 1:
            return team.run(fill_patch, &job, patches)
        for index in range(patches):
            fill_patch(&job, index, 0)
    finally:
        free_scratch(room)
    return 0


cdef inline Py_ssize_t projected_rows(Design Z) noexcept nogil:
    """Return how many rows of a column are read at once, if it is not loaded."""
    return min(Z.n, PROJECTED_ROWS) if Z.reads_stretches else Z.n


cdef int project_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Patching* job = <Patching*>context
    cdef Py_ssize_t start, stop, size = (<Curvature>job.curvature).projection_room
    size += INTERLEAVE * projected_rows(<Design>job.design)
    cdef double* room = <double*>allocate_scratch(8 * size)
    start, stop = share(job.block.columns.count, INTERLEAVE, part, job.parts)
    try:
        for start from start <= start < stop by INTERLEAVE:
            (<Team>job.team).poll()
            project_group(
                <Design>job.design, job, min(INTERLEAVE, stop - start),
                job.by_feature + start, room,
            )
    finally:
        free_scratch(room)
    return 0


cdef int project_group(
    Design Z, Patching* job, Py_ssize_t count, const Entry* group, double* room
) except -1 nogil:
    """Project up to INTERLEAVE columns. The last fills any places that are left."""
    cdef Py_ssize_t c, v, start, size, height = projected_rows(Z)
    cdef double* scratch = room + (<Curvature>job.curvature).projection_room
    cdef Py_ssize_t[INTERLEAVE] features
    cdef double* places[INTERLEAVE]
    cdef double* vectors[INTERLEAVE]
    cdef double* targets[INTERLEAVE]
    cdef Columns missing = Columns(0, &features[0], &places[0])
    for start from 0 <= start < Z.n by height:
        size, missing.count = min(height, Z.n - start), 0
        for v in range(INTERLEAVE):
            c = group[min(v, count - 1)].index
            targets[v] = job.projections[c]
            if v >= count:
                vectors[v] = vectors[v - 1]
            elif job.columns[c] != NULL:
                vectors[v] = job.columns[c] + start
            else:
                vectors[v] = places[missing.count] = scratch + v * height
                features[missing.count] = job.block.columns.features[c]
                missing.count += 1
        if missing.count and Z.reads_stretches:
            Z.read_standardised(missing, start, size)
        elif missing.count:
            Z.load(<Team>job.team, missing)
        (<Curvature>job.curvature).project(vectors, start, start + size, targets, room)
    return 0


cdef int fill_patch(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Patching* job = <Patching*>context
    cdef Py_ssize_t a, b, side = job.side, count = job.block.columns.count
    cdef Py_ssize_t top = job.block.start + index // job.across * side
    cdef Py_ssize_t left = index % job.across * side, stride = job.block.stride
    cdef Patch patch = Patch(top, min(top + side, count), left, min(left + side, count))
    if left >= patch.bottom:
        return 0
    cdef double* own = <double*>allocate_scratch(8 * (2 * side * side + BAND_ROOM))
    cdef double* projected = own + side * side
    cdef double* room = projected + side * side
    memset(own, 0, 16 * side * side)
    add_patch(
        (<Curvature>job.curvature).rank, job.projections, NULL, patch, projected, side,
        room,
    )
    if job.sums == NULL:
        add_patch(
            (<Design>job.design).n, job.columns, job.block.diagonal, patch, own, side,
            room,
        )
    cdef double* out = job.block.out
    cdef const double* row
    for a in range(top, patch.bottom):
        row = own + (a - top) * side
        if job.sums != NULL:
            row = job.sums + a * count + left
        for b in range(min(a + 1, patch.right) - left):
            out[a * stride + left + b] = row[b] - projected[(a - top) * side + b]
    for b in range(left, patch.right):
        for a in range(max(top, b + 1), patch.bottom):
            out[b * stride + a] = out[a * stride + b]
    free_scratch(own)
    return 0
