# The inner solver for norms that tie coefficients together.
#
# A *cluster* is a set of coefficients that share one level of x = lam∘b, up to sign.
# Between its kinks the norm is linear in the levels, so an active-set method applies: a
# Newton step on the levels stops at a kink, where two clusters merge or one joins the
# zeros, and at a minimum every cluster splits that has a part which gains by leaving.
#
# Proximal gradient steps first sort out large sets, as in the hybrid solver of Larsson
# and others (2023). Newton's method stands in for their coordinate descent on the
# clusters, as its speed does not depend on how the columns are correlated.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._engine._counts cimport CLUSTERS
from proxfast._engine._factor cimport MAX_STAGED, Factor
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._tuning cimport ROUGH_SLACK, SMALL_WORKING_SET
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.inner._solver cimport Outcome
from proxfast._engine.penalties._norm cimport NormPenalty, ProximalGradient
from proxfast._engine.penalties._terms cimport Term
from proxfast._matrix._design cimport Columns
from proxfast._native._simd cimport blocks, by_precision
from proxfast._runtime._workspace cimport Workspace

# Relative to the diagonal. With it, dependent clusters take a long step and merge.
cdef double REGULARISATION = 1e-13
# Least squares starts below this, so a larger gain is the Gram matrix's rounding.
cdef double LARGEST_GAIN = 20
# Levels this close are one, blurred by dividing by lam and multiplying again.
cdef double TIE = 16 * DBL_EPSILON
# Beyond this many slots for each row, the clusters' columns serve for a Gram matrix.
cdef double GRAM_SLOTS_PER_ROW = 4

cdef enum:
    ZEROS = -1  # in place of a cluster, for the slots that do not move
    MAX_REPEATS = 3  # of a Newton step that rounding kept from the minimum
    ROWS_AT_ONCE = 8


cdef struct Cluster:
    Py_ssize_t count  # of slots, or 0 if its key is not in use
    double level, direction
    double pull, price  # the slopes of the smooth part, negated, and of the norm
    double length, square  # the sums of its slots' |unit| and unit²
    bint has_row, is_factored


cdef class ClusterSolver(ProximalGradient):
    cdef Clusters clusters
    cdef bint was_rough

    def __init__(self, Clusters clusters not None, tol):
        super().__init__(clusters.model, clusters.norm, tol)
        self.clusters = clusters

    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil:
        self.was_rough = True
        return ProximalGradient.solve_roughly(self, max_steps)

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        cdef double size = self.ws.size, count, opening
        cdef Py_ssize_t steps
        cdef Outcome rest
        if self.was_rough:  # The working set is sure to change again.
            self.was_rough, looseness = False, max(looseness, ROUGH_SLACK / 10)
        if self.norm.n_members == 0:
            return ProximalGradient.solve(self, noise, looseness, max_steps, out)
        noise *= self.noise_share
        out[0] = Outcome(0, False, self.slack, 0)
        self.clusters.by_gram = self.ws.design.works_by_gram or (
            self.affords_newton()
            and size <= max(GRAM_SLOTS_PER_ROW * self.ws.design.n, SMALL_WORKING_SET)
        )
        count = self.clusters.read()
        opening = count ** 3 * self.clusters.opening / self.descent_cost()
        opening = min(opening, max_steps)
        if size > SMALL_WORKING_SET and opening >= 1:
            self.descend_within(noise, looseness, <Py_ssize_t>opening, out)
            if (out.finished and not self.insist_on_exact) or out.steps == max_steps:
                return 0
            count = self.clusters.read()
        out.slack = 1e-3 * min(self.tol, 1e-6)
        # The cap ends cycling on rounding, and lets the engine refine from the data.
        steps = self.clusters.solve(
            out.slack, noise, min(max_steps - out.steps, 200 + 20 * self.ws.size)
        )
        out.steps, out.finished = out.steps + steps, self.clusters.finished
        out.cost += (steps + 1) * (16 * count * count + self.descent_cost() / 4)
        if self.clusters.are_too_many():
            self.descend_within(noise, looseness, max_steps - out.steps, &rest)
            out[0] = Outcome(
                out.steps + rest.steps, rest.finished, rest.slack, out.cost + rest.cost
            )
        return 0


