# Sums over risk sets, without subtraction, whatever the range of the risks.
#
# A row is at risk at a stretch of consecutive event times. A running sum that added it
# and later took it out again would lose every smaller risk. So each stretch is cut in
# two at its roundest index, as in a disjoint sparse table. The halves that end at one
# index form a *run* of *cells*, one for each time, along which rows only ever join.
# Rows at risk from their stratum's first event need one run for the whole stratum.
#
# Each cell, and each time, has its own scale: the largest log risk that it holds. If no
# risks lie far apart, one scale serves them all.

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.string cimport memset

from proxfast._native._ordering cimport Entry as Keyed, key_of, sort_by_key
from proxfast._native._reductions cimport Range, range_of
from proxfast._native._simd cimport elementary
from proxfast._runtime._workspace cimport Workspace


# Within this range of log risks, a shared scale rounds about as much as they do.
cdef double SHARED_RANGE = 50


cdef enum:
    SEARCHES = 16


cdef struct Moment:
    double stratum, time
    Py_ssize_t row

# A row's place in a cell.
cdef struct Entry:
    int row, cell


cdef inline bint is_after(const Moment* a, double stratum, double time) noexcept nogil:
    return (a.stratum > stratum) | (a.stratum == stratum) & (a.time > time)


cdef int sort_rows(
    Py_ssize_t count, Keyed* rows, const double* times, const double* strata
) except -1 nogil:
    """Sort by stratum and time, stably. `rows` has room for twice as many."""
    cdef Py_ssize_t i
    cdef bint has_strata = False
    for i in range(count):
        rows[i].key = key_of(times[rows[i].index])
        has_strata |= strata[rows[i].index] != strata[rows[0].index]
    sort_by_key(count, rows)
    if has_strata:
        for i in range(count):
            rows[i].key = key_of(strata[rows[i].index])
        sort_by_key(count, rows)
    return 0


