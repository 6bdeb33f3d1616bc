"""A design over a dense array, which is read where it lies, a tile at a time.

For screening it may keep a *sketch*: Z rounded to 16-bit integers. With both sides
scaled to a norm of SKETCH_NORM, a product cannot overflow 32 bits, and each side's
rounding moves it by at most √n / (2·SKETCH_NORM) of its range.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memset

from proxfast._matrix._design cimport (
    MAX_VECTORS,
    GramBlock,
    Job,
    RowStep,
    Sweep,
    add_gram_of_rows,
    add_lower_dots,
    are_loaded,
    count_loaded,
    has_accurate_variance,
    part_of,
    share,
    tasks_for,
)
from proxfast._native._simd cimport blocks, norm_of
from proxfast._native._tables cimport PANEL
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

cnp.import_array()

cdef enum:
    SKETCH_NORM = 32000
    SKETCH_MAX_ROWS = 20000  # beyond which its error leaves too many columns in doubt
    TILE = 32768  # entries, a quarter of a common L2 cache
    SMALL_TILE = 2048  # half of a common L1 cache
    TILE_COLUMNS = 128
    # Transposing an entry costs about as much as reading this many by rows.
    TRANSPOSING_COST = 6
    NARROWEST_SLAB = 16
    NARROWEST_PLAIN_SLAB = 6  # if its rows are read in place
    WIDEST_SLAB = 131072
    # Copying the columns pays once so many passes have been made without, or at once
    # for so few entries that they stay in the cache.
    PASSES_PER_COPY = 14
    CACHED_ENTRIES = 1000000
    LAST_CACHE = 3000000  # entries
    FEW_NEW_COLUMNS = 24  # of a Gram matrix, for which one pass over the others serves
    TALL = 1024  # rows, from which threads split those and not the columns


cdef struct Screen:
    void* design
    Py_ssize_t parts, m
    int16_t* rounded
    double* scales
    double* out
    Py_ssize_t stride


cdef class DenseDesign(Design):
    """Rows of zero weight must be left out through `rows`."""

    def __init__(self, cnp.ndarray X not None, weights, rows, centred, budget):
        Design.__init__(self, X.shape[1], centred, budget)
        self.use_rows(X.shape[0], weights, rows)
        self.array, self.data = X, X.data
        cdef bint by_columns = abs(X.strides[0]) <= abs(X.strides[1])
        self.layout = Layout(X.strides[0], X.strides[1], self.rows, by_columns)
        self.reader = reader_for(X.dtype)
        if cnp.PyArray_TYPE(X) == cnp.NPY_DOUBLE:
            self.has_plain_rows = X.strides[1] == sizeof(double)
            self.has_plain_columns = X.strides[0] == sizeof(double) and rows is None
        narrowest = NARROWEST_PLAIN_SLAB if self.has_plain_rows else NARROWEST_SLAB
        self.has_slabs = not by_columns and narrowest <= self.p <= WIDEST_SLAB
        self.worth_loading = self.reads_stretches = True
        self.screen_error = self.n * DBL_EPSILON
        self.screen_cost = 8.0 * self.n * self.p

    cdef void read_shifts(self, Columns columns) noexcept nogil:
        cdef Py_ssize_t c
        cdef double entry
        cdef double* out = &entry
        for c in range(columns.count):
            self.shift[columns.features[c]] = 0
            self.read(Columns(1, columns.features + c, &out), self.heaviest, 1)
            self.shift[columns.features[c]] = entry

    cdef void read_standardised(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        cdef Py_ssize_t c, j
        if self.has_plain_columns:
            copy_standardised(self, columns, start, size)
            return
        self.read(columns, start, size)
        for c in range(columns.count):
            j = columns.features[c]
            blocks.standardise(
                size, columns.loaded[c], self.mean[j], self.roots + start,
                self.inverse_norm(j),
            )

    cdef bint reads_whole_rows(self, Py_ssize_t count) noexcept nogil:
        return self.has_slabs and TRANSPOSING_COST * count >= self.p

    cdef bint goes_by_rows(self, Columns columns) noexcept nogil:
        """Return whether slabs of whole rows are the fastest way to these columns."""
        if not self.reads_whole_rows(columns.count):
            return False
        return count_loaded(columns) + 1 < columns.count  # One may be an intercept.

    cdef bint pays_to_load(
        self, Py_ssize_t count, Py_ssize_t room, double passes
    ) noexcept nogil:
        cdef bint streams = self.has_slabs or self.layout.by_columns
        if not streams or TRANSPOSING_COST * count < self.p:
            return True
        if self.has_slabs:  # A slab holds the other columns too, which a copy spares.
            passes *= self.p / max(count, 1.0)
        return count <= room and (
            passes > PASSES_PER_COPY or self.n * count < CACHED_ENTRIES
        )

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef double entries = <double>self.n * columns.count
        if in_bulk:
            return entries
        # A lone vector waits on memory, the longer the less of it a cache holds.
        return entries * 4 * min(max(sqrt(entries / LAST_CACHE), 1), 3)

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        cdef Py_ssize_t count = block.columns.count
        if 32 * count * (count + GRAM_ROWS) > block.budget:
            return False
        cdef bint adds_few = 3 * block.start > 2 * count and (
            are_loaded(block.columns, self.p) or count - block.start < FEW_NEW_COLUMNS
        )
        if block.diagonal == NULL and (self.n < TALL or adds_few):
            return False  # The columns serve as they are, and threads can split them.
        sum_gram_over_rows(self, team, block)
        return True

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t size = 2 * self.padded_p * (self.n + self.n % 2)
        cdef double rounding = sqrt(self.n) / SKETCH_NORM
        cdef bint screens = self.p > PANEL and not self.holds_all
        if screens and self.n <= SKETCH_MAX_ROWS and size < 0.85 * self.budget:
            self.sketch = <int16_t*>self.grow(NULL, size)
            self.budget, self.has_sketch = self.budget - size, True
            self.screen_error = 1.001 * rounding * (1 + rounding)
            self.screen_cost /= 5
        cdef Py_ssize_t parts = tasks_for(team, 12.0 * self.n * self.p)
        cdef Job job = Job(<void*>self, parts, self.every_column, 0, NULL, NULL, 0)
        if self.allows_corrections and self.n >= TALL:
            self.extent = self.doubles(self.extent, self.p)
        if (self.has_slabs or self.n >= TALL) and not self.has_sketch:
            measure_by_rows(self, team)
        else:
            team.run(measure_part, &job, parts)
        self.prepared = True
        return 0

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef double per_entry = 8 if self.layout.by_columns else 60
        cdef Py_ssize_t parts = tasks_for(team, per_entry * self.n * columns.count)
        cdef Job job = Job(<void*>self, parts, columns, 0, NULL, NULL, 0)
        return team.run(load_part, &job, job.parts)

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        if self.goes_by_rows(columns):
            run_pass(self, team, columns, new_pass(m, NULL, vectors), NULL, out, stride)
            return 0
        if self.n >= TALL and self.n >= 4 * columns.count:
            run_stretches(
                self, team, columns, new_pass(m, NULL, vectors), NULL, out, stride
            )
            return 0
        cdef Py_ssize_t parts = tasks_for(team, (m + 3.0) * self.n * columns.count)
        cdef Job job = Job(<void*>self, parts, columns, m, vectors, out, stride)
        return team.run(correlate_part, &job, parts)

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        if self.goes_by_rows(columns):
            run_pass(
                self, team, columns, new_pass(m, vectors, NULL), weights, NULL, stride
            )
            return 0
        cdef Py_ssize_t parts = min(
            tasks_for(team, (2 * m + 2.0) * self.n * columns.count), 1 + self.n // 256
        )
        cdef Job job = Job(
            <void*>self, parts, columns, m, vectors, <double*>weights, stride
        )
        return team.run(accumulate_part, &job, parts)

    cdef bint fuses(self, Columns columns) noexcept nogil:
        if 4 * self.n * columns.count < CACHED_ENTRIES or self.goes_by_rows(columns):
            return True
        return self.n >= TALL and stretches_fit(self, columns)

    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil:
        cdef double* combinations[MAX_VECTORS]
        cdef double* vectors[MAX_VECTORS]
        cdef Pass job = new_pass(m, combinations, vectors)
        cdef Py_ssize_t v, count = columns.count
        job.step, job.context = plan.step, plan.context
        for v in range(m):
            combinations[v] = plan.combination + v * self.n
            vectors[v] = plan.vector + v * self.n
        if self.goes_by_rows(columns):
            return run_pass(
                self, team, columns, job, plan.weights, plan.correlations, count
            )
        return run_stretches(
            self, team, columns, job, plan.weights, plan.correlations, count
        )

    cdef int screen(
        self, Team team, Py_ssize_t m, double** vectors, double* out, Py_ssize_t stride
    ) except -1 nogil:
        if self.sketch == NULL:
            return Design.screen(self, team, m, vectors, out, stride)
        cdef Py_ssize_t v, length = self.n + self.n % 2
        cdef double[MAX_VECTORS] storage
        cdef double* scales = storage
        cdef double norm
        cdef Py_ssize_t parts = tasks_for(team, (m + 2) / 4.0 * self.n * self.p)
        cdef int16_t* rounded = <int16_t*>allocate_scratch(2 * m * length)
        cdef Screen job = Screen(<void*>self, parts, m, rounded, scales, out, stride)
        try:
            for v in range(m):
                norm = norm_of(self.n, vectors[v])
                scales[v] = norm / SKETCH_NORM / SKETCH_NORM
                blocks.quantise(
                    self.n, vectors[v], 0, NULL,
                    SKETCH_NORM / norm if norm > 1e-300 else 0, rounded + v * length, 2,
                )
            return team.run(screen_part, &job, job.parts)
        finally:
            free_scratch(job.rounded)


cdef inline double* plain_column(DenseDesign Z, Py_ssize_t j) noexcept nogil:
    return <double*>(<char*>Z.data + j * Z.layout.column_stride)


cdef void copy_standardised(
    DenseDesign Z, Columns columns, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Do `read_standardised` on plain columns, each in one loop."""
    cdef Py_ssize_t c, j, ahead
    for c in range(columns.count):
        j, ahead = columns.features[c], columns.features[min(c + 2, columns.count - 1)]
        blocks.standardise_copy(
            size, plain_column(Z, j) + start, Z.shift[j], Z.mean[j], Z.roots + start,
            Z.inverse_norm(j), columns.loaded[c], plain_column(Z, ahead) + start,
        )


