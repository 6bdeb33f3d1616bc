"""The features that are allowed to move, and the quadratic model of the loss on them.

Each such feature has a *slot*. The model is exact at an *anchor*, the last point whose
residual was computed from the data:

    correlation(b) = anchor_correlation − G·(b − anchor),    G = ZᵀHZ on the slots,

where H is the `curvature`, if there is one.

Solving from a new anchor is therefore a step of iterative refinement, and the rounding
in G, which squares the condition number, slows convergence but does not limit it.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from proxfast._matrix._design cimport part_of
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch
from proxfast._engine._counts cimport SKETCH
from proxfast._engine.penalties._penalty cimport clip, group_norm, violation, value

cdef enum:
    GRAM_GROUP = 48  # new columns that are multiplied at once
    LOAD_GROUP = 256


cdef class WorkingSet(Workspace):
    """`budget` is in bytes. Loaded columns may take half of it."""

    def __init__(self, Penalty penalty, Team team):
        self.design, self.penalty, self.team = penalty.design, penalty, team
        self.slot_of = <int*>self.grow(NULL, self.design.p * sizeof(int))
        memset(self.slot_of, -1, self.design.p * sizeof(int))
        reserve(self, 0)  # memcpy may not be given NULL, even for no bytes.

    cdef void clear(self, double unit, double null_curvature) noexcept nogil:
        self.keep_only(NULL)
        self.unit, self.null_curvature = unit, null_curvature

    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil:
        """Return the feature's slot. In a new one it rests as near zero as it may."""
        if self.slot_of[feature] >= 0:
            return self.slot_of[feature]
        cdef Py_ssize_t first = self.size, j, lowest = feature
        cdef const Py_ssize_t* next_in_group = self.penalty.next_in_group
        if next_in_group == NULL:
            return add_slot(self, feature, False)
        # The rest of its group comes too, in the cycle's order from the lowest.
        j = next_in_group[feature]
        while j != feature:
            lowest, j = min(lowest, j), next_in_group[j]
        j = lowest
        while True:
            if self.slot_of[j] < 0 and self.penalty.up[j] < INFINITY:
                add_slot(self, j, self.size > first)
            j = next_in_group[j]
            if j == lowest:
                break
        if self.slot_of[feature] < 0:
            add_slot(self, feature, False)
        return self.slot_of[feature]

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
        self.grouped = self.penalty.next_in_group != NULL and (
            alpha * self.penalty.l1_ratio > 0
        )
        alpha /= self.null_curvature
        for slot in range(self.size):
            self.terms[slot].lam = min(alpha * self.terms[slot].l1, 1e200)
            self.terms[slot].ridge = min(alpha * self.terms[slot].l2, 1e200)
        for slot in range(self.size - 1 if self.grouped else -1, -1, -1):
            self.lam[slot] = self.terms[slot].lam
            self.ridge[slot] = self.terms[slot].ridge
            self.ends[slot] = slot + 1
            if slot + 1 < self.size and self.terms[slot + 1].follows and self.lam[slot]:
                self.ends[slot] = self.ends[slot + 1]

    cdef Py_ssize_t support_size(self) noexcept nogil:
        cdef Py_ssize_t slot, count = 0
        for slot in range(self.size):
            count += self.coef[slot] != 0
        return count

    cdef double penalty_at(self, Py_ssize_t size, const double* coef) noexcept nogil:
        """Return the penalty of the leading slots."""
        cdef double total = 0
        cdef Py_ssize_t j, stop, slot = 0
        while slot < size:
            stop = self.shared_end(slot)
            if stop == slot + 1:
                total += value(self.terms + slot, coef[slot])
            else:
                total += group_norm(stop - slot, self.lam + slot, coef + slot)
                for j in range(slot, stop):
                    total += 0.5 * self.terms[j].ridge * coef[j] * coef[j]
            slot = stop
        return total

    cdef void find_violations(
        self, const double* coef, const double* correlation, double* out
    ) noexcept nogil:
        """Write the objective's steepest descent, which is zero at the optimum."""
        cdef Py_ssize_t stop, slot = 0
        while slot < self.size:
            stop = self.shared_end(slot)
            if stop == slot + 1:
                out[slot] = violation(self.terms + slot, coef[slot], correlation[slot])
            else:
                violation_of_group(
                    stop - slot, self.lam + slot, self.ridge + slot, coef + slot,
                    correlation + slot, out + slot,
                )
            slot = stop

    cdef double excess(
        self, const double* violations, double slack, double noise
    ) noexcept nogil:
        """Return the largest ratio of a violation to slack·(the penalty's slope) + noise."""
        cdef double ridge_slope = 0, least_lam = INFINITY, worst = 0, allowed
        cdef Py_ssize_t slot, n_free = 1
        for slot in range(self.size):
            ridge_slope += (self.terms[slot].ridge * self.coef[slot]) ** 2
            if self.terms[slot].lam > 0:
                least_lam = min(least_lam, self.terms[slot].lam)
            else:
                n_free += 1
        noise += slack * sqrt(ridge_slope / max(self.size, 1))
        # What a free feature still violations, the certificate charges to all the others.
        least_lam = 0.3 * least_lam / sqrt(n_free) if least_lam < INFINITY else 0
        for slot in range(self.size):
            allowed = slack * max(self.terms[slot].lam, least_lam) + noise
            if fabs(violations[slot]) > worst * allowed:
                worst = fabs(violations[slot]) / allowed
        return worst

    cdef int load_columns(self) except -1 nogil:
        """Keep float64 copies of the new slots' columns, as far as the budget goes."""
        cdef Py_ssize_t[LOAD_GROUP] features
        cdef double* targets[LOAD_GROUP]
        cdef Py_ssize_t slot, count, room = self.budget // (16 * self.design.height)
        while self.n_offered < self.size:
            count = 0
            while self.n_offered < self.size and count < LOAD_GROUP:
                slot = self.n_offered
                if self.n_loaded < room and self.design.keeps(self.features[slot]):
                    self.loaded[slot] = self.doubles(NULL, self.design.height)
                    features[count] = self.features[slot]
                    targets[count] = self.loaded[slot]
                    self.n_loaded, count = self.n_loaded + 1, count + 1
                self.n_offered += 1
            if count:
                self.design.load(self.team, Columns(count, &features[0], &targets[0]))
        return 0

    cdef int correlate(
        self, Py_ssize_t first, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """out[v·stride + slot] = the slot's column @ vectors[v], from `first` on."""
        self.load_columns()
        count_columns(self, self.size - first)
        return self.design.correlate(
            self.team, part_of(self.columns(), first, self.size), m, vectors,
            out + first, stride,
        )

    cdef int accumulate(
        self, Py_ssize_t m, const double* weights, double** vectors
    ) except -1 nogil:
        """vectors[v] += Σ weights[v·size + slot]·the slot's column."""
        self.load_columns()
        count_columns(self, self.size)
        return self.design.accumulate(
            self.team, self.columns(), m, weights, self.size, vectors
        )

    cdef double sweep(self, Sweep plan) except? -1 nogil:
        """Do `Design.sweep` on the slots' columns."""
        self.load_columns()
        count_columns(self, self.size)
        return self.design.sweep(self.team, self.columns(), plan)

    cdef int screen(self, Py_ssize_t m, double** vectors, double* out) except -1 nogil:
        """Do `Design.screen`, into rows that are `padded_p` apart."""
        self.counts.passes += 1
        self.counts.route |= SKETCH if self.design.has_sketch else 0
        return self.design.screen(self.team, m, vectors, out, self.design.padded_p)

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
        if self.n_gram < self.size and not self.design.works_by_gram():
            self.load_columns()
        self.counts.hessians += self.n_gram == 0 < self.size
        self.gram_rows(self.columns(), self.curvature, self.n_gram, self.gram, stride)
        self.n_gram = self.size
        return 0

    cdef int gram_rows(
        self, Columns columns, Curvature curvature, Py_ssize_t start, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """Fill the rows and columns from `start` on of the columns' Gram matrix."""
        cdef Py_ssize_t row, column, stop, n = self.design.n
        cdef Py_ssize_t group = min(max(self.budget // (64 * n), 1), GRAM_GROUP)
        cdef const double* source
        cdef bint fetched = self.design.summed and self.design.gram == NULL
        if fetched:
            group = columns.count
        elif not self.design.worth_loading:
            group = min(group, 8)
        while start < columns.count:
            stop = min(start + group, columns.count)
            if fetched:
                self.design.fetch_gram(columns, curvature, start, out, stride)
            elif self.design.gram == NULL:
                multiply_group(
                    self, columns, curvature, start, stop, out + start * stride, stride
                )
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


cdef inline void count_columns(WorkingSet ws, Py_ssize_t count) noexcept nogil:
    ws.counts.passes += <double>count / (ws.design.features * ws.design.outputs)


cdef Py_ssize_t add_slot(
    WorkingSet ws, Py_ssize_t feature, bint follows
) except -1 nogil:
    cdef Py_ssize_t slot = ws.size
    if slot == ws.capacity:
        reserve(ws, max(64, 2 * slot))
    ws.size += 1
    ws.slot_of[feature], ws.features[slot] = slot, feature
    ws.terms[slot] = ws.penalty.term(feature, ws.unit)
    ws.terms[slot].follows = follows
    ws.coef[slot] = clip(0, ws.terms[slot].lower, ws.terms[slot].upper)
    ws.anchor[slot] = ws.trend[slot] = 0
    ws.loaded[slot] = NULL
    return slot


cdef void violation_of_group(
    Py_ssize_t size, const double* lam, const double* ridge, const double* b,
    const double* c, double* out,
) noexcept nogil:
    cdef double norm = group_norm(size, lam, b), beyond = 0
    cdef Py_ssize_t j
    if norm > 0:
        norm = 1 / norm
        for j in range(size):
            out[j] = c[j] - b[j] * (ridge[j] + lam[j] * lam[j] * norm)
        return
    for j in range(size):
        beyond += (c[j] / lam[j]) ** 2
    beyond = 1 - 1 / sqrt(beyond) if beyond > 1 else 0
    for j in range(size):
        out[j] = c[j] * beyond


cdef int reserve(WorkingSet ws, Py_ssize_t capacity) except -1 nogil:
    ws.features = ws.indices(ws.features, capacity)
    ws.kept = ws.indices(ws.kept, capacity)
    ws.terms = <Term*>ws.grow(ws.terms, capacity * sizeof(Term))
    ws.coef = ws.doubles(ws.coef, capacity)
    ws.anchor = ws.doubles(ws.anchor, capacity)
    ws.anchor_correlation = ws.doubles(ws.anchor_correlation, capacity)
    ws.trend = ws.doubles(ws.trend, capacity)
    ws.loaded = ws.pointers(ws.loaded, capacity)
    if ws.penalty.next_in_group != NULL:
        ws.lam, ws.ridge = ws.doubles(ws.lam, capacity), ws.doubles(ws.ridge, capacity)
        ws.ends = ws.indices(ws.ends, capacity)
    ws.capacity = capacity
    return 0


cdef int multiply_group(
    WorkingSet ws, Columns columns, Curvature curvature, Py_ssize_t start,
    Py_ssize_t stop, double* out, Py_ssize_t stride,
) except -1 nogil:
    cdef double* vectors[GRAM_GROUP]
    cdef double* scratch = NULL
    cdef Py_ssize_t c, m = stop - start, n = ws.design.n
    cdef bint as_loaded = curvature is None and n == ws.design.height
    for c in range(m):
        vectors[c] = columns.loaded[start + c]
        as_loaded &= vectors[c] != NULL
    try:
        if not as_loaded:
            scratch = <double*>allocate_scratch(m * n * sizeof(double))
            for c in range(m):
                vectors[c] = scratch + c * n
            ws.design.expand(ws.team, part_of(columns, start, stop), vectors)
            for c in range(0 if curvature is None else m):
                curvature.apply(vectors[c])
        ws.design.correlate(ws.team, part_of(columns, 0, stop), m, vectors, out, stride)
    finally:
        free_scratch(scratch)
    return 0
