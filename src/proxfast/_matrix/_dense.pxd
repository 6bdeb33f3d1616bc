from libc.stdint cimport int16_t

from proxfast._matrix._design cimport Columns, Design
from proxfast._matrix._readers cimport Layout, Reader


cdef class DenseDesign(Design):
    cdef object array
    cdef Layout layout
    cdef Reader reader
    cdef const void* data
    cdef int16_t* sketch

    cdef void read_shifts(self, Columns columns) noexcept nogil
    cdef void read_standardised(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil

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
