# The fused lasso's clusters: stretches of neighbours that share one value.


cdef class Segments(Clusters):
    """Arrays run over the members, which are in the chain's order.

    Signs are kept apart from levels, since a split leaves both parts at one level.
    """

    cdef Fusion penalty
    cdef double* sign  # of x
    cdef double* rise  # the edge to the next member times the sign of x's step there

    def __init__(self, model, Fusion penalty not None):
        super().__init__(model, penalty)
        self.penalty, self.opening = penalty, 1

    cdef inline Py_ssize_t key_at(self, Py_ssize_t i) noexcept nogil:
        return self.owner[self.norm.members[i]]

    cdef inline double pull_at(self, Py_ssize_t i) noexcept nogil:
        return self.unit[self.norm.members[i]] * self.correlation[self.norm.members[i]]

    cdef inline double rise_before(self, Py_ssize_t i) noexcept nogil:
        return self.rise[i - 1] if i else 0

    cdef Py_ssize_t end_of(self, Py_ssize_t start) noexcept nogil:
        """Return where the segment, or the stretch of zeros, from `start` on ends."""
        cdef Py_ssize_t stop = start + 1, key = self.key_at(start)
        if key != ZEROS:
            return start + self.all[key].count
        while self.penalty.held.edges[stop - 1] and self.key_at(stop) == ZEROS:
            stop += 1
        return stop

    cdef int find(self) except -1 nogil:
        cdef Py_ssize_t i, slot, key = ZEROS, n = self.norm.n_members
        cdef double x, edge, last = 0
        self.sign = self.doubles(self.sign, 2 * n)
        self.rise = self.sign + n
        for i in range(n):
            slot, edge = self.norm.members[i], edge_before(&self.penalty.held, i)
            x = self.norm.terms[slot].lam * self.ws.coef[slot]
            self.unit[slot] = 1 / self.norm.terms[slot].lam
            self.sign[i], self.rise[i] = copysign(1, x), 0
            if not (edge and are_tied(x, last, TIE)):
                key = self.open(x) if x or self.penalty.held.floats else ZEROS
                if edge:
                    self.rise[i - 1] = copysign(edge, x - last)
            if key != ZEROS:
                self.assign(slot, key)
            last = x
        return 0

    cdef void set_prices(self) noexcept nogil:
        cdef Py_ssize_t i, stop, start = 0
        cdef double price
        while start < self.norm.n_members:
            stop = self.end_of(start)
            if self.key_at(start) != ZEROS:
                price = 0
                for i in range(start, stop):
                    price += self.sign[i] * self.penalty.held.weights[i]
                price += self.rise_before(start) - self.rise[stop - 1]
                self.all[self.key_at(start)].price = price
            start = stop

    cdef double search(self, double slope) noexcept nogil:
        """Stop where a segment first meets zero or its neighbour."""
        cdef Py_ssize_t key, start = 0, before = ZEROS
        cdef double length = 1
        while start < self.norm.n_members:
            key = self.key_at(start)
            if key != ZEROS and not self.penalty.held.floats:
                length = self.approach(ZEROS, key, self.sign[start], length)
            if edge_before(&self.penalty.held, start):
                length = self.approach(before, key, self.rise[start - 1], length)
            before, start = key, self.end_of(start)
        return length

    cdef double approach(
        self, Py_ssize_t a, Py_ssize_t b, double side, double length
    ) noexcept nogil:
        """Shorten a step that would take b from its side of a, and note the meeting."""
        cdef double room = 0, closing = 0
        side = copysign(1, side)
        if b != ZEROS:
            room, closing = side * self.all[b].level, -side * self.all[b].direction
        if a != ZEROS:
            room -= side * self.all[a].level
            closing += side * self.all[a].direction
        if not (closing > 0 and room < length * closing):
            return length
        self.meeting[0], self.meeting[1] = max(a, b), min(a, b)
        return max(room, 0) / closing

    cdef int split(self, double slack, double noise) except -1 nogil:
        cdef Py_ssize_t stop, start = 0, count = self.n_clusters
        while start < self.norm.n_members:
            stop = self.end_of(start)
            if self.key_at(start) == ZEROS:
                self.lift(start, stop, slack, noise)
            else:
                self.cut(start, stop, slack, noise)
            start = stop
        return self.n_clusters > count

    cdef void cut(
        self, Py_ssize_t start, Py_ssize_t stop, double slack, double noise
    ) noexcept nogil:
        """Cut a segment at the edge that is strained furthest beyond what it holds."""
        cdef const Chain* chain = &self.penalty.held
        cdef Py_ssize_t i, key, best = -1
        cdef double excess, worst = 0, doubt = 0, rise = 0
        cdef double strain = -self.rise_before(start)
        for i in range(start, stop - 1):
            strain += self.pull_at(i) - self.sign[i] * chain.weights[i]
            doubt += noise * self.unit[self.norm.members[i]]
            excess = fabs(strain) - (1 + slack) * chain.edges[i] - doubt
            if excess > worst:
                worst, best, rise = excess, i, copysign(chain.edges[i], -strain)
        if best >= 0:
            key, self.rise[best] = self.open(self.all[self.key_at(start)].level), rise
            for i in range(start, best + 1):
                self.assign(self.norm.members[i], key)

    cdef void lift(
        self, Py_ssize_t start, Py_ssize_t stop, double slack, double noise
    ) noexcept nogil:
        """Let the stretch of some zeros that gains most, up or down, leave zero."""
        cdef const Chain* chain = &self.penalty.held
        cdef Py_ssize_t i, key, side, first, low = 0, high = 0
        cdef double gain, total, edge, best = 0, best_side = 0
        for side in range(-1, 2, 2):
            gain, first = -side * self.rise_before(start), start
            for i in range(start, stop):
                gain += side * self.pull_at(i) - (1 + slack) * chain.weights[i]
                gain -= noise * self.unit[self.norm.members[i]]
                edge = (1 + slack) * chain.edges[i]
                total = gain - edge if i < stop - 1 else gain + side * self.rise[i]
                if total > best:
                    best, best_side, low, high = total, side, first, i + 1
                if gain < -edge:
                    gain, first = -edge, i + 1
        if low == high:
            return
        key = self.open(0)
        for i in range(low, high):
            self.assign(self.norm.members[i], key)
            self.sign[i] = best_side
        if low > start:
            self.rise[low - 1] = best_side * chain.edges[low - 1]
        if high < stop:
            self.rise[high - 1] = -best_side * chain.edges[high - 1]
