from proxfast._matrix._design cimport Columns


cdef struct Layout:
    Py_ssize_t row_stride, column_stride  # in bytes
    const Py_ssize_t* rows  # those to read, or NULL for all
    bint by_columns

ctypedef void (*Reader)(
    const Layout* X, Columns columns, const double* shift, Py_ssize_t start,
    Py_ssize_t size, const void* data,
) noexcept nogil

cdef Reader reader_for(dtype) except NULL
