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
    Sweep,
    count_loaded,
)
from proxfast._native._simd cimport blocks
from proxfast._native._tables cimport PANEL
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch


# Some of an operation's columns, as columns of Z, with room for a number each.
cdef struct Selection:
    Columns columns
    Py_ssize_t* positions
    Py_ssize_t intercept  # its position, or −1
    double* numbers


cdef int open_selection(Selection* s, Py_ssize_t count, Py_ssize_t m) except -1 nogil:
    s.positions = <Py_ssize_t*>allocate_scratch(8 * count * (3 + m) + 8)
    s.columns.features = s.positions + count
    s.columns.loaded = <double**>(s.positions + 2 * count)
    s.numbers = <double*>(s.positions + 3 * count)
    return 0


cdef class StackedDesign(Design):
    """If `together`, a feature's outputs always come side by side, and share a read."""

    cdef Design Z
    cdef bint has_intercept, together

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

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t k, start, size = self.features * sizeof(double)
        self.Z.holds_all = self.holds_all
        self.Z.prepare(team)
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
        self.prepared, self.has_sketch = True, self.Z.has_sketch
        return 0

    cdef bint keeps(self, Py_ssize_t j) noexcept nogil:
        return j % self.block < self.features and self.Z.keeps(j % self.block) and (
            j < self.block or not self.together
        )

    cdef bint pays_to_load(
        self, Py_ssize_t count, Py_ssize_t room, double passes
    ) noexcept nogil:
        if self.together:
            return self.Z.pays_to_load(count // self.outputs, room, passes)
        # Each output would have its own copies, which a pass for all of them beats.
        if self.outputs > 1 and 6 * count > self.features * (6 + self.outputs):
            passes = 0
        return self.Z.pays_to_load(count, room, passes)

    cdef int sum_gram(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        return self.outputs == 1 and self.Z.sum_gram(
            team, columns, curvature, start, out, stride, budget
        )

    cdef double gram_products(self, Columns columns) noexcept nogil:
        return self.Z.gram_products(columns) if self.outputs == 1 else columns.count

    cdef int feature_gram(
        self, Team team, double* out, Py_ssize_t budget
    ) except -1 nogil:
        return self.Z.feature_gram(team, out, budget)

    cdef bint merges(self, Columns columns, Py_ssize_t m) noexcept nogil:
        """Return whether one product for all outputs beats one for each."""
        return m == 1 and self.outputs > 1 and self.worth_loading and (
            not self.together and count_loaded(columns) + self.outputs < columns.count
        )

    cdef int multiply_merged(
        self, Team team, Columns columns, const double* weights, double* vector,
        double* out,
    ) except -1 nogil:
        """`accumulate` weights or `correlate` into out, on every feature in use."""
        cdef Py_ssize_t c, j, k, first, width, count = 0, p = self.features
        cdef Py_ssize_t size = min(p, columns.count)
        cdef double* parts[MAX_VECTORS]
        cdef Py_ssize_t* position = <Py_ssize_t*>allocate_scratch(
            8 * (p + size * (1 + self.outputs))
        )
        cdef Py_ssize_t* used = position + p
        cdef double* table = <double*>(used + size)
        cdef double* part
        memset(position, -1, 8 * p)
        memset(table, 0, 8 * size * self.outputs)
        for c in range(columns.count):
            k, j = columns.features[c] // self.block, columns.features[c] % self.block
            part = vector + k * self.height
            if j == p and out == NULL:
                blocks.add_combination(self.height, 1, &self.roots, weights + c, part)
            elif j == p:
                out[c] = blocks.dot(self.height, self.roots, part)
            else:
                if position[j] < 0:
                    position[j], used[count], count = count, j, count + 1
                table[k * size + position[j]] = weights[c] if out == NULL else 0
        try:
            for first from 0 <= first < self.outputs by MAX_VECTORS:
                width = min(self.outputs - first, MAX_VECTORS)
                for k in range(width):
                    parts[k] = vector + (first + k) * self.height
                part = table + first * size
                if out == NULL:
                    self.Z.accumulate(
                        team, Columns(count, used, NULL), width, part, size, parts
                    )
                else:
                    self.Z.correlate(
                        team, Columns(count, used, NULL), width, parts, part, size
                    )
            for c in range(0 if out == NULL else columns.count):
                j = columns.features[c] % self.block
                if j < p:
                    k = columns.features[c] // self.block
                    out[c] = table[k * size + position[j]]
        finally:
            free_scratch(position)
        return 0

    cdef void view_response(
        self, const double* y, double* out, double* means
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.outputs):
            self.Z.view_response(
                y + k * self.source_height, out + k * self.height, means + 2 * k
            )

    cdef void select(
        self, Selection* s, Columns columns, Py_ssize_t k, Py_ssize_t shared
    ) noexcept nogil:
        """Select output k's columns or, if they are shared, the first output's."""
        cdef Py_ssize_t c, j, count = 0, step = 1
        if shared > 1:
            k, step = 0, self.outputs
        s.intercept = -1
        for c from 0 <= c < columns.count by step:
            j = columns.features[c] - k * self.block
            if 0 <= j < self.features:
                s.positions[count], s.columns.features[count] = c, j
                s.columns.loaded[count] = NULL
                if columns.loaded != NULL:
                    s.columns.loaded[count] = columns.loaded[c]
                count += 1
            elif j == self.features:
                s.intercept = c
        s.columns.count = count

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
        cdef Selection s
        cdef Py_ssize_t k
        open_selection(&s, columns.count, 0)
        try:
            for k in range(self.outputs):
                self.select(&s, columns, k, 1)
                self.Z.load(team, s.columns)
        finally:
            free_scratch(s.positions)
        return 0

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
        cdef double* parts[MAX_VECTORS]
        cdef Py_ssize_t k, v, c, count, width, shared = self.sharing(columns, m)
        cdef double* target
        cdef Selection s
        if self.merges(columns, m):
            return self.multiply_merged(team, columns, NULL, vectors[0], out)
        open_selection(&s, columns.count, m)
        try:
            for k from 0 <= k < self.outputs by shared:
                self.select(&s, columns, k, shared)
                count = s.columns.count
                width = m if shared == 1 else min(shared, self.outputs - k)
                for v in range(width):
                    parts[v] = self.part(vectors, k, v, shared)
                if count:
                    self.Z.correlate(team, s.columns, width, parts, s.numbers, count)
                for v in range(width):
                    target = out + (v * stride if shared == 1 else k + v)
                    for c in range(count):
                        target[s.positions[c]] = s.numbers[v * count + c]
                    if s.intercept >= 0:
                        target[s.intercept] = blocks.dot(
                            self.height, self.roots, parts[v]
                        )
        finally:
            free_scratch(s.positions)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef double* parts[MAX_VECTORS]
        cdef Py_ssize_t k, v, c, count, width, shared = self.sharing(columns, m)
        cdef const double* source
        cdef Selection s
        if self.merges(columns, m):
            return self.multiply_merged(team, columns, weights, vectors[0], NULL)
        open_selection(&s, columns.count, m)
        try:
            for k from 0 <= k < self.outputs by shared:
                self.select(&s, columns, k, shared)
                count = s.columns.count
                width = m if shared == 1 else min(shared, self.outputs - k)
                for v in range(width):
                    parts[v] = self.part(vectors, k, v, shared)
                    source = weights + (v * stride if shared == 1 else k + v)
                    for c in range(count):
                        s.numbers[v * count + c] = source[s.positions[c]]
                    if s.intercept >= 0:
                        blocks.add_combination(
                            self.height, 1, &self.roots, source + s.intercept, parts[v]
                        )
                if count:
                    self.Z.accumulate(team, s.columns, width, s.numbers, count, parts)
        finally:
            free_scratch(s.positions)
        return 0

    cdef double sweep(self, Team team, Columns columns, Sweep plan) except? -1 nogil:
        if self.outputs > 1:
            return Design.sweep(self, team, columns, plan)
        cdef Sweep inner = plan
        cdef Selection s
        cdef Py_ssize_t c
        cdef double total
        open_selection(&s, columns.count, 2)
        try:
            self.select(&s, columns, 0, 1)
            inner.weights, inner.correlations = s.numbers, s.numbers + s.columns.count
            for c in range(s.columns.count):
                s.numbers[c] = plan.weights[s.positions[c]]
            if s.intercept >= 0:
                blocks.add_combination(
                    self.n, 1, &self.roots, plan.weights + s.intercept, plan.combination
                )
            total = self.Z.sweep(team, s.columns, inner)
            for c in range(s.columns.count):
                plan.correlations[s.positions[c]] = inner.correlations[c]
            if s.intercept >= 0:
                plan.correlations[s.intercept] = blocks.dot(
                    self.n, self.roots, plan.vector
                )
        finally:
            free_scratch(s.positions)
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
        if self.has_factors:  # whose cost is not a sum over the columns
            columns.count = min(columns.count, self.features)
            return self.Z.cost(columns, in_bulk) * self.outputs
        cdef double fixed = self.Z.cost(Columns(0, NULL, NULL), in_bulk), total = 0
        for c in range(columns.count):
            j = min(columns.features[c] % self.block, self.features - 1)
            total += self.Z.cost(Columns(1, &j, NULL), in_bulk) - fixed
        return total + fixed * self.outputs


include "_joined.pxi"
