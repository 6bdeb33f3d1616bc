# Sums over risk sets, without subtraction, whatever the range of the risks.
#
# Each cell, and each time, has its own scale: the largest log risk that it holds. If no
# risks lie far apart, one scale serves them all.

from libc.math cimport INFINITY
from libc.string cimport memset

from proxfast._native._reductions cimport Range, range_of, scatter_add
from proxfast._native._simd cimport blocks, by_precision, elementary
from proxfast._native._tables cimport INTERLEAVE

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)
    void shared_max(double* value, double candidate)

# Within this range of log risks, a shared scale rounds about as much as they do.
cdef double SHARED_RANGE = 50

cdef enum:
    TILE_ROWS = 512  # that stay in the L1 cache
    INTERLEAVED_ROWS = 256  # that do so for INTERLEAVE vectors
    CACHED_CELLS = 100000  # that stay in the L2 cache


# They turn the scale of an entry into its cell's, of a cell into the next one's, and of
# a cell into its target's. Under a shared scale only the first layer and scale are set.
cdef struct Factors:
    bint are_shared
    double* layers[MOST_LAYERS]
    double* ties
    double* decays
    double* lifts
    double* scales  # by sum


cdef inline double scale_of(const Factors* factors, Py_ssize_t t) noexcept nogil:
    return factors.scales[0 if factors.are_shared else t]


