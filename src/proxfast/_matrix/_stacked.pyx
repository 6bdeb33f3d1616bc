"""The design of a model with several outputs, or an intercept to solve for.

It is block diagonal, with one copy of [Z, √w] for each output. Output k's copy of
feature j is column k·block + j. The intercept is feature `features`, and the columns
after it, up to `block`, are zero.
"""

from libc.string cimport memcpy, memset

from proxfast._matrix._design cimport (
    MAX_VECTORS,
    Columns,
    Curvature,
    Design,
    GramBlock,
    Sweep,
    add_lower_dots,
    count_loaded,
    part_of,
    share,
    tasks_for,
)
from proxfast._native._simd cimport blocks, by_precision
from proxfast._native._tables cimport INTERLEAVE, PANEL
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch


include "_selection.pxi"

cdef enum:
    SAMPLED_COLUMNS = 251  # a prime, so that the sample does not keep to one output

# The time of a sparse product with INTERLEAVE vectors, over that with one.
cdef double INTERLEAVED_COST = 2.5


# The features that any output uses, and a row of numbers for each output.
cdef struct Merged:
    Columns columns
    Py_ssize_t* positions  # by feature, or −1
    double* table


cdef class StackedDesign(Design):
    """If `together`, a feature's outputs always come side by side, and share a read."""

    cdef Design Z
    cdef bint has_intercept, together
    cdef double tabulation_cost  # of Z's Gram matrix, if it has factors

    def __init__(self, Design Z not None, Py_ssize_t outputs, has_intercept, together):
        cdef Py_ssize_t block = (Z.p + PANEL) // PANEL * PANEL
        if block * outputs > 2 ** 31 - 1:
            raise ValueError(f"{outputs} outputs on {Z.p} features are too many")
        Design.__init__(self, block * outputs, Z.centred, Z.budget)
        self.Z, self.has_intercept, self.together = Z, has_intercept, together
        self.outputs, self.block, self.features = outputs, block, Z.p
        self.n, self.height, self.n_weighted = Z.n * outputs, Z.n, Z.n_weighted
        self.source_height, self.rows = Z.source_height, Z.rows
        self.weights, self.roots = Z.weights, Z.roots
        self.worth_loading, self.has_factors = Z.worth_loading, Z.has_factors
        self.reads_stretches = Z.reads_stretches and outputs == 1

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t k, start, size = self.features * sizeof(double)
        self.Z.holds_all = self.holds_all
        self.Z.allows_corrections = self.allows_corrections
        self.Z.prepare(team)
        self.extent = self.Z.extent
        memset(self.shift, 0, 4 * self.p * sizeof(double))
        for k in range(self.outputs):
            start = k * self.block
            memcpy(self.shift + start, self.Z.shift, size)
            memcpy(self.mean + start, self.Z.mean, size)
            memcpy(self.deviation + start, self.Z.deviation, size)
            memcpy(self.norm + start, self.Z.norm, size)
            self.norm[start + self.features] = self.has_intercept
        self.budget, self.screen_error = self.Z.budget, self.Z.screen_error
        self.screen_cost = self.Z.screen_cost * (1 + self.outputs / 4.0)
        if self.has_factors and self.outputs > 1:
            self.tabulation_cost = self.Z.gram_products(self.Z.every_column)
            self.tabulation_cost *= self.Z.cost(self.Z.every_column, True)
        self.prepared, self.has_sketch = True, self.Z.has_sketch
        return 0

    cdef bint keeps(self, Py_ssize_t j) noexcept nogil:
        return j % self.block < self.features and self.Z.keeps(j % self.block) and (
            j < self.block or not self.together
        )

    cdef bint reads_whole_rows(self, Py_ssize_t count) noexcept nogil:
        return self.Z.reads_whole_rows(count // self.outputs)

    cdef bint pays_to_load(
        self, Py_ssize_t count, Py_ssize_t room, double passes
    ) noexcept nogil:
        if self.together:
            return self.Z.pays_to_load(count // self.outputs, room, passes)
        # Each output would have its own copies, which a pass for all of them beats.
        if self.outputs > 1 and 6 * count > self.features * (6 + self.outputs):
            passes = 0
        return self.Z.pays_to_load(count, room, passes)

    cdef int gram_block(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        cdef GramBlock block = GramBlock(columns, NULL, start, 1, out, stride, budget)
        if curvature is None and self.outputs > 1 and not self.has_intercept:
            return self.repeat_gram(team, block)
        if curvature is not None and curvature.has_coupling:
            if sums_by_pairs(self, block) and (
                sum_by_pairs(self, team, block, curvature)
            ):
                return 0
            if sums_by_coupling(self, block):
                return sum_coupled(self, team, block, curvature)
        return Design.gram_block(
            self, team, columns, curvature, start, out, stride, budget
        )

    cdef int repeat_gram(self, Team team, GramBlock block) except -1 nogil:
        """Fill a block of ZᵀZ, which is the features' own for each output."""
        cdef const Py_ssize_t* features = block.columns.features
        cdef Merged merged
        self.open_merged(&merged, block.columns, NULL)
        cdef Py_ssize_t a, b, k, size = merged.columns.count, first = size
        cdef double* gram = NULL
        cdef double* row
        cdef double entry
        for a in range(block.start, block.columns.count):
            first = min(first, merged.positions[self.feature_of(features[a])])
        try:
            gram = <double*>allocate_scratch(8 * size * size)
            self.Z.gram_block(
                team, merged.columns, None, first, gram, size, block.budget
            )
            for a in range(block.start, block.columns.count):
                k = self.output_of(features[a])
                row = gram + size * merged.positions[features[a] - k * self.block]
                for b in range(a + 1):
                    entry = 0
                    if 0 <= features[b] - k * self.block < self.features:
                        entry = row[merged.positions[features[b] - k * self.block]]
                    block.out[a * block.stride + b] = entry
                    block.out[b * block.stride + a] = entry
        finally:
            free_scratch(gram)
            free_scratch(merged.positions)
        return 0

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        return self.outputs == 1 and self.Z.sum_gram(team, block)

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        return self.outputs == 1 and self.Z.gram_diagonal(team, columns, diagonal, out)

    cdef double gram_products(self, Columns columns) noexcept nogil:
        return self.Z.gram_products(columns) if self.outputs == 1 else columns.count

    cdef int feature_gram(
        self, Team team, double* out, Py_ssize_t budget
    ) except -1 nogil:
        return self.Z.feature_gram(team, out, budget)

    cdef inline Py_ssize_t first_plain(self, Columns columns) noexcept nogil:
        """Return from where the columns are Z's own and need no selecting, or −1.

        That is from the first, or from after a leading intercept.
        """
        if self.outputs > 1 or columns.count <= self.has_intercept:
            return -1
        if not self.has_intercept:
            return 0
        return 1 if columns.features[0] == self.features else -1

    cdef bint merges(self, Columns columns, Py_ssize_t m) noexcept nogil:
        """Return whether one product for all outputs beats one for each."""
        if m > 1 or self.outputs == 1 or self.together:
            return False
        if self.Z.interleaves:
            return columns.count > self.interleaved_reads() * self.features
        return self.worth_loading and (
            count_loaded(columns) + self.outputs < columns.count
        )

    cdef inline double interleaved_reads(self) noexcept nogil:
        """Return the time of a sparse product for all outputs, over that for one."""
        return INTERLEAVED_COST * ((self.outputs + INTERLEAVE - 1) // INTERLEAVE)

    cdef int open_merged(
        self, Merged* merged, Columns columns, const double* weights
    ) except -1 nogil:
        """List the features in use, the intercept last, and tabulate any weights.

        The table has room for two rows of each output.
        """
        cdef Py_ssize_t c, j, count = 0, p = self.features
        cdef Py_ssize_t size = min(p + 1, columns.count)
        cdef Py_ssize_t* positions = <Py_ssize_t*>allocate_scratch(
            8 * (p + 1 + 2 * size * (1 + self.outputs))
        )
        cdef Py_ssize_t* used = positions + p + 1
        cdef double** loaded = <double**>(used + size)
        cdef bint has_intercept = False
        memset(positions, -1, 8 * (p + 1))
        for c in range(columns.count):
            j = self.feature_of(columns.features[c])
            has_intercept |= j == p
            if j < p and positions[j] < 0:
                positions[j], used[count], loaded[count] = count, j, NULL
                count += 1
            if j < p and columns.loaded != NULL and columns.loaded[c] != NULL:
                loaded[positions[j]] = columns.loaded[c]
        if has_intercept:
            positions[p], used[count], loaded[count] = count, p, NULL
            count += 1
        merged[0] = Merged(
            Columns(count, used, loaded), positions, <double*>(loaded + size)
        )
        if weights != NULL:
            memset(merged.table, 0, 8 * count * self.outputs)
            for c in range(columns.count):
                merged.table[self.entry_of(merged, columns.features[c])] = weights[c]
        return 0

    cdef inline Py_ssize_t output_of(self, Py_ssize_t column) noexcept nogil:
        return <unsigned int>column // <unsigned int>self.block  # faster in 32 bits

    cdef inline Py_ssize_t feature_of(self, Py_ssize_t column) noexcept nogil:
        return column - self.output_of(column) * self.block

    cdef inline Py_ssize_t entry_of(
        self, const Merged* merged, Py_ssize_t column
    ) noexcept nogil:
        cdef Py_ssize_t k = self.output_of(column)
        return k * merged.columns.count + merged.positions[column - k * self.block]

    cdef int multiply_merged(
        self, Team team, Columns columns, const double* weights, double* vector,
        double* out,
    ) except -1 nogil:
        """`accumulate` weights or `correlate` into out, on every feature in use."""
        cdef double* parts[MAX_VECTORS]
        cdef Merged merged
        self.open_merged(&merged, columns, weights)
        cdef Py_ssize_t c, k, first, width, size = merged.columns.count
        cdef Py_ssize_t intercept = merged.positions[self.features]
        cdef Columns used = part_of(merged.columns, 0, size - (intercept >= 0))
        cdef double* table
        try:
            for first from 0 <= first < self.outputs by MAX_VECTORS:
                width, table = min(self.outputs - first, MAX_VECTORS), merged.table
                table += first * size
                for k in range(width):
                    parts[k] = vector + (first + k) * self.height
                if out == NULL:
                    self.Z.accumulate(team, used, width, table, size, parts)
                else:
                    self.Z.correlate(team, used, width, parts, table, size)
                for k in range(width if intercept >= 0 else 0):
                    c = k * size + intercept
                    if out == NULL:
                        blocks.add_combination(
                            self.height, 1, &self.roots, table + c, parts[k]
                        )
                    else:
                        table[c] = blocks.dot(self.height, self.roots, parts[k])
            for c in range(0 if out == NULL else columns.count):
                out[c] = merged.table[self.entry_of(&merged, columns.features[c])]
        finally:
            free_scratch(merged.positions)
        return 0

    cdef void view_response(
        self, const double* y, double* out, double* means
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.outputs):
            self.Z.view_response(
                y + k * self.source_height, out + k * self.height, means + 2 * k
            )

    cdef Py_ssize_t sharing(self, Columns columns, Py_ssize_t m) noexcept nogil:
        """Return how many outputs can share the first one's selection."""
        cdef Py_ssize_t c, k
        if not self.together or m > 1 or columns.count % self.outputs:
            return 1
        for c from 0 <= c < columns.count by self.outputs:
            if columns.features[c] > self.features:
                return 1
            for k in range(1, self.outputs):
                if columns.features[c + k] != columns.features[c] + k * self.block:
                    return 1
        return MAX_VECTORS

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Outputs job
        job.shared = 1
        open_outputs(self, &job, columns, 0)
        try:
            return self.Z.load(team, job.listed.columns)
        finally:
            free_scratch(job.listed.positions)

    cdef void read_standardised(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        self.Z.read_standardised(columns, start, size)

    cdef int expand(self, Team team, Columns columns, double** vectors) except -1 nogil:
        cdef Py_ssize_t c, j
        cdef double* part
        for c in range(columns.count):
            j = columns.features[c] % self.block
            part = vectors[c] + columns.features[c] // self.block * self.height
            if self.outputs > 1:
                memset(vectors[c], 0, self.n * sizeof(double))
            if j == self.features:
                memcpy(part, self.roots, self.height * sizeof(double))
            else:
                self.Z.expand(team, Columns(1, &j, columns.loaded + c), &part)
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Py_ssize_t v, first = self.first_plain(columns)
        if first >= 0:
            for v in range(m if first else 0):
                out[v * stride] = blocks.dot(self.height, self.roots, vectors[v])
            columns = part_of(columns, first, columns.count)
            return self.Z.correlate(team, columns, m, vectors, out + first, stride)
        if self.merges(columns, m):
            return self.multiply_merged(team, columns, NULL, vectors[0], out)
        return multiply_outputs(self, team, columns, m, vectors, NULL, out, stride)

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Py_ssize_t v, first = self.first_plain(columns)
        if first >= 0:
            for v in range(m if first else 0):
                blocks.add_combination(
                    self.height, 1, &self.roots, weights + v * stride, vectors[v]
                )
            columns = part_of(columns, first, columns.count)
            return self.Z.accumulate(team, columns, m, weights + first, stride, vectors)
        if self.merges(columns, m):
            return self.multiply_merged(team, columns, weights, vectors[0], NULL)
        return multiply_outputs(self, team, columns, m, vectors, weights, NULL, stride)

    cdef bint fuses(self, Columns columns) noexcept nogil:
        if self.outputs == 1:
            return self.Z.fuses(columns)
        if self.outputs > MAX_VECTORS or not (self.worth_loading or self.Z.interleaves):
            return False
        # One product for all the outputs multiplies the zeros too.
        cdef bint is_dense = 4 * columns.count > self.features * self.outputs
        is_dense &= self.worth_loading
        if not (self.together or is_dense or self.merges(columns, 1)):
            return False
        return self.Z.fuses(Columns(min(columns.count, self.features), NULL, NULL))

    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil:
        if self.outputs == 1:
            return self.Z.fused_sweep(team, columns, 1, plan)
        cdef Sweep inner = plan
        cdef Merged merged
        cdef Py_ssize_t c
        cdef double total
        self.open_merged(&merged, columns, plan.weights)
        inner.weights = merged.table
        inner.correlations = merged.table + self.outputs * merged.columns.count
        try:
            total = self.Z.fused_sweep(team, merged.columns, self.outputs, inner)
            for c in range(columns.count):
                plan.correlations[c] = inner.correlations[
                    self.entry_of(&merged, columns.features[c])
                ]
        finally:
            free_scratch(merged.positions)
        return total

    cdef double* part(
        self, double** vectors, Py_ssize_t k, Py_ssize_t v, Py_ssize_t shared
    ) noexcept nogil:
        """Return output k of vector v, or if outputs are shared, output k + v."""
        if shared == 1:
            return vectors[v] + k * self.height
        return vectors[0] + (k + v) * self.height

    cdef int screen(
        self, Team team, Py_ssize_t m, double** vectors, double* out, Py_ssize_t stride
    ) except -1 nogil:
        # Intercepts stay zero here: they are free, so never outside a working set.
        cdef double* parts[MAX_VECTORS]
        cdef Py_ssize_t first, v, j, width, total = m * self.outputs
        for first from 0 <= first < total by MAX_VECTORS:
            width = min(total - first, MAX_VECTORS)
            for v in range(width):
                parts[v] = self.part(
                    vectors, (first + v) % self.outputs, (first + v) // self.outputs, 1
                )
            self.Z.screen(team, width, parts, out + first * self.block, self.block)
        for v in range(total):
            for j in range(self.features, self.block):
                out[v * self.block + j] = 0
        return 0

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef Py_ssize_t c, j
        if self.worth_loading:  # dense, so that only their number matters
            if self.merges(columns, 1):
                columns.count = min(columns.count, self.features)
                # Alone, a vector's outputs share a read. In bulk they cannot.
                return self.Z.cost(columns, True) * (
                    2 * self.outputs if in_bulk else 4 + self.outputs
                )
            return self.Z.cost(columns, in_bulk) / (2 if self.together else 1)
        if self.outputs == 1:
            return self.Z.cost(columns, in_bulk)
        if self.has_factors:  # whose cost is not a sum over the columns
            columns.count = min(columns.count, self.features)
            return self.Z.cost(columns, in_bulk) * self.outputs
        # A sample of a long list is enough, and this is asked at every product.
        cdef Py_ssize_t[SAMPLED_COLUMNS] features
        cdef Columns sample = Columns(0, &features[0], NULL)
        cdef double fixed = self.Z.cost(sample, in_bulk), count = columns.count
        sample.count = min(columns.count, SAMPLED_COLUMNS)
        for c in range(sample.count):
            j = self.feature_of(columns.features[c * columns.count // sample.count])
            features[c] = min(j, self.features - 1)
        if self.Z.interleaves and not in_bulk:
            count = min(count, self.interleaved_reads() * self.features)
        return fixed * self.outputs + (
            (self.Z.cost(sample, in_bulk) - fixed) * count / max(sample.count, 1)
        )


include "_outputs.pxi"
include "_coupled.pxi"
include "_output_pairs.pxi"
