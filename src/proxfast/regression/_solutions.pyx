"""A growing list of sparse solutions, in the user's units."""

cimport numpy as cnp
from libc.string cimport memcpy

cnp.import_array()


cdef cnp.ndarray copy_of(const void* data, cnp.npy_intp size, int dtype):
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, dtype, 0)
    if size:
        memcpy(array.data, data, size * cnp.PyArray_ITEMSIZE(array))
    return array


cdef class Solutions(Workspace):
    """To add one: `reserve`, write its entries and intercepts, then `finish`."""

    def __init__(self, Py_ssize_t outputs):
        self.outputs = outputs

    cdef int reserve(self, Py_ssize_t entries) except -1 nogil:
        entries += self.entries
        self.values = self.doubles(self.values, entries)
        self.features = <int*>self.grow(self.features, entries * sizeof(int))
        self.ends = self.indices(self.ends, self.count + 1)
        self.intercepts = self.doubles(self.intercepts, (self.count + 1) * self.outputs)
        self.gaps = self.doubles(self.gaps, self.count + 1)
        self.steps = self.indices(self.steps, self.count + 1)
        return 0

    cdef void finish(self, double gap, Py_ssize_t steps) noexcept nogil:
        self.ends[self.count] = self.entries
        self.gaps[self.count], self.steps[self.count] = gap, max(steps, 1)
        self.count += 1

    def arrays(self):
        """Return what `Solved` describes."""
        return (
            copy_of(self.values, self.entries, cnp.NPY_DOUBLE),
            copy_of(self.features, self.entries, cnp.NPY_INT),
            copy_of(self.ends, self.count, cnp.NPY_INTP),
            copy_of(self.intercepts, self.count * self.outputs, cnp.NPY_DOUBLE),
            copy_of(self.gaps, self.count, cnp.NPY_DOUBLE),
            copy_of(self.steps, self.count, cnp.NPY_INTP),
        )
