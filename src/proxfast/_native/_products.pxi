# Products of scattered columns with one vector or several, in tiles of registers.

cdef enum:
    STRETCH = 768  # rows of four columns that fit the L1 cache
    WIDEST_TILE = 6  # the most that TILE_VECTORS is in any build
    OUTER_ROWS = 128  # of which a tile's stretch fits the L1 cache


cdef inline Py_ssize_t tile_width(Py_ssize_t m) noexcept nogil:
    """Return how many of m vectors the next tile takes. None is left narrow."""
    if m <= TILE_VECTORS:
        return m
    return TILE_VECTORS if m >= 2 * TILE_VECTORS else (m + 1) // 2


cdef inline void tile_dots(
    Width* width, Py_ssize_t i, Py_ssize_t stop, double** columns, double** vectors,
    double* out, Py_ssize_t ahead,
) noexcept nogil:
    """out[4·v + c] = columns[c][i:stop] @ vectors[v][i:stop], for four columns.

    A wide tile has the time to fetch the next four, if they lie so far `ahead`.
    """
    cdef vec[4 * WIDEST_TILE] totals
    cdef vec[WIDEST_TILE] b
    cdef vec a
    cdef int c, v, m = sizeof(Width)
    for v in range(m):
        for c in range(4):
            totals[4 * v + c] = vec_fill(0)
    while i + VEC_WIDTH <= stop:
        for v in range(m):
            b[v] = vec_load(vectors[v] + i)
        for c in range(4):
            a = vec_load(columns[c] + i)
            if m > 2:
                prefetch(columns[c] + i + ahead)
            for v in range(m):
                totals[4 * v + c] = vec_fma(a, b[v], totals[4 * v + c])
        i += VEC_WIDTH
    if i < stop:
        for v in range(m):
            b[v] = vec_load_first(vectors[v] + i, stop - i)
        for c in range(4):
            a = vec_load_first(columns[c] + i, stop - i)
            for v in range(m):
                totals[4 * v + c] = vec_fma(a, b[v], totals[4 * v + c])
    for v in range(m):
        vec_sum_each(
            out + 4 * v, totals[4 * v], totals[4 * v + 1], totals[4 * v + 2],
            totals[4 * v + 3],
        )


cdef inline Py_ssize_t next_tile(
    Py_ssize_t start, Py_ssize_t stop, double** columns, Py_ssize_t m,
    double** vectors, double* out, Py_ssize_t ahead,
) noexcept nogil:
    """Run `tile_dots` on the first few of m vectors, and return how many."""
    m = tile_width(m)
    if m == 1:
        tile_dots(<One*>NULL, start, stop, columns, vectors, out, 0)
    elif m == 2:
        tile_dots(<Two*>NULL, start, stop, columns, vectors, out, 0)
    elif m == 3 or TILE_VECTORS == 3:
        tile_dots(<Three*>NULL, start, stop, columns, vectors, out, ahead)
    elif m == 4:
        tile_dots(<Four*>NULL, start, stop, columns, vectors, out, ahead)
    elif m == 5:
        tile_dots(<Five*>NULL, start, stop, columns, vectors, out, ahead)
    else:
        tile_dots(<Six*>NULL, start, stop, columns, vectors, out, ahead)
    return m


