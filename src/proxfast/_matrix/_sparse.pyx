"""A design over a CSC matrix. Weights and centring act on the vectors."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._matrix._design cimport (
    Columns,
    Design,
    GramBlock,
    Job,
    part_of,
    share,
    tasks_for,
)
from proxfast._native._reductions cimport gathered_dot, scatter_add
from proxfast._native._simd cimport blocks
from proxfast._native._tables cimport INTERLEAVE
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

import numpy as np

cnp.import_array()

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

cdef enum:
    FETCH_AHEAD = 2  # columns
    FETCHED_ENTRIES = 256  # after which the processor sees the pattern

# Where the mean is this many deviations, lazy centring would cancel digits. Such a
# column is nearly full, so a centred copy of it costs little.
cdef double HEAVY_MEAN = 4


cdef struct Column:
    Py_ssize_t size
    const int* rows
    const double* values
    double centre  # still to be taken from every row
    double scale


cdef struct Product:
    void* design
    Py_ssize_t parts
    Columns columns
    Py_ssize_t m
    double* weighted  # √w·vector, for m vectors interleaved
    double* totals  # the sum of each of those
    double* out
    Py_ssize_t stride


cdef struct Scatter:
    Job job
    double* sums  # n + 1 for each part


cdef class SparseDesign(Design):
    """`X.data` is CSC, with float64 values and sorted, distinct 32-bit row indices."""

    cdef object X
    cdef tuple arrays
    cdef const double* values
    cdef const int* row_indices
    cdef const Py_ssize_t* starts
    cdef int* every_row
    cdef Column* stored

    def __init__(self, X, weights, centred, budget):
        Design.__init__(self, X.shape[1], centred, budget)
        self.use_rows(X.shape[0], weights, None)
        self.X, self.screen_error = X, 2 * HEAVY_MEAN * self.n * DBL_EPSILON

    cdef int take_columns(self) except -1 with gil:
        columns = self.X.data
        self.arrays = columns.data, columns.indices, columns.indptr.astype(np.intp)
        self.values = <double*>cnp.PyArray_DATA(self.arrays[0])
        self.row_indices = <int*>cnp.PyArray_DATA(self.arrays[1])
        self.starts = <Py_ssize_t*>cnp.PyArray_DATA(self.arrays[2])
        return 0

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t j, start
        self.take_columns()
        self.stored = <Column*>self.grow(self.stored, self.p * sizeof(Column))
        for j in range(self.p):
            if j % 1024 == 0:
                team.poll()
            start = self.starts[j]
            self.stored[j].size = self.starts[j + 1] - start
            self.stored[j].rows = self.row_indices + start
            self.stored[j].values = self.values + start
            self.measure_sparsely(j, self.stored + j)
            self.stored[j].scale = self.inverse_norm(j)
        self.screen_cost = self.cost(self.every_column, False)
        self.prepared = True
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
        cdef Py_ssize_t first, v, i, n = self.n, entries = self.entries(columns)
        # Interleaving the vectors saves reading the columns for each, if that pays.
        cdef Py_ssize_t width = INTERLEAVE if (m - 2) * entries > 8 * n else 1
        cdef Py_ssize_t parts = tasks_for(team, self.cost(columns, False))
        cdef double[INTERLEAVE] totals
        cdef const double* roots = self.roots
        cdef const double* vector
        cdef double* weighted = <double*>allocate_scratch(8 * self.n * width)
        cdef Product job = Product(
            <void*>self, parts, columns, m, weighted, &totals[0], out, stride
        )
        try:
            for first from 0 <= first < m by width:
                job.m, job.out = min(width, m - first), out + first * stride
                for v in range(width):
                    vector = vectors[first + min(v, job.m - 1)]
                    if width == 1:
                        memcpy(weighted, vector, n * sizeof(double))
                        blocks.standardise(n, weighted, 0, roots, 1)
                    for i in range(0 if width == 1 else n):
                        weighted[i * INTERLEAVE + v] = roots[i] * vector[i]
                for v in range(job.m):
                    job.totals[v] = blocks.dot(self.n, self.roots, vectors[first + v])
                team.run(
                    correlate_one if width == 1 else correlate_several, &job, job.parts
                )
        finally:
            free_scratch(job.weighted)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        # Tasks split the vectors, or for a lone vector the columns, with a sum each.
        cdef Py_ssize_t v, parts = tasks_for(team, m * self.cost(columns, False))
        parts = min(parts, m if m > 1 else min(team.width(), 4))
        cdef Py_ssize_t length = self.n + 1
        cdef double* sums = <double*>allocate_scratch(8 * length * parts)
        cdef Scatter job = Scatter(
            Job(<void*>self, parts, columns, m, vectors, <double*>weights, stride), sums
        )
        cdef double one = 1
        cdef double* other
        try:
            team.run(scatter_vectors if m > 1 else scatter_columns, &job, parts)
            for v in range(1, parts if m == 1 else 0):
                other = sums + v * length
                blocks.add_combination(length, 1, &other, &one, sums)
            if m == 1:
                self.add_weighted(sums, vectors[0])
        finally:
            free_scratch(sums)
        return 0

    cdef void scatter(
        self, Columns columns, const double* weights, double* total
    ) noexcept nogil:
        """Write Σ weights·columns, unweighted and uncentred, and then its centre."""
        cdef const Column* column
        cdef Py_ssize_t c
        cdef double weight, centre = 0
        memset(total, 0, self.n * sizeof(double))
        for c in range(columns.count):
            if weights[c] != 0:
                column = column_at(self.stored, &columns, c)
                weight = weights[c] * column.scale
                centre += weight * column.centre
                scatter_add(column.size, column.rows, weight, column.values, total)
        total[self.n] = centre

    cdef void add_weighted(self, const double* total, double* vector) noexcept nogil:
        cdef const double* roots = self.roots
        cdef double term, centre = total[self.n]
        cdef Py_ssize_t i
        for i in range(self.n):
            # An outlier in a row of no weight may have overflowed.
            term = roots[i] * (total[i] - centre)
            vector[i] += term if roots[i] else 0

    cdef Py_ssize_t entries(self, Columns columns) noexcept nogil:
        """Return about how many entries the columns store."""
        # A sample of a long list is enough, and this is asked at every product.
        cdef Py_ssize_t c, entries = 0, step = 1 + columns.count // 256
        for c from 0 <= c < columns.count by step:
            entries += step * self.stored[min(columns.features[c], self.p - 1)].size
        return entries

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef double entries = 4 * self.n + 8 * columns.count + self.entries(columns)
        return (4.0 if in_bulk else 20.0) * entries

    cdef double gram_products(self, Columns columns) noexcept nogil:
        return min(columns.count, self.pairing_cost(columns) / self.cost(columns, True))

    cdef double pairing_cost(self, Columns columns) noexcept nogil:
        """Return the time of a Gram matrix from the pairs of entries in each row."""
        cdef double entries = self.entries(columns)
        return 20.0 * (
            4 * self.n + entries * (8 + entries / self.n) + 2.0 * columns.count ** 2
        )

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        cdef Py_ssize_t count = block.columns.count
        cdef double each = self.cost(block.columns, True) / 2 + 40.0 * self.n
        if self.pairing_cost(block.columns) > (count - block.start) * each:
            return False
        if 48.0 * count * count > block.budget:
            return False
        gram_by_pairs(self, team, block)
        return True

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i, parts = tasks_for(team, self.cost(columns, False))
        cdef double total = blocks.dot(self.n, self.weights, diagonal)
        cdef double* weighted = <double*>allocate_scratch(8 * self.n)
        for i in range(self.n):
            weighted[i] = self.weights[i] * diagonal[i] if self.weights[i] > 0 else 0
        cdef Product job = Product(
            <void*>self, parts, columns, 1, weighted, &total, out, 0
        )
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


cdef inline const Column* column_at(
    const Column* stored, const Columns* columns, Py_ssize_t c
) noexcept nogil:
    """Return a listed column, and ask early for the next, which may lie anywhere."""
    cdef const Column* ahead
    cdef Py_ssize_t entry
    if c + 2 * FETCH_AHEAD < columns.count:
        prefetch(stored + columns.features[c + 2 * FETCH_AHEAD])
        ahead = stored + columns.features[c + FETCH_AHEAD]
        for entry from 0 <= entry < min(ahead.size + 8, FETCHED_ENTRIES) by 16:
            prefetch(ahead.rows + entry)
            prefetch(ahead.values + entry)
            prefetch(ahead.values + entry + 8)
    return stored + columns.features[c]


cdef int correlate_one(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef const Column* column
    cdef Py_ssize_t start, stop, c
    cdef double total
    start, stop = share(job.columns.count, 1, part, job.parts)
    for c in range(start, stop):
        column = column_at((<SparseDesign>job.design).stored, &job.columns, c)
        total = gathered_dot(column.size, column.rows, column.values, job.weighted)
        job.out[c] = (total - column.centre * job.totals[0]) * column.scale
    return 0


cdef int correlate_several(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef const Column* column
    cdef double[INTERLEAVE] dots
    cdef Py_ssize_t start, stop, c, v
    start, stop = share(job.columns.count, 1, part, job.parts)
    for c in range(start, stop):
        column = column_at((<SparseDesign>job.design).stored, &job.columns, c)
        blocks.sparse_dots(column.size, column.rows, column.values, job.weighted, dots)
        for v in range(job.m):
            job.out[v * job.stride + c] = (
                (dots[v] - column.centre * job.totals[v]) * column.scale
            )
    return 0


cdef int square_columns(void* context, Py_ssize_t part, int worker) except -1 nogil:
    """Do `gram_diagonal` for the columns that few rows fill."""
    cdef Product* job = <Product*>context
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
        own = job.totals[0] * centre * centre
        for e in range(column.size):
            weight, x = job.weighted[column.rows[e]], column.values[e] * column.scale
            if weight:  # An outlier in a row of no weight may have overflowed.
                own += weight * x * (x - 2 * centre)
        job.out[c] = own
    return 0


cdef int scatter_vectors(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = &(<Scatter*>context).job
    cdef Py_ssize_t start, stop, v
    cdef double* total = (
        (<Scatter*>context).sums + part * ((<SparseDesign>job.design).n + 1)
    )
    start, stop = share(job.m, 1, part, job.parts)
    for v in range(start, stop):
        (<SparseDesign>job.design).scatter(
            job.columns, job.numbers + v * job.stride, total
        )
        (<SparseDesign>job.design).add_weighted(total, job.vectors[v])
    return 0


cdef int scatter_columns(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = &(<Scatter*>context).job
    cdef Py_ssize_t start, stop
    start, stop = share(job.columns.count, 1, part, job.parts)
    (<SparseDesign>job.design).scatter(
        part_of(job.columns, start, stop), job.numbers + start,
        (<Scatter*>context).sums + part * ((<SparseDesign>job.design).n + 1),
    )
    return 0


include "_sparse_gram.pxi"