cdef class RiskSets(RiskLayout):
    cdef double needs_scales  # if `guess_risks` has failed; a double for `shared_max`

    cdef inline Py_ssize_t n_factors(self, bint are_shared) noexcept nogil:
        if are_shared:
            return 2 + self.n
        cdef Py_ssize_t entries = self.n_layers * self.n + self.n_ties
        return 2 + entries + 2 * self.n_cells + self.n_sums

    cdef inline Factors factors_at(self, const double* room) noexcept nogil:
        """Its first number says whether they are shared, and its second their scale."""
        cdef Factors factors
        cdef Py_ssize_t k
        factors.are_shared = room[0] != 0
        for k in range(MOST_LAYERS):
            factors.layers[k] = <double*>room + 2
            if k < self.n_layers and not factors.are_shared:
                factors.layers[k] += k * self.n
        factors.ties = factors.layers[0] + self.n_layers * self.n
        factors.decays = factors.ties + self.n_ties
        factors.lifts = factors.decays + self.n_cells
        factors.scales = <double*>room + 1 if room[0] else factors.lifts + self.n_cells
        return factors

    cdef inline const double* tie_factor(
        self, const Factors* factors, Py_ssize_t k
    ) noexcept nogil:
        if factors.are_shared:
            return factors.layers[0] + self.ties[k].row
        return factors.ties + k

    cdef Py_ssize_t first_tie(self, Py_ssize_t start) noexcept nogil:
        """Return how many of the ties come before a row."""
        cdef Py_ssize_t middle, tie = 0, high = self.n_ties
        while tie < high:
            middle = (tie + high) // 2
            if self.ties[middle].row < start:
                tie = middle + 1
            else:
                high = middle
        return tie

    cdef void find_largest(self, const double* values, double* by_sum) noexcept nogil:
        """Write the largest value at risk at each sum's time, and leave each cell's."""
        cdef Py_ssize_t i, k, c, t
        cdef double* cells = self.cells
        cdef double* target
        cdef double top = -INFINITY
        for c in range(self.n_cells + SPARE_CELLS):
            cells[c] = -INFINITY
        for t in range(self.n_sums):
            by_sum[t] = -INFINITY
        for k in range(self.n_layers):
            for i in range(self.n):
                c = self.cell_of[k * self.n + i]
                cells[c] = max(cells[c], values[i])
        for k in range(self.n_ties):
            c = self.ties[k].cell
            cells[c] = max(cells[c], values[self.ties[k].row])
        for c in range(self.n_cells):
            top = cells[c] = max(cells[c], -INFINITY if self.begins_run[c] else top)
            target = (cells if c < self.n_block_cells else by_sum) + self.target_of[c]
            target[0] = max(target[0], top)
        for k in range(self.n_tied):
            t, i = self.tied[k].time, self.n_times + k
            by_sum[t] = by_sum[i] = max(by_sum[t], by_sum[i])

    cdef void guess_risks(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta,
        const double* log_weights, double* room,
    ) noexcept nogil:
        """Begin `set_factors` for some rows, in the hope that they need no scale."""
        cdef double* risks = room + 2
        cdef Py_ssize_t size
        for start from start <= start < stop by TILE_ROWS:
            size = min(TILE_ROWS, stop - start)
            by_precision.gradient_step(
                size, eta + start, -1, log_weights + start, risks + start
            )
            if blocks.largest_magnitude(size, risks + start) < SHARED_RANGE / 2:
                elementary.exp(size, risks + start)
            else:
                shared_max(&self.needs_scales, 1)

    cdef Factors set_factors(
        self, const double* eta, const double* log_weights, double* room
    ) noexcept nogil:
        room[0], room[1] = True, 0
        if not self.needs_scales:
            return self.factors_at(room)
        self.needs_scales = False
        cdef Py_ssize_t i, k, c, n = self.n
        cdef const double* tops = self.cells
        cdef double* log_risks = room + 2
        by_precision.gradient_step(n, eta, -1, log_weights, log_risks)
        cdef Range extent = range_of(n, log_risks)
        room[0], room[1] = extent.high - extent.low < SHARED_RANGE, extent.high
        cdef Factors factors = self.factors_at(room)
        if factors.are_shared:
            for i in range(n):
                log_risks[i] -= extent.high
            elementary.exp(n, log_risks)
            return factors
        self.find_largest(log_risks, factors.scales)
        for k in range(self.n_ties):
            factors.ties[k] = log_risks[self.ties[k].row] - tops[self.ties[k].cell]
        for k in range(self.n_layers - 1, -1, -1):  # The first holds the log risks.
            for i in range(n):
                factors.layers[k][i] = log_risks[i] - tops[self.cell_of[k * n + i]]
        cdef const double* targets
        for c in range(self.n_cells):
            targets = tops if c < self.n_block_cells else <const double*>factors.scales
            factors.decays[c] = 0 if self.begins_run[c] else tops[c - 1] - tops[c]
            factors.lifts[c] = tops[c] - targets[self.target_of[c]]
        elementary.exp(factors.scales - log_risks, log_risks)
        return factors

    cdef void gather(
        self, Factors factors, const double* values, double* sums
    ) noexcept nogil:
        """Write each sum of risk·value, in its time's scale. NULL values are ones."""
        cdef Py_ssize_t i, k, n = self.n
        cdef double* cells = self.cells
        cdef const double* risks
        cdef const int* cell_of
        memset(cells, 0, (self.n_cells + SPARE_CELLS) * sizeof(double))
        for k in range(self.n_layers):
            risks, cell_of = factors.layers[k], self.cell_of + k * n
            if values == NULL and (k > 1 or self.n_cells < CACHED_CELLS):
                scatter_add(n, cell_of, 1, risks, cells)
                continue
            for i in range(n):
                prefetch(cells + cell_of[i + AHEAD])
                cells[cell_of[i]] += risks[i] * (1 if values == NULL else values[i])
        for k in range(self.n_ties):
            cells[self.ties[k].cell] += self.tie_factor(&factors, k)[0] * (
                1 if values == NULL else values[self.ties[k].row]
            )
        sum_runs(self, &factors, 1, cells, sums)

    cdef void scatter_several(
        self, Factors factors, double** vectors, const double* scales, Py_ssize_t first,
        Py_ssize_t stop, double* cells,
    ) noexcept nogil:
        """Add some rows of INTERLEAVE vectors, times `scales`, to interleaved cells."""
        cdef Py_ssize_t k, start, size, tie = self.first_tie(first), n = self.n
        cdef double[INTERLEAVE * INTERLEAVED_ROWS] tile
        for start from first <= start < stop by INTERLEAVED_ROWS:
            size = min(INTERLEAVED_ROWS, stop - start)
            blocks.interleave(
                start - first, start - first + size, vectors, scales + first, tile
            )
            for k in range(self.n_layers):
                blocks.scatter_rows(
                    size, self.cell_of + k * n + start, factors.layers[k] + start, tile,
                    cells,
                )
            while tie < self.n_ties and self.ties[tie].row < start + size:
                blocks.scatter_rows(
                    1, &self.ties[tie].cell, self.tie_factor(&factors, tie),
                    &tile[INTERLEAVE * (self.ties[tie].row - start)], cells,
                )
                tie += 1

    cdef void spread(self, Factors factors, const double* by_sum) noexcept nogil:
        """Do the transpose of `gather`, as far as the cells."""
        memset(self.cells + self.n_cells, 0, SPARE_CELLS * sizeof(double))
        spread_along_runs(self, &factors, self.n_block_cells, self.n_cells, by_sum)
        spread_along_runs(self, &factors, 0, self.n_block_cells, self.cells)

    cdef void spread_to_rows(
        self, Factors factors, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        """Finish `spread` for some rows, in any thread."""
        cdef Py_ssize_t i, k, n = self.n, tie = self.first_tie(start)
        cdef const double* cells = self.cells
        cdef const int* cell_of = self.cell_of
        cdef const double* first = factors.layers[0]
        cdef const double* second
        cdef bint fetches = self.n_cells >= CACHED_CELLS
        for i in range(start, stop if self.n_layers == 1 else start):
            if fetches:
                prefetch(cells + cell_of[i + AHEAD])
            out[i] = first[i] * cells[cell_of[i]]
        for k from 0 <= k < self.n_layers - 1 by 2:
            first, second = factors.layers[k], factors.layers[k + 1]
            for i in range(start, stop):
                if fetches and not k:
                    prefetch(cells + cell_of[i + AHEAD])
                    prefetch(cells + cell_of[n + i + AHEAD])
                out[i] = (out[i] if k else 0) + (
                    first[i] * cells[cell_of[i]] + second[i] * cells[cell_of[n + i]]
                )
            cell_of += 2 * n
        while tie < self.n_ties and self.ties[tie].row < stop:
            out[self.ties[tie].row] += (
                self.tie_factor(&factors, tie)[0] * cells[self.ties[tie].cell]
            )
            tie += 1


cdef inline void sum_runs(
    RiskSets sets, const Factors* factors, int m, double* cells, double* sums
) noexcept nogil:
    """Write the sums of m interleaved vectors. It is inlined, so that m is known."""
    cdef Py_ssize_t c, v, n_block_cells = sets.n_block_cells
    cdef const int* target_of = sets.target_of
    cdef const char* begins_run = sets.begins_run
    cdef bint are_shared = factors.are_shared
    cdef double[INTERLEAVE] terms
    cdef double lift
    cdef double* target
    memset(sums, 0, m * sets.n_sums * sizeof(double))
    for v in range(m):
        terms[v] = 0
    for c in range(sets.n_cells):
        if begins_run[c]:
            for v in range(m):
                terms[v] = 0
        elif not are_shared:
            for v in range(m):
                terms[v] *= factors.decays[c]
        lift = 1 if are_shared else factors.lifts[c]
        target = (cells if c < n_block_cells else sums) + m * <Py_ssize_t>target_of[c]
        for v in range(m):
            terms[v] += cells[m * c + v]
        for v in range(m):
            target[v] += terms[v] * lift


cdef inline void spread_along_runs(
    RiskSets sets, const Factors* factors, Py_ssize_t start, Py_ssize_t stop,
    const double* targets,
) noexcept nogil:
    cdef const int* target_of = sets.target_of
    cdef const char* begins_run = sets.begins_run
    cdef bint are_shared = factors.are_shared
    cdef double* cells = sets.cells
    cdef double total = 0
    cdef Py_ssize_t c
    for c in range(stop - 1, start - 1, -1):
        total += targets[target_of[c]] * (1 if are_shared else factors.lifts[c])
        cells[c] = total
        if begins_run[c]:
            total = 0
        elif not are_shared:
            total *= factors.decays[c]
