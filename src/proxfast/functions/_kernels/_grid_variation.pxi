# Total variation over any number of axes, by an accelerated primal-dual method.

from libc.math cimport fabs, pow, sqrt
from libc.string cimport memset

from proxfast._native._simd cimport by_precision, vector_ops
from proxfast._native._tables cimport VectorOps
from proxfast._runtime._team cimport Team
from proxfast.functions._kernels._kernel cimport OperatorKernel, clamp

import numpy as np

from proxfast._runtime._threads import team_of

cdef enum:
    MAX_DIRECTIONS = 128  # NumPy's 64 axes, for two parts
    STRETCH = 1024  # entries that take both halves of a step while in the cache
    SLAB = 16384  # numbers that are worth a task
    MAX_SLABS = 64
    THREADED = 3 * SLAB  # numbers that are worth starting threads for
    FIRST_EFFORT = 10
    MAX_EFFORT = 1000

# A grid's planes. The flows along each axis come last.
cdef enum:
    DATA, POINT, BEYOND, FLOWS

# Below this relative gap, a float32 problem is solved in float64.
cdef double SINGLE_TOL = 1e-6
# Inside a solver, the gap allowed: as a share of its residual, and at most.
cdef double RESIDUAL_SHARE = 0.3, LOOSEST = 1e-3


# The arguments of the leaf kernels, for a block. An axis's parts are neighbours.
cdef struct Directions:
    void* here[MAX_DIRECTIONS]
    void* ahead[MAX_DIRECTIONS]
    void* flows[MAX_DIRECTIONS]
    float* masks[MAX_DIRECTIONS]


# With w = u + div p: ‖Dx‖, ⟨p, Dx⟩, ‖x − u‖², ‖x − w‖², ‖w‖² and ‖x‖₁.
cdef struct Sums:
    double variation, paired, moved, lag, unlevelled, mass


# What the tasks of one grid's step share.
cdef struct Sweep:
    void* kernel
    char* planes
    double dual_step, share, weight
    Sums* sums


# What became of a grid's last prox.
cdef struct Outcome:
    double gap
    Py_ssize_t steps


