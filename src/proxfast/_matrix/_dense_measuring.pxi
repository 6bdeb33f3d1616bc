# Measuring a dense X a few columns at a time, and sketching them while in the cache.


cdef int measure_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    return measure_range(<DenseDesign>job.design, part, job.parts)


cdef int measure_range(
    DenseDesign Z, Py_ssize_t part, Py_ssize_t parts
) except -1 nogil:
    """Measure a few columns before sketching them, so that their roots overlap."""
    cdef Py_ssize_t start, stop, c, n = Z.n
    # Across rows, read as many columns at once as stay in the cache.
    cdef Py_ssize_t width = max(2 * TILE // n, 8)
    if Z.layout.by_columns:
        width = SMALL_TILE // n
    width = max(min(width, TILE_COLUMNS, Z.budget // (32 * n * min(parts, 8))), 1)
    cdef double* loaded[TILE_COLUMNS]
    cdef double[TILE_COLUMNS] shifts
    cdef Columns group
    start, stop = share(Z.p, PANEL, part, parts)
    cdef Py_ssize_t stride = (n + 7) // 8 * 8 | 8
    cdef double* tile = <double*>allocate_scratch(width * stride * sizeof(double))
    try:
        while start < stop:
            group = part_of(Z.every_column, start, min(start + width, stop))
            group.loaded = loaded
            for c in range(group.count):
                loaded[c], shifts[c] = tile + c * stride, 0
            if not Z.has_plain_columns:
                measure_copies(Z, group, shifts)
            for c in range(group.count if Z.has_plain_columns else 0):
                if not measure_in_place(Z, start + c, &loaded[c]):
                    measure_copies(Z, part_of(group, c, c + 1), &shifts[c])
            for c in range(group.count if Z.extent != NULL else 0):
                record_extent(
                    Z, start + c, shifts[c], blocks.largest_magnitude(n, loaded[c])
                )
            for c in range(group.count if Z.sketch != NULL else 0):
                sketch_column(Z, start + c, shifts[c], loaded[c])
            start += width
    finally:
        free_scratch(tile)
    return 0


cdef int measure_copies(DenseDesign Z, Columns group, double* shifts) except -1 nogil:
    """Load each column less one of its entries, its shift, and measure it."""
    cdef Py_ssize_t c
    Z.read_shifts(group)
    Z.read(group, 0, Z.n)
    for c in range(group.count):
        shifts[c] = Z.shift[group.features[c]]
        Z.measure(group.features[c], shifts[c], group.loaded[c])
    return 0


cdef int measure_in_place(DenseDesign Z, Py_ssize_t j, double** loaded) except -1 nogil:
    """Measure a column and point `loaded` at it, unless its mean calls for a shift."""
    cdef double* x = plain_column(Z, j)
    cdef double square
    cdef double mean = blocks.mean_and_square(Z.n, x, Z.weights, &square)
    if not has_accurate_variance(mean, square):
        return False
    Z.record(j, 0, mean, sqrt(square - mean * mean))
    loaded[0] = x
    return True


cdef inline void record_extent(
    DenseDesign Z, Py_ssize_t j, double shift, double largest
) noexcept nogil:
    """Take the largest |x − shift| of a column that has been measured."""
    Z.extent[j] = (largest + fabs(Z.shift[j] - shift + Z.mean[j])) * Z.inverse_norm(j)


cdef inline void sketch_column(
    DenseDesign Z, Py_ssize_t j, double shift, const double* x
) noexcept nogil:
    cdef Py_ssize_t length = Z.n + Z.n % 2
    cdef int16_t* panel = Z.sketch + j // PANEL * PANEL * length
    if j == Z.padded_p - PANEL:
        memset(panel, 0, 2 * PANEL * length)
    blocks.quantise(
        Z.n, x, Z.mean[j] if Z.centred else -shift, Z.roots,
        SKETCH_NORM * Z.inverse_norm(j), panel + 2 * (j % PANEL), 2 * PANEL,
    )
