"""A design over a CSC matrix. Weights and centring act on the vectors."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._matrix._design cimport (
    HEAVY_MEAN,
    MAX_VECTORS,
    Columns,
    Design,
    GramBlock,
    Sweep,
    add_lower_dots,
    has_accurate_variance,
    part_of,
    share,
    tasks_for,
)
from proxfast._native._reductions cimport gathered_dot, scatter_add
from proxfast._native._simd cimport blocks, by_precision
from proxfast._native._tables cimport INTERLEAVE
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

import numpy as np

cnp.import_array()

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)


cdef struct Column:
    Py_ssize_t size
    const int* rows
    const double* values
    double centre  # still to be taken from every row
    double scale


cdef struct Squaring:
    void* design
    Py_ssize_t parts
    Columns columns
    const double* weights
    double total  # of those
    double* out


cdef class SparseDesign(Design):
    """X is a `SparseMatrix`."""

    cdef object X
    cdef tuple arrays
    cdef const double* values
    cdef const int* row_indices
    cdef const Py_ssize_t* starts
    cdef int* every_row
    cdef Column* stored  # and last the intercept's
    cdef Py_ssize_t n_bands
    cdef int* cuts  # for each band and column, its entries in the bands before

    def __init__(self, X, weights, centred, budget):
        Design.__init__(self, X.shape[1], centred, budget)
        self.use_rows(X.shape[0], weights, None)
        self.X, self.screen_error = X, 2 * HEAVY_MEAN * self.n * DBL_EPSILON
        self.interleaves = True

    cdef int take_columns(self, Team team) except -1 with gil:
        columns = self.X.by_columns(team)
        self.arrays = columns.data, columns.indices, columns.indptr.astype(np.intp)
        self.values = <double*>cnp.PyArray_DATA(self.arrays[0])
        self.row_indices = <int*>cnp.PyArray_DATA(self.arrays[1])
        self.starts = <Py_ssize_t*>cnp.PyArray_DATA(self.arrays[2])
        return 0

    cdef int prepare(self, Team team) except -1 nogil:
        self.take_columns(team)
        self.stored = <Column*>self.grow(self.stored, (self.p + 1) * sizeof(Column))
        self.stored[self.p] = Column(0, NULL, NULL, -1, 1)
        cdef Py_ssize_t j, parts = tasks_for(team, 20.0 * self.starts[self.p])
        cdef Squaring job = Squaring(
            <void*>self, parts, self.every_column, self.weights, 1, NULL
        )
        team.run(sum_columns, &job, parts)
        for j in range(self.p):
            self.measure_column(j, self.stored + j)
            self.stored[j].scale = self.inverse_norm(j)
        cut_into_bands(self)
        self.screen_cost = self.cost(self.every_column, False)
        self.prepared = True
        return 0

    cdef int measure_column(self, Py_ssize_t j, Column* column) except -1 nogil:
        """Go on from the mean and mean square that `sum_columns` left in it."""
        cdef double mean = column.centre, square = column.scale
        cdef double variance = square - mean * mean
        if not has_accurate_variance(mean, square) or (
            mean * mean > HEAVY_MEAN ** 2 * variance
        ):
            return self.measure_sparsely(j, column)
        self.record(j, 0, mean, sqrt(variance))
        column.centre = self.mean[j]
        return 0

    cdef int measure_sparsely(self, Py_ssize_t j, Column* column) except -1 nogil:
        cdef double mean = 0, covered = 0, size = 0, spread = 0, weight, gap
        cdef Py_ssize_t entry
        for entry in range(column.size):
            weight = self.weights[column.rows[entry]]
            covered += weight
            mean += weight * column.values[entry]
            size += weight * fabs(column.values[entry])
        if 0 < size <= 1e-300:
            return self.measure_densely(j, column)
        if size > 0:
            # In units of the column's size, so that squares stay in range.
            spread = max(0, 1 - covered) * (mean / size) ** 2
            for entry in range(column.size):
                gap = (column.values[entry] - mean) * self.roots[column.rows[entry]]
                spread += (gap * (1 / size)) ** 2
        spread = sqrt(spread) * size
        if fabs(mean) > HEAVY_MEAN * spread:
            return self.measure_densely(j, column)
        self.record(j, 0, mean, spread)
        column.centre = self.mean[j]
        return 0

    cdef int measure_densely(self, Py_ssize_t j, Column* column) except -1 nogil:
        cdef double* x = self.doubles(NULL, self.n)
        cdef double shift
        cdef Py_ssize_t i
        expand(column, self.n, 0, x)
        shift = x[self.heaviest]
        expand(column, self.n, shift, x)
        self.measure(j, shift, x)
        column.centre = self.mean[j]
        if not self.centred:
            self.release(x)
            return 0
        if self.every_row == NULL:
            self.every_row = <int*>self.grow(NULL, self.n * sizeof(int))
            for i in range(self.n):
                self.every_row[i] = i
        for i in range(self.n):
            x[i] -= self.mean[j]
        column[0] = Column(self.n, self.every_row, x, 0, 0)
        return 0

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Column* column
        cdef Py_ssize_t c
        for c in range(columns.count):
            column = self.stored + columns.features[c]
            expand(column, self.n, 0, columns.loaded[c])
            blocks.standardise(
                self.n, columns.loaded[c], column.centre, self.roots, column.scale
            )
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Product job = new_product(columns, m, stride)
        job.vectors, job.out = vectors, out
        multiply(self, team, job)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Product job = new_product(columns, m, stride)
        job.weights, job.combinations = weights, vectors
        multiply(self, team, job)
        return 0

    cdef bint fuses(self, Columns columns) noexcept nogil:
        return count_bands(self, columns) > 1

    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil:
        cdef double* combinations[MAX_VECTORS]
        cdef double* vectors[MAX_VECTORS]
        cdef Py_ssize_t v
        for v in range(m):
            combinations[v] = plan.combination + v * self.n
            vectors[v] = plan.vector + v * self.n
        cdef Product job = new_product(columns, m, columns.count)
        job.weights, job.combinations, job.plan = plan.weights, combinations, &plan
        job.vectors, job.out = vectors, plan.correlations
        return multiply(self, team, job)

    cdef Py_ssize_t entries(self, Columns columns) noexcept nogil:
        """Return about how many entries the columns store, or so many typical ones."""
        # A sample of a long list is enough, and this is asked at every product.
        cdef Py_ssize_t c, entries = 0, step = 1 + columns.count // 256
        if columns.features == NULL:
            return self.starts[self.p] * columns.count // self.p
        for c from 0 <= c < columns.count by step:
            entries += step * self.stored[min(columns.features[c], self.p)].size
        return entries

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef double entries = 4 * self.n + 8 * columns.count + self.entries(columns)
        return (4.0 if in_bulk else 20.0) * entries

    cdef double gram_products(self, Columns columns) noexcept nogil:
        cdef double cost = min(pairing_cost(self, columns), tiling_cost(self, columns))
        return min(columns.count, cost / self.cost(columns, True))

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        cdef Py_ssize_t count = block.columns.count
        cdef double each = self.cost(block.columns, True) / 2 + 40.0 * self.n
        cdef double pairing = pairing_cost(self, block.columns)
        cdef double tiling = tiling_cost(self, block.columns)
        if min(pairing, tiling) > (count - block.start) * each:
            return False
        if 48.0 * count * (count + 2 * TILE_ROWS * (tiling < pairing)) > block.budget:
            return False
        sum_sparse_gram(self, team, block, tiling < pairing)
        return True

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i, parts = tasks_for(team, self.cost(columns, False))
        cdef double total = blocks.dot(self.n, self.weights, diagonal)
        cdef double* weighted = <double*>allocate_scratch(8 * self.n)
        for i in range(self.n):
            weighted[i] = self.weights[i] * diagonal[i] if self.weights[i] > 0 else 0
        cdef Squaring job = Squaring(<void*>self, parts, columns, weighted, total, out)
        try:
            return team.run(square_columns, &job, parts)
        finally:
            free_scratch(weighted)


cdef void expand(
    const Column* column, Py_ssize_t n, double shift, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = -shift
    for i in range(column.size):
        out[column.rows[i]] = column.values[i] - shift


cdef inline Py_ssize_t entries_before(Column column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = column.size
    while low < high:
        middle = (low + high) // 2
        if column.rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef int sum_columns(void* context, Py_ssize_t part, int worker) except -1 nogil:
    """Store some columns, with their means as centres and mean squares as scales."""
    cdef Squaring* job = <Squaring*>context
    cdef const Py_ssize_t* starts = (<SparseDesign>job.design).starts
    cdef const int* rows = (<SparseDesign>job.design).row_indices
    cdef const double* values = (<SparseDesign>job.design).values
    cdef Py_ssize_t start, stop, j, e
    cdef double term, mean, square
    start, stop = share(job.columns.count, 1, part, job.parts)
    for j in range(start, stop):
        mean = square = 0
        for e in range(starts[j], starts[j + 1]):
            term = job.weights[rows[e]] * values[e]
            mean, square = mean + term, square + term * values[e]
        (<SparseDesign>job.design).stored[j] = Column(
            starts[j + 1] - starts[j], rows + starts[j], values + starts[j], mean,
            square,
        )
    return 0


cdef int square_columns(void* context, Py_ssize_t part, int worker) except -1 nogil:
    """Do `gram_diagonal` for the columns that few rows fill."""
    cdef Squaring* job = <Squaring*>context
    cdef const Column* column
    cdef Py_ssize_t start, stop, c, e
    cdef double x, weight, own, centre
    start, stop = share(job.columns.count, 1, part, job.parts)
    for c in range(start, stop):
        if job.columns.features[c] == (<SparseDesign>job.design).p:
            continue
        column = (<SparseDesign>job.design).stored + job.columns.features[c]
        if 8 * column.size > (<SparseDesign>job.design).n:
            continue
        centre = column.centre * column.scale
        own = job.total * centre * centre
        for e in range(column.size):
            weight, x = job.weights[column.rows[e]], column.values[e] * column.scale
            if weight:  # An outlier in a row of no weight may have overflowed.
                own += weight * x * (x - 2 * centre)
        job.out[c] = own
    return 0


include "_bands.pxi"
include "_sparse_gram.pxi"
include "_transposing.pxi"