cdef class VariationKernel(OperatorKernel):
    """Algorithm 2 of Chambolle and Pock (2011), stopped by the duality gap.

    Each index of the other axes has a *grid* to itself. In units of t, and less its
    mean, a grid is u, and its prox is u + div p for flows p of at most unit size. The
    flows of one call start the next.

    A grid's arrays are flat *planes*, one for each part of a complex number. A *layer*
    is an index of the first axis, and a layer of zeros lies between planes. Flows over
    a border stay zero, so only the differences need masks. A step is one pass over the
    planes, in *slabs* of layers that threads share. The result does not depend on them.
    """

    cdef const VectorOps* work
    cdef Team team
    cdef double tol, allowed, acceleration, least_residual, t
    cdef Py_ssize_t max_iter, effort, n_axes, joined
    cdef Py_ssize_t grids, entries, layer, block, slabs, pitch
    cdef const Py_ssize_t* origins  # where each grid begins in x,
    cdef const Py_ssize_t* places  # and where its entries are from there
    cdef const Py_ssize_t* strides
    cdef const float* masks
    cdef char* planes
    cdef Outcome* outcomes
    cdef const double* source
    cdef double* target

    def __init__(
        self, shape, dtype, double lam, axes, bint isotropic, double tol,
        Py_ssize_t max_iter,
    ):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.work = vector_ops(self.ops.single and tol >= SINGLE_TOL)
        self.team = Team(1)
        self.tol, self.allowed, self.max_iter = tol, tol, max_iter
        self.n_axes = len(axes)
        self.joined = self.parts * (self.n_axes if isotropic else 1)
        # Any value up to 1 converges. With flows in a box the end is linear, and gains
        # from steps that change more slowly.
        self.acceleration = 0.4 if self.joined > 1 else 0.12
        # A short first axis would make for few layers, and large ones.
        self.lay_out(sorted(axes, key=lambda axis: shape[axis] < 16))
        self.outcomes = <Outcome*>self.grow(NULL, self.grids * sizeof(Outcome))
        memset(self.outcomes, 0, self.grids * sizeof(Outcome))

    cdef lay_out(self, list axes):
        others = [axis for axis in range(len(self.shape)) if axis not in axes]
        origins, places = self.offsets(others), self.offsets(axes)
        self.grids, self.entries = len(origins), len(places)
        self.origins = <Py_ssize_t*>self.hold(origins)
        self.places = <Py_ssize_t*>self.hold(places)

        lengths = np.array([self.shape[axis] for axis in axes], np.intp)
        strides = self.entries // np.cumprod(lengths)
        self.strides, self.layer = <Py_ssize_t*>self.hold(strides), strides[0]
        self.block = min(max(1, STRETCH // self.layer) * self.layer, self.entries)
        self.slabs = max(
            1, min(self.parts * self.entries // SLAB, lengths[0] // 4, MAX_SLABS)
        )
        self.pitch = (self.entries + self.layer) // 16 * 16 + 32

        # The other axes' masks repeat in every layer. The first's ends with the grid.
        masks = np.ones((self.n_axes + 1, self.block), np.float32)
        masks[1, self.block - self.layer:] = 0
        for axis in range(1, self.n_axes):
            lines = masks[axis + 1].reshape(-1, lengths[axis], strides[axis])
            lines[:, lengths[axis] - 1] = 0
        self.masks = <float*>self.hold(masks)

    cdef offsets(self, list axes):
        """Return where in x the entries along these axes are, in C order."""
        offsets = np.zeros(1, np.intp)
        for axis in axes:
            stride = self.parts * np.prod(self.shape[axis + 1:], dtype=np.intp)
            offsets = np.add.outer(offsets, stride * np.arange(self.shape[axis]))
        return offsets.ravel()

    @property
    def steps(self):
        """The steps taken so far, summed over the grids."""
        return sum([self.outcomes[grid].steps for grid in range(self.grids)])

    cdef double follow(self, double residual) noexcept nogil:
        cdef double gap = 0
        cdef Py_ssize_t grid
        self.allowed = max(self.tol, min(RESIDUAL_SHARE * residual, LOOSEST))
        # A solver also needs a prox that varies smoothly, and grows more exact than a
        # gap can show. So there is a least number of steps, which rises if it stalls.
        if self.effort == 0 or 0 < residual < self.least_residual:
            self.least_residual = residual
            self.effort = max(self.effort, FIRST_EFFORT)
        else:
            self.effort = min(self.effort + 2, MAX_EFFORT)
        for grid in range(self.grids):
            gap = max(gap, self.outcomes[grid].gap)
        return gap if gap > self.tol else 0

    cdef inline char* at(
        self, char* planes, Py_ssize_t plane, Py_ssize_t part, Py_ssize_t i
    ) noexcept nogil:
        i += (plane * self.parts + part) * self.pitch
        return planes + i * self.work.itemsize

    cdef inline Py_ssize_t slab_start(self, Py_ssize_t slab) noexcept nogil:
        return self.entries // self.layer * slab // self.slabs * self.layer

    cdef void aim(
        self, Directions* to, char* x, Py_ssize_t itemsize, char* planes, Py_ssize_t i
    ) noexcept nogil:
        """Point at the differences of x from entry i on, and at their flows, if any."""
        cdef Py_ssize_t axis, part, c, mask
        for axis in range(self.n_axes):
            mask = (axis + 1) * self.block
            if axis == 0:
                mask = max(0, 2 * self.block - (self.entries - i))
            for part in range(self.parts):
                c = axis * self.parts + part
                to.here[c] = x + (part * self.pitch + i) * itemsize
                to.ahead[c] = <char*>to.here[c] + self.strides[axis] * itemsize
                to.masks[c] = <float*>self.masks + mask
                if planes != NULL:
                    to.flows[c] = self.at(planes, FLOWS + axis, part, i)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t grid, part, i, c, room = self.parts * self.pitch
        cdef double* scaled = <double*>memset(self.scratch(room), 0, 8 * room)
        cdef double value = 0, unit = max(self.norm, 1e-300)
        cdef const double* origin
        cdef Directions to
        for grid in range(self.grids):
            for part in range(self.parts):
                origin = x + self.origins[grid] + part
                for i in range(self.entries):
                    scaled[part * self.pitch + i] = origin[self.places[i]] / unit
            for i from 0 <= i < self.entries by self.block:
                self.aim(&to, <char*>scaled, sizeof(double), NULL, i)
                for c from 0 <= c < self.n_axes * self.parts by self.joined:
                    value += by_precision.variation(
                        min(self.block, self.entries - i), self.joined, to.here + c,
                        to.ahead + c, to.masks + c, NULL, NULL,
                    )
        return value * unit

    cdef void ascend(self, Sweep* sweep, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
        """Take the dual half of a step, on n entries from i."""
        cdef char* beyond = self.at(sweep.planes, BEYOND, 0, 0)
        cdef Directions to
        cdef Py_ssize_t c
        self.aim(&to, beyond, self.work.itemsize, sweep.planes, i)
        for c from 0 <= c < self.n_axes * self.parts by self.joined:
            self.work.ascend_flows(
                n, self.joined, to.here + c, to.ahead + c, to.masks + c,
                sweep.dual_step, to.flows + c,
            )

    cdef void descend(
        self, Sweep* sweep, Py_ssize_t part, Py_ssize_t i, Py_ssize_t n, void* x,
        void* beyond,
    ) noexcept nogil:
        """Move n entries of x towards those of u + div p from i."""
        cdef void* flows[MAX_DIRECTIONS]
        cdef void* behind[MAX_DIRECTIONS]
        cdef Py_ssize_t axis
        for axis in range(self.n_axes):
            flows[axis] = self.at(sweep.planes, FLOWS + axis, part, i)
            behind[axis] = <char*>flows[axis] - self.strides[axis] * self.work.itemsize
        self.work.follow_flows(
            n, self.n_axes, self.at(sweep.planes, DATA, part, i), flows, behind,
            sweep.share, sweep.weight, x, beyond,
        )

    cdef void advance(self, Sweep* sweep, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
        """Take the primal half of a step, on n entries from i."""
        cdef Py_ssize_t part
        for part in range(self.parts):
            self.descend(
                sweep, part, i, n, self.at(sweep.planes, POINT, part, i),
                self.at(sweep.planes, BEYOND, part, i),
            )

    cdef void step_slab(self, Sweep* sweep, Py_ssize_t slab) noexcept nogil:
        """Take a step, but leave x in the first layer, which the slab before reads."""
        cdef Py_ssize_t start = self.slab_start(slab), stop = self.slab_start(slab + 1)
        cdef Py_ssize_t i, n, seam
        for i from start <= i < stop by self.block:
            n, seam = min(self.block, stop - i), self.layer * (i == start)
            self.ascend(sweep, i, n)
            self.advance(sweep, i + seam, n - seam)

    cdef void sum_slab(self, Sweep* sweep, Py_ssize_t slab) noexcept nogil:
        cdef Py_ssize_t start = self.slab_start(slab), stop = self.slab_start(slab + 1)
        cdef const VectorOps* work = self.work
        cdef char* planes = sweep.planes
        cdef Sweep whole_way = Sweep(NULL, planes, 0, 1, 0, NULL)
        cdef Sums sums = Sums(0, 0, 0, 0, 0, 0)
        cdef Py_ssize_t i, n, c, part
        cdef Directions to
        cdef double[STRETCH] w
        for i from start <= i < stop by self.block:
            self.aim(&to, self.at(planes, POINT, 0, 0), work.itemsize, planes, i)
            for c from 0 <= c < self.n_axes * self.parts by self.joined:
                sums.variation += work.variation(
                    min(self.block, stop - i), self.joined, to.here + c, to.ahead + c,
                    to.masks + c, to.flows + c, &sums.paired,
                )
        for part in range(self.parts):
            for i from start <= i < stop by STRETCH:
                n, x = min(STRETCH, stop - i), self.at(planes, POINT, part, i)
                memset(w, 0, n * work.itemsize)
                self.descend(&whole_way, part, i, n, w, w)
                sums.moved += work.distance(n, x, self.at(planes, DATA, part, i)) ** 2
                sums.lag += work.distance(n, x, w) ** 2
                sums.unlevelled += work.dot(n, w, w)
                sums.mass += work.norm_l1(n, x, NULL)
        sweep.sums[slab] = sums

    cdef int measure(self, Sweep* sweep, Sums* sums) except -1 nogil:
        cdef Sums[MAX_SLABS] parts
        cdef Py_ssize_t slab
        sums[0] = Sums(0, 0, 0, 0, 0, 0)
        sweep.sums = parts
        self.team.run(sum_slab, sweep, self.slabs)
        for slab in range(self.slabs):
            sums.variation += parts[slab].variation
            sums.paired += parts[slab].paired
            sums.moved += parts[slab].moved
            sums.lag += parts[slab].lag
            sums.unlevelled += parts[slab].unlevelled
            sums.mass += parts[slab].mass
        return 0

    cdef double relative_gap(self, const Sums* sums) noexcept nogil:
        """Return the gap over the objective, less what rounding x may have cost."""
        cdef double gap = sums.variation - sums.paired + sums.lag / 2
        gap -= self.work.eps / 2 * (sums.mass + sums.variation)
        if self.joined > 1:  # The projection of the flows falls this far short.
            gap -= 3e-14 * sums.variation
        return gap / (sums.variation + sums.moved / 2) if gap > 0 else 0

    cdef int iterate(
        self, char* planes, double energy, Outcome* outcome
    ) except -1 nogil:
        """Close a grid's gap, and return whether its mean will do. energy is ‖u‖²."""
        cdef Sweep sweep = Sweep(<void*>self, planes, 0, 1, 0, NULL)
        cdef Py_ssize_t steps = 0, due = min(self.effort or FIRST_EFFORT, self.max_iter)
        cdef double step = 1, growth
        cdef Sums sums
        self.advance(&sweep, 0, self.entries)
        while True:
            outcome.steps += due - steps
            while steps < due:
                sweep.dual_step = 1 / (4 * self.n_axes * step)
                sweep.share = step / (1 + step)
                sweep.weight = 1 / sqrt(1 + 2 * self.acceleration * step)
                self.team.run(step_slab, &sweep, self.slabs)
                self.team.run(step_seam, &sweep, self.slabs)
                step, steps = step * sweep.weight, steps + 1
            self.measure(&sweep, &sums)
            outcome.gap = self.relative_gap(&sums)
            if outcome.gap <= self.allowed:
                return False
            # A level x has no variation to wear down, so its gap closes far sooner.
            if sums.unlevelled <= self.tol * energy and (
                sums.variation + sums.moved / 2 >= energy / 2
            ):
                outcome.gap = 0
                return True
            if steps == self.max_iter:
                with gil:
                    raise ValueError(
                        f"the prox of total variation reached max_iter={steps} with a "
                        f"gap of {outcome.gap:.2g}, above tol={self.tol:g}; raise "
                        "either one"
                    )
            # The gap seldom falls faster than the fifth power of the steps.
            growth = clamp(pow(outcome.gap / self.allowed, 0.2), 1.03, 2)
            due = min(<Py_ssize_t>(growth * steps) + 4, self.max_iter)

    cdef int solve_grid(self, Py_ssize_t grid) except -1 nogil:
        cdef Py_ssize_t part, i, n = self.entries
        cdef const Py_ssize_t* places = self.places
        cdef const double* v = self.source + self.origins[grid]
        cdef double* out = self.target + self.origins[grid]
        cdef char* planes = self.at(self.planes, grid * (FLOWS + self.n_axes), 0, 0)
        cdef double t = self.t, mass = 0, energy = 0, entry
        cdef double[2] means
        cdef bint single = self.work.single
        for part in range(self.parts):
            entry = 0
            for i in range(n):
                entry += v[places[i] + part] - v[part]
            means[part] = v[part] + entry / n
            for i in range(n):
                mass += fabs(v[places[i] + part] - means[part])
        self.outcomes[grid].gap = 0
        if t < self.work.eps * mass / n / 16:  # Rounding would move v further.
            for part in range(self.parts):
                for i in range(n):
                    out[places[i] + part] = v[places[i] + part]
            return 0

        cdef bint is_level = t >= mass  # Flows along any spanning tree can level it.
        for part in range(0 if is_level else self.parts):
            plane = self.at(planes, DATA, part, 0)
            for i in range(n):
                entry = (v[places[i] + part] - means[part]) / t
                if single:
                    (<float*>plane)[i] = <float>entry
                else:
                    (<double*>plane)[i] = entry
            energy += self.work.dot(n, plane, plane)
            memset(self.at(planes, POINT, part, 0), 0, n * self.work.itemsize)
        is_level = is_level or self.iterate(planes, energy, self.outcomes + grid)
        for part in range(self.parts):
            plane = self.at(planes, POINT, part, 0)
            for i in range(n):
                entry = (<float*>plane)[i] if single else (<double*>plane)[i]
                out[places[i] + part] = means[part] + (0 if is_level else t * entry)
        return 0

    cdef int solve_grids(self) except -1 nogil:
        cdef Py_ssize_t grid
        if self.slabs == 1:
            return self.team.run(solve_grid, <void*>self, self.grids)
        for grid in range(self.grids):
            self.solve_grid(grid)
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t planes = self.grids * (FLOWS + self.n_axes) * self.parts
        cdef Py_ssize_t room = planes * self.pitch * self.work.itemsize
        if self.planes == NULL:
            self.planes = <char*>memset(self.grow(NULL, room), 0, room)
        self.source, self.t, self.target = v, t, out
        if self.size < THREADED:
            return self.solve_grids()
        with gil:
            with team_of(None) as self.team:
                with nogil:
                    self.solve_grids()
        return 0


cdef int solve_grid(void* kernel, Py_ssize_t grid, int worker) except -1 nogil:
    return (<VariationKernel>kernel).solve_grid(grid)


cdef int step_slab(void* sweep, Py_ssize_t slab, int worker) except -1 nogil:
    (<VariationKernel>(<Sweep*>sweep).kernel).step_slab(<Sweep*>sweep, slab)
    return 0


cdef int step_seam(void* sweep, Py_ssize_t slab, int worker) except -1 nogil:
    cdef void* kernel = (<Sweep*>sweep).kernel
    (<VariationKernel>kernel).advance(
        <Sweep*>sweep,
        (<VariationKernel>kernel).slab_start(slab),
        (<VariationKernel>kernel).layer,
    )
    return 0


cdef int sum_slab(void* sweep, Py_ssize_t slab, int worker) except -1 nogil:
    (<VariationKernel>(<Sweep*>sweep).kernel).sum_slab(<Sweep*>sweep, slab)
    return 0
