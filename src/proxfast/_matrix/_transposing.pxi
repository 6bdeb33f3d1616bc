# CSR to CSC, on a team of threads, which Ctrl-C can stop.

cdef enum:
    POLLED_ROWS = 1024


cdef struct Transposing:
    void* team
    Py_ssize_t n, p, parts
    const int* row_starts
    const int* columns
    const double* values
    # For each part and column, how many entries it has, and later where the next goes.
    int* places
    int* rows_out
    double* values_out


def transposed(
    cnp.ndarray values not None, cnp.ndarray columns not None,
    cnp.ndarray starts not None, Py_ssize_t p, Team team not None,
):
    """Return the arrays of CSC from those of CSR, in float64 and 32 bits."""
    cdef Py_ssize_t j, part, count, n = len(starts) - 1, size = (<int*>starts.data)[n]
    cdef Py_ssize_t parts = min(tasks_for(team, 60.0 * size), team.width())
    parts = max(min(parts, size // (4 * p)), 1)
    cdef cnp.ndarray values_out = np.empty(size), rows_out = np.empty(size, np.intc)
    cdef cnp.ndarray ends = np.zeros(p + 1, np.intc)
    cdef cnp.ndarray places = np.zeros((parts, p), np.intc)
    cdef Transposing job = Transposing(
        <void*>team, n, p, parts, <int*>starts.data, <int*>columns.data,
        <double*>values.data, <int*>places.data, <int*>rows_out.data,
        <double*>values_out.data,
    )
    with nogil:
        team.run(count_part, &job, parts)
        size = 0
        for j in range(p):
            for part in range(parts):
                count = job.places[part * p + j]
                job.places[part * p + j], size = size, size + count
            (<int*>ends.data)[j + 1] = size
        team.run(place_part, &job, parts)
    return values_out, rows_out, ends


cdef int count_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Transposing job = (<Transposing*>context)[0]
    cdef int* counts = job.places + part * job.p
    cdef Py_ssize_t entry, start, stop
    start, stop = share(job.n, 1, part, job.parts)
    for entry in range(job.row_starts[start], job.row_starts[stop]):
        counts[job.columns[entry]] += 1
    return 0


cdef int place_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Transposing job = (<Transposing*>context)[0]
    cdef int* places = job.places + part * job.p
    cdef Py_ssize_t i, entry, place, start, stop
    start, stop = share(job.n, 1, part, job.parts)
    for i in range(start, stop):
        if i % POLLED_ROWS == 0:
            (<Team>job.team).poll()
        for entry in range(job.row_starts[i], job.row_starts[i + 1]):
            place = places[job.columns[entry]]
            places[job.columns[entry]] = place + 1
            job.rows_out[place], job.values_out[place] = i, job.values[entry]
    return 0
