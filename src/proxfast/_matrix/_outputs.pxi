# A product with a stacked design, as one with the inner design for each output.

cdef struct Outputs:
    void* design
    void* team
    Py_ssize_t m, shared  # as `sharing` returns
    double** vectors
    const double* weights  # to `accumulate`, or NULL to `correlate`
    double* out
    Py_ssize_t stride
    # The columns in order of their outputs, where each output's begin, and the position
    # of its intercept or −1. If they are `shared`, only the first output's are listed.
    Selection listed
    Py_ssize_t* starts
    Py_ssize_t* intercepts


cdef int open_outputs(
    StackedDesign S, Outputs* job, Columns columns, Py_ssize_t width
) except -1 nogil:
    """Sort the columns, with room for `width` numbers each."""
    cdef Py_ssize_t c, j, k, at, step = S.outputs if job.shared > 1 else 1
    cdef Py_ssize_t lists = S.outputs // step, count = columns.count // step
    cdef Selection* s = &job.listed
    # Only the first of the outputs that come together is loaded.
    cdef bint shares_copies = S.together and columns.loaded != NULL
    open_selection(s, count + 2 * lists + 2, width)
    job.intercepts = s.positions + count
    job.starts = job.intercepts + lists
    memset(job.intercepts, -1, lists * sizeof(Py_ssize_t))
    memset(job.starts, 0, (lists + 2) * sizeof(Py_ssize_t))
    for c in range(count if lists > 1 else 0):
        k = S.output_of(columns.features[c])
        job.starts[k + 2] += columns.features[c] - k * S.block < S.features
    for k in range(lists):
        job.starts[k + 2] += job.starts[k + 1]
    for c from 0 <= c < columns.count by step:
        k = S.output_of(columns.features[c]) if lists > 1 else 0
        j = columns.features[c] - k * S.block
        if j < S.features:
            at = job.starts[k + 1]
            s.positions[at], s.columns.features[at] = c, j
            s.columns.loaded[at] = NULL if columns.loaded == NULL else columns.loaded[c]
            if shares_copies and c >= k and columns.features[c - k] == j:
                s.columns.loaded[at] = columns.loaded[c - k]
            job.starts[k + 1] = at + 1
        elif j == S.features:
            job.intercepts[k] = c
    s.columns.count = job.starts[lists]
    return 0


cdef int multiply_outputs(
    StackedDesign S, Team team, Columns columns, Py_ssize_t m, double** vectors,
    const double* weights, double* out, Py_ssize_t stride,
) except -1 nogil:
    cdef Outputs job
    job.design, job.team, job.m, job.vectors = <void*>S, <void*>team, m, vectors
    job.weights, job.out, job.stride = weights, out, stride
    job.shared = S.sharing(columns, m)
    cdef Py_ssize_t task, tasks = (S.outputs + job.shared - 1) // job.shared
    open_outputs(S, &job, columns, m if job.shared == 1 else S.outputs)
    try:
        # Much of a sparse product is work on whole vectors, which one thread must do.
        if S.Z.interleaves and tasks > 2 and (
            tasks_for(team, S.cost(columns, False)) > 1
        ):
            team.run(output_task, &job, tasks)
        else:
            for task in range(tasks):
                output_task(&job, task, 0)
    finally:
        free_scratch(job.listed.positions)
    return 0


cdef int output_task(void* context, Py_ssize_t task, int worker) except -1 nogil:
    cdef Outputs* job = <Outputs*>context
    return multiply_output(<StackedDesign>job.design, <Team>job.team, job, task)


cdef int multiply_output(
    StackedDesign S, Team team, const Outputs* job, Py_ssize_t task
) except -1 nogil:
    """Take one output of m vectors or, if the columns are shared, several of one."""
    cdef double* parts[MAX_VECTORS]
    cdef bint is_shared = job.shared > 1
    cdef Py_ssize_t c, v, k = task * job.shared, own = 0 if is_shared else task
    cdef Py_ssize_t start = job.starts[own], intercept = job.intercepts[own]
    cdef Py_ssize_t width = min(job.shared, S.outputs - k) if is_shared else job.m
    cdef Columns columns = part_of(job.listed.columns, start, job.starts[own + 1])
    cdef Py_ssize_t count = columns.count
    cdef const Py_ssize_t* positions = job.listed.positions + start
    cdef double* numbers = job.listed.numbers + start * job.m + k * count * is_shared
    # Where the numbers of each of `width` vectors lie among the caller's.
    cdef Py_ssize_t first = k * is_shared, apart = 1 if is_shared else job.stride
    cdef const double* source
    cdef double* target
    for v in range(width):
        parts[v] = S.part(job.vectors, k, v, job.shared)
    if job.weights != NULL:
        for v in range(width):
            source = job.weights + first + v * apart
            for c in range(count):
                numbers[v * count + c] = source[positions[c]]
            if intercept >= 0:
                blocks.add_combination(
                    S.height, 1, &S.roots, source + intercept, parts[v]
                )
        return count and S.Z.accumulate(team, columns, width, numbers, count, parts)
    if count:
        S.Z.correlate(team, columns, width, parts, numbers, count)
    for v in range(width):
        target = job.out + first + v * apart
        for c in range(count):
            target[positions[c]] = numbers[v * count + c]
        if intercept >= 0:
            target[intercept] = blocks.dot(S.height, S.roots, parts[v])
    return 0
