# The inner solver for SLOPE: proximal gradient, and an exact method where that is slow.
#
# A *cluster* is a set of coefficients that share one magnitude of x = lam∘b. While the
# clusters keep their order and signs, the norm is linear in their magnitudes. So an
# active-set method applies: a Newton step on the magnitudes stops short where two
# clusters meet, which then merge, and at a minimum the cluster whose top part gains
# most by rising splits. The zeros are the last cluster, which cannot move.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memset

from proxfast._engine._counts cimport CLUSTERS
from proxfast._engine._factor cimport MAX_STAGED, Factor
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._tuning cimport SMALL_WORKING_SET
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.inner._solver cimport Outcome
from proxfast._engine.penalties._norm cimport ProximalGradient
from proxfast._engine.penalties._terms cimport Term
from proxfast._native._simd cimport blocks
from proxfast._runtime._workspace cimport Workspace

# Relative to the diagonal. With it, dependent clusters take a long step and merge.
cdef double REGULARISATION = 1e-13
# Proximal gradient steps, per slot, that cost about as much as an exact solve.
cdef double STEPS_PER_SLOT = 1


cdef class ClusterSolver(ProximalGradient):
    cdef Clusters clusters

    def __init__(self, model, SortedL1 penalty not None, tol):
        super().__init__(model, penalty, tol)
        self.clusters = Clusters(model, penalty)

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        cdef Py_ssize_t steps, size = self.ws.size
        if self.norm.n_members == 0 or not self.affords_newton():
            return ProximalGradient.solve(self, noise, looseness, max_steps, out)
        noise *= self.noise_share
        out[0] = Outcome(0, False, self.slack, 0)
        if size > SMALL_WORKING_SET:
            steps = min(max_steps, <Py_ssize_t>(STEPS_PER_SLOT * size))
            self.descend_within(noise, looseness, steps, out)
            if (out.finished and not self.insist_on_exact) or out.steps == max_steps:
                return 0
        out.slack = 1e-3 * min(self.tol, 1e-6)
        # The cap ends cycling on rounding, and lets the engine refine from the data.
        steps = self.clusters.solve(
            out.slack, noise, min(max_steps - out.steps, 200 + 20 * size)
        )
        out.steps, out.finished = out.steps + steps, self.clusters.finished
        out.cost += (steps + 1) * 4.0 * size * size
        return 0


