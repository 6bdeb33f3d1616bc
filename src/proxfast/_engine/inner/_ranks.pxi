# SLOPE's clusters: coefficients of one magnitude, whatever their signs and places.

from libc.math cimport copysign
from libc.string cimport memmove

# Steps in a row on which clusters may pass each other without any two merging.
cdef Py_ssize_t MAX_PASSING_STEPS = 10


cdef class Ranks(Clusters):
    """`ranked` lists the members' clusters by falling level."""

    cdef SortedL1 penalty
    cdef Py_ssize_t* ranked
    cdef Py_ssize_t n_ranked, passing_steps
    # For `search`: the first rank of the cluster in each place, and a tournament tree
    # of when each meets the next. Its root is at 1, and its leaves from `n_ranked` on.
    cdef Py_ssize_t* tops
    cdef double* times
    # For `split`: the members by cluster, where each key's end, and the former ranks.
    cdef Py_ssize_t* order
    cdef Py_ssize_t* ends
    cdef Py_ssize_t* former

    def __init__(self, model, SortedL1 penalty not None):
        super().__init__(model, penalty)
        self.penalty, self.opening = penalty, 20

    cdef int find(self) except -1 nogil:
        cdef Py_ssize_t i, slot, key = ZEROS, n = self.norm.n_members
        cdef Py_ssize_t size = self.ws.size + 1
        cdef double x
        self.ranked = self.indices(self.ranked, 5 * size)
        self.order, self.ends = self.ranked + size, self.ranked + 2 * size
        self.former, self.tops = self.ranked + 3 * size, self.ranked + 4 * size
        self.times = self.doubles(self.times, 2 * size)
        self.n_ranked = self.passing_steps = 0
        for i in range(n):
            slot = self.norm.members[i]
            self.move[i] = self.norm.terms[slot].lam * self.ws.coef[slot]
            self.unit[slot] = copysign(1 / self.norm.terms[slot].lam, self.move[i])
        for i in range(sort_magnitudes(n, self.move, 0, self.penalty.entries)):
            x = magnitude_of(self.penalty.entries[i])
            if key == ZEROS or not are_tied(x, self.all[key].level, TIE):
                key = self.rank_next(self.open(x))
            self.assign(self.norm.members[self.penalty.entries[i].index], key)
        return 0

    cdef inline Py_ssize_t rank_next(self, Py_ssize_t key) noexcept nogil:
        self.ranked[self.n_ranked] = key
        self.n_ranked += 1
        return key

    cdef void set_prices(self) noexcept nogil:
        cdef const double* w = self.penalty.w
        cdef Py_ssize_t i, k
        cdef Cluster* c
        for k in range(self.n_ranked):
            c = self.all + self.ranked[k]
            c.price = 0
            for i in range(c.count):
                c.price += w[i]
            w += c.count

    cdef double search(self, double slope) noexcept nogil:
        """Let clusters pass each other for as long as the objective falls."""
        cdef double jump, now = 0, length = 1
        cdef Py_ssize_t i, k, rank, upper, lower
        cdef const double* w = self.penalty.w
        self.passing_steps += 1
        self.schedule_meetings()
        while True:
            if not self.times[1] < length:
                self.passing_steps = self.passing_steps if length < 1 else 0
                return length
            k = self.first_to_meet()
            now, upper, rank = max(now, self.times[1]), self.ranked[k], self.tops[k]
            lower = self.ranked[k + 1] if k + 1 < self.n_ranked else ZEROS
            if lower == ZEROS or self.passing_steps > MAX_PASSING_STEPS:
                break
            jump = 0  # in the price of the lower one, which the other is spared
            for i in range(rank, rank + self.all[lower].count):
                jump += w[i] - w[i + self.all[upper].count]
            jump *= self.all[lower].direction - self.all[upper].direction
            length -= jump / slope
            if length <= now:
                break
            self.let_pass(k)
        self.meeting[0], self.meeting[1], self.passing_steps = upper, lower, 0
        self.n_ranked -= 1
        memmove(
            self.ranked + k, self.ranked + k + 1,
            (self.n_ranked - k) * sizeof(Py_ssize_t),
        )
        return now

    cdef inline double meeting_time(self, Py_ssize_t k) noexcept nogil:
        """Return when the cluster in a place meets the next, or for the last, zero."""
        cdef const Cluster* c = self.all + self.ranked[k]
        cdef double room = c.level, closing = -c.direction
        if k + 1 < self.n_ranked:
            room -= self.all[self.ranked[k + 1]].level
            closing += self.all[self.ranked[k + 1]].direction
        return max(room, 0) / closing if closing > 0 else INFINITY

    cdef void schedule_meetings(self) noexcept nogil:
        """Fill `times` and `tops`."""
        cdef Py_ssize_t k, rank = 0, count = self.n_ranked
        self.times[1] = INFINITY
        for k in range(count):
            self.times[count + k], self.tops[k] = self.meeting_time(k), rank
            rank += self.all[self.ranked[k]].count
        for k in range(count - 1, 0, -1):
            self.times[k] = min(self.times[2 * k], self.times[2 * k + 1])

    cdef Py_ssize_t first_to_meet(self) noexcept nogil:
        """Return the place of the cluster that is first to meet the next."""
        cdef Py_ssize_t node = 1
        while node < self.n_ranked:
            node = 2 * node + (self.times[2 * node + 1] < self.times[2 * node])
        return node - self.n_ranked

    cdef void let_pass(self, Py_ssize_t k) noexcept nogil:
        """Swap the cluster in a place with the next."""
        cdef Py_ssize_t place, node
        cdef double* times = self.times
        self.ranked[k], self.ranked[k + 1] = self.ranked[k + 1], self.ranked[k]
        self.tops[k + 1] = self.tops[k] + self.all[self.ranked[k]].count
        for place in range(max(k - 1, 0), k + 2):
            node = self.n_ranked + place
            times[node] = self.meeting_time(place)
            while node > 1:
                node >>= 1
                times[node] = min(times[2 * node], times[2 * node + 1])

    cdef int split(self, double slack, double noise) except -1 nogil:
        """Cut the top off each cluster where that gains, and several off the zeros."""
        cdef Py_ssize_t k, key, cut, start = 0, stop, count = self.n_ranked
        self.list_by_cluster()
        memcpy(self.former, self.ranked, count * sizeof(Py_ssize_t))
        self.n_ranked = 0
        for k in range(count):
            key = self.former[k]
            stop = start + self.all[key].count
            if stop - start > 1:
                self.sort_by_pull(start, stop)
                cut = self.best_cut(start, stop - 1, slack, noise)
                self.cut_off(start, cut, self.all[key].level)
            self.rank_next(key)
            start = stop
        stop = self.norm.n_members
        self.sort_by_pull(start, stop)
        for _ in range(1 + count // 8):
            cut = self.best_cut(start, stop, slack, noise)
            if cut == start:
                break
            self.cut_off(start, cut, 0)
            start = cut
        return self.n_ranked > count

    cdef void list_by_cluster(self) noexcept nogil:
        """Fill `order`. The zeros come last, each facing the way that it is pulled."""
        cdef Py_ssize_t i, k, slot, key, zeros = 0
        for k in range(self.n_ranked):
            self.ends[self.ranked[k]] = zeros
            zeros += self.all[self.ranked[k]].count
        for i in range(self.norm.n_members):
            slot = self.norm.members[i]
            key = self.owner[slot]
            if key == ZEROS:
                self.unit[slot] = copysign(self.unit[slot], self.correlation[slot])
                self.order[zeros], zeros = slot, zeros + 1
            else:
                self.order[self.ends[key]] = slot
                self.ends[key] += 1

    cdef void sort_by_pull(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, n = stop - start
        cdef Py_ssize_t* slots = self.order + start
        cdef Entry* entries = self.penalty.entries
        cdef double least = 0
        for i in range(n):
            self.move[i] = self.unit[slots[i]] * self.correlation[slots[i]]
            least = min(least, self.move[i])
        for i in range(n):
            self.move[i] -= least
        n = sort_magnitudes(n, self.move, -1, entries)
        for i in range(n):
            entries[i].index = slots[entries[i].index]
        for i in range(n):
            slots[i] = entries[i].index

    cdef Py_ssize_t best_cut(
        self, Py_ssize_t start, Py_ssize_t stop, double slack, double noise
    ) noexcept nogil:
        """Return the end of the ranks from `start` on that gain most by rising."""
        cdef Py_ssize_t i, slot, cut = start
        cdef double gain = 0, doubt = 0, square = 0, steepest = 0
        for i in range(start, stop):
            slot = self.order[i]
            gain += self.unit[slot] * self.correlation[slot] - self.penalty.w[i]
            doubt += slack * self.penalty.w[i] + noise * fabs(self.unit[slot])
            square += self.unit[slot] ** 2
            if gain > doubt and gain > steepest * sqrt(square):
                steepest, cut = gain / sqrt(square), i + 1
        return cut

    cdef void cut_off(
        self, Py_ssize_t start, Py_ssize_t stop, double level
    ) noexcept nogil:
        cdef Py_ssize_t i, key
        if start < stop:
            key = self.rank_next(self.open(level))
            for i in range(start, stop):
                self.assign(self.order[i], key)
