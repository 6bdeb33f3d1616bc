# Where each row joins Cox's risk sets.
#
# A row is at risk at a stretch of consecutive event times. A running sum that added it
# and later took it out again would lose every smaller risk. So each stretch is cut in
# two at its roundest index, as in a disjoint sparse table. The halves that end at one
# index form a *run* of *cells*, one for each time, along which rows only ever join.
# Rows at risk from their stratum's first event need one run for the whole stratum.
#
# So a row has an *entry* in one cell or two, and a tied event has one more. All rows'
# first entries form a *layer*, and so do their second. A row that needs fewer is given
# a spare cell, which no sum reads, so that the loops over rows have no branch.

from libc.limits cimport INT_MAX
from libc.string cimport memset

from proxfast._native._ordering cimport Entry as Keyed, key_of, sort_by_key
from proxfast._native._reductions cimport Range, range_of
from proxfast._runtime._workspace cimport Workspace

cdef enum:
    SEARCHES = 16
    SPARE_CELLS = 8  # so that an addition to one need not wait for the last


cdef struct Moment:
    double stratum, time
    Py_ssize_t row

# The entry of a tied event.
cdef struct Tie:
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


cdef inline void bisect(
    Py_ssize_t m, const double* rising, const double* values, Py_ssize_t* low,
    Py_ssize_t* size,
) noexcept nogil:
    """Move each `low` past those of its `size` entries that are at most its value.

    The m searches go side by side, since each step waits on its last.
    """
    cdef Py_ssize_t k, half, longest = 0
    for k in range(m):
        longest |= size[k]
    while longest:
        for k in range(m):
            half = (size[k] + 1) >> 1
            low[k] += half * (rising[low[k] + half - (half > 0)] <= values[k])
            size[k] -= half
        longest >>= 1


cdef inline Py_ssize_t roundest(Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """Return the multiple of the largest power of two in (low, high]."""
    while high & (high - 1) > low:
        high &= high - 1
    return high


cdef class RiskLayout(Workspace):
    """Time t has two *sums*: 2·t over the others at risk, 2·t + 1 over its events.

    Unless events are `apart`, and tied, they count among the others.
    """

    cdef Py_ssize_t n, n_times, n_layers, n_ties, n_cells
    cdef Moment* events  # by stratum and time
    cdef Moment* times  # the first of those at each time
    cdef Py_ssize_t* starts  # of each time's events
    cdef int* cell_of  # by layer and row
    cdef Tie* ties  # by row
    cdef int* sum_of  # by cell
    cdef char* begins_run
    cdef double* cells  # scratch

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
        cdef Py_ssize_t i, k, m, t, n_strata = 0, count = self.n_times
        cdef Py_ssize_t[SEARCHES] low, size
        # The times, and each stratum that has some, with the index of its first.
        cdef double* rising = self.doubles(NULL, 2 * count + 1)
        cdef double* labels = rising + count
        cdef Py_ssize_t* firsts = self.indices(NULL, count + 1)
        for t in range(count):
            rising[t] = self.times[t].time
            if t == 0 or self.times[t].stratum > labels[n_strata - 1]:
                labels[n_strata], firsts[n_strata] = self.times[t].stratum, t
                n_strata += 1
        # A finished search may read one label past the last, and ignores it.
        firsts[n_strata], labels[n_strata] = count, 0
        for i from 0 <= i < self.n by SEARCHES:
            m = min(SEARCHES, self.n - i)
            for k in range(m):
                low[k], size[k] = 0, n_strata
            bisect(m, labels, strata + i, low, size)
            for k in range(m):
                t, low[k], size[k] = low[k], firsts[low[k]], 0
                if t and labels[t - 1] == strata[i + k]:
                    low[k], size[k] = firsts[t - 1], firsts[t] - firsts[t - 1]
            bisect(m, rising, times + i, low, size)
            for k in range(m):
                out[3 * (i + k)] = low[k]
        self.release(rising)
        self.release(firsts)
        return 0

    cdef inline bint is_tied(self, Py_ssize_t t) noexcept nogil:
        return self.starts[t + 1] > self.starts[t] + 1

    cdef int lay_out(
        self, const double* y, const double* weights, bint apart
    ) except -1 nogil:
        cdef Py_ssize_t i, t, low, middle, high, spare, n = self.n, count = self.n_times
        cdef Py_ssize_t size = 3 * (n + count) + 2 + (n // sizeof(Py_ssize_t) + 1)
        cdef Py_ssize_t* stretches = self.indices(NULL, size)
        # By middle: the length of the run on each side, and then its last cell.
        cdef Py_ssize_t* before = stretches + 3 * n
        cdef Py_ssize_t* after = before + count + 1
        cdef Py_ssize_t* tie_cells = after + count + 1  # by time
        cdef char* is_tie = <char*>(tie_cells + count)  # by row
        memset(stretches, 0, size * sizeof(Py_ssize_t))
        self.n_layers, self.n_ties, self.n_cells = 1, 0, 0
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
                high, self.n_ties = high - 1, self.n_ties + 1
                is_tie[i] = True
            if high > low + 1 and low and self.times[low - 1].stratum == y[3 * n + i]:
                middle, self.n_layers = roundest(low, high - 1), 2
            stretches[3 * i], stretches[3 * i + 1] = low, middle
            stretches[3 * i + 2] = high
            before[middle] = max(before[middle], middle - low)
            after[middle] = max(after[middle], high - middle)
        cdef Py_ssize_t cells = SPARE_CELLS
        for t in range(count):
            cells += before[t] + after[t] + (apart and self.is_tied(t))
        if cells > INT_MAX:
            with gil:
                raise MemoryError("there are too many distinct times")
        self.cell_of = <int*>self.grow(self.cell_of, self.n_layers * n * sizeof(int))
        self.ties = <Tie*>self.grow(self.ties, (self.n_ties + 1) * sizeof(Tie))
        self.sum_of = <int*>self.grow(self.sum_of, cells * sizeof(int))
        self.begins_run = <char*>self.grow(self.begins_run, cells)
        self.cells = self.doubles(self.cells, cells)
        for t in range(count):
            before[t] = self.add_run(2 * (t - before[t]), 2, before[t])
            after[t] = self.add_run(2 * (t + after[t] - 1), -2, after[t])
        for t in range(count if apart else 0):
            tie_cells[t] = self.add_run(2 * t + 1, 0, self.is_tied(t))
        self.n_ties = 0
        for i in range(n):
            low, middle = stretches[3 * i], stretches[3 * i + 1]
            high, spare = stretches[3 * i + 2], self.n_cells + i % SPARE_CELLS
            self.cell_of[i] = (
                after[middle] - (high - 1 - middle) if middle < high else spare
            )
            if self.n_layers == 2:
                self.cell_of[n + i] = (
                    before[middle] - (middle - 1 - low) if low < middle else spare
                )
            if is_tie[i]:
                self.ties[self.n_ties] = Tie(i, tie_cells[high])
                self.n_ties += 1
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
