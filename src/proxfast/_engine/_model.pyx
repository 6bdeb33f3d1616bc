"""The quadratic model of the loss on the working set.

A feature's *correlation* is the loss's gradient, negated. The model is exact at an
*anchor*, the last point whose residual was computed from the data:

    correlation(b) = anchor_correlation − G·(b − anchor),    G = ZᵀHZ on the slots,

where H is the `curvature`, if there is one.

Solving from a new anchor is therefore a step of iterative refinement, and the rounding
in G, which squares the condition number, slows convergence but does not limit it.
"""

from libc.string cimport memcpy, memmove, memset

from proxfast._engine._working_set cimport SlotData, survivors
from proxfast._matrix._design cimport Sweep
from proxfast._native._simd cimport blocks, by_precision


cdef class QuadraticModel(SlotData):
    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        self.anchor = self.doubles(self.anchor, capacity)
        self.anchor_correlation = self.doubles(self.anchor_correlation, capacity)
        self.last_move = self.doubles(self.last_move, capacity)
        return 0

    cdef void add(self, Py_ssize_t slot) noexcept nogil:
        self.anchor[slot] = self.last_move[slot] = 0

    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t slot, column, unmoved = 0
        cdef double* source
        cdef double* target
        for slot in range(size):
            self.anchor[slot] = self.anchor[kept[slot]]
            self.anchor_correlation[slot] = self.anchor_correlation[kept[slot]]
            self.last_move[slot] = self.last_move[kept[slot]]
            unmoved += kept[slot] == slot
        self.n_anchored = survivors(kept, size, self.n_anchored)
        self.n_gram = survivors(kept, size, self.n_gram)
        if unmoved >= self.n_gram:
            return
        for slot in range(self.n_gram):
            source = self.gram + kept[slot] * self.gram_stride
            target = self.gram + slot * self.gram_stride
            if source != target:
                memmove(target, source, unmoved * sizeof(double))
            for column in range(unmoved, self.n_gram):
                target[column] = source[kept[column]]

    cdef void set_anchor(self, const double* correlation) noexcept nogil:
        """Anchor at the current coefficients. NULL leaves the correlations to come."""
        memcpy(self.anchor, self.ws.coef, self.ws.size * sizeof(double))
        self.n_anchored = 0
        if correlation != NULL:
            memcpy(self.anchor_correlation, correlation, self.ws.size * sizeof(double))
            self.n_anchored = self.ws.size

    cdef int complete_gram(self) except -1 nogil:
        """Give G the rows of any new slots, and point `gram_rows` at all."""
        cdef Py_ssize_t slot, size = self.ws.size, stride = self.gram_stride
        cdef double* gram
        if size > stride:
            # An odd number of cache lines, so that a column spreads over the cache.
            stride = size + size // (2 if 26 * size * size < self.ws.budget else 10)
            stride = min(max(stride, size + 8, 64), self.ws.design.p + 7) // 8 * 8 | 8
            gram = self.doubles(NULL, stride * stride)
            for slot in range(self.n_gram):
                memcpy(
                    gram + slot * stride, self.gram + slot * self.gram_stride,
                    self.n_gram * sizeof(double),
                )
            self.release(self.gram)
            self.gram, self.gram_stride = gram, stride
            self.gram_rows = self.pointers(self.gram_rows, stride)
            for slot in range(stride):
                self.gram_rows[slot] = gram + slot * stride
        if self.n_gram == size:
            return 0
        if not self.ws.design.works_by_gram:
            self.ws.load_columns()
        self.ws.counts.hessians += self.n_gram == 0
        self.ws.design.gram_block(
            self.ws.team, self.ws.columns(), self.curvature, self.n_gram, self.gram,
            stride, self.ws.budget,
        )
        self.has_grown, self.n_gram = self.n_gram > 0, size
        return 0

    cdef void forget_gram(self) noexcept nogil:
        """Respond to a new curvature."""
        self.n_gram = 0

    cdef void scale_gram(self, double gain) noexcept nogil:
        """Respond to a curvature that has been multiplied by `gain`."""
        cdef Py_ssize_t slot
        cdef double* row
        for slot in range(self.n_gram):
            row = self.gram_rows[slot]
            by_precision.scale(self.n_gram, gain, row, row)

    cdef int fuses(self) except -1 nogil:
        """Return whether a product with G takes one pass over the columns."""
        self.ws.load_columns()
        return (self.is_exact() or self.curvature.by_rows) and self.ws.design.fuses(
            self.ws.columns()
        )

    cdef int multiply(
        self, const double* move, bint by_gram, double* out
    ) except -1 nogil:
        """out = G·move, from a complete Gram matrix or from the columns."""
        cdef Py_ssize_t size = self.ws.size
        if by_gram:
            memset(out, 0, size * sizeof(double))
            blocks.add_combination(size, size, self.gram_rows, move, out)
            return 0
        self.image = self.doubles(self.image, self.ws.design.n)
        self.ws.sweep(
            Sweep(
                move, self.image, curve_rows, <void*>self,
                self.is_exact() or self.curvature.by_rows, self.image, out,
            )
        )
        return 0

    cdef int subtract_product(
        self, const double* move, bint by_gram, double* out
    ) except -1 nogil:
        """out −= G·move."""
        self.product = self.doubles(self.product, self.ws.size)
        self.multiply(move, by_gram, self.product)
        by_precision.gradient_step(self.ws.size, out, 1, self.product, out)
        return 0

    cdef bint finds_diagonal(self) noexcept nogil:
        """Return whether G's diagonal takes only a pass over few entries."""
        if self.is_exact() or self.ws.design.worth_loading:
            return False
        return self.curvature.has_diagonal and not self.curvature.rank

    cdef int find_diagonal(self, Curvature curvature, double* out) except -1 nogil:
        """Do `Design.gram_diagonal` for the slots."""
        self.image = self.doubles(self.image, self.ws.design.n)
        curvature.write_diagonal(self.image)
        return self.ws.design.gram_diagonal(
            self.ws.team, self.ws.columns(), self.image, out
        )

    cdef int estimate_diagonal(self, double* out) except -1 nogil:
        """Write G's diagonal where the design finds it cheaply, and else its mean."""
        cdef Py_ssize_t slot
        cdef double typical = self.typical_curvature()
        for slot in range(self.ws.size):
            out[slot] = typical
        if not self.finds_diagonal():
            return 0
        self.find_diagonal(self.curvature, out)
        for slot in range(self.ws.size):
            out[slot] = max(out[slot], 1e-3 * typical)
        return 0


cdef double curve_rows(void* model, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    if not (<QuadraticModel>model).is_exact():
        (<QuadraticModel>model).curvature.apply_to_rows(
            (<QuadraticModel>model).image, start, stop
        )
    return 0
