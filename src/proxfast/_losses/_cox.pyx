"""Cox's negative log partial likelihood, less its infimum.

At a time with d events of total weight W, let E be the sum of w·exp(η) over those rows
and O that over the others still at risk. The loss is

    Σ over times [ (W/d)·Σ_{l<d} log(O + (1 − l/d)·E) − Σ over its events w·η ]

for Efron's ties, and the same without the l/d for Breslow's. Every term is a
log-sum-exp, so a product with the Hessian takes two cumulative sums.
"""

from libc.math cimport INFINITY, log, sqrt
from libc.stdlib cimport qsort

from proxfast._losses._loss cimport Loss, divergence_gap
from proxfast._native._simd cimport elementary


cdef struct Exit:
    double time
    bint is_event
    Py_ssize_t row

# In order of falling time, rows up to `first_event` join the risk set, and those from
# there to `stop` are this time's events.
cdef struct Tie:
    Py_ssize_t first_event, stop
    double term_weight, fraction  # W/d, and 1/d or 0


cdef int later_first(const void* a, const void* b) noexcept nogil:
    cdef const Exit* x = <Exit*>a
    cdef const Exit* y = <Exit*>b
    if x.time != y.time:
        return -1 if x.time > y.time else 1
    if x.is_event != y.is_event:
        return x.is_event - y.is_event
    return -1 if x.row < y.row else 1


