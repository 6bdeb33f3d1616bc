# Read tiles of an array of any real dtype and any strides, as float64 columns.

from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

ctypedef fused stored:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    BAND = 8  # rows read side by side, so that a whole cache line is written
    FEW_COLUMNS = 16  # of which each may be alone in its cache line of a row


cdef inline Py_ssize_t row_offset(const Layout* X, Py_ssize_t i) noexcept nogil:
    return X.row_stride * (i if X.rows == NULL else X.rows[i])


cdef inline void copy_stretch(
    Py_ssize_t size, const stored* x, double origin, double* out, Py_ssize_t ahead
) noexcept nogil:
    """Do as `widen` does for floats."""
    cdef double[BAND] band
    cdef Py_ssize_t i, k
    if stored is float:
        blocks.widen(size, x, origin, out, ahead)
    else:
        for i from 0 <= i <= size - BAND by BAND:
            prefetch(x + i + ahead)
            for k in range(BAND):
                band[k] = x[i + k] - origin
            for k in range(BAND):
                out[i + k] = band[k]
        for i in range(size - size % BAND, size):
            out[i] = x[i] - origin


cdef void read(
    const Layout* X, Columns columns, const double* shift, Py_ssize_t start,
    Py_ssize_t size, const stored* data,
) noexcept nogil:
    """columns.loaded[c][:size] = X[start:start + size, j] − shift[j].

    By columns, a NULL shift is zero.
    """
    cdef Py_ssize_t[BAND] offsets
    cdef Py_ssize_t c, i, k, done = 0, lead = 1 + 256 // (size + 64)
    cdef const char* column
    cdef const char* ahead
    cdef double* out
    cdef double origin
    cdef bint is_far = X.row_stride > 128  # too far for the processor to see a pattern
    if not X.by_columns:
        while done + BAND <= size:
            for k in range(BAND):
                offsets[k] = row_offset(X, start + done + k)
            for c in range(columns.count):
                column = <char*>data + columns.features[c] * X.column_stride
                out, origin = columns.loaded[c] + done, shift[columns.features[c]]
                if is_far and columns.count > FEW_COLUMNS:
                    prefetch(column + offsets[c % BAND] + 2 * BAND * X.row_stride)
                elif is_far:
                    for k in range(BAND):
                        prefetch(column + offsets[k] + 4 * BAND * X.row_stride)
                for k in range(BAND):
                    out[k] = (<stored*>(column + offsets[k]))[0] - origin
            done += BAND
    for c in range(columns.count):
        column = <char*>data + columns.features[c] * X.column_stride
        out = columns.loaded[c]
        origin = 0 if shift == NULL else shift[columns.features[c]]
        # A stretch of a column is too short for the processor to see the pattern.
        ahead = column + (1 + 1024 // size) * X.column_stride
        if c + lead < columns.count:
            ahead = <char*>data + columns.features[c + lead] * X.column_stride
        if X.rows == NULL and X.row_stride == <Py_ssize_t>sizeof(stored):
            column += start * sizeof(stored)
            ahead += start * sizeof(stored)
            copy_stretch(
                size - done, <stored*>column + done, origin, out + done,
                <stored*>ahead - <stored*>column,
            )
        else:
            for i in range(done, size):
                k = row_offset(X, start + i)
                prefetch(ahead + k)
                out[i] = (<stored*>(column + k))[0] - origin


cdef void read_bools(
    const Layout* X, Columns columns, const double* shift, Py_ssize_t start,
    Py_ssize_t size, const uint8_t* data,
) noexcept nogil:
    """Read as `read` does, where every byte but zero is True, as it is for NumPy."""
    cdef Py_ssize_t c, i
    cdef double origin
    cdef double* out
    read(X, columns, shift, start, size, data)
    for c in range(columns.count):
        out = columns.loaded[c]
        origin = 0 if shift == NULL else shift[columns.features[c]]
        for i in range(size):
            out[i] = min(out[i], 1 - origin)


cdef Reader reader_for(dtype) except NULL:
    cdef Py_ssize_t size = dtype.itemsize
    cdef str kind = dtype.kind
    if kind == "b":
        return <Reader>read_bools
    if kind == "f":
        return <Reader>read[double] if size == 8 else <Reader>read[float]
    if size == 1:
        return <Reader>read[int8_t] if kind == "i" else <Reader>read[uint8_t]
    if size == 2:
        return <Reader>read[int16_t] if kind == "i" else <Reader>read[uint16_t]
    if size == 4:
        return <Reader>read[int32_t] if kind == "i" else <Reader>read[uint32_t]
    return <Reader>read[int64_t] if kind == "i" else <Reader>read[uint64_t]
