# Where each row joins Cox's risk sets.
#
# A row is at risk at a stretch of consecutive event times. A running sum that added it
# and later took it out again would lose every smaller risk. So each stretch is cut in
# two at its roundest index, as in a disjoint sparse table. The halves that end at one
# index form a *run* of *cells*, one for each time, along which rows only ever join.
# Rows at risk from their stratum's first event need one run for the whole stratum,
# which they get unless they are few.
#
# Such a table of T times has up to T·log T cells. If that is many, the times are taken
# in *blocks*. A long stretch is then its two ends and some whole blocks, which are cut
# in two in a table of their own. Its runs feed the cells that span one block each.
#
# So a row has an *entry* in up to four cells, and a tied event has one more. All rows'
# first entries form a *layer*, and so on. A row that needs fewer is given a spare cell,
# which no sum reads, so that the loops over rows have no branch.

cdef enum:
    MOST_LAYERS = 4
    BLOCK_TIMES = 64
    # Two more layers repay the cells that they save, from this many times, if those are
    # also a share of the rows.
    BLOCKED_TIMES = 4096
    ROWS_PER_BLOCKED_TIME = 8
    SPARE_CELLS = 8  # so that an addition to one need not wait for the last


# A time whose several events are summed apart from the others at risk.
cdef struct TiedTime:
    int time, count

# The entry of one of those events.
cdef struct TiedRow:
    int row, cell

# Part of a stretch. Run 2·m ends before index m, and run 2·m + 1 goes on from it.
cdef struct Piece:
    int run, length


cdef inline int roundest(int low, int high) noexcept nogil:
    """Return the multiple of the largest power of two in (low, high], or else high."""
    cdef int below = (low ^ high) >> 1, k
    for k in range(5):
        below |= below >> (1 << k)
    return high & ~below


cdef inline void halve(int low, int high, bint is_cut, Piece* pieces) noexcept nogil:
    cdef int middle = roundest(low, max(high - 1, low)) if is_cut else low
    pieces[0] = Piece(2 * middle + 1, high - middle)
    pieces[1] = Piece(2 * middle, middle - low)


