# Products in 16-bit integers, for screening.


cdef void quantise(
    Py_ssize_t n, const double* x, double mean, const double* roots, double scale,
    int16_t* out, Py_ssize_t stride,
) noexcept nogil:
    """Round (x − mean)·roots·scale into pairs that lie `stride` apart.

    NULL roots are ones. A last pair is padded with zero.
    """
    cdef vec entries
    cdef Py_ssize_t i = 0, k
    while i + VEC_WIDTH <= n:
        entries = vec_add(vec_load(x + i), vec_fill(-mean))
        if roots != NULL:
            entries = vec_mul(entries, vec_load(roots + i))
        vec_store_pairs(out, stride, vec_mul(entries, vec_fill(scale)))
        i, out = i + VEC_WIDTH, out + VEC_WIDTH // 2 * stride
    for i in range(i, n, 2):
        out[1] = 0
        for k in range(min(2, n - i)):
            out[k] = <int16_t>rint(
                (x[i + k] - mean) * (1 if roots == NULL else roots[i + k]) * scale
            )
        out += stride


cdef inline void tile_sketch_dots(
    Width* width, Py_ssize_t pairs, const int16_t* panel, const int16_t* vectors,
    const double* scales, double* out, Py_ssize_t stride,
) noexcept nogil:
    cdef sums[4] left, right
    cdef int32_t[4] both
    cdef Py_ssize_t i, v, m = sizeof(Width)
    for v in range(m):
        left[v] = right[v] = sums_zero()
    for i in range(pairs):
        prefetch(panel + 2048)
        # Copied first: GCC 12.2 vectorises the next loop, and would load the pairs of
        # vectors that are not there.
        for v in range(m):
            memcpy(both + v, vectors + 2 * (v * pairs + i), 4)
        for v in range(m):
            left[v] = sums_add(left[v], panel, both[v])
            right[v] = sums_add(right[v], panel + PANEL, both[v])
        panel += 2 * PANEL
    for v in range(m):
        sums_store(out + v * stride, left[v], scales[v])
        sums_store(out + v * stride + PANEL // 2, right[v], scales[v])


cdef void sketch_dots(
    Py_ssize_t pairs, const int16_t* panel, Py_ssize_t m, const int16_t* vectors,
    const double* scales, double* out, Py_ssize_t stride,
) noexcept nogil:
    """out[v·stride + c] = scales[v]·(column c of the panel @ vector v)."""
    while m >= 4:
        tile_sketch_dots(<Four*>NULL, pairs, panel, vectors, scales, out, stride)
        m, vectors = m - 4, vectors + 8 * pairs
        scales, out = scales + 4, out + 4 * stride
    if m == 3:
        tile_sketch_dots(<Three*>NULL, pairs, panel, vectors, scales, out, stride)
    elif m == 2:
        tile_sketch_dots(<Two*>NULL, pairs, panel, vectors, scales, out, stride)
    elif m == 1:
        tile_sketch_dots(<One*>NULL, pairs, panel, vectors, scales, out, stride)
