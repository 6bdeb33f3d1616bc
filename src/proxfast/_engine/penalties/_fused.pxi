# The fused lasso's norm, Σ wᵢ·|xᵢ| + tv·Σ |xᵢ₊₁ − xᵢ| (Tibshirani and others, 2005).
#
# The sums run along the *chain*: the penalised features, in their order. A neighbour
# outside the working set is zero, so the edge to it joins a member's own weight.

from proxfast._engine.penalties._penalty cimport DualPoint, PenaltyWeights
from proxfast._engine.penalties._terms cimport Interval
from proxfast._runtime._team cimport Team
from proxfast.functions._kernels._kernel cimport OperatorKernel

import numpy as np

from proxfast.functions._kernels._penalties import Variation1DKernel


cdef struct Chain:
    Py_ssize_t n
    double* weights
    double* edges  # to the next entry, or 0
    bint floats  # whether it has no weights, so that a constant costs nothing


cdef inline double edge_before(const Chain* chain, Py_ssize_t i) noexcept nogil:
    return chain.edges[i - 1] if i else 0


cdef double largest_ratio(
    const Chain* chain, const double* g, const double* doubt
) noexcept nogil:
    """Return the largest (|Σ g| + Σ doubt) / (its indicator's norm) of any segment.

    Each round of Dinkelbach's method (1967) finds the segment that is furthest beyond
    the last ratio, by one scan for each sign.
    """
    cdef double total, cost, excess, best, found = 0, ratio = -1
    cdef Py_ssize_t i, side
    while ratio < found < INFINITY:
        ratio, best = found, 0
        for side in range(-1, 2, 2):
            total = cost = 0
            for i in range(chain.n):
                total += side * g[i] + doubt[i]
                cost += chain.weights[i]
                excess = total - ratio * (cost + chain.edges[i])
                if excess > best:
                    best, found = excess, total / (cost + chain.edges[i])
                if total < ratio * (cost - chain.edges[i]):
                    total, cost = 0, chain.edges[i]
    return max(ratio, found)


cdef class ChainWeights(PenaltyWeights):
    """One engine's weights, in which a penalty factor leaves x unscaled.

    A constant column cannot change the loss, but it moves with its neighbours.
    """

    cdef double least_norm  # which stands for a constant column's
    cdef Py_ssize_t last_feature
    cdef double last_coef, level  # before and after it was tied

    def __init__(self, PenaltyWeights shared):
        factor, norm_factor, lower, upper = shared.arrays
        if factor is not None:
            norm_factor = norm_factor / np.where(factor > 0, factor, 1)
        super().__init__(
            shared.design, shared.l1_ratio, shared.standardize, factor, norm_factor,
            lower, upper,
        )

    cdef int bind(self, Team team) except -1 nogil:
        cdef Py_ssize_t j
        self.least_norm = 0
        for j in range(self.design.features):
            if self.least_norm == 0 or 0 < self.design.norm[j] < self.least_norm:
                self.least_norm = self.design.norm[j]
        self.least_norm = self.least_norm or 1
        return PenaltyWeights.bind(self, team)

    cdef bint is_carried(self, Py_ssize_t j) noexcept nogil:
        """Return whether a feature is a constant column in the chain."""
        return (
            self.design.norm[j] == 0 and not self.standardize and self.l1_ratio > 0
            and (self.factor == NULL or 0 < self.factor[j] < INFINITY)
        )

    cdef double column_scale(self, Py_ssize_t j) noexcept nogil:
        if self.is_carried(j):
            return 1 / self.least_norm
        return PenaltyWeights.column_scale(self, j)

    cdef Interval bounds(self, Py_ssize_t j) noexcept nogil:
        if self.is_carried(j):
            return Interval(-INFINITY, INFINITY)
        return PenaltyWeights.bounds(self, j)

    cdef double to_original(
        self, Py_ssize_t j, double b, double unit
    ) except? -1 nogil:
        """Features come in order, so the rounding between equal ones can be undone."""
        cdef double coef = b * unit / self.least_norm
        if not self.is_carried(j):
            coef = PenaltyWeights.to_original(self, j, b, unit)
        if self.factor != NULL and self.factor[j] == 0:  # It has no neighbours.
            return coef
        if not (j > self.last_feature and are_tied(coef, self.last_coef, 2 * TIE)):
            self.level = coef
        self.last_feature, self.last_coef = j, coef
        return self.level