cdef class Clusters(Workspace):
    """The active-set method. A subclass knows its norm's kinks.

    A cluster is known by a *key*, its row in the Hessian. A free slot is one by itself.
    """

    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef NormPenalty norm
    cdef Factor factor
    cdef bint by_gram, finished
    # Proximal gradient may first cost this much, times the number of clusters cubed.
    cdef double opening
    # By key.
    cdef Cluster* all
    cdef Py_ssize_t n_keys, n_clusters, stride
    cdef double* hessian
    cdef double** images  # each cluster's column, unless `by_gram`
    cdef Py_ssize_t n_images
    # By slot: its cluster, b over that cluster's level, the correlation less the
    # ridge's, and room.
    cdef Py_ssize_t* owner
    cdef double* unit
    cdef double* correlation
    cdef double* move
    cdef double* change
    cdef Columns part
    cdef double* room
    # The two that `search` brought together. The first is ZEROS if there are none.
    cdef Py_ssize_t meeting[2]

    def __init__(self, QuadraticModel model not None, NormPenalty norm not None):
        self.ws, self.model, self.norm = model.ws, model, norm
        self.factor = Factor(model.least_diagonal)

    # What each norm must define.

    cdef int find(self) except -1 nogil:
        """Give the members their units, and `assign` them by their coefficients."""
        with gil:
            raise NotImplementedError

    cdef void set_prices(self) noexcept nogil:
        """Write the norm's slope in the level of each cluster of members."""

    cdef double search(self, double slope) noexcept nogil:
        """Return how much of the Newton step to take, and set `meeting` at a kink.

        The objective starts to fall at this slope, and but for kinks is least at 1.
        """
        return 0

    cdef int split(self, double slack, double noise) except -1 nogil:
        """Give the parts that gain by leaving their own clusters; return if any."""
        with gil:
            raise NotImplementedError

    # The method.

    cdef Py_ssize_t read(self) except -1 nogil:
        """Read the clusters off the coefficients, and return their number."""
        cdef Py_ssize_t slot, size = self.ws.size
        cdef Term* h = self.norm.terms
        self.owner = self.indices(self.owner, 2 * size)
        self.part.features = self.owner + size
        self.part.loaded = self.pointers(self.part.loaded, size)
        self.unit = self.doubles(self.unit, 4 * size)
        self.correlation, self.move = self.unit + size, self.unit + 2 * size
        self.change = self.unit + 3 * size
        self.all = <Cluster*>self.grow(self.all, (size + 1) * sizeof(Cluster))
        self.n_keys = self.n_clusters = 0
        self.factor.clear()
        for slot in range(size):
            self.owner[slot], self.unit[slot] = ZEROS, 1
            if not self.norm.is_member[slot] and h[slot].lower < h[slot].upper:
                self.assign(slot, self.open(self.ws.coef[slot]))
        self.find()
        return self.n_clusters

    cdef bint are_too_many(self) noexcept nogil:
        """Return whether the Hessian, its factor and the images exceed the budget."""
        cdef double count = self.n_clusters, n = 0 if self.by_gram else self.ws.design.n
        return count * (30 * count + 16 * n) > self.ws.budget

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Minimise the model from the clusters as `read`, and return the steps."""
        cdef Py_ssize_t steps = 0, repeats = 0
        cdef bint at_minimum = self.n_clusters == 0
        self.finished = False
        if self.are_too_many():
            return 0
        if self.by_gram:
            self.model.complete_gram()
        self.correlate()
        while True:
            if at_minimum:
                repeats = 0 if self.split(slack, noise) else repeats + 1
                self.sum_pulls()
                self.finished = repeats == MAX_REPEATS or (
                    repeats and self.is_balanced(slack, noise)
                )
            if self.finished or steps == max_steps or self.are_too_many():
                self.write_coefficients()
                return steps
            self.ws.team.poll()
            self.ws.counts.route |= CLUSTERS
            steps += 1
            self.update_factor()
            at_minimum = self.newton_step()
            if at_minimum:
                self.write_coefficients()
                self.correlate()

    cdef bint is_balanced(self, double slack, double noise) noexcept nogil:
        """Return whether no cluster gains by moving as a whole."""
        cdef Py_ssize_t key
        cdef Cluster* c
        self.set_prices()
        for key in range(self.n_keys):
            c = self.all + key
            if c.count and (
                fabs(c.pull - c.price) > slack * fabs(c.price) + noise * c.length
            ):
                return False
        return True

    cdef bint newton_step(self) noexcept nogil:
        """Move the levels towards their minimum, and return whether they reached it."""
        cdef Py_ssize_t k, size = self.factor.size
        cdef Cluster* c
        self.set_prices()
        for k in range(size):
            c = self.all + self.factor.keys[k]
            self.factor.u[k] = c.pull - c.price
        self.factor.solve_forward()
        cdef double slope = blocks.dot(size, self.factor.u, self.factor.u)
        if not 0 < slope < INFINITY:
            return True
        cdef const double* solution = self.factor.solution()
        for k in range(size):
            self.all[self.factor.keys[k]].direction = solution[k]
        self.meeting[0] = ZEROS
        cdef double length = self.search(slope)
        if self.model.is_exact() and length * slope > LARGEST_GAIN:
            return True
        for k in range(size):
            c = self.all + self.factor.keys[k]
            c.level += length * c.direction
            c.pull -= length * (c.pull - c.price)
        if self.meeting[0] == ZEROS:
            return length == 1
        self.merge(self.meeting[0], self.meeting[1])
        return False

    cdef int correlate(self) except -1 nogil:
        """Find the correlations and the pulls afresh, from the coefficients."""
        cdef Py_ssize_t slot
        cdef const double* coef = self.ws.coef
        for slot in range(self.ws.size):
            self.move[slot] = coef[slot] - self.model.anchor[slot]
            self.correlation[slot] = self.model.anchor_correlation[slot]
            self.correlation[slot] -= self.norm.terms[slot].ridge * coef[slot]
        self.model.subtract_product(self.move, self.by_gram, self.correlation)
        self.sum_pulls()
        return 0

    cdef void sum_pulls(self) noexcept nogil:
        cdef Py_ssize_t key, slot
        cdef Cluster* c
        for key in range(self.n_keys):
            self.all[key].pull = self.all[key].length = self.all[key].square = 0
        for slot in range(self.ws.size):
            if self.owner[slot] != ZEROS:
                c = self.all + self.owner[slot]
                c.pull += self.unit[slot] * self.correlation[slot]
                c.length += fabs(self.unit[slot])
                c.square += self.unit[slot] ** 2

    cdef void write_coefficients(self) noexcept nogil:
        cdef Py_ssize_t slot, key
        for slot in range(self.ws.size):
            key = self.owner[slot]
            if key != ZEROS:
                self.ws.coef[slot] = self.all[key].level * self.unit[slot]
            elif self.norm.is_member[slot]:
                self.ws.coef[slot] = 0

    # Changing the clusters.

    cdef Py_ssize_t open(self, double level) noexcept nogil:
        """Return the key of a new cluster, to which a slot must be assigned next."""
        cdef Py_ssize_t key = self.n_keys if self.n_clusters == self.n_keys else 0
        while key < self.n_keys and self.all[key].count:
            key += 1
        self.all[key] = Cluster(0, level, 0, 0, 0, 0, 0, False, False)
        self.n_keys, self.n_clusters = max(self.n_keys, key + 1), self.n_clusters + 1
        return key

    cdef void assign(self, Py_ssize_t slot, Py_ssize_t key) noexcept nogil:
        """Move a slot to a new cluster, from one that keeps some other."""
        cdef Py_ssize_t former = self.owner[slot]
        if former != ZEROS:
            self.unfactor(former)
            self.all[former].count -= 1
            self.all[former].has_row = False
        self.owner[slot] = key
        self.all[key].count += 1

    cdef void merge(self, Py_ssize_t key, Py_ssize_t into) noexcept nogil:
        """End a cluster, by moving its slots to another or to the zeros."""
        cdef Py_ssize_t slot, other, stride = self.stride
        cdef Cluster* gone = self.all + key
        cdef Cluster* kept
        cdef double* row
        for slot in range(self.ws.size):
            self.owner[slot] = into if self.owner[slot] == key else self.owner[slot]
        self.unfactor(key)
        if into != ZEROS:
            self.unfactor(into)
            kept, row = self.all + into, self.hessian + into * stride
            kept.count, kept.pull = kept.count + gone.count, kept.pull + gone.pull
            kept.square += gone.square
            add_to(self.n_keys, self.hessian + key * stride, row)
            row[into] += row[key]
            for other in range(self.n_keys):
                self.hessian[other * stride + into] = row[other]
            if not self.by_gram:
                add_to(self.ws.design.n, self.images[key], self.images[into])
        gone.count, self.n_clusters = 0, self.n_clusters - 1

    # The Hessian in the levels, and its factor.

    cdef void unfactor(self, Py_ssize_t key) noexcept nogil:
        cdef Py_ssize_t position = 0
        if self.all[key].is_factored:
            while self.factor.keys[position] != key:
                position += 1
            self.factor.remove(position)
            self.all[key].is_factored = False

    cdef int update_factor(self) except -1 nogil:
        cdef Py_ssize_t i, key, count, next_key = 0
        cdef double least, pivot, typical = self.model.typical_curvature()
        self.reserve_hessian()
        self.write_rows()
        while self.factor.size < self.n_clusters:
            count = 0
            while next_key < self.n_keys and count < MAX_STAGED:
                if self.all[next_key].count and not self.all[next_key].is_factored:
                    self.factor.staged_keys[count], count = next_key, count + 1
                next_key += 1
            self.factor.stage(count)
            for i in range(count):
                key = self.factor.staged_keys[i]
                # A cluster's columns may cancel, and leave a diagonal of rounding.
                least = 1e-2 * typical * self.all[key].square
                least = max(least, self.hessian[key * (self.stride + 1)])
                least = max(REGULARISATION * least, 1e-300)
                pivot = max(fabs(self.factor.squared_pivot(i, least)), least)
                self.factor.append(i, pivot, 0)
                self.all[key].is_factored = True
        return 0

    cdef int reserve_hessian(self) except -1 nogil:
        cdef Py_ssize_t key, stride = (self.n_keys * 5 // 4 + 16) // 8 * 8 | 8
        cdef double* larger
        if self.n_keys > self.stride:
            larger = self.doubles(NULL, stride * stride)
            memset(larger, 0, stride * stride * sizeof(double))
            for key in range(self.stride):
                memcpy(
                    larger + key * stride, self.hessian + key * self.stride,
                    self.stride * sizeof(double),
                )
            self.release(self.hessian)
            self.hessian, self.stride = larger, stride
            self.images = self.pointers(self.images, stride)
            self.factor.attach(larger, stride, stride)
        while self.n_images < self.n_keys and not self.by_gram:
            self.images[self.n_images] = self.doubles(NULL, self.ws.design.n)
            memset(self.images[self.n_images], 0, self.ws.design.n * sizeof(double))
            self.n_images += 1
        return 0

    cdef int write_rows(self) except -1 nogil:
        """Give every cluster its row of the Hessian."""
        cdef Py_ssize_t[ROWS_AT_ONCE] keys
        cdef Py_ssize_t i, key, other, count = 0, known = 0, stride = self.stride
        cdef Py_ssize_t n = 0 if self.by_gram else self.ws.design.n
        cdef const double* row
        for key in range(self.n_keys):
            known = key + 1 if self.all[key].has_row else known
        for key in range(self.n_keys):
            if self.all[key].count and not self.all[key].has_row:
                keys[count], count = key, count + 1
            if count < ROWS_AT_ONCE and not (count and key == self.n_keys - 1):
                continue
            # Later keys will write their own entries in these rows.
            known = max(known, key + 1)
            self.room = self.doubles(self.room, ROWS_AT_ONCE * (stride + n))
            memset(self.room, 0, count * stride * sizeof(double))
            if self.by_gram:
                for i in range(count):
                    self.row_from_gram(keys[i], self.room + i * stride)
            else:
                self.rows_from_images(count, keys, known)
            for i in range(count):
                row = self.room + i * stride
                for other in range(known):
                    self.hessian[keys[i] * stride + other] = row[other]
                    self.hessian[other * stride + keys[i]] = row[other]
                self.all[keys[i]].has_row = True
            count = 0
        return 0

    cdef void row_from_gram(self, Py_ssize_t key, double* row) noexcept nogil:
        cdef Py_ssize_t slot, count = 0, size = self.ws.size
        memset(self.change, 0, size * sizeof(double))
        for slot in range(size):
            if self.owner[slot] == key:
                self.part.loaded[count] = self.model.gram_rows[slot]
                self.move[count], count = self.unit[slot], count + 1
                row[key] += self.norm.terms[slot].ridge * self.unit[slot] ** 2
        blocks.add_combination(size, count, self.part.loaded, self.move, self.change)
        for slot in range(size):
            if self.owner[slot] != ZEROS:
                row[self.owner[slot]] += self.unit[slot] * self.change[slot]

    cdef int rows_from_images(
        self, Py_ssize_t count, const Py_ssize_t* keys, Py_ssize_t width
    ) except -1 nogil:
        """Write the first entries of some rows to `room`."""
        cdef double* curved[ROWS_AT_ONCE]
        cdef Py_ssize_t i, n = self.ws.design.n
        for i in range(count):
            self.room[i * self.stride + keys[i]] = self.write_image(keys[i])
            curved[i] = self.room + ROWS_AT_ONCE * self.stride + i * n
            memcpy(curved[i], self.images[keys[i]], n * sizeof(double))
            if not self.model.is_exact():
                self.model.curvature.apply(curved[i])
        blocks.add_dots(n, width, self.images, count, curved, self.room, self.stride)
        return 0

    cdef double write_image(self, Py_ssize_t key) except -1 nogil:
        """Sum a cluster's columns, and return the curvature of its ridge."""
        cdef Py_ssize_t slot, count = 0
        cdef double ridge = 0
        for slot in range(self.ws.size):
            if self.owner[slot] == key:
                self.part.features[count] = self.ws.features[slot]
                self.part.loaded[count] = self.ws.loaded[slot]
                self.move[count], count = self.unit[slot], count + 1
                ridge += self.norm.terms[slot].ridge * self.unit[slot] ** 2
        self.part.count = count
        self.ws.counts.passes += (
            <double>count / (self.ws.design.features * self.ws.design.outputs)
        )
        memset(self.images[key], 0, self.ws.design.n * sizeof(double))
        self.ws.design.accumulate(
            self.ws.team, self.part, 1, self.move, 0, self.images + key
        )
        return ridge


cdef inline void add_to(Py_ssize_t n, const double* x, double* total) noexcept nogil:
    by_precision.gradient_step(n, total, -1, x, total)


cdef inline bint are_tied(double a, double b, double share) noexcept nogil:
    return fabs(a - b) <= share * fabs(a)
