"""The design of several designs side by side, with their columns in any order."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from proxfast._matrix._design cimport (
    Columns,
    Design,
    GramBlock,
    Sweep,
    share,
)
from proxfast._native._reductions cimport scatter_add, total as pairwise_sum
from proxfast._native._simd cimport blocks, by_precision
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace, allocate_scratch, free_scratch

from proxfast._matrix._design import NonFiniteColumn

import numpy as np

cnp.import_array()

include "_selection.pxi"
include "_bundles.pxi"
include "_factors.pxi"
include "_cross_tabulation.pxi"

cdef enum:
    MOST_EXPANDED = 6
    MOST_CROSSED = 30000  # so that a place in the cross-tabulation fits 32 bits


cdef class JoinedDesign(Design):
    """`parts` are designs on the same rows, each with the columns that it has here.

    `factors` has all the other columns under their own numbers, or is None.
    """

    cdef list designs
    cdef FactorDesign factors
    cdef void** parts
    cdef Py_ssize_t n_parts
    # By column: its part, and its number there.
    cdef Py_ssize_t* part_of
    cdef Py_ssize_t* index

    def __init__(self, shape, factors, parts, rows, centred, budget):
        cdef Py_ssize_t j, k
        Design.__init__(self, shape[1], centred, budget)
        self.share_rows(parts[0][0] if factors is None else factors, shape[0], rows)
        self.part_of = self.indices(NULL, 2 * self.p)
        self.index = self.part_of + self.p
        for j in range(self.p):
            self.part_of[j], self.index[j] = 0, j
        self.designs, self.factors = [factors], factors
        for design, features in parts:
            for k, j in enumerate(features.tolist()):
                self.part_of[j], self.index[j] = len(self.designs), k
            design.holds_all = True  # so that it keeps no sketch of its own
            self.designs.append(design)
        self.n_parts = len(self.designs)
        self.parts = <void**>self.pointers(NULL, self.n_parts)
        for k in range(self.n_parts):
            self.parts[k] = <void*>self.designs[k]
        self.has_factors = factors is not None

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t j, k
        for j in range(self.p):
            (<Design>self.parts[self.part_of[j]]).resolution[self.index[j]] = (
                self.resolution[j]
            )
        with gil:
            for k in range(1, self.n_parts):
                self.prepare_part(team, k)
        for j in range(self.p):
            copy_statistics(<Design>self.parts[self.part_of[j]], self.index[j], self, j)
        for k in range(not self.has_factors, self.n_parts):
            self.screen_error = max(
                self.screen_error, (<Design>self.parts[k]).screen_error
            )
        self.screen_cost = self.cost(self.every_column, False)
        self.prepared = True
        return 0

    cdef prepare_part(self, Team team, Py_ssize_t k):
        try:
            self.designs[k].statistics(team)
        except NonFiniteColumn as error:
            for j in range(self.p):
                if self.part_of[j] == k and self.index[j] == error.args[0]:
                    raise NonFiniteColumn(j) from None

    cdef Py_ssize_t select(
        self, Selection* s, Columns columns, Py_ssize_t k
    ) noexcept nogil:
        """Select a part's columns, and return how many it has."""
        cdef Py_ssize_t c, j, count = 0
        for c in range(columns.count):
            j = columns.features[c]
            if j < self.p and self.part_of[j] == k:
                s.positions[count], s.columns.features[count] = c, self.index[j]
                s.columns.loaded[count] = (
                    NULL if columns.loaded == NULL else columns.loaded[c]
                )
                count += 1
        s.columns.count = count
        return count

    cdef bint keeps(self, Py_ssize_t j) noexcept nogil:
        return (<Design>self.parts[self.part_of[j]]).keeps(self.index[j])

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t k
        open_selection(&s, columns.count, 0)
        try:
            for k in range(self.n_parts):
                if self.select(&s, columns, k):
                    (<Design>self.parts[k]).load(team, s.columns)
        finally:
            free_scratch(s.positions)
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t c, k, v, count
        open_selection(&s, columns.count, m)
        try:
            for k in range(self.n_parts):
                count = self.select(&s, columns, k)
                if count:
                    (<Design>self.parts[k]).correlate(
                        team, s.columns, m, vectors, s.numbers, count
                    )
                for v in range(m):
                    for c in range(count):
                        out[v * stride + s.positions[c]] = s.numbers[v * count + c]
        finally:
            free_scratch(s.positions)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t c, k, v, count
        open_selection(&s, columns.count, m)
        try:
            for k in range(self.n_parts):
                count = self.select(&s, columns, k)
                for v in range(m):
                    for c in range(count):
                        s.numbers[v * count + c] = weights[v * stride + s.positions[c]]
                if count:
                    (<Design>self.parts[k]).accumulate(
                        team, s.columns, m, s.numbers, count, vectors
                    )
        finally:
            free_scratch(s.positions)
        return 0

    cdef bint fuses(self, Columns columns) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(columns.count):
            if self.is_number(columns.features[c]) and (
                columns.loaded == NULL or columns.loaded[c] == NULL
            ):
                return False
        return self.has_factors

    cdef inline bint is_number(self, Py_ssize_t j) noexcept nogil:
        return j < self.p and self.part_of[j] > 0

    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil:
        return self.sweep_together(team, columns, plan, NULL)

    cdef double sweep_together(
        self, Team team, Columns columns, Sweep plan, const double* diagonal
    ) except? -1 nogil:
        """Do a fused sweep. Without weights, correlate diagonal·vector."""
        cdef bint combines = plan.weights != NULL
        cdef Selection s, others
        cdef Py_ssize_t c, count = 0
        cdef double total
        open_selection(&s, 2 * columns.count, 2)
        others.positions = s.positions + columns.count
        others.columns.loaded = s.columns.loaded + columns.count
        others.numbers = s.numbers + 2 * columns.count
        try:
            for c in range(self.select(&s, columns, 0)):
                s.numbers[c] = plan.weights[s.positions[c]] if combines else 0
            for c in range(columns.count):
                if columns.features[c] == self.p:
                    others.columns.loaded[count] = self.roots
                elif self.is_number(columns.features[c]):
                    others.columns.loaded[count] = columns.loaded[c]
                else:
                    continue
                others.numbers[count] = plan.weights[c] if combines else 0
                others.positions[count], count = c, count + 1
            others.columns.count = count
            total = self.factors.sweep_beside(team, &s, &others, plan, diagonal)
            for c in range(s.columns.count):
                plan.correlations[s.positions[c]] = s.numbers[c]
            for c in range(count):
                plan.correlations[others.positions[c]] = others.numbers[c]
        finally:
            free_scratch(s.positions)
        return total

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef Py_ssize_t c, j, k
        cdef double total = 0
        cdef bint has_levels = False
        for c in range(columns.count):
            j = min(columns.features[c], self.p - 1)
            k = self.part_of[j]
            has_levels |= k == 0
            if k:
                total += (<Design>self.parts[k]).cost(
                    Columns(1, self.index + j, NULL), in_bulk
                ) - (<Design>self.parts[k]).cost(Columns(0, NULL, NULL), in_bulk)
        if has_levels:
            total += (<Design>self.parts[0]).cost(columns, in_bulk)
        return total + 10.0 * self.n

    cdef double gram_products(self, Columns columns) noexcept nogil:
        cdef Py_ssize_t c, j, others = 0
        for c in range(columns.count):
            j = columns.features[c]
            others += j >= self.p or self.part_of[j] > 0
        columns.count -= others
        if not self.has_factors:
            return others
        return others + (<Design>self.parts[0]).gram_products(columns)

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        """Cross-tabulate the levels, and multiply all columns by each of the others."""
        cdef Selection s
        cdef Py_ssize_t size = block.columns.count
        if not self.has_factors or size > MOST_CROSSED:
            return False
        if block.start and size - block.start <= self.gram_products(block.columns):
            return False
        open_selection(&s, size, 0)
        try:
            if self.select(&s, block.columns, 0):
                cross_tabulate(self.factors, team, &s, block)
            if size - s.columns.count <= MOST_EXPANDED and self.fuses(block.columns):
                self.sweep_others(team, block)
            else:
                self.multiply_others(team, block)
        finally:
            free_scratch(s.positions)
        return True

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t c, k, count
        open_selection(&s, columns.count, 1)
        try:
            for k in range(self.n_parts):
                count = self.select(&s, columns, k)
                for c in range(count):
                    s.numbers[c] = out[s.positions[c]]
                if count:
                    (<Design>self.parts[k]).gram_diagonal(
                        team, s.columns, diagonal, s.numbers
                    )
                for c in range(count):
                    out[s.positions[c]] = s.numbers[c]
        finally:
            free_scratch(s.positions)
        return 0

    cdef int sweep_others(self, Team team, GramBlock block) except -1 nogil:
        """Fill the rows and columns of ZᵀDZ that are not a level's, one at a time."""
        cdef Py_ssize_t a, b, j
        cdef Sweep plan = Sweep(NULL, NULL, NULL, NULL, True, NULL, NULL)
        for a in range(block.columns.count):
            j = block.columns.features[a]
            if j == self.p or self.is_number(j):
                plan.vector = self.roots if j == self.p else block.columns.loaded[a]
                plan.correlations = block.out + a * block.stride
                self.sweep_together(team, block.columns, plan, block.diagonal)
                for b in range(block.columns.count):
                    block.out[b * block.stride + a] = plan.correlations[b]
        return 0

    cdef int multiply_others(self, Team team, GramBlock block) except -1 nogil:
        """Do the same for several at a time, which need not be loaded."""
        cdef Columns columns = block.columns
        cdef double* out = block.out
        cdef Py_ssize_t stride = block.stride, budget = block.budget
        cdef Py_ssize_t c, j, v, m, first = 0, size = columns.count
        cdef Py_ssize_t group = min(max(budget // (64 * self.n), 1), MOST_EXPANDED)
        cdef Py_ssize_t[MOST_EXPANDED] chosen
        cdef double* vectors[MOST_EXPANDED]
        cdef double* rows = <double*>allocate_scratch(8 * group * (size + self.n))
        try:
            while first < size:
                m = 0
                while first < size and m < group:
                    j, chosen[m] = columns.features[first], first
                    vectors[m] = rows + group * size + m * self.n
                    if j == self.p:
                        memcpy(vectors[m], self.roots, self.n * sizeof(double))
                    elif self.part_of[j]:
                        self.expand(
                            team, Columns(1, &j, columns.loaded + first), vectors + m
                        )
                    m, first = m + (j == self.p or self.part_of[j] > 0), first + 1
                for v in range(0 if block.diagonal == NULL else m):
                    blocks.standardise(self.n, vectors[v], 0, block.diagonal, 1)
                if m:
                    self.correlate(team, columns, m, vectors, rows, size)
                for v in range(m):
                    for c in range(size):
                        if columns.features[c] == self.p:
                            rows[v * size + c] = blocks.dot(
                                self.n, self.roots, vectors[v]
                            )
                        out[chosen[v] * stride + c] = rows[v * size + c]
                        out[c * stride + chosen[v]] = rows[v * size + c]
        finally:
            free_scratch(rows)
        return 0


cdef void copy_statistics(
    Design source, Py_ssize_t i, Design target, Py_ssize_t j
) noexcept nogil:
    target.shift[j], target.mean[j] = source.shift[i], source.mean[i]
    target.deviation[j], target.norm[j] = source.deviation[i], source.norm[i]
