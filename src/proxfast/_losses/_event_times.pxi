# The distinct event times of each stratum, and those at which each row is at risk.

from libc.limits cimport INT_MAX
from libc.string cimport memset

from proxfast._native._ordering cimport Entry, key_of, sort_by_key
from proxfast._native._reductions cimport range_of
from proxfast._runtime._workspace cimport Workspace

cdef enum:
    SEARCHES = 32
    AHEAD = 64  # steps, by which loops fetch what lies scattered


cdef struct Event:
    int row, time

# Its times are `count` from `first` on. Their range is cut into as many equal buckets.
cdef struct Stratum:
    int first, count
    double origin, slope


cdef inline int bucket_of(const Stratum* stratum, double time) noexcept nogil:
    """Return a place among the stratum's, which never falls as the time rises."""
    cdef double place = (time - stratum.origin) * stratum.slope
    place = place if place > 0 else 0  # also for NaN
    return stratum.first + <int>min(place, max(stratum.count - 1, 0))


cdef inline void bisect(
    Py_ssize_t m, const double* rising, const double* values, int* low, int* size
) noexcept nogil:
    """Move each `low` past those of its `size` entries that are at most its value.

    The m searches go side by side, since each step waits on its last.
    """
    cdef int k, half, longest = 0
    for k in range(m):
        longest |= size[k]
    while longest:
        for k in range(m):
            half = (size[k] + 1) >> 1
            low[k] += half * (rising[low[k] + half - (half > 0)] <= values[k])
            size[k] -= half
        longest >>= 1


cdef class EventTimes(Workspace):
    """y is the stop times, the events, the start times and the strata's codes."""

    cdef Py_ssize_t n, n_events, n_times, n_strata
    cdef Event* events  # by stratum and time
    cdef double* times
    cdef int* starts  # of each time's events
    cdef Stratum* strata  # by code

    cdef int find_times(
        self, Py_ssize_t n, const double* y, const double* weights
    ) except -1 nogil:
        cdef Py_ssize_t i, row, count = 0
        cdef const double* codes = y + 3 * n
        if n > INT_MAX // 2:
            with gil:
                raise MemoryError("there are too many rows for Cox's risk sets")
        for i in range(n):
            count += (weights[i] > 0) & (y[n + i] != 0)
        self.n, self.n_events = n, count
        self.n_strata = <Py_ssize_t>range_of(n, codes).high + 1
        cdef Entry* entries = <Entry*>self.grow(NULL, (2 * count + 1) * sizeof(Entry))
        count = 0
        for i in range(n):
            entries[count] = Entry(key_of(y[i]), i)
            count += (weights[i] > 0) & (y[n + i] != 0)
        sort_by_key(count, entries)
        if self.n_strata > 1:
            for i in range(count):
                entries[i].key = <Py_ssize_t>codes[entries[i].index]
            sort_by_key(count, entries)
        self.events = <Event*>self.grow(self.events, (count + AHEAD) * sizeof(Event))
        memset(self.events + count, 0, AHEAD * sizeof(Event))
        self.times = self.doubles(self.times, count + 1)
        self.starts = <int*>self.grow(self.starts, (count + 1) * sizeof(int))
        for i in range(count):
            row = entries[i].index
            self.events[i].row, self.times[i] = row, y[row]
        self.times[count] = 0  # A finished search may read it, and ignores it.
        self.merge_ties(entries)
        self.release(entries)
        return 0

    cdef int merge_ties(self, const Entry* entries) except -1 nogil:
        """Reduce the sorted events' times to the distinct ones of each stratum.

        If there are several strata, the keys of `entries` are their codes.
        """
        cdef Py_ssize_t i, code, last = -1, count = 0
        cdef double* times = self.times
        cdef Stratum* stratum
        cdef bint is_new
        self.strata = <Stratum*>self.grow(self.strata, self.n_strata * sizeof(Stratum))
        memset(self.strata, 0, self.n_strata * sizeof(Stratum))
        for i in range(self.n_events):
            code = entries[i].key if self.n_strata > 1 else 0
            is_new = code != last or times[i] > times[count - 1]
            times[count], self.starts[count] = times[i], i
            count, last = count + is_new, code
            self.strata[code].count += is_new
            self.events[i].time = count - 1
        self.n_times, self.starts[count], count = count, self.n_events, 0
        for code in range(self.n_strata):
            stratum = self.strata + code
            stratum.first, stratum.origin = count, times[count]
            count += stratum.count
            if stratum.count > 1:
                stratum.slope = stratum.count / (times[count - 1] - stratum.origin)
        return 0

    cdef int count_times(
        self, const double* times, const double* codes, int* out
    ) except -1 nogil:
        """Write the number of event times up to each row's stratum and time."""
        cdef Py_ssize_t i, k, m, t, bucket
        cdef int[SEARCHES] size
        cdef Stratum* stratum
        # The first time in each bucket, so that a search stays within a few lines.
        cdef int* firsts = <int*>self.grow(NULL, (self.n_times + 2) * sizeof(int))
        memset(firsts, 0, (self.n_times + 2) * sizeof(int))
        for k in range(self.n_strata):
            stratum = self.strata + k
            for t in range(stratum.first, stratum.first + stratum.count):
                firsts[bucket_of(stratum, self.times[t]) + 1] += 1
        for t in range(self.n_times + 1):
            firsts[t + 1] += firsts[t]
        for i from 0 <= i < self.n by SEARCHES:
            m = min(SEARCHES, self.n - i)
            for k in range(m):
                stratum = self.strata + <Py_ssize_t>codes[i + k]
                bucket = bucket_of(stratum, times[i + k])
                out[i + k] = firsts[bucket]
                size[k] = (firsts[bucket + 1] - firsts[bucket]) * (stratum.count > 0)
            bisect(m, self.times, times + i, out + i, size)
        self.release(firsts)
        return 0

    cdef inline int events_at(self, Py_ssize_t t) noexcept nogil:
        return self.starts[t + 1] - self.starts[t]
