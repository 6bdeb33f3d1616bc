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
    void shared_max(double* value, double candidate)

# Within this range of log risks, a shared scale rounds about as much as they do.
cdef double SHARED_RANGE = 50

cdef enum:
    TILE_ROWS = 256  # that stay in the L1 cache


# They turn the scale of an entry into its cell's, of a cell into the next one's, and of
# a cell into its time's.
cdef struct Factors:
    double* layers[2]
    double* ties
    double* decays
    double* lifts


cdef class RiskSets(RiskLayout):
    cdef double needs_scales  # if `guess_risks` has failed; a double for `shared_max`

    cdef inline Py_ssize_t n_factors(self) noexcept nogil:
        return 1 + self.n_layers * self.n + self.n_ties + 2 * self.n_cells

    cdef inline Factors factors_at(self, const double* room) noexcept nogil:
        """Its first number says whether one scale, and so one layer, serves all."""
        cdef Factors factors
        factors.layers[0] = <double*>room + 1
        factors.layers[1] = factors.layers[0] + (0 if room[0] else self.n)
        factors.ties = factors.layers[0] + self.n_layers * self.n
        factors.decays = factors.ties + self.n_ties
        factors.lifts = factors.decays + self.n_cells
        return factors

    cdef void find_largest(self, const double* values, double* by_time) noexcept nogil:
        """Write the largest value at risk at each time, and leave each cell's."""
        cdef Py_ssize_t i, k, c, t
        cdef double* cells = self.cells
        cdef double top = -INFINITY
        for c in range(self.n_cells + SPARE_CELLS):
            cells[c] = -INFINITY
        for t in range(self.n_times):
            by_time[t] = -INFINITY
        for k in range(self.n_layers):
            for i in range(self.n):
                c = self.cell_of[k * self.n + i]
                cells[c] = max(cells[c], values[i])
        for k in range(self.n_ties):
            c = self.ties[k].cell
            cells[c] = max(cells[c], values[self.ties[k].row])
        for c in range(self.n_cells):
            top = cells[c] = max(cells[c], -INFINITY if self.begins_run[c] else top)
            t = self.sum_of[c] >> 1
            by_time[t] = max(by_time[t], top)

    cdef void guess_risks(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta,
        const double* log_weights, double* room,
    ) noexcept nogil:
        """Begin `set_scales` for some rows, in the hope that they need no scale."""
        cdef double* risks = room + 1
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

    cdef bint set_scales(
        self, const double* eta, const double* log_weights, double* scales, double* room
    ) noexcept nogil:
        """Write each time's scale, and the factors. Return whether one serves all."""
        if not self.needs_scales:
            room[0] = True
            self.share_scale(0, scales, self.factors_at(room))
            return True
        self.needs_scales = False
        cdef Py_ssize_t i, k, c, n = self.n
        cdef const double* tops = self.cells
        cdef double* log_risks = room + 1
        by_precision.gradient_step(n, eta, -1, log_weights, log_risks)
        cdef Range extent = range_of(n, log_risks)
        room[0] = extent.high - extent.low < SHARED_RANGE
        cdef Factors factors = self.factors_at(room)
        if room[0]:
            for i in range(n):
                log_risks[i] -= extent.high
            elementary.exp(n, log_risks)
            self.share_scale(extent.high, scales, factors)
            return True
        self.find_largest(log_risks, scales)
        for k in range(self.n_ties):
            factors.ties[k] = log_risks[self.ties[k].row] - tops[self.ties[k].cell]
        for k in range(self.n_layers - 1, -1, -1):  # The first holds the log risks.
            for i in range(n):
                factors.layers[k][i] = log_risks[i] - tops[self.cell_of[k * n + i]]
        for c in range(self.n_cells):
            factors.decays[c] = 0 if self.begins_run[c] else tops[c - 1] - tops[c]
            factors.lifts[c] = tops[c] - scales[self.sum_of[c] >> 1]
        elementary.exp(self.n_factors() - 1, room + 1)
        for c in range(self.n_cells):
            factors.decays[c] *= not self.begins_run[c]
        return False

    cdef void share_scale(
        self, double top, double* scales, Factors factors
    ) noexcept nogil:
        """Go on from the risks in the first layer."""
        cdef Py_ssize_t i, n_cells = self.n_cells
        cdef const char* begins_run = self.begins_run
        cdef double* risks = factors.layers[0]
        for i in range(self.n_ties):
            factors.ties[i] = risks[self.ties[i].row]
        for i in range(n_cells):
            factors.decays[i], factors.lifts[i] = 1 - begins_run[i], 1
        for i in range(self.n_times):
            scales[i] = top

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
            if values == NULL:
                scatter_add(n, cell_of, 1, risks, cells)
            else:
                for i in range(n):
                    cells[cell_of[i]] += risks[i] * values[i]
        for k in range(self.n_ties):
            cells[self.ties[k].cell] += factors.ties[k] * (
                1 if values == NULL else values[self.ties[k].row]
            )
        sum_runs(self, factors, 1, cells, sums)

    cdef void gather_several(
        self, Factors factors, double** vectors, const double* scales, double* sums,
        double* cells,
    ) noexcept nogil:
        """Do `gather` for INTERLEAVE vectors times `scales`, in scratch for cells."""
        cdef Py_ssize_t k, start, size, tie = 0, n = self.n
        cdef double[INTERLEAVE * TILE_ROWS] tile
        memset(cells, 0, INTERLEAVE * (self.n_cells + SPARE_CELLS) * sizeof(double))
        for start from 0 <= start < n by TILE_ROWS:
            size = min(TILE_ROWS, n - start)
            blocks.interleave(start, start + size, vectors, scales, tile)
            for k in range(self.n_layers):
                blocks.scatter_rows(
                    size, self.cell_of + k * n + start, factors.layers[k] + start, tile,
                    cells,
                )
            while tie < self.n_ties and self.ties[tie].row < start + size:
                blocks.scatter_rows(
                    1, &self.ties[tie].cell, factors.ties + tie,
                    &tile[INTERLEAVE * (self.ties[tie].row - start)], cells,
                )
                tie += 1
        sum_runs(self, factors, INTERLEAVE, cells, sums)

    cdef void spread(self, Factors factors, const double* by_sum) noexcept nogil:
        """Do the transpose of `gather`, as far as the cells."""
        cdef Py_ssize_t c
        cdef double* cells = self.cells
        cdef double total = 0
        memset(cells + self.n_cells, 0, SPARE_CELLS * sizeof(double))
        for c in range(self.n_cells - 1, -1, -1):
            cells[c] = total + by_sum[self.sum_of[c]] * factors.lifts[c]
            total = cells[c] * factors.decays[c]

    cdef void spread_to_rows(
        self, Factors factors, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        """Finish `spread` for some rows, in any thread."""
        cdef Py_ssize_t i, middle, n = self.n, tie = 0, high = self.n_ties
        cdef const double* cells = self.cells
        cdef const int* cell_of = self.cell_of
        cdef const double* first = factors.layers[0]
        cdef const double* second = factors.layers[1]
        if self.n_layers == 1:
            for i in range(start, stop):
                out[i] = first[i] * cells[cell_of[i]]
        else:
            for i in range(start, stop):
                out[i] = (
                    first[i] * cells[cell_of[i]] + second[i] * cells[cell_of[n + i]]
                )
        while tie < high:
            middle = (tie + high) // 2
            if self.ties[middle].row < start:
                tie = middle + 1
            else:
                high = middle
        while tie < self.n_ties and self.ties[tie].row < stop:
            out[self.ties[tie].row] += factors.ties[tie] * cells[self.ties[tie].cell]
            tie += 1


cdef inline void sum_runs(
    RiskSets sets, Factors factors, int m, const double* cells, double* sums
) noexcept nogil:
    """Write the sums of m interleaved vectors. It is inlined, so that m is known."""
    cdef Py_ssize_t c, v
    cdef const int* sum_of = sets.sum_of
    cdef double[INTERLEAVE] terms
    cdef double decay, lift
    cdef double* target
    memset(sums, 0, 2 * m * sets.n_times * sizeof(double))
    for v in range(m):
        terms[v] = 0
    for c in range(sets.n_cells):
        decay, lift = factors.decays[c], factors.lifts[c]
        target = sums + m * <Py_ssize_t>sum_of[c]
        for v in range(m):
            terms[v] = terms[v] * decay + cells[m * c + v]
        for v in range(m):
            target[v] += terms[v] * lift