cdef class PartialLikelihood(Loss):
    """y is the times, then the events.

    Sums at a time are relative to the largest exp(η) then at risk, so any range of η
    can be held. The state is, by row, exp(η) and the cumulative hazard at the scale of
    the row's last time; by event, the reciprocal of its denominator; and by time, the
    factor from the scale before.
    """

    cdef bint efron
    cdef Exit* exits
    cdef Py_ssize_t* order
    cdef Tie* ties
    cdef Py_ssize_t n_ties, n_at_risk
    cdef double infimum

    def __init__(self, bint efron):
        super().__init__(predictor_unit=1, largest_safe_move=0.5)
        self.efron, self.response_rows, self.state_size = efron, 2, 4
        self.ignores_shift = True

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i, start, stop = 0, count = 0
        cdef double weight, events = 0
        cdef Tie* tie
        self.exits = <Exit*>self.grow(self.exits, self.n * sizeof(Exit))
        self.ties = <Tie*>self.grow(self.ties, self.n * sizeof(Tie))
        self.order = self.indices(self.order, self.n)
        for i in range(self.n):
            self.exits[count] = Exit(self.y[i], self.y[self.n + i] != 0, i)
            count += self.weights[i] > 0
        qsort(self.exits, count, sizeof(Exit), later_first)
        for i in range(count):
            self.order[i] = self.exits[i].row
        self.n_ties = self.n_at_risk = 0
        self.infimum = 0
        while stop < count:
            start, weight = stop, 0
            while stop < count and self.exits[stop].is_event and (
                self.exits[stop].time == self.exits[start].time
            ):
                weight += self.weights[self.order[stop]]
                stop += 1
            if stop == start:
                stop += 1
                continue
            tie = self.ties + self.n_ties
            tie[0] = Tie(start, stop, weight / (stop - start), 0)
            if self.efron:
                tie.fraction = 1.0 / (stop - start)
            for i in range(stop - start):
                self.infimum += tie.term_weight * log(weight * (1 - i * tie.fraction))
            self.n_ties, self.n_at_risk = self.n_ties + 1, stop
            events += weight
        self.null_curvature = events or 1
        self.magnitude = 4 / sqrt(self.null_curvature)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        return 0

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        cdef Py_ssize_t i, t, row, start = 0, n = self.n
        cdef double* risk = state
        cdef double* hazard = state + n
        cdef double* reciprocals = state + 2 * n
        cdef double* decays = state + 3 * n
        cdef double top = -INFINITY, others = 0, loss = -self.infimum, events, total
        cdef Tie* tie
        for i in range(n):
            risk[i] = hazard[i] = 0
        for t in range(self.n_ties):
            decays[t] = top
            for i in range(start, self.ties[t].stop):
                top = max(top, eta[self.order[i]])
            for i in range(start, self.ties[t].stop):
                row = self.order[i]
                risk[row] = eta[row] - top
                if i >= self.ties[t].first_event:
                    loss -= self.weights[row] * risk[row]
            decays[t], start = decays[t] - top, self.ties[t].stop
        elementary.exp(n, risk)
        elementary.exp(self.n_ties, decays)
        start = 0
        for t in range(self.n_ties):
            tie, events, others = self.ties + t, 0, others * decays[t]
            for i in range(start, tie.first_event):
                others += self.weights[self.order[i]] * risk[self.order[i]]
            for i in range(tie.first_event, tie.stop):
                events += self.weights[self.order[i]] * risk[self.order[i]]
            for i in range(tie.first_event, tie.stop):
                total = others + (1 - (i - tie.first_event) * tie.fraction) * events
                reciprocals[i] = 1 / total
                loss += tie.term_weight * log(total)
            others, start = others + events, tie.stop
        self.spread_over_risk_sets(reciprocals, decays, hazard)
        for i in range(n):
            residual[i] = self.y[n + i] - risk[i] * hazard[i]
        return max(0, loss)

    cdef void spread_over_risk_sets(
        self, const double* terms, const double* decays, double* out
    ) noexcept nogil:
        """Give each row the weighted sum of the terms whose denominators hold it."""
        cdef double total = 0, own
        cdef Py_ssize_t i, t
        cdef Tie* tie
        for t in range(self.n_ties - 1, -1, -1):
            tie, own = self.ties + t, total
            for i in range(tie.first_event, tie.stop):
                total += tie.term_weight * terms[i]
                own += tie.term_weight * terms[i] * (
                    1 - (i - tie.first_event) * tie.fraction
                )
            for i in range(tie.first_event, tie.stop):
                out[self.order[i]] = own
            for i in range((tie - 1).stop if t else 0, tie.first_event):
                out[self.order[i]] = total
            total *= decays[t]

    cdef int hessian_product(self, const double* state, double* v) except -1 nogil:
        cdef Py_ssize_t i, t, start = 0, n = self.n
        cdef const double* reciprocals = state + 2 * n
        cdef const double* decays = state + 3 * n
        cdef double* terms = self.scratch
        cdef double* moved = self.scratch + n
        cdef const double* roots = self.roots
        cdef double others = 0, events, total, scale = 1 / self.null_curvature
        cdef Tie* tie
        for i in range(n):
            moved[i] = roots[i] * state[i] * v[i]
        for t in range(self.n_ties):
            tie, events, others = self.ties + t, 0, others * decays[t]
            for i in range(start, tie.first_event):
                others += moved[self.order[i]]
            for i in range(tie.first_event, tie.stop):
                events += moved[self.order[i]]
            for i in range(tie.first_event, tie.stop):
                total = others + (1 - (i - tie.first_event) * tie.fraction) * events
                terms[i] = total * reciprocals[i] * reciprocals[i]
            others, start = others + events, tie.stop
        for i in range(n):
            moved[i] = 0
        self.spread_over_risk_sets(terms, decays, moved)
        for i in range(n):
            v[i] = state[i] * (state[n + i] * v[i] - roots[i] * moved[i]) * scale
        return 0

    cdef double pearson(
        self, const double* residual, const double* state
    ) noexcept nogil:
        # Each term is a softmax over a risk set, whose outcome is this time's events.
        cdef const double* reciprocals = state + 2 * self.n
        cdef double total = 0, surprise, weight
        cdef Py_ssize_t i, t
        cdef Tie* tie
        for t in range(self.n_ties):
            tie, surprise = self.ties + t, 0
            weight = tie.term_weight * (tie.stop - tie.first_event)
            for i in range(tie.first_event, tie.stop):
                surprise += self.weights[self.order[i]] / state[self.order[i]]
            for i in range(tie.first_event, tie.stop):
                total += tie.term_weight * surprise / weight / weight / (
                    reciprocals[i] * (1 - (i - tie.first_event) * tie.fraction)
                )
        return total

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        return 1

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # Each term is a softmax over a risk set, so the multinomial's argument holds.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double top = -INFINITY, worst = 0
        cdef Py_ssize_t i, t, start = 0
        for t in range(self.n_ties):
            for i in range(start, self.ties[t].stop):
                top = max(top, move[self.order[i]])
            start = self.ties[t].stop
            for i in range(self.ties[t].first_event, start):
                worst = max(worst, top - move[self.order[i]])
        return worst


include "_concordance.pxi"