cdef class Clusters(Workspace):
    """`order` lists the free slots, each a cluster, and then the members by magnitude.

    A cluster is known by the position where it starts.
    """

    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef SortedL1 penalty
    cdef Factor factor
    cdef bint finished
    cdef Py_ssize_t n_free, zeros, total  # where members start, zeros start, all end
    # By position.
    cdef Py_ssize_t* order
    cdef Py_ssize_t* end
    cdef Py_ssize_t* factored_end  # `end` when the cluster joined the factor, or 0
    cdef double* magnitude
    cdef double* direction
    cdef double* hessian
    # By slot: b over its cluster's magnitude, the correlation less the ridge's, room.
    cdef double* unit
    cdef double* correlation
    cdef double* move
    cdef double* change

    def __init__(self, QuadraticModel model, SortedL1 penalty):
        self.ws, self.model, self.penalty = model.ws, model, penalty
        self.factor = Factor(model.least_diagonal)

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Minimise the working set's model, and return the steps taken."""
        cdef Py_ssize_t steps = 0
        self.reserve()
        self.find_clusters()
        cdef bint at_minimum = self.zeros == 0
        while True:
            self.finished = at_minimum and not self.split(slack, noise)
            if self.finished or steps == max_steps:
                return steps
            self.ws.team.poll()
            self.ws.counts.route |= CLUSTERS
            steps += 1
            self.update_factor()
            at_minimum = self.newton_step()

    cdef int reserve(self) except -1 nogil:
        cdef Py_ssize_t size = self.ws.size
        self.order = self.indices(self.order, 3 * size)
        self.end, self.factored_end = self.order + size, self.order + 2 * size
        self.magnitude = self.doubles(self.magnitude, (size + 6) * size)
        self.direction, self.unit = self.magnitude + size, self.magnitude + 2 * size
        self.correlation, self.move = self.unit + size, self.unit + 2 * size
        self.change, self.hessian = self.unit + 3 * size, self.unit + 4 * size
        memset(self.factored_end, 0, size * sizeof(Py_ssize_t))
        self.factor.clear()
        self.factor.attach(self.hessian, size, size)
        return self.model.complete_gram()

    cdef int find_clusters(self) except -1 nogil:
        """Read the clusters off the coefficients, and find the correlations there."""
        cdef Py_ssize_t i, slot, start, n = self.penalty.n_members
        cdef Term* h = self.penalty.terms
        cdef double* coef = self.ws.coef
        cdef double x
        self.n_free = 0
        for slot in range(self.ws.size):
            if not self.penalty.is_member[slot] and h[slot].lower < h[slot].upper:
                start, self.n_free = self.n_free, self.n_free + 1
                self.order[start], self.end[start] = slot, start + 1
                self.unit[slot], self.magnitude[start] = 1, coef[slot]
        for i in range(n):
            slot = self.penalty.members[i]
            self.move[i] = h[slot].lam * coef[slot]
            self.unit[slot] = copysign(1 / h[slot].lam, coef[slot])
        sort_magnitudes(n, self.move, -1, self.penalty.entries)
        start = self.zeros = self.n_free
        self.total = self.n_free + n
        for i in range(self.n_free, self.total):
            slot = self.penalty.members[self.penalty.entries[i - self.n_free].index]
            self.order[i], x = slot, fabs(h[slot].lam * coef[slot])
            if x > 0:
                # Dividing by lam and multiplying again has blurred the ties.
                if i == start or x < (1 - 8 * DBL_EPSILON) * self.magnitude[start]:
                    start, self.magnitude[i] = i, x
                self.end[start] = self.zeros = i + 1
        for slot in range(self.ws.size):
            self.move[slot] = coef[slot] - self.model.anchor[slot]
            self.correlation[slot] = self.model.anchor_correlation[slot]
            self.correlation[slot] -= h[slot].ridge * coef[slot]
        return self.model.subtract_product(self.move, True, self.correlation)

    cdef void multiply(self) noexcept nogil:
        """Write to `change` the model's Hessian, with the ridge, times `move`."""
        cdef Py_ssize_t slot, size = self.ws.size
        for slot in range(size):
            self.change[slot] = self.penalty.terms[slot].ridge * self.move[slot]
        blocks.add_combination(size, size, self.model.gram_rows, self.move, self.change)

    cdef double along(self, Py_ssize_t start, const double* by_slot) noexcept nogil:
        """Return the inner product with a unit rise of a cluster."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(start, self.end[start]):
            total += self.unit[self.order[i]] * by_slot[self.order[i]]
        return total

    cdef double gain(self, Py_ssize_t start) noexcept nogil:
        """Return how fast the objective falls as a cluster rises."""
        cdef double total = self.along(start, self.correlation)
        cdef Py_ssize_t i
        for i in range(max(start, self.n_free), self.end[start]):
            total -= self.penalty.w[i - self.n_free]
        return total

    cdef int update_factor(self) except -1 nogil:
        """Make the factor that of the Hessian in the clusters' magnitudes."""
        cdef Py_ssize_t i, key, count, start = 0, size = self.ws.size
        cdef double ridge, pivot
        for i in range(self.factor.size - 1, -1, -1):
            key = self.factor.keys[i]
            if key >= self.zeros or self.factored_end[key] != self.end[key]:
                self.factor.remove(i)
                self.factored_end[key] = 0
        while start < self.zeros:
            count = 0
            while start < self.zeros and count < MAX_STAGED:
                if not self.factored_end[start]:
                    self.write_hessian_row(start)
                    self.factor.staged_keys[count], count = start, count + 1
                start = self.end[start]
            if count:
                self.factor.stage(count)
            for i in range(count):
                key = self.factor.staged_keys[i]
                ridge = max(REGULARISATION * self.hessian[key * (size + 1)], 1e-300)
                pivot = max(fabs(self.factor.squared_pivot(i, ridge)), ridge)
                self.factor.append(i, pivot, 0)
                self.factored_end[key] = self.end[key]
        return 0

    cdef void write_hessian_row(self, Py_ssize_t key) noexcept nogil:
        cdef Py_ssize_t i, start = 0
        memset(self.move, 0, self.ws.size * sizeof(double))
        for i in range(key, self.end[key]):
            self.move[self.order[i]] = self.unit[self.order[i]]
        self.multiply()
        while start < self.zeros:
            self.hessian[key * self.ws.size + start] = self.along(start, self.change)
            start = self.end[start]

    cdef bint newton_step(self) noexcept nogil:
        """Move the magnitudes towards their minimum; return whether they reached it."""
        cdef Py_ssize_t i, k, key, below, blocker = -1
        cdef double room, closing, slope
        for k in range(self.factor.size):
            self.factor.u[k] = self.gain(self.factor.keys[k])
        self.factor.solve_forward()
        slope = blocks.dot(self.factor.size, self.factor.u, self.factor.u)
        if not 0 < slope < INFINITY:
            return True
        cdef const double* solution = self.factor.solution()
        memset(self.move, 0, self.ws.size * sizeof(double))
        for k in range(self.factor.size):
            key = self.factor.keys[k]
            self.direction[key] = solution[k]
            for i in range(key, self.end[key]):
                self.move[self.order[i]] = solution[k] * self.unit[self.order[i]]
        self.multiply()
        # An exact line search makes up for the regularisation.
        cdef double curvature = blocks.dot(self.ws.size, self.move, self.change)
        cdef double length = slope / max(curvature, 1e-3 * slope)
        key = self.n_free
        while key < self.zeros:
            below = self.end[key]
            room, closing = self.magnitude[key], -self.direction[key]
            if below < self.zeros:
                room -= self.magnitude[below]
                closing += self.direction[below]
            if closing > 0 and length * closing >= room:
                length, blocker = max(room, 0) / closing, key
            key = below
        for k in range(self.factor.size):
            self.magnitude[self.factor.keys[k]] += length * solution[k]
        for i in range(self.ws.size):
            self.correlation[i] -= length * self.change[i]
        if blocker >= 0:
            self.merge(blocker)
        self.write_coefficients()
        return blocker < 0

    cdef void merge(self, Py_ssize_t key) noexcept nogil:
        """Join a cluster to the one below it."""
        cdef Py_ssize_t below = self.end[key]
        if below == self.zeros:
            self.zeros = key
        else:
            self.end[key], self.end[below] = self.end[below], below
            self.magnitude[key] = self.magnitude[below]

    cdef void write_coefficients(self) noexcept nogil:
        cdef Py_ssize_t i, slot, start = 0
        for i in range(self.zeros):
            slot, start = self.order[i], i if i == self.end[start] else start
            self.ws.coef[slot] = self.magnitude[start] * self.unit[slot]
        for i in range(self.zeros, self.total):
            self.ws.coef[self.order[i]] = 0

    cdef bint split(self, double slack, double noise) noexcept nogil:
        """Split off the part of a cluster that gains most, and return whether any."""
        cdef Py_ssize_t i, slot, stop, start = self.n_free, best = -1, cut = 0
        cdef double gain, doubt, square, weight, steepest = 0
        for i in range(self.zeros, self.total):
            slot = self.order[i]
            self.unit[slot] = copysign(self.unit[slot], self.correlation[slot])
        while start < self.total:
            stop = self.total if start == self.zeros else self.end[start]
            self.sort_by_gain(start, stop)
            gain = doubt = square = 0
            # Only the zeros can rise as a whole.
            for i in range(start, stop - (start < self.zeros)):
                slot, weight = self.order[i], self.penalty.w[i - self.n_free]
                gain += self.unit[slot] * self.correlation[slot] - weight
                doubt += slack * weight + noise * fabs(self.unit[slot])
                square += self.unit[slot] ** 2
                if gain > doubt and gain > steepest * sqrt(square):
                    steepest, best, cut = gain / sqrt(square), start, i + 1
            start = stop
        if best < 0:
            return False
        if best == self.zeros:
            self.magnitude[best], self.zeros = 0, cut
        else:
            self.end[cut], self.magnitude[cut] = self.end[best], self.magnitude[best]
        self.end[best] = cut
        return True

    cdef void sort_by_gain(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, n = stop - start
        cdef Py_ssize_t* slots = self.order + start
        cdef Entry* entries = self.penalty.entries
        cdef double least = 0
        if n == 1:
            return
        for i in range(n):
            self.move[i] = self.unit[slots[i]] * self.correlation[slots[i]]
            least = min(least, self.move[i])
        for i in range(n):
            self.move[i] -= least
        for i in range(sort_magnitudes(n, self.move, -1, entries)):
            entries[i].index = slots[entries[i].index]
        for i in range(n):
            slots[i] = entries[i].index