cdef void add_dots(
    Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m, double** vectors,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    """out[v·stride + c] += columns[c] @ vectors[v]."""
    cdef double* four[4]
    cdef double[4 * WIDEST_TILE] tile
    cdef double* target
    cdef Py_ssize_t start, first, c, v, k, done, ahead
    for start from 0 <= start < n by STRETCH:
        for first in range(0, count, 4):
            for c in range(4):
                four[c] = columns[min(first + c, count - 1)]
            v = ahead = 0
            if m > 2 and first + 8 <= count:
                ahead = columns[first + 4] - four[0]
                ahead *= columns[first + 7] - four[3] == ahead
            while v < m:
                done = next_tile(
                    start, min(n, start + STRETCH), four, m - v, vectors + v, tile,
                    ahead,
                )
                for k in range(done):
                    target = out + (v + k) * stride + first
                    if first + 4 <= count:  # A fixed length is one instruction.
                        for c in range(4):
                            target[c] += tile[4 * k + c]
                    else:
                        for c in range(count - first):
                            target[c] += tile[4 * k + c]
                v += done


cdef inline void fetch_two(double** rows, Py_ssize_t i) noexcept nogil:
    prefetch(rows[0] + i)
    prefetch(rows[1] + i)


cdef void row_dots(
    Py_ssize_t n, Py_ssize_t count, double** rows, const double* vector, double* out,
    double** ahead,
) noexcept nogil:
    """out[r] = rows[r] @ vector, while prefetching the count // 2 rows `ahead`.

    Those are never read. `add_rows` fetches the other half of the next slab, since
    requests that are spread through all the arithmetic keep the memory busy.
    """
    cdef double* x[4]
    cdef vec[4] totals
    cdef vec b
    cdef Py_ssize_t r, c, i, whole = count - count % 4
    for r from 0 <= r < whole by 4:
        for c in range(4):
            x[c], totals[c] = rows[r + c], vec_fill(0)
        for i from 0 <= i <= n - VEC_WIDTH by VEC_WIDTH:
            fetch_two(ahead, i)
            b = vec_load(vector + i)
            for c in range(4):
                totals[c] = vec_fma(vec_load(x[c] + i), b, totals[c])
        if i < n:
            fetch_two(ahead, i)
            b = vec_load_first(vector + i, n - i)
            for c in range(4):
                totals[c] = vec_fma(vec_load_first(x[c] + i, n - i), b, totals[c])
        vec_sum_each(out + r, totals[0], totals[1], totals[2], totals[3])
        ahead += 2
    for r in range(whole, count):
        out[r] = dot(n, rows[r], vector)


cdef void add_rows(
    Py_ssize_t n, Py_ssize_t count, double** rows, const double* weights, double* out,
    double** ahead,
) noexcept nogil:
    """out += Σ weights[r]·rows[r], while fetching as `row_dots` does."""
    cdef Py_ssize_t r, whole = count - count % 4
    for r from 0 <= r < whole by 4:
        add_four(n, rows + r, weights + r, out, ahead + r // 2)
    add_combination(n, count - whole, rows + whole, weights + whole, out)


cdef inline void add_four(
    Py_ssize_t n, double** columns, const double* weights, double* out, double** ahead
) noexcept nogil:
    """Add four weighted columns, and prefetch the two `ahead` unless that is NULL."""
    cdef double* x[4]
    cdef vec[4] w
    cdef vec total
    cdef Py_ssize_t c, i = 0
    for c in range(4):
        x[c], w[c] = columns[c], vec_fill(weights[c])
    while i + VEC_WIDTH <= n:
        if ahead != NULL:
            fetch_two(ahead, i)
        total = vec_load(out + i)
        for c in range(4):
            total = vec_fma(w[c], vec_load(x[c] + i), total)
        vec_store(out + i, total)
        i += VEC_WIDTH
    if i < n:
        if ahead != NULL:
            fetch_two(ahead, i)
        total = vec_load_first(out + i, n - i)
        for c in range(4):
            total = vec_fma(w[c], vec_load_first(x[c] + i, n - i), total)
        vec_store_first(out + i, n - i, total)


cdef void add_combination(
    Py_ssize_t n, Py_ssize_t count, double** columns, const double* weights, double* out
) noexcept nogil:
    """out += Σ weights[c]·columns[c], reading no column whose weight is zero."""
    cdef double* four[4]
    cdef double[4] four_weights
    cdef Py_ssize_t c, held = 0
    for c in range(count):
        four[held], four_weights[held] = columns[c], weights[c]
        held += weights[c] != 0
        if held == 4:
            add_four(n, four, four_weights, out, NULL)
            held = 0
    if held:
        for c in range(held, 4):
            four[c], four_weights[c] = four[0], 0
        add_four(n, four, four_weights, out, NULL)


cdef inline void tile_combinations(
    Width* width, Py_ssize_t i, Py_ssize_t n, Py_ssize_t count, double** columns,
    const double* weights, Py_ssize_t stride, Py_ssize_t step, double** vectors,
) noexcept nogil:
    """Do `add_combinations` from row i, on four registers' worth or all that's left.

    A vector's weights lie `step` apart.
    """
    cdef vec[4 * WIDEST_TILE] totals
    cdef vec[WIDEST_TILE] w
    cdef vec a
    cdef Py_ssize_t c, k, v, m = sizeof(Width)
    if i + 4 * VEC_WIDTH <= n:
        for v in range(m):
            for k in range(4):
                totals[4 * v + k] = vec_fill(0)
        for c in range(count):
            for v in range(m):
                w[v] = vec_fill(weights[v * stride + c * step])
            for k in range(4):
                a = vec_load(columns[c] + i + k * VEC_WIDTH)
                for v in range(m):
                    totals[4 * v + k] = vec_fma(a, w[v], totals[4 * v + k])
        for v in range(m):
            for k in range(4):
                a = vec_add(vec_load(vectors[v] + i + k * VEC_WIDTH), totals[4 * v + k])
                vec_store(vectors[v] + i + k * VEC_WIDTH, a)
        return
    while i < n:
        for v in range(m):
            w[v] = vec_fill(0)
        for c in range(count):
            a = vec_load_first(columns[c] + i, n - i)
            for v in range(m):
                w[v] = vec_fma(a, vec_fill(weights[v * stride + c * step]), w[v])
        for v in range(m):
            a = vec_add(vec_load_first(vectors[v] + i, n - i), w[v])
            vec_store_first(vectors[v] + i, n - i, a)
        i += VEC_WIDTH


cdef inline Py_ssize_t next_combinations(
    Py_ssize_t i, Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m,
    const double* w, Py_ssize_t stride, Py_ssize_t step, double** vectors,
) noexcept nogil:
    """Run `tile_combinations` on the first few of m vectors, and return how many."""
    m = tile_width(m)
    if m == 1:
        tile_combinations(<One*>NULL, i, n, count, columns, w, stride, step, vectors)
    elif m == 2:
        tile_combinations(<Two*>NULL, i, n, count, columns, w, stride, step, vectors)
    elif m == 3 or TILE_VECTORS == 3:
        tile_combinations(<Three*>NULL, i, n, count, columns, w, stride, step, vectors)
    elif m == 4:
        tile_combinations(<Four*>NULL, i, n, count, columns, w, stride, step, vectors)
    elif m == 5:
        tile_combinations(<Five*>NULL, i, n, count, columns, w, stride, step, vectors)
    else:
        tile_combinations(<Six*>NULL, i, n, count, columns, w, stride, step, vectors)
    return m


cdef void add_combinations(
    Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m,
    const double* weights, Py_ssize_t stride, double** vectors,
) noexcept nogil:
    """vectors[v] += Σ weights[v·stride + c]·columns[c]."""
    cdef Py_ssize_t i, v
    if m == 1:
        add_combination(n, count, columns, weights, vectors[0])
        return
    for i from 0 <= i < n by 4 * VEC_WIDTH:
        v = 0
        while v < m:
            v += next_combinations(
                i, n, count, columns, m - v, weights + v * stride, stride, 1,
                vectors + v,
            )


cdef void add_outer_products(
    Py_ssize_t n, Py_ssize_t count, const double* rows, Py_ssize_t stride, double* out
) noexcept nogil:
    """Add AᵀA to the lower triangle of out, for A of `count` evenly spaced rows.

    out is n × n. Entries to the right of its diagonal may change too.
    """
    cdef double* sources[OUTER_ROWS]
    cdef double* targets[WIDEST_TILE]
    cdef Py_ssize_t first, size, i, a, k
    for first from 0 <= first < count by OUTER_ROWS:
        size = min(OUTER_ROWS, count - first)
        for k in range(size):
            sources[k] = <double*>rows + (first + k) * stride
        for i from 0 <= i < n by 4 * VEC_WIDTH:
            a = i
            while a < n:
                for k in range(min(WIDEST_TILE, n - a)):
                    targets[k] = out + (a + k) * n
                a += next_combinations(
                    i, n, size, sources, n - a, sources[0] + a, 1, stride, targets
                )
