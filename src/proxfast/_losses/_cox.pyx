"""Cox's negative log partial likelihood, less its infimum.

At a time with d events of total weight W, let E be the sum of w·exp(η) over those rows
and O that over the stratum's others with start < time ≤ stop. The loss is

    Σ over times [ (W/d)·Σ_{l<d} log(O + (1 − l/d)·E) − Σ over its events w·η ]

for Efron's ties, and the same without the l/d for Breslow's. Every *term* is a
log-sum-exp, so a product with the Hessian takes two cumulative sums.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy

from proxfast._losses._loss cimport Loss, divergence_gap
from proxfast._native._simd cimport blocks, by_precision
from proxfast._native._tables cimport INTERLEAVE

import numpy as np

cnp.import_array()

include "_event_times.pxi"
include "_risk_layout.pxi"
include "_risk_sets.pxi"


# Where the parts of a state lie. A term is weight·log(total), for total = O + share·E.
cdef struct State:
    double* pearson
    double* expected  # each row's events, Σ weight·risk/total
    # By sum. The total of each time's first term, and then of each tied time's last.
    double* totals
    double* hazards  # Σ weight·(1, share)/total, which for O is the hazard's step
    # Σ weight·(1, share)ᵀ(1, share)/total² as L·D·Lᵀ: D by sum, and L by tied time.
    double* pivots
    double* multipliers
    double* factors  # the risk sets'

# Means over Efron's terms at one time, of the powers of their shares.
cdef struct Means:
    double[2] by_total
    double[3] by_square
    double log_ratio  # of each total to the first


cdef inline Means efron_means(double others, double events, int d) noexcept nogil:
    cdef Means means
    cdef double share, total, part, product = 1, step = 1.0 / d
    cdef double inverse_first = 1 / (others + events)
    cdef int left
    memset(&means, 0, sizeof(Means))
    for left in range(1, d + 1):
        share = left * step
        total = others + share * events
        product *= total * inverse_first
        if product < 1e-250:
            means.log_ratio, product = means.log_ratio + log(product) * step, 1
        total = 1 / total
        part = step * total
        means.by_total[0] += part
        means.by_total[1] += part * share
        part *= total
        means.by_square[0] += part
        means.by_square[1] += part * share
        means.by_square[2] += part * share * share
    means.log_ratio += log(product) * step
    return means


cdef double weighted_logs(
    Py_ssize_t n, const double* weights, double factor, const double* values
) noexcept nogil:
    """Return Σ weight·log(factor·value)."""
    cdef double[TILE_ROWS] logs
    cdef double total = 0
    cdef Py_ssize_t start, size
    for start from 0 <= start < n by TILE_ROWS:
        size = min(TILE_ROWS, n - start)
        by_precision.scale(size, factor, values + start, &logs[0])
        elementary.log(size, logs)
        total += blocks.dot(size, weights + start, logs)
    return total


cdef class PartialLikelihood(Loss):
    """y is the stop times, the events, the start times and the strata's codes."""

    cdef bint efron
    cdef RiskSets sets
    cdef double infimum
    cdef double* log_weights
    cdef double* inverse_roots
    cdef double* time_weights  # of each time's events
    cdef double* harmonics  # the mean of 1/share at each tied time
    cdef double* sums  # scratch
    # By event.
    cdef double* event_weights
    cdef double* event_shares  # of their time's weight

    def __init__(self, bint efron):
        super().__init__(predictor_unit=1, largest_safe_move=0.5)
        self.efron, self.response_rows, self.ignores_shift = efron, 4, True
        self.has_diagonal, self.sets = True, RiskSets()

    def event_times(self):
        """Return the stratum and the time of each step of the hazard."""
        cdef cnp.ndarray out = np.empty((2, self.n_hazards))
        cdef double* codes = <double*>out.data
        cdef Stratum stratum
        cdef Py_ssize_t code, t
        for code in range(self.sets.n_strata):
            stratum = self.sets.strata[code]
            for t in range(stratum.first, stratum.first + stratum.count):
                codes[t], codes[self.n_hazards + t] = code, self.sets.times[t]
        return out[0], out[1]

    def log_hazards(self, y, weights, eta):
        """Return the `event_times`, and the logs of the hazard's steps there.

        Those have a row for each row of eta. The steps are Breslow's, or under Efron's
        ties those of Fleming and Harrington.
        """
        cdef cnp.ndarray predictors = np.ascontiguousarray(eta, float)
        self.take_rows(y, weights)
        cdef cnp.ndarray room = np.empty((self.state_size, self.n))
        cdef cnp.ndarray out = np.empty((len(eta), self.n_hazards))
        cdef double* state = <double*>room.data
        cdef const double* row
        cdef Py_ssize_t i
        with nogil:
            for i in range(predictors.shape[0]):
                row = <double*>predictors.data + i * self.n
                self.begin_rows(0, self.n, row, state)
                self.sum_terms(row, self.parts(state))
                self.write_log_hazards(state, 0, <double*>out.data + i * self.n_hazards)
        return *self.event_times(), out

    cdef void write_log_hazards(
        self, const double* state, double level, double* out
    ) noexcept nogil:
        cdef const double* hazards = self.parts(state).hazards
        cdef Factors factors = self.factors_in(state)
        cdef Py_ssize_t t, start, size
        for start from 0 <= start < self.n_hazards by TILE_ROWS:
            size = min(TILE_ROWS, self.n_hazards - start)
            by_precision.scale(size, self.n, hazards + start, out + start)
            elementary.log(size, out + start)
            for t in range(start, start + size):
                out[t] -= scale_of(&factors, t) + level

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i, n = self.n
        self.sets.arrange(n, self.y, self.weights, self.efron)
        self.rank, self.n_hazards = self.sets.n_sums, self.sets.n_times
        self.log_weights = self.doubles(
            self.log_weights,
            2 * (n + self.rank + self.sets.n_events),
        )
        self.inverse_roots = self.log_weights + n
        self.time_weights = self.inverse_roots + n
        self.harmonics = self.time_weights + self.n_hazards
        self.sums = self.harmonics + self.sets.n_tied
        self.event_weights = self.sums + self.rank
        self.event_shares = self.event_weights + self.sets.n_events
        for i in range(n):
            self.inverse_roots[i] = 1 / self.roots[i] if self.roots[i] else 0
            # Only their ratios matter, and equal weights then add no rounding.
            self.log_weights[i] = (
                max(self.weights[i] * n, 1e-307) if self.roots[i] else 1
            )
        elementary.log(n, self.log_weights)
        self.null_curvature = self.weigh_events() or 1
        self.magnitude = 4 / sqrt(self.null_curvature)
        self.projection_room = INTERLEAVE * (
            self.rank + self.sets.n_cells + SPARE_CELLS
        )
        self.state_size = 1 + self.length_of_state(False) // n
        return 0

    cdef double weigh_events(self) noexcept nogil:
        """Set the events' weights and the infimum, and return the total weight."""
        cdef Py_ssize_t j, k, t
        cdef const Event* events = self.sets.events
        cdef double* weights = self.time_weights
        cdef double total = 0
        cdef Means means
        memset(weights, 0, self.n_hazards * sizeof(double))
        for k in range(self.sets.n_events):
            self.event_weights[k] = self.weights[events[k].row]
        for k in range(self.sets.n_events):
            weights[events[k].time] += self.event_weights[k]
            total += self.event_weights[k]
        for k in range(self.sets.n_events):
            self.event_shares[k] = self.event_weights[k] / weights[events[k].time]
        self.infimum = weighted_logs(self.n_hazards, weights, self.n, weights)
        for j in range(self.sets.n_tied):
            t = self.sets.tied[j].time
            means = efron_means(0, 1, self.sets.tied[j].count)
            self.infimum += weights[t] * means.log_ratio
            self.harmonics[j] = means.by_total[0]
        return total

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        return 0

    cdef inline State parts(self, const double* state) noexcept nogil:
        cdef double* totals = <double*>state + 1 + self.n
        cdef double* multipliers = totals + 3 * self.rank
        return State(
            <double*>state, <double*>state + 1, totals, totals + self.rank,
            totals + 2 * self.rank, multipliers, multipliers + self.sets.n_tied,
        )

    cdef inline Factors factors_in(self, const double* state) noexcept nogil:
        return self.sets.factors_at(self.parts(state).factors)

    cdef inline Py_ssize_t length_of_state(self, bint is_shared) noexcept nogil:
        cdef Py_ssize_t by_time = 3 * self.rank + self.sets.n_tied
        return 1 + self.n + by_time + self.sets.n_factors(is_shared)

    cdef Py_ssize_t used_length(self, const double* state) noexcept nogil:
        return self.length_of_state(self.factors_in(state).are_shared)

    cdef void begin_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* state
    ) noexcept nogil:
        self.sets.guess_risks(
            start, stop, eta, self.log_weights, self.parts(state).factors
        )

    cdef double join_rows(self, const double* eta, double* state) noexcept nogil:
        cdef State own = self.parts(state)
        cdef double loss = self.sum_terms(eta, own) - self.infimum
        self.sets.spread(self.factors_in(state), own.hazards)
        return max(loss + self.sum_events(eta, own), 0)

    cdef double sum_terms(self, const double* eta, State state) noexcept nogil:
        """Fill the state by time, and return Σ weight·log(total), each in its scale.

        `sums` gets each time's mean of total/share.
        """
        cdef Py_ssize_t j, t, own, count = self.n_hazards
        cdef const double* weights = self.time_weights
        cdef double* totals = state.totals
        cdef double others, events, inverse, loss = 0
        cdef Means means
        self.sets.gather(
            self.sets.set_factors(eta, self.log_weights, state.factors), NULL, totals
        )
        for t in range(count):  # Tied times are written again below.
            self.sums[t], inverse = totals[t], 1 / totals[t]
            state.hazards[t] = weights[t] * inverse
            state.pivots[t] = weights[t] * inverse * inverse
        for j in range(self.sets.n_tied):
            t, own = self.sets.tied[j].time, count + j
            others, events = totals[t], totals[own]
            means = efron_means(others, events, self.sets.tied[j].count)
            self.sums[t] = others * self.harmonics[j] + events
            totals[t] = others + events
            totals[own] = others + events / self.sets.tied[j].count
            state.hazards[t] = weights[t] * means.by_total[0]
            state.hazards[own] = weights[t] * means.by_total[1]
            state.multipliers[j] = means.by_square[1] / means.by_square[0]
            state.pivots[t] = weights[t] * means.by_square[0]
            state.pivots[own] = weights[t] * max(
                means.by_square[2] - state.multipliers[j] * means.by_square[1], 0
            )
            loss += weights[t] * means.log_ratio
        return loss + weighted_logs(count, weights, 1, totals)

    cdef double sum_events(self, const double* eta, State state) noexcept nogil:
        """Return Σ w·(scale − η) over the events, and bound Pearson's statistic.

        Each term is a softmax over a risk set, whose outcome is the time's events.
        """
        cdef double[TILE_ROWS] shortfalls, totals
        cdef Factors factors = self.sets.factors_at(state.factors)
        cdef const Event* events
        cdef double loss = 0, pearson = 0
        cdef Py_ssize_t k, t, start, size
        for start from 0 <= start < self.sets.n_events by TILE_ROWS:
            size = min(TILE_ROWS, self.sets.n_events - start)
            events = self.sets.events + start
            for k in range(size):
                prefetch(eta + events[k + AHEAD].row)
                t = events[k].time
                shortfalls[k] = scale_of(&factors, t) - eta[events[k].row]
                totals[k] = self.sums[t] * self.event_shares[start + k]
            loss += blocks.dot(size, self.event_weights + start, shortfalls)
            elementary.exp(size, shortfalls)
            pearson += blocks.dot(size, totals, shortfalls)
        state.pearson[0] = pearson / self.n
        return loss

    cdef void finish_rows(
        self, Py_ssize_t start, Py_ssize_t stop, double* residual, double* state
    ) noexcept nogil:
        cdef double* expected = self.parts(state).expected
        cdef const double* events = self.y + self.n
        cdef const double* inverse_roots = self.inverse_roots
        cdef Py_ssize_t i
        self.sets.spread_to_rows(self.factors_in(state), start, stop, expected)
        for i in range(start, stop):
            residual[i] = events[i] - expected[i] * inverse_roots[i] * inverse_roots[i]

    cdef void hessian_product(
        self, const double* state, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.n
        cdef State own = self.parts(state)
        cdef const TiedTime* tied = self.sets.tied
        cdef const double* inverse_roots = self.inverse_roots
        cdef double* sums = self.sums
        cdef double* means = self.scratch
        cdef double scale = 1 / self.null_curvature
        blocks.standardise(n, v, 0, inverse_roots, 1)
        self.sets.gather(self.factors_in(state), v, sums)
        for j in range(self.sets.n_tied):
            sums[tied[j].time] += own.multipliers[j] * sums[self.n_hazards + j]
        blocks.standardise(self.rank, sums, 0, own.pivots, 1)
        for j in range(self.sets.n_tied):
            sums[self.n_hazards + j] += own.multipliers[j] * sums[tied[j].time]
        self.sets.spread(self.factors_in(state), sums)
        self.sets.spread_to_rows(self.factors_in(state), 0, n, means)
        for i in range(n):
            v[i] = (own.expected[i] * v[i] - means[i]) * (inverse_roots[i] * scale)

    cdef void write_diagonal(self, const double* state, double* out) noexcept nogil:
        memcpy(out, self.parts(state).expected, self.n * sizeof(double))
        blocks.standardise(self.n, out, 0, self.inverse_roots, 1 / self.null_curvature)
        blocks.standardise(self.n, out, 0, self.inverse_roots, 1)

    cdef void project(
        self, const double* state, double** vectors, Py_ssize_t start, Py_ssize_t stop,
        double gain, double** out, double* room,
    ) noexcept nogil:
        """Multiply the sums by √D·Lᵀ."""
        cdef Py_ssize_t j, v, row
        cdef State own = self.parts(state)
        cdef double* sums = room
        cdef double root, scale = gain * gain / self.null_curvature
        cdef double* cells = sums + INTERLEAVE * self.rank
        cdef Factors factors = self.factors_in(state)
        if start == 0:
            memset(cells, 0, INTERLEAVE * (self.sets.n_cells + SPARE_CELLS) * 8)
        self.sets.scatter_several(
            factors, vectors, self.inverse_roots, start, stop, cells
        )
        if stop < self.n:
            return
        sum_runs(self.sets, &factors, INTERLEAVE, cells, sums)
        for j in range(self.sets.n_tied):
            row = self.sets.tied[j].time
            for v in range(INTERLEAVE):
                sums[INTERLEAVE * row + v] += (
                    own.multipliers[j] * sums[INTERLEAVE * (self.n_hazards + j) + v]
                )
        for row in range(self.rank):
            root = sqrt(own.pivots[row] * scale)
            for v in range(INTERLEAVE):
                out[v][row] = root * sums[INTERLEAVE * row + v]

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        return self.parts(state).pearson[0]

    cdef double largest_ratio(
        self, const double* earlier, const double* state
    ) noexcept nogil:
        """Bound the ratio of a row's earlier share of any term to its present one.

        The ratio of two totals is monotone in the share, so the extreme terms suffice.
        """
        cdef Factors before = self.factors_in(earlier), after = self.factors_in(state)
        if not (self.rank and before.are_shared and after.are_shared):
            return INFINITY
        return blocks.largest_ratio(
            self.rank, self.parts(state).totals, self.parts(earlier).totals
        ) * blocks.largest_ratio(self.n, before.layers[0], after.layers[0])

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        return 1

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # Each term is a softmax over a risk set, so the multinomial's argument holds.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef const Event* events = self.sets.events
        cdef Py_ssize_t k
        self.sets.find_largest(move, self.sums)
        for k in range(self.sets.n_events):
            worst = max(worst, self.sums[events[k].time] - move[events[k].row])
        return worst


include "_concordance.pxi"
