"""The features that are allowed to move, and the quadratic model of the loss on them.

Each such feature has a *slot*. The model is exact at an *anchor*, the last point whose
residual was computed from the data:

    correlation(b) = anchor_correlation − G·(b − anchor),    G = ZᵀZ on the slots.

Solving from a new anchor is therefore a step of iterative refinement, and the rounding
in G, which squares the condition number, slows convergence but does not limit it.
"""

from libc.string cimport memcpy, memmove, memset

from proxfast._matrix._design cimport part_of
from proxfast._workspace cimport allocate_scratch, free_scratch
from proxfast.regression._penalty cimport clip

cdef enum:
    GRAM_GROUP = 48  # new columns that are multiplied at once


cdef class WorkingSet(Workspace):
    """`budget` is in bytes. Loaded columns may take half of it."""

    def __init__(self, Penalty penalty, Team team):
        self.design, self.penalty, self.team = penalty.design, penalty, team
        self.slot_of = <int*>self.grow(NULL, self.design.p * sizeof(int))
        memset(self.slot_of, -1, self.design.p * sizeof(int))

    cdef void clear(self, double unit) noexcept nogil:
        self.keep_only(NULL)
        self.unit = unit

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        """Return the feature's slot. In a new one it rests as near zero as it may."""
        if self.slot_of[feature] >= 0:
            return self.slot_of[feature]
        cdef Py_ssize_t slot = self.size
        if slot == self.capacity:
            reserve(self, max(64, 2 * slot))
        self.size += 1
        self.slot_of[feature], self.features[slot] = slot, feature
        self.terms[slot] = self.penalty.term(feature, self.unit)
        self.coef[slot] = clip(0, self.terms[slot].lower, self.terms[slot].upper)
        self.anchor[slot] = self.trend[slot] = 0
        self.loaded[slot] = NULL
        return slot

    cdef void keep_only(self, const Py_ssize_t* wanted) noexcept nogil:
        """Drop the slots not flagged, or all for NULL. The rest keep their order."""
        cdef Py_ssize_t slot, row, column, size = 0, unmoved = 0
        cdef Py_ssize_t n_anchored = 0, n_offered = 0, n_gram = 0
        cdef double* source
        cdef double* target
        for slot in range(self.size):
            if wanted == NULL or not wanted[slot]:
                self.slot_of[self.features[slot]] = -1
                self.n_loaded -= self.loaded[slot] != NULL
                self.release(self.loaded[slot])
                continue
            self.kept[size], self.slot_of[self.features[slot]] = slot, size
            self.features[size] = self.features[slot]
            self.terms[size] = self.terms[slot]
            self.coef[size], self.anchor[size] = self.coef[slot], self.anchor[slot]
            self.anchor_correlation[size] = self.anchor_correlation[slot]
            self.trend[size], self.loaded[size] = self.trend[slot], self.loaded[slot]
            unmoved += slot == size and slot < self.n_gram
            n_anchored += slot < self.n_anchored
            n_offered += slot < self.n_offered
            n_gram += slot < self.n_gram
            size += 1
        self.size, self.n_anchored = size, n_anchored
        self.n_offered, self.n_gram = n_offered, n_gram
        for row in range(n_gram if unmoved < n_gram else 0):
            source = self.gram + self.kept[row] * self.gram_stride
            target = self.gram + row * self.gram_stride
            if source != target:
                memmove(target, source, unmoved * sizeof(double))
            for column in range(unmoved, n_gram):
                target[column] = source[self.kept[column]]

    cdef void set_alpha(self, double alpha) noexcept nogil:
        cdef Py_ssize_t slot
        self.alpha = alpha
        for slot in range(self.size):
            self.terms[slot].lam = min(alpha * self.terms[slot].l1, 1e200)
            self.terms[slot].ridge = min(alpha * self.terms[slot].l2, 1e200)

    cdef Py_ssize_t support_size(self) noexcept nogil:
        cdef Py_ssize_t slot, count = 0
        for slot in range(self.size):
            count += self.coef[slot] != 0
        return count

    cdef int load_columns(self) except -1 nogil:
        """Keep float64 copies of the new slots' columns, as far as the budget goes."""
        cdef Py_ssize_t slot, n = self.design.n, start = self.n_offered
        cdef Py_ssize_t stop = min(
            self.size, start + self.budget // (16 * n) - self.n_loaded
        )
        self.n_offered = self.size
        if stop <= start or not self.design.worth_loading:
            return 0
        for slot in range(start, stop):
            self.loaded[slot] = self.doubles(NULL, n)
        self.n_loaded += stop - start
        return self.design.load(self.team, part_of(self.columns(), start, stop))

    cdef int complete_gram(self) except -1 nogil:
        cdef Py_ssize_t row, stride = self.gram_stride
        cdef double* gram
        if self.size > stride:
            # An odd number of cache lines, so that a column spreads over the cache.
            stride = min(max(3 * self.size // 2, 64), self.design.p + 7) // 8 * 8 | 8
            gram = self.doubles(NULL, stride * stride)
            for row in range(self.n_gram):
                memcpy(
                    gram + row * stride, self.gram + row * self.gram_stride,
                    self.n_gram * sizeof(double),
                )
            self.release(self.gram)
            self.gram, self.gram_stride = gram, stride
        if self.n_gram < self.size and self.design.gram == NULL:
            self.load_columns()
        self.gram_rows(self.columns(), self.n_gram, self.gram, stride)
        self.n_gram = self.size
        return 0

    cdef int gram_rows(
        self, Columns columns, Py_ssize_t start, double* out, Py_ssize_t stride
    ) except -1 nogil:
        """Fill the rows and columns from `start` on of the columns' Gram matrix."""
        cdef Py_ssize_t row, column, stop, n = self.design.n
        cdef Py_ssize_t group = min(max(self.budget // (64 * n), 1), GRAM_GROUP)
        cdef const double* source
        if not self.design.worth_loading:
            group = min(group, 8)
        while start < columns.count:
            stop = min(start + group, columns.count)
            if self.design.gram == NULL:
                multiply_group(self, columns, start, stop, out + start * stride, stride)
            else:
                for row in range(start, stop):
                    source = self.design.gram + columns.features[row] * self.design.p
                    for column in range(row + 1):
                        out[row * stride + column] = source[columns.features[column]]
            for column in range(stop):
                for row in range(max(start, column + 1), stop):
                    out[column * stride + row] = out[row * stride + column]
            start = stop
        return 0


cdef int reserve(WorkingSet ws, Py_ssize_t capacity) except -1 nogil:
    ws.features = ws.indices(ws.features, capacity)
    ws.kept = ws.indices(ws.kept, capacity)
    ws.terms = <Term*>ws.grow(ws.terms, capacity * sizeof(Term))
    ws.coef = ws.doubles(ws.coef, capacity)
    ws.anchor = ws.doubles(ws.anchor, capacity)
    ws.anchor_correlation = ws.doubles(ws.anchor_correlation, capacity)
    ws.trend = ws.doubles(ws.trend, capacity)
    ws.loaded = ws.pointers(ws.loaded, capacity)
    ws.capacity = capacity
    return 0


cdef int multiply_group(
    WorkingSet ws, Columns columns, Py_ssize_t start, Py_ssize_t stop, double* out,
    Py_ssize_t stride,
) except -1 nogil:
    cdef double* vectors[GRAM_GROUP]
    cdef double* scratch = NULL
    cdef Py_ssize_t c, m = stop - start, n = ws.design.n
    cdef bint all_loaded = True
    for c in range(m):
        vectors[c] = columns.loaded[start + c]
        all_loaded &= vectors[c] != NULL
    try:
        if not all_loaded:
            scratch = <double*>allocate_scratch(m * n * sizeof(double))
            for c in range(m):
                vectors[c] = scratch + c * n
            ws.design.load(ws.team, Columns(m, columns.features + start, &vectors[0]))
        ws.design.correlate(ws.team, part_of(columns, 0, stop), m, vectors, out, stride)
    finally:
        free_scratch(scratch)
    return 0