cdef class Fusion(NormPenalty):
    """The larger of `lam` and `lam_tv` is one, and `lam_tv` is positive."""

    cdef double lam, lam_tv
    cdef Py_ssize_t* features  # of the whole chain
    cdef Chain whole, held  # the second is that of the members
    cdef OperatorKernel variation
    cdef double* scores
    cdef double* image
    cdef double* room  # for three vectors along the whole chain

    def __init__(self, double lam, double lam_tv, WorkingSet ws, weights):
        super().__init__(ws, ChainWeights(weights))
        cdef Py_ssize_t p = ws.design.features
        cdef cnp.ndarray edges = np.zeros(p)
        self.lam, self.lam_tv = lam, lam_tv
        self.variation = Variation1DKernel((p,), edges.dtype, 1, edges)
        self.features, self.room = self.indices(NULL, p), self.doubles(NULL, 6 * p)
        self.whole = Chain(0, self.room + 3 * p, self.room + 4 * p, lam == 0)
        self.held = Chain(0, self.room + 5 * p, <double*>edges.data, False)
        self.scores = self.doubles(NULL, ws.design.padded_p)
        memset(self.scores, 0, ws.design.padded_p * sizeof(double))
        self.block_size = 16 if self.screens() else p

    @property
    def floats(self):
        return self.whole.floats

    def make_solver(self, model, double tol):
        return ClusterSolver(Segments(model, self), tol)

    cdef inline bint screens(self) noexcept nogil:
        """The test sums whole correlations, of which a ridge would take its part."""
        return self.lam > 0 and not self.has_ridge()

    cdef int begin(self, double unit, double null_curvature) except -1 nogil:
        cdef Py_ssize_t j, n = 0
        cdef const double* factor = self.weights.factor
        self.weights.bind(self.ws.team)
        for j in range(self.ws.design.features):
            if 0 < self.weights.up[j] < INFINITY:
                self.whole.weights[n] = self.lam * (1 if factor == NULL else factor[j])
                self.features[n], self.whole.edges[n], n = j, self.lam_tv, n + 1
        self.whole.n, self.whole.edges[max(n - 1, 0)] = n, 0
        return NormPenalty.begin(self, unit, null_curvature)

    cdef int set_alpha(self, double alpha) except -1 nogil:
        """Also put the members in the chain's order."""
        cdef Py_ssize_t i, slot, n = 0
        cdef bint follows_member = False
        for slot in range(self.ws.size):
            if (<ChainWeights>self.weights).is_carried(self.ws.features[slot]):
                self.terms[slot].upper = INFINITY if alpha else 0
                self.terms[slot].lower = -self.terms[slot].upper
                self.ws.coef[slot] = self.ws.coef[slot] if alpha else 0
        NormPenalty.set_alpha(self, alpha)
        for i in range(self.whole.n):
            slot = self.ws.slot_of[self.features[i]]
            if slot >= 0 and self.is_member[slot]:
                self.members[n], self.held.edges[n] = slot, self.whole.edges[i]
                self.held.weights[n] = self.whole.weights[i]
                if not follows_member:
                    self.held.weights[n] += edge_before(&self.whole, i)
                follows_member, n = True, n + 1
            elif follows_member:
                self.held.weights[n - 1] += self.held.edges[n - 1]
                follows_member, self.held.edges[n - 1] = False, 0
        self.held.n, self.held.floats = n, self.whole.floats and n == self.whole.n
        return 0

    cdef bint free_direction(self, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        if not (self.held.floats and self.n_members):
            return False
        memset(out, 0, self.ws.size * sizeof(double))
        for i in range(self.n_members):
            out[self.members[i]] = 1 / self.terms[self.members[i]].lam
            total += out[self.members[i]]
        by_precision.scale(self.ws.size, 1 / total, out, out)
        return True

    cdef double norm(self, Py_ssize_t n, const double* x) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(n):
            total += self.held.weights[i] * fabs(x[i])
            if i and not are_tied(x[i], x[i - 1], TIE):
                total += self.held.edges[i - 1] * fabs(x[i] - x[i - 1])
        return total

    cdef int norm_prox(self, Py_ssize_t n, double* x, double t) except -1 nogil:
        """Above zero the weights are a slope, and below it the opposite one.

        So each part of the prox is that of the total variation, at a shifted point.
        """
        cdef double* shifted = self.room
        cdef double* positive = self.room + n
        cdef Py_ssize_t i
        if n == 0:
            return 0
        self.variation.size = n
        by_precision.gradient_step(n, x, t, self.held.weights, shifted)
        self.variation.solve(shifted, t, positive)
        by_precision.gradient_step(n, x, -t, self.held.weights, shifted)
        self.variation.solve(shifted, t, x)
        for i in range(n):
            x[i] = positive[i] if positive[i] > 0 else min(x[i], 0)
        return 0

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        """Along a free constant, keep the digits that a large lam would round away."""
        cdef Py_ssize_t i, slot
        cdef double missing = 0
        NormPenalty.violations(self, coef, correlation, out)
        if not self.held.floats:
            return 0
        for i in range(self.n_members):
            slot = self.members[i]
            missing += (
                correlation[slot] - self.terms[slot].ridge * coef[slot] - out[slot]
            ) / self.terms[slot].lam
        for i in range(self.n_members):
            slot = self.members[i]
            out[slot] += missing / self.n_members * self.terms[slot].lam
        return 0

    cdef int slopes(
        self, const double* coef, const double* correlation, Interval* out
    ) except -1 nogil:
        """For a free constant, only undo its pull if that leaves a subgradient.

        Dependent columns can follow such a shift, but not the prox's rounding.
        """
        cdef Py_ssize_t i, slot
        cdef double target
        NormPenalty.slopes(self, coef, correlation, out)
        if self.has_ridge() or not self.held.floats:
            return 0
        for i in range(self.n_members):
            slot = self.members[i]
            self.share[i], self.doubt[i] = correlation[slot] / self.terms[slot].lam, 0
        if not self.ws.design.works_by_gram:
            self.project_share()
        cdef bint is_wide = self.ws.size >= self.ws.design.n_weighted
        if self.balance_share(False) <= 1 + 1e-7 or is_wide:
            for i in range(self.n_members):
                target = self.share[i] * self.terms[self.members[i]].lam
                out[self.members[i]] = Interval(target, target)
        return 0

    cdef int project_share(self) except -1 nogil:
        """Bring the share's sum to zero along the correlations of the chain's sum."""
        cdef Py_ssize_t i, slot, n = self.ws.design.n, size = self.ws.size
        cdef double pull = 0, length = 0
        self.image = self.doubles(self.image, n + 2 * size)
        cdef double* constant = self.image + n
        cdef double* shift = constant + size
        memset(self.image, 0, (n + size) * sizeof(double))
        for i in range(self.n_members):
            constant[self.members[i]] = 1 / self.terms[self.members[i]].lam
        self.ws.accumulate(1, constant, &self.image)
        self.ws.correlate(0, 1, &self.image, shift, 0)
        for i in range(self.n_members):
            pull, length = pull + self.share[i], length + constant[self.members[i]]
        cdef double square = blocks.dot(size, constant, shift)
        if square > DBL_EPSILON * length * length:  # or else the columns cancel
            for i in range(self.n_members):
                slot = self.members[i]
                self.share[i] -= pull / square * shift[slot] * constant[slot]
        return 0

    cdef double free_level(self, const double* coef) noexcept nogil:
        if not (self.held.floats and self.n_members):
            return 0
        return self.terms[self.members[0]].lam * coef[self.members[0]]

    cdef double take_share(self, const DualPoint* point) except? -1 nogil:
        cdef Py_ssize_t i, slot
        cdef Term* h
        for i in range(self.n_members):
            slot = self.members[i]
            h = self.terms + slot
            self.share[i] = point.centre[slot]
            self.share[i] -= 0 if point.is_balanced else h.ridge * point.coef[slot]
            self.share[i] /= h.lam
            self.doubt[i] = point.error * point.radius[slot] / h.lam
        if self.held.floats and self.n_members:
            return self.balance_share(point.is_balanced)
        return largest_ratio(&self.held, self.share, self.doubt)

    cdef double balance_share(self, bint is_balanced) noexcept nogil:
        """Make the share sum to zero, as a free constant needs; return its dual norm.

        A ridge takes up the difference. Without one, the certificate must have
        balanced the correlations, or put all on the `slopes`, which sum to zero.
        """
        cdef Py_ssize_t i, n = self.n_members
        cdef double mean = 0, spread = 0, total = 0, doubt = 0, largest = 0
        for i in range(n):
            mean, spread = mean + self.share[i] / n, spread + self.doubt[i] / n
        if spread > 0 and not (is_balanced or self.has_ridge()):
            return INFINITY
        for i in range(n):
            self.share[i], self.doubt[i] = self.share[i] - mean, self.doubt[i] + spread
        for i in range(n - 1):
            total, doubt = total + self.share[i], doubt + self.doubt[i]
            largest = max(largest, fabs(total) + doubt)
        return largest / self.lam_tv

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        """Score a feature by the excess, over its norm, of its worst segment.

        If the outsiders pass, any segment beyond its limit lies among the members.
        """
        cdef Py_ssize_t i, j, n = self.whole.n
        cdef double* g = self.room
        cdef double* doubt = self.room + n
        cdef double* scores = self.room + 2 * n
        cdef double least
        for i in range(n):
            j = self.features[i]
            g[i] = test.scores[j] / self.weights.up[j]
            doubt[i], scores[i] = test.margin / self.weights.up[j], 1
        if not self.screens():
            test.level = 0  # so that every feature fails
        elif test.level == INFINITY:
            # The question is where features begin to enter, which is at least here.
            by_precision.scale(n, -1, doubt, doubt)
            least = (1 - 1e-9) * largest_ratio(&self.whole, g, doubt)
            by_precision.scale(n, least, scores, scores)
        else:
            memset(scores, 0, n * sizeof(double))
            self.score_segments(1, test.level, g, doubt, scores)
            self.score_segments(-1, test.level, g, doubt, scores)
        for i in range(n):
            j = self.features[i]
            self.scores[j] = scores[i] * self.weights.up[j]
        test.scores, test.margin = self.scores, 0
        return 0

    cdef void score_segments(
        self, double side, double level, const double* g, const double* doubt,
        double* scores,
    ) noexcept nogil:
        """Raise each score to level + the largest excess of a segment through it."""
        cdef const Chain* chain = &self.whole
        cdef double* left = self.scores  # the best that can be added on that side
        cdef double own, best = 0
        cdef Py_ssize_t i
        for i in range(chain.n):
            left[self.features[i]] = best
            own = side * g[i] + doubt[i] - level * chain.weights[i]
            best = max(best + own, -level * chain.edges[i])
        best = 0
        for i in range(chain.n - 1, -1, -1):
            own = side * g[i] + doubt[i] - level * chain.weights[i]
            scores[i] = max(scores[i], level + (left[self.features[i]] + own + best))
            best = max(best + own, -level * edge_before(chain, i))

    cdef double entry_level(self, const double* correlation) except? -1 nogil:
        cdef Py_ssize_t i, slot
        self.set_alpha(1)
        for i in range(self.n_members):
            slot = self.members[i]
            self.share[i] = correlation[slot] / self.weights.up[self.ws.features[slot]]
            self.doubt[i] = 0
        if self.held.floats and self.n_members:
            self.remove_ridge_of_constant()
            return self.balance_share(True)
        return largest_ratio(&self.held, self.share, self.doubt)

    cdef void remove_ridge_of_constant(self) noexcept nogil:
        """Take the share's sum from it, in proportion to the penalty factors."""
        cdef const double* factor = self.weights.factor
        cdef double pull = 0, total = 0
        cdef Py_ssize_t i
        if factor == NULL:
            return
        for i in range(self.n_members):
            pull, total = pull + self.share[i], total + factor[self.features[i]]
        for i in range(self.n_members):
            self.share[i] -= pull / total * factor[self.features[i]]
