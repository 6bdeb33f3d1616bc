# Solves with a Cholesky factor whose rows lie apart, and its update by rotations.


# The 4 × 4 block on the diagonal, as scalars: a loop over its entries would be
# vectorised, and each wide load would then wait for the narrow stores before it.
cdef struct Corner:
    double l10, l20, l21, l30, l31, l32
    double d0, d1, d2, d3  # the inverses of the diagonal


cdef inline Corner corner_at(
    double** rows, const double* inverse_diagonal, Py_ssize_t first
) noexcept nogil:
    cdef const double* b = rows[first + 1] + first
    cdef const double* c = rows[first + 2] + first
    cdef const double* d = rows[first + 3] + first
    cdef const double* inverse = inverse_diagonal + first
    return Corner(
        b[0], c[0], c[1], d[0], d[1], d[2],
        inverse[0], inverse[1], inverse[2], inverse[3],
    )


cdef void forward_solve(
    double** rows, const double* inverse_diagonal, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t m, double** vectors,
) noexcept nogil:
    """Solve L x = vector in place, for m vectors that are solved up to `start`."""
    cdef double[4 * WIDEST_TILE] tile
    cdef double* x
    cdef double a, b, c, d
    cdef Corner L
    cdef Py_ssize_t first, i, v, k, done, whole = stop - (stop - start) % 4
    for first from start <= first < whole by 4:
        L, v = corner_at(rows, inverse_diagonal, first), 0
        while v < m:
            done = next_tile(0, first, rows + first, m - v, vectors + v, tile, 0)
            for k in range(done):
                x = vectors[v + k] + first
                a = (x[0] - tile[4 * k]) * L.d0
                b = (x[1] - tile[4 * k + 1] - L.l10 * a) * L.d1
                c = (x[2] - tile[4 * k + 2] - L.l20 * a - L.l21 * b) * L.d2
                d = (x[3] - tile[4 * k + 3] - L.l30 * a - L.l31 * b - L.l32 * c) * L.d3
                x[0], x[1], x[2], x[3] = a, b, c, d
            v += done
    for i in range(whole, stop):
        for v in range(m):
            x = vectors[v]
            x[i] = (x[i] - dot(i, rows[i], x)) * inverse_diagonal[i]


cdef void backward_solve(
    double** rows, const double* inverse_diagonal, Py_ssize_t size, Py_ssize_t m,
    double** vectors,
) noexcept nogil:
    """Solve Lᵀ x = vector in place, for m vectors."""
    cdef double[4 * WIDEST_TILE] weights
    cdef double* x
    cdef double* w
    cdef double a, b, c, d
    cdef Corner L
    cdef Py_ssize_t i, j, k, v, width, first = size - size % 4
    for v in range(m if first < size else 0):
        x = vectors[v]
        for i in range(size - 1, first - 1, -1):
            for j in range(size - 1, i, -1):
                x[i] -= rows[j][i] * x[j]
            x[i] *= inverse_diagonal[i]
            weights[i - first] = -x[i]
        add_combination(first, size - first, rows + first, weights, x)
    while first:
        first -= 4
        L, v = corner_at(rows, inverse_diagonal, first), 0
        while v < m:
            width = tile_width(m - v)
            for k in range(width):
                x, w = vectors[v + k] + first, &weights[4 * k]
                d = x[3] * L.d3
                c = (x[2] - L.l32 * d) * L.d2
                b = (x[1] - L.l31 * d - L.l21 * c) * L.d1
                a = (x[0] - L.l30 * d - L.l20 * c - L.l10 * b) * L.d0
                x[0], x[1], x[2], x[3] = a, b, c, d
                w[0], w[1], w[2], w[3] = -a, -b, -c, -d
            if width == 1:
                add_four(first, rows + first, weights, vectors[v], NULL)
            else:
                add_combinations(first, 4, rows + first, width, weights, 4, vectors + v)
            v += width


cdef inline void rotate(
    Width* width, double** rows, Py_ssize_t start, Py_ssize_t stop,
    const double* rotations,
) noexcept nogil:
    # Each row is one chain of dependent operations, so several go side by side.
    cdef double* x[4]
    cdef double[4] carry
    cdef double cosine, sine, entry
    cdef Py_ssize_t r, j, m = sizeof(Width)
    for r in range(m):
        x[r], carry[r] = rows[r], rows[r][start]
    for j in range(start, stop):
        cosine, sine = rotations[2 * j], rotations[2 * j + 1]
        for r in range(m):
            entry = x[r][j + 1]
            x[r][j] = cosine * carry[r] + sine * entry
            carry[r] = cosine * entry - sine * carry[r]
    for r in range(m):
        x[r][stop] = carry[r]


cdef void rotate_pair(
    Py_ssize_t n, double* x, double* y, double cosine, double sine
) noexcept nogil:
    """x, y = cosine·x + sine·y, cosine·y − sine·x."""
    cdef Py_ssize_t i
    for i in range(n):
        x[i], y[i] = cosine * x[i] + sine * y[i], cosine * y[i] - sine * x[i]


cdef void retriangulate(
    double** rows, Py_ssize_t start, Py_ssize_t stop, double* rotations, double* u
) noexcept nogil:
    """Rotate away the entry right of the diagonal in rows[start:stop], and rotate u."""
    cdef Py_ssize_t first, r, reached
    cdef double a, b, length
    for first in range(start, stop, 4):
        reached = start
        if first + 4 <= stop:
            rotate(<Four*>NULL, rows + first, start, first, rotations)
            reached = first
        for r in range(first, min(first + 4, stop)):
            rotate(<One*>NULL, rows + r, reached, r, rotations)
            a, b = rows[r][r], rows[r][r + 1]
            rows[r][r] = length = sqrt(a * a + b * b)
            rotations[2 * r], rotations[2 * r + 1] = a / length, b / length
    rotate(<One*>NULL, &u, start, stop, rotations)
