from libc.stdint cimport int16_t

from proxfast._matrix._design cimport Columns, Design


cdef struct Layout:
    Py_ssize_t row_stride, column_stride  # in bytes
    const Py_ssize_t* rows  # those to read, or NULL for all
    bint by_columns

ctypedef void (*Reader)(
    const Layout* X, Columns columns, const double* shift, Py_ssize_t start,
    Py_ssize_t size, const void* data,
) noexcept nogil


cdef class DenseDesign(Design):
    cdef object array
    cdef Layout layout
    cdef Reader reader
    cdef const void* data
    cdef int16_t* sketch
    # Whether it may be read by rows, and whether those are contiguous float64.
    cdef bint has_slabs, has_plain_rows
    cdef bint has_plain_columns

    cdef bint goes_by_rows(self, Columns columns) noexcept nogil
    cdef void read_shifts(self, Columns columns) noexcept nogil

    cdef inline void read(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        """Write some rows of X − shift to `columns.loaded`."""
        self.reader(&self.layout, columns, self.shift, start, size, self.data)

    cdef inline void read_rows(self, Columns rows) noexcept nogil:
        """Write whole rows of X, which are the columns of its transpose."""
        cdef Layout turned = Layout(
            self.layout.column_stride, self.layout.row_stride, NULL, True
        )
        self.reader(&turned, rows, NULL, 0, self.p, self.data)
