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
    def __init__(self, Py_ssize_t outputs):
        self.outputs = outputs

    cdef int sort_slots(self, WorkingSet ws) except -1 nogil:
        """Note the order of the features, for as long as the working set stays."""
        cdef Py_ssize_t j, count = 0
        self.order = self.indices(self.order, ws.size + 1)
        for j in range(ws.design.p):
            self.order[count] = ws.slot_of[j]
            count += ws.slot_of[j] >= 0
        return 0

    cdef int add(
        self, Family family, const double* coefs, double gap, Py_ssize_t steps
    ) except -1 nogil:
        """Append a solution, given by slot in the engine's units."""
        cdef Py_ssize_t block = family.ws.design.block, p = family.ws.design.features
        cdef Py_ssize_t i, j, k
        cdef double coef
        reserve(self, self.entries + family.ws.size, self.count + 1)
        cdef double* intercepts = self.intercepts + self.count * self.outputs
        for k in range(self.outputs):
            intercepts[k] = family.intercept(k)
        k = 0
        for i in range(family.ws.size):
            j, coef = family.ws.features[self.order[i]], coefs[self.order[i]]
            while j >= (k + 1) * block:
                k += 1
            if j == k * block + p:
                intercepts[k] += coef
            elif coef != 0:
                coef = family.ws.penalty.to_original(j, coef, family.ws.unit)
                self.values[self.entries] = coef
                self.features[self.entries] = j - k * (block - p)
                self.entries += 1
                intercepts[k] -= coef * family.ws.design.centre(j)
        family.settle_intercepts(intercepts)
        self.ends[self.count] = self.entries
        self.gaps[self.count], self.steps[self.count] = gap, max(steps, 1)
        self.count += 1
        return 0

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


cdef int reserve(Solutions s, Py_ssize_t entries, Py_ssize_t count) except -1 nogil:
    s.values = s.doubles(s.values, entries)
    s.features = <int*>s.grow(s.features, entries * sizeof(int))
    s.ends, s.steps = s.indices(s.ends, count), s.indices(s.steps, count)
    s.intercepts = s.doubles(s.intercepts, count * s.outputs)
    s.gaps = s.doubles(s.gaps, count)
    return 0