cdef int load_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start, stop
    cdef Py_ssize_t c, first, size, n = (<DenseDesign>job.design).n
    cdef double* targets[TILE_COLUMNS]
    cdef Columns group
    if n < TALL or (<DenseDesign>job.design).layout.by_columns:
        start, stop = share(job.columns.count, 1, part, job.parts)
        (<DenseDesign>job.design).read_standardised(
            part_of(job.columns, start, stop), 0, n
        )
        return 0
    start, stop = share(n, 8, part, job.parts)
    while start < stop:
        size = min(TILE // TILE_COLUMNS, stop - start)
        for first from 0 <= first < job.columns.count by TILE_COLUMNS:
            group = part_of(job.columns, first, first + TILE_COLUMNS)
            for c in range(group.count):
                targets[c] = group.loaded[c] + start
            group.loaded = targets
            (<DenseDesign>job.design).read_standardised(group, start, size)
        start += size
    return 0


# A window on some columns, which reads those that are not loaded into scratch.
cdef struct Tile:
    Py_ssize_t height, width
    double* scratch
    double* columns[TILE_COLUMNS]


cdef int open_tile(DenseDesign Z, Columns columns, Tile* tile) except -1 nogil:
    cdef bint all_loaded = count_loaded(columns) == columns.count
    tile.scratch = NULL
    tile.width = 16 if Z.layout.by_columns and not all_loaded else TILE_COLUMNS
    tile.height = min(Z.n, 768 if all_loaded else TILE // tile.width)
    if not all_loaded:
        tile.scratch = <double*>allocate_scratch(
            tile.width * (tile.height + 8) * sizeof(double)
        )
    return 0


cdef void move_tile(
    DenseDesign Z, Tile* tile, Columns columns, const double* weights, Py_ssize_t start,
    Py_ssize_t size,
) noexcept nogil:
    """Point the tile at some rows, skipping the columns whose weight is zero."""
    cdef Py_ssize_t[TILE_COLUMNS] features
    cdef double* targets[TILE_COLUMNS]
    cdef Py_ssize_t c, missing = 0
    for c in range(columns.count):
        if columns.loaded != NULL and columns.loaded[c] != NULL:
            tile.columns[c] = columns.loaded[c] + start
        elif weights == NULL or weights[c] != 0:
            tile.columns[c] = tile.scratch + missing * (tile.height + 8)
            features[missing], targets[missing] = columns.features[c], tile.columns[c]
            missing += 1
    if missing:
        Z.read_standardised(Columns(missing, &features[0], &targets[0]), start, size)


cdef int correlate_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t n = (<DenseDesign>job.design).n, first, stop, start, size, v
    cdef double* stretches[MAX_VECTORS]
    cdef Columns group
    cdef Tile tile
    first, stop = share(job.columns.count, 4, part, job.parts)
    for v in range(job.m):
        memset(job.numbers + v * job.stride + first, 0, (stop - first) * sizeof(double))
    open_tile(<DenseDesign>job.design, part_of(job.columns, first, stop), &tile)
    while first < stop:
        group = part_of(job.columns, first, min(first + tile.width, stop))
        for start from 0 <= start < n by tile.height:
            size = min(tile.height, n - start)
            move_tile(<DenseDesign>job.design, &tile, group, NULL, start, size)
            for v in range(job.m):
                stretches[v] = job.vectors[v] + start
            blocks.add_dots(
                size, group.count, tile.columns, job.m, stretches, job.numbers + first,
                job.stride,
            )
        first += tile.width
    free_scratch(tile.scratch)
    return 0


cdef int accumulate_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first, stop, start, size, v
    cdef Columns group
    cdef Tile tile
    cdef double* stretches[MAX_VECTORS]
    cdef const double* weights
    start, stop = share((<DenseDesign>job.design).n, 16, part, job.parts)
    open_tile(<DenseDesign>job.design, job.columns, &tile)
    if job.m > 1:
        tile.width = 16  # few enough streams for the processor to follow
    while start < stop:
        size = min(tile.height, stop - start)
        for v in range(job.m):
            stretches[v] = job.vectors[v] + start
        for first from 0 <= first < job.columns.count by tile.width:
            group = part_of(job.columns, first, first + tile.width)
            weights = job.numbers + first
            if job.m == 1:
                move_tile(<DenseDesign>job.design, &tile, group, weights, start, size)
                blocks.add_combination(
                    size, group.count, tile.columns, weights, stretches[0]
                )
            elif any_nonzero(job.m, group.count, weights, job.stride):
                move_tile(<DenseDesign>job.design, &tile, group, NULL, start, size)
                blocks.add_combinations(
                    size, group.count, tile.columns, job.m, weights, job.stride,
                    stretches,
                )
        start += size
    free_scratch(tile.scratch)
    return 0


cdef inline bint any_nonzero(
    Py_ssize_t rows, Py_ssize_t count, const double* weights, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t row, c
    for row in range(rows):
        for c in range(count):
            if weights[row * stride + c] != 0:
                return True
    return False


cdef int screen_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Screen* job = <Screen*>context
    cdef Py_ssize_t pairs = ((<DenseDesign>job.design).n + 1) // 2
    cdef Py_ssize_t padded_p = (<DenseDesign>job.design).padded_p, j, start, stop
    start, stop = share(padded_p, PANEL, part, job.parts)
    for j from start <= j < stop by PANEL:
        blocks.sketch_dots(
            pairs, (<DenseDesign>job.design).sketch + 2 * j * pairs, job.m,
            job.rounded, job.scales, job.out + j, job.stride,
        )
    return 0


include "_readers.pxi"
include "_slabs.pxi"
include "_stretches.pxi"
include "_dense_measuring.pxi"
include "_dense_sums.pxi"