cdef inline Py_ssize_t roundest(Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """Return the multiple of the largest power of two in (low, high]."""
    while high & (high - 1) > low:
        high &= high - 1
    return high


cdef class RiskSets(Workspace):
    """Time t has two *sums*: 2·t over the others at risk, 2·t + 1 over its events.

    Unless events are `apart`, and tied, they count among the others. *Factors* turn the
    scale of an entry into its cell's, of a cell into the next one's, and of a cell into
    its time's.
    """

    cdef Py_ssize_t n, n_times, n_entries, n_cells
    cdef Moment* events  # by stratum and time
    cdef Moment* times  # the first of those at each time
    cdef Py_ssize_t* starts  # of each time's events
    cdef Entry* entries
    cdef int* sum_of  # by cell
    cdef char* begins_run
    cdef double* cells

    cdef inline Py_ssize_t n_factors(self) noexcept nogil:
        return self.n_entries + 2 * self.n_cells

    cdef int arrange(
        self, Py_ssize_t n, const double* y, const double* weights, bint apart
    ) except -1 nogil:
        """y is the stop times, the events, the start times and the strata."""
        cdef Py_ssize_t i, row, count = 0
        self.n, self.n_times = n, 0
        for i in range(n):
            count += weights[i] > 0 and y[n + i] != 0
        self.events = <Moment*>self.grow(self.events, (2 * count + 1) * sizeof(Moment))
        self.times = self.events + count
        self.starts = self.indices(self.starts, count + 1)
        cdef Keyed* rows = <Keyed*>self.grow(NULL, (2 * count + 1) * sizeof(Keyed))
        count = 0
        for i in range(n):
            rows[count].index = i
            count += (weights[i] > 0) & (y[n + i] != 0)
        sort_rows(count, rows, y, y + 3 * n)
        for i in range(count):
            row = rows[i].index
            self.events[i] = Moment(y[3 * n + row], y[row], row)
        self.release(rows)
        for i in range(count):
            if i == 0 or is_after(
                self.events + i, self.events[i - 1].stratum, self.events[i - 1].time
            ):
                self.times[self.n_times], self.starts[self.n_times] = self.events[i], i
                self.n_times += 1
        self.starts[self.n_times] = count
        return self.lay_out(y, weights, apart)

    cdef int count_times(
        self, const double* times, const double* strata, Py_ssize_t* out
    ) except -1 nogil:
        """Write to every third entry the count of event times up to a row's time."""
        cdef Py_ssize_t i, k, size, half, m, count = self.n_times
        cdef Py_ssize_t[SEARCHES] low
        cdef const Moment* middle
        # Several searches go side by side, since each step waits on its last.
        for i from 0 <= i < self.n by SEARCHES:
            m, size = min(SEARCHES, self.n - i), count
            for k in range(m):
                low[k] = 0
            while size:
                half = (size + 1) // 2
                for k in range(m):
                    middle = self.times + low[k] + half - 1
                    low[k] += half * (not is_after(middle, strata[i + k], times[i + k]))
                size -= half
            for k in range(m):
                out[3 * (i + k)] = low[k]
        return 0

    cdef inline bint is_tied(self, Py_ssize_t t) noexcept nogil:
        return self.starts[t + 1] > self.starts[t] + 1

    cdef int lay_out(
        self, const double* y, const double* weights, bint apart
    ) except -1 nogil:
        cdef Py_ssize_t i, t, low, middle, high, n = self.n, count = self.n_times
        cdef Py_ssize_t* stretches = self.indices(NULL, 3 * n + 2 * count + 2)
        # By middle: the length of the run on each side, and then its last cell.
        cdef Py_ssize_t* before = stretches + 3 * n
        cdef Py_ssize_t* after = before + count + 1
        memset(stretches, 0, (3 * n + 2 * count + 2) * sizeof(Py_ssize_t))
        self.n_entries = self.n_cells = 0
        cdef Range strata = range_of(n, y + 3 * n)
        if count and (
            strata.low < strata.high
            or range_of(n, y + 2 * n).high >= self.times[0].time
        ):
            self.count_times(y + 2 * n, y + 3 * n, stretches)
        self.count_times(y, y + 3 * n, stretches + 2)
        for i in range(n):
            if not weights[i] > 0:
                stretches[3 * i] = stretches[3 * i + 2] = 0
                continue
            low = middle = stretches[3 * i]
            high = stretches[3 * i + 2]
            if apart and y[n + i] != 0 and self.is_tied(high - 1):
                high, self.n_entries = high - 1, self.n_entries + 1
            if high > low + 1 and low and self.times[low - 1].stratum == y[3 * n + i]:
                middle = roundest(low, high - 1)
            stretches[3 * i], stretches[3 * i + 1] = low, middle
            stretches[3 * i + 2] = high
            before[middle] = max(before[middle], middle - low)
            after[middle] = max(after[middle], high - middle)
            self.n_entries += (low < middle) + (middle < high)
        cdef Py_ssize_t cells = 0
        for t in range(count):
            cells += before[t] + after[t] + (apart and self.is_tied(t))
        if cells > INT_MAX:
            with gil:
                raise MemoryError("there are too many distinct times")
        self.entries = <Entry*>self.grow(self.entries, self.n_entries * sizeof(Entry))
        self.sum_of = <int*>self.grow(self.sum_of, cells * sizeof(int))
        self.begins_run = <char*>self.grow(self.begins_run, cells)
        self.cells, self.n_entries = self.doubles(self.cells, cells), 0
        for t in range(count):
            before[t] = self.add_run(2 * (t - before[t]), 2, before[t])
            after[t] = self.add_run(2 * (t + after[t] - 1), -2, after[t])
        for i in range(n):
            low, middle = stretches[3 * i], stretches[3 * i + 1]
            high = stretches[3 * i + 2]
            if low < middle:
                self.add_entry(i, before[middle] - (middle - 1 - low))
            if middle < high:
                self.add_entry(i, after[middle] - (high - 1 - middle))
        for t in range(count if apart else 0):
            if self.is_tied(t):
                high = self.add_run(2 * t + 1, 0, 1)
                for i in range(self.starts[t], self.starts[t + 1]):
                    self.add_entry(self.events[i].row, high)
        self.release(stretches)
        return 0

    cdef Py_ssize_t add_run(
        self, Py_ssize_t first_sum, Py_ssize_t step, Py_ssize_t length
    ) noexcept nogil:
        """Return the last of the new cells."""
        cdef Py_ssize_t k
        for k in range(length):
            self.sum_of[self.n_cells] = first_sum + k * step
            self.begins_run[self.n_cells] = k == 0
            self.n_cells += 1
        return self.n_cells - 1

    cdef inline void add_entry(self, Py_ssize_t row, Py_ssize_t cell) noexcept nogil:
        self.entries[self.n_entries] = Entry(row, cell)
        self.n_entries += 1

    cdef void find_largest(self, const double* values, double* by_time) noexcept nogil:
        """Write the largest value at risk at each time, and leave each cell's."""
        cdef Py_ssize_t e, c, t
        cdef double* cells = self.cells
        cdef const Entry* entries = self.entries
        cdef double top = -INFINITY
        for c in range(self.n_cells):
            cells[c] = -INFINITY
        for t in range(self.n_times):
            by_time[t] = -INFINITY
        for e in range(self.n_entries):
            cells[entries[e].cell] = max(cells[entries[e].cell], values[entries[e].row])
        for c in range(self.n_cells):
            top = cells[c] = max(cells[c], -INFINITY if self.begins_run[c] else top)
            t = self.sum_of[c] >> 1
            by_time[t] = max(by_time[t], top)

    cdef bint set_scales(
        self, double* log_risks, double* scales, double* factors
    ) noexcept nogil:
        """Write each time's scale, and the factors. The log risks may be destroyed.

        Return whether one scale serves all.
        """
        cdef Py_ssize_t e, c
        cdef const double* tops = self.cells
        cdef double* decays = factors + self.n_entries
        cdef double* lifts = decays + self.n_cells
        cdef Range extent = range_of(self.n, log_risks)
        if extent.high - extent.low < SHARED_RANGE:
            self.share_scale(log_risks, extent.high, scales, factors)
            return True
        self.find_largest(log_risks, scales)
        for e in range(self.n_entries):
            factors[e] = log_risks[self.entries[e].row] - tops[self.entries[e].cell]
        for c in range(self.n_cells):
            decays[c] = 0 if self.begins_run[c] else tops[c - 1] - tops[c]
            lifts[c] = tops[c] - scales[self.sum_of[c] >> 1]
        elementary.exp(self.n_factors(), factors)
        for c in range(self.n_cells):
            decays[c] *= not self.begins_run[c]
        return False

    cdef void share_scale(
        self, double* log_risks, double top, double* scales, double* factors
    ) noexcept nogil:
        cdef Py_ssize_t i, n = self.n
        cdef Py_ssize_t n_entries = self.n_entries, n_cells = self.n_cells
        cdef const Entry* entries = self.entries
        cdef const char* begins_run = self.begins_run
        for i in range(n):
            log_risks[i] -= top
        elementary.exp(n, log_risks)
        for i in range(n_entries):
            factors[i] = log_risks[entries[i].row]
        for i in range(n_cells):
            factors[n_entries + i] = 1 - begins_run[i]
            factors[n_entries + n_cells + i] = 1
        for i in range(self.n_times):
            scales[i] = top

    cdef void spread(
        self, const double* factors, const double* by_sum, double* out
    ) noexcept nogil:
        """Do the transpose of `gather`."""
        cdef Py_ssize_t e, c
        cdef double* cells = self.cells
        cdef const Entry* entries = self.entries
        cdef const double* decays = factors + self.n_entries
        cdef const double* lifts = decays + self.n_cells
        cdef double total = 0
        for c in range(self.n_cells - 1, -1, -1):
            cells[c] = total + by_sum[self.sum_of[c]] * lifts[c]
            total = cells[c] * decays[c]
        memset(out, 0, self.n * sizeof(double))
        for e in range(self.n_entries):
            out[entries[e].row] += factors[e] * cells[entries[e].cell]


cdef inline void gather(
    RiskSets sets, const double* factors, int m, double** vectors, const double* scales,
    double* sums, double* cells,
) noexcept nogil:
    """Write each sum of risk·scale·value, in its time's scale, for m vectors in turn.

    NULL is one vector of ones. `cells` is scratch. It is inlined, so that m is known.
    """
    cdef Py_ssize_t e, c, v, row
    cdef const Entry* entries = sets.entries
    cdef const int* sum_of = sets.sum_of
    cdef const double* decays = factors + sets.n_entries
    cdef const double* lifts = decays + sets.n_cells
    cdef double[PROJECTED] terms
    cdef double* cell
    memset(cells, 0, m * sets.n_cells * sizeof(double))
    memset(sums, 0, 2 * m * sets.n_times * sizeof(double))
    for e in range(sets.n_entries):
        row, cell = entries[e].row, cells + m * <Py_ssize_t>entries[e].cell
        for v in range(m):
            terms[v] = factors[e]
            if vectors != NULL:
                terms[v] *= scales[row] * vectors[v][row]
        for v in range(m):
            cell[v] += terms[v]
    for v in range(m):
        terms[v] = 0
    for c in range(sets.n_cells):
        for v in range(m):
            terms[v] = terms[v] * decays[c] + cells[m * c + v]
        for v in range(m):
            sums[m * <Py_ssize_t>sum_of[c] + v] += terms[v] * lifts[c]
