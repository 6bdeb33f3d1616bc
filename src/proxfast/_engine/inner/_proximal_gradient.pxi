# The general inner solver: accelerated proximal gradient on the quadratic model.
#
# It is FISTA (Beck and Teboulle, 2009) with backtracking, and with the restarts of
# O'Donoghue and Candès (2015). It needs only the penalty's prox. The norm is simple in
# x = lam∘b, so steps are taken in that metric, and are short where lams differ much.

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from proxfast._engine._counts cimport PROXIMAL_GRADIENT
from proxfast._engine._tuning cimport SMALL_WORKING_SET
from proxfast._engine.inner._solver cimport EntrywiseSolver, Outcome
from proxfast._native._simd cimport by_precision

# The curvature within clusters is far below the largest, so steps try to grow.
cdef double RELAXATION = 0.93


cdef class ProximalGradient(EntrywiseSolver):
    def __init__(self, model, NormPenalty penalty not None, tol):
        super().__init__(model, penalty, tol)
        self.norm = penalty

    cdef void reset(self) noexcept nogil:
        EntrywiseSolver.reset(self)
        self.lipschitz = 1

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        if self.norm.n_members == 0:
            return EntrywiseSolver.solve(self, noise, looseness, max_steps, out)
        return self.descend_within(noise * self.noise_share, looseness, max_steps, out)

    cdef int descend_within(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        """Do `solve` by this method alone."""
        cdef double slack = max(self.slack, looseness)
        cdef Py_ssize_t steps = self.descend(slack, noise, max_steps)
        out[0] = Outcome(steps, self.finished, self.slack, steps * self.descent_cost())
        return 0

    cdef Py_ssize_t descend(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        if self.norm.n_members == 0:
            return EntrywiseSolver.descend(self, slack, noise, max_steps)
        cdef Py_ssize_t slot, steps = 0, size = self.ws.size
        cdef bint by_gram = self.ws.design.works_by_gram or (
            size <= SMALL_WORKING_SET and size <= self.ws.design.n
        )
        # A Gram matrix that has been paid for is worth keeping up.
        by_gram |= 2 * self.model.n_gram > size and self.affords_newton()
        self.room = self.doubles(self.room, 9 * size)
        # Each point is followed by the smooth part's correlations there, which are
        # linear in it: one extrapolation serves both.
        cdef double* current = self.room
        cdef double* trial = self.room + 2 * size
        cdef double* ahead = self.room + 4 * size
        cdef double* metric = self.room + 6 * size
        cdef double* move = self.room + 7 * size
        cdef double* mapping = self.room + 8 * size
        cdef double t = 1, next_t, uphill
        if by_gram:
            self.model.complete_gram()
        write_metric(self.norm, metric)
        memcpy(current, self.ws.coef, size * sizeof(double))
        for slot in range(size):
            move[slot] = current[slot] - self.model.anchor[slot]
            current[size + slot] = self.model.anchor_correlation[slot]
            current[size + slot] -= self.norm.terms[slot].ridge * current[slot]
        self.model.subtract_product(move, by_gram, current + size)
        memcpy(ahead, current, 2 * size * sizeof(double))
        self.lipschitz, self.finished = max(self.lipschitz / 2, 1e-12), False
        while steps < max_steps and not self.finished:
            self.ws.team.poll()
            self.ws.counts.route |= PROXIMAL_GRADIENT
            steps += 1
            if not take_step(self, ahead, metric, by_gram, move, trial):
                self.lipschitz *= 2
                continue
            uphill = 0
            for slot in range(size):
                mapping[slot] = self.lipschitz * metric[slot] * move[slot]
                uphill -= mapping[slot] * (trial[slot] - current[slot])
            memcpy(self.ws.coef, trial, size * sizeof(double))
            self.finished = self.penalty.excess(mapping, slack / 2, noise) <= 1
            self.lipschitz = max(RELAXATION * self.lipschitz, 1e-12)
            t = 1 if uphill > 0 else t
            next_t = (1 + sqrt(1 + 4 * t * t)) / 2
            by_precision.momentum(2 * size, trial, (t - 1) / next_t, current, ahead)
            current, trial, t = trial, current, next_t
        return steps


cdef void write_metric(NormPenalty h, double* metric) noexcept nogil:
    """Write lam² for the members, scaled so that the least is one, and else one."""
    cdef double least = INFINITY
    cdef Py_ssize_t i, slot
    for i in range(h.n_members):
        least = min(least, h.terms[h.members[i]].lam)
    for slot in range(h.ws.size):
        metric[slot] = (h.terms[slot].lam / least) ** 2 if h.is_member[slot] else 1


cdef int take_step(
    ProximalGradient s, const double* start, const double* metric, bint by_gram,
    double* move, double* end,
) except -1 nogil:
    """Write a proximal gradient step, and return whether it was short enough."""
    cdef Py_ssize_t slot, size = s.ws.size
    cdef double curved = 0, allowed = 0
    cdef double* change = end + size
    for slot in range(size):
        end[slot] = start[slot] + start[size + slot] / (s.lipschitz * metric[slot])
    s.norm.prox(end, 1 / s.lipschitz, metric)
    for slot in range(size):
        move[slot] = end[slot] - start[slot]
        change[slot] = -s.norm.terms[slot].ridge * move[slot]
    s.model.subtract_product(move, by_gram, change)
    for slot in range(size):
        curved -= change[slot] * move[slot]
        allowed += s.lipschitz * metric[slot] * move[slot] ** 2
        change[slot] += start[size + slot]
    return curved <= allowed