cdef class RiskLayout(EventTimes):
    """Each time has a *sum* over the rows at risk.

    If events are `apart`, it leaves out tied ones, whose sums follow all the times'.
    """

    cdef Py_ssize_t n_tied, n_sums, n_layers, n_ties, n_cells
    cdef Py_ssize_t n_block_cells  # They come first, and feed cells and not sums.
    cdef TiedTime* tied
    cdef int* cell_of  # by layer and row
    cdef TiedRow* ties  # by row
    cdef int* target_of  # the sum or the cell that each cell feeds
    cdef char* begins_run
    cdef double* cells  # scratch
    # While it is laid out.
    cdef const double* codes
    cdef int* lows
    cdef int* highs
    cdef int* runs  # the length of each, and then its last cell
    cdef bint has_blocks
    cdef int first_block  # Blocks are indexed after the times, in one list of runs.
    cdef bint cuts_all  # even the stretches from a stratum's first event

    cdef int arrange(
        self, Py_ssize_t n, const double* y, const double* weights, bint apart
    ) except -1 nogil:
        self.find_times(n, y, weights)
        cdef Py_ssize_t count = self.n_times
        cdef Py_ssize_t n_runs = 2 * (count + 2 + count // BLOCK_TIMES)
        self.lows = <int*>self.grow(NULL, (2 * n + n_runs) * sizeof(int))
        self.highs, self.runs = self.lows + n, self.lows + 2 * n
        self.codes, self.first_block = y + 3 * n, count + 1
        self.has_blocks = count >= max(BLOCKED_TIMES, n // ROWS_PER_BLOCKED_TIME)
        memset(self.runs, 0, n_runs * sizeof(int))
        self.find_stretches(y, weights)
        self.set_ties_apart(apart)
        self.measure_runs()
        self.make_cells(n_runs)
        self.place_rows()
        self.release(self.lows)
        return 0

    cdef int find_stretches(
        self, const double* y, const double* weights
    ) except -1 nogil:
        cdef Py_ssize_t i, early = 0, n = self.n
        if range_of(n, y + 2 * n).high >= 0:  # No event time is negative.
            self.count_times(y + 2 * n, self.codes, self.lows)
        else:
            for i in range(n):
                self.lows[i] = self.first_time(i)
        self.count_times(y, self.codes, self.highs)
        for i in range(n):
            self.highs[i] = self.highs[i] if weights[i] > 0 else self.lows[i]
            early += self.lows[i] == self.first_time(i)
        self.cuts_all = 4 * early < n
        return 0

    cdef inline int first_time(self, Py_ssize_t row) noexcept nogil:
        return self.strata[<Py_ssize_t>self.codes[row]].first

    cdef int set_ties_apart(self, bint apart) except -1 nogil:
        """Shorten tied events' stretches. Their cells are counted from the first."""
        cdef Py_ssize_t i, j, t, k, count = 0, most = self.n_events - self.n_times
        most *= apart  # tied times that there can be
        self.tied = <TiedTime*>self.grow(self.tied, (most + 1) * sizeof(TiedTime))
        self.n_tied = self.n_ties = 0
        for t in range(self.n_times if most else 0):
            self.tied[self.n_tied] = TiedTime(t, self.events_at(t))
            self.n_tied += self.events_at(t) > 1
        self.n_sums = self.n_times + self.n_tied
        if not self.n_tied:
            return 0
        self.n_ties = most + self.n_tied
        self.ties = <TiedRow*>self.grow(self.ties, (self.n_ties + 1) * sizeof(TiedRow))
        cdef int* tied_at = <int*>self.grow(NULL, self.n * sizeof(int))
        memset(tied_at, -1, self.n * sizeof(int))
        for j in range(self.n_tied):
            t = self.tied[j].time
            for k in range(self.starts[t], self.starts[t + 1]):
                tied_at[self.events[k].row] = j
        for i in range(self.n):
            self.ties[count] = TiedRow(i, tied_at[i])
            count += tied_at[i] >= 0
            self.highs[i] -= tied_at[i] >= 0
        self.release(tied_at)
        return 0

    cdef inline void cut(self, Py_ssize_t row, Piece* pieces) noexcept nogil:
        """Write a row's piece of each layer."""
        cdef int low = self.lows[row], high = self.highs[row]
        cdef int first = (low + BLOCK_TIMES - 1) // BLOCK_TIMES
        cdef int stop = high // BLOCK_TIMES
        cdef bint is_cut = self.cuts_all or low > self.first_time(row)
        if self.has_blocks and is_cut and first < stop:
            pieces[0] = Piece(2 * stop * BLOCK_TIMES + 1, high - stop * BLOCK_TIMES)
            pieces[1] = Piece(2 * first * BLOCK_TIMES, first * BLOCK_TIMES - low)
            halve(self.first_block + first, self.first_block + stop, True, pieces + 2)
        else:
            halve(low, high, is_cut, pieces)
            pieces[2] = pieces[3] = Piece(0, 0)

    cdef void measure_runs(self) noexcept nogil:
        cdef Piece[MOST_LAYERS] pieces
        cdef int* runs = self.runs
        cdef Py_ssize_t i, k, block, spanning
        cdef int halves = 0, whole = 0
        for i in range(self.n):
            self.cut(i, pieces)
            for k in range(MOST_LAYERS):
                if pieces[k].length > runs[pieces[k].run]:
                    runs[pieces[k].run] = pieces[k].length
            halves, whole = halves | pieces[1].length, whole | pieces[2].length
        self.n_layers = MOST_LAYERS if whole else 2 if halves else 1
        for i in range(self.n_times // BLOCK_TIMES if whole else 0):
            k = 2 * (self.first_block + i)
            for block in range(i - runs[k], i + runs[k + 1]):
                spanning = 2 * block * BLOCK_TIMES + 1
                runs[spanning] = max(runs[spanning], BLOCK_TIMES)

    cdef int make_cells(self, Py_ssize_t n_runs) except -1 nogil:
        cdef Py_ssize_t c, j, run, cells = self.n_tied + SPARE_CELLS
        cdef Py_ssize_t time_runs = 2 * (self.n_times + 1)
        for run in range(n_runs):
            cells += self.runs[run]
        if cells > INT_MAX:
            with gil:
                raise MemoryError("there are too many distinct times")
        self.target_of = <int*>self.grow(self.target_of, cells * sizeof(int))
        self.begins_run = <char*>self.grow(self.begins_run, cells)
        self.cells, self.n_cells = self.doubles(self.cells, cells), 0
        for run in range(time_runs, n_runs):
            self.runs[run] = self.add_run(run - time_runs, self.runs[run])
        self.n_block_cells = self.n_cells
        for run in range(time_runs):
            self.runs[run] = self.add_run(run, self.runs[run])
        for c in range(self.n_block_cells):
            run = 2 * self.target_of[c] * BLOCK_TIMES + 1
            self.target_of[c] = self.runs[run] - (BLOCK_TIMES - 1)
        for j in range(self.n_ties):
            self.ties[j].cell += self.n_cells
        for j in range(self.n_tied):
            self.add_run(2 * (self.n_times + j) + 1, 1)
        return 0

    cdef inline int add_run(self, int run, int length) noexcept nogil:
        """Add cells from the far end of a run inwards, and return the last."""
        cdef int k, middle = run // 2, first = self.n_cells
        for k in range(length):
            self.target_of[first + k] = (
                middle + (length - 1 - k) if run % 2 else middle - (length - k)
            )
            self.begins_run[first + k] = k == 0
        self.n_cells += length
        return self.n_cells - 1

    cdef int place_rows(self) except -1 nogil:
        cdef Py_ssize_t i, k, spare, n = self.n
        cdef Piece[MOST_LAYERS] pieces
        cdef Py_ssize_t size = self.n_layers * n
        self.cell_of = <int*>self.grow(self.cell_of, (size + AHEAD) * sizeof(int))
        memset(self.cell_of + size, 0, AHEAD * sizeof(int))
        for i in range(n):
            self.cut(i, pieces)
            spare = self.n_cells + i % SPARE_CELLS
            for k in range(self.n_layers):
                self.cell_of[k * n + i] = (
                    self.runs[pieces[k].run] + 1 - pieces[k].length
                    if pieces[k].length else spare
                )
        return 0
