# A growing list of sparse solutions, in the user's units.

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, fma, hypot, nextafter, sqrt
from libc.string cimport memcpy

from proxfast._engine._certificate cimport Gap
from proxfast._engine._counts cimport Counts
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._engine.penalties._terms cimport Interval
from proxfast._runtime._workspace cimport Workspace

import numpy as np

from proxfast._engine._solved import Solved, Work


# A named tuple's own constructor is Python, and a tenth of a small solve.
cdef object new_tuple = tuple.__new__


cdef work_of(Counts counts):
    return new_tuple(Work, (counts.passes, counts.hessians, counts.steps, counts.route))


cdef cnp.ndarray copy_of(const void* data, cnp.npy_intp size, int dtype):
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, dtype, 0)
    if size:
        memcpy(array.data, data, size * cnp.PyArray_ITEMSIZE(array))
    return array


cdef inline double add_exactly(double* total, double term) noexcept nogil:
    """Add a term, and return what rounding left out (Knuth's two-sum)."""
    cdef double before = total[0]
    total[0] += term
    cdef double taken = total[0] - before
    return (before - (total[0] - taken)) + (term - taken)


cdef inline double add_product(double* total, double a, double b) noexcept nogil:
    cdef double product = a * b
    return add_exactly(total, product) + fma(a, b, -product)


cdef class Solutions(Workspace):
    """`Solved` describes the arrays."""

    cdef Py_ssize_t count, entries, outputs
    cdef double* values
    cdef int* features
    cdef Py_ssize_t* ends
    cdef double* intercepts
    cdef double* gaps
    cdef double* objectives
    cdef double* losses
    cdef double* root_scales
    cdef Py_ssize_t* steps
    cdef cnp.ndarray log_hazards  # or None
    cdef Counts counts
    cdef double* lost  # by rounding, from each intercept
    cdef Py_ssize_t* order

    def __init__(self, Py_ssize_t outputs):
        self.outputs = outputs
        self.lost = self.doubles(NULL, outputs)

    cdef expect_hazards(self, Datafit datafit, Py_ssize_t count):
        """Keep any baseline hazards too."""
        if datafit.n_hazards:
            self.log_hazards = np.empty((count, datafit.n_hazards))

    cdef void take_counts(self, Counts* counts) noexcept nogil:
        """Add the work that an engine has done since it was last asked."""
        self.counts.passes += counts.passes
        self.counts.hessians += counts.hessians
        self.counts.steps += counts.steps
        self.counts.route |= counts.route
        counts[0] = Counts(0, 0, 0, 0)

    cdef int sort_slots(self, WorkingSet ws) except -1 nogil:
        """Note the order of the features, for as long as the working set stays."""
        cdef Py_ssize_t j, count = 0
        self.order = self.indices(self.order, ws.size + 1)
        for j in range(ws.design.p):
            self.order[count] = ws.slot_of[j]
            count += ws.slot_of[j] >= 0
        return 0

    cdef int add(
        self, Datafit datafit, Py_ssize_t point, const double* coefs, Gap gap,
        Py_ssize_t steps,
    ) except -1 nogil:
        """Append a point of the block, given by slot in the engine's units.

        The gap gains what rounding the intercepts costs.
        """
        cdef Py_ssize_t block = datafit.ws.design.block, p = datafit.ws.design.features
        cdef Py_ssize_t i, j, k, first = self.entries
        cdef double coef, cost, unit = datafit.unit
        cdef const double* shift = datafit.ws.design.shift
        cdef const double* mean = datafit.ws.design.mean
        reserve(self, self.entries + datafit.ws.size, self.count + 1)
        cdef double* intercepts = self.intercepts + self.count * self.outputs
        cdef double* lost = self.lost
        for k in range(self.outputs):
            coef = 0
            intercepts[k] = datafit.intercept(k, &coef)
            lost[k] = add_exactly(intercepts + k, coef)
        k = 0
        for i in range(datafit.ws.size):
            j, coef = datafit.ws.features[self.order[i]], coefs[self.order[i]]
            while j >= (k + 1) * block:
                k += 1
            if j == k * block + p:
                lost[k] += add_product(intercepts + k, coef, unit)
            elif coef != 0:
                coef = datafit.penalty.weights.to_original(j, coef, unit)
                self.values[self.entries] = coef
                self.features[self.entries] = j - k * (block - p)
                self.entries += 1
                if datafit.ws.design.centred:
                    # Huge means may cancel each other, so no digit is dropped.
                    lost[k] += add_product(intercepts + k, -coef, shift[j])
                    lost[k] += add_product(intercepts + k, -coef, mean[j])
        for k in range(self.outputs):
            coef = add_exactly(intercepts + k, lost[k])
            if gap.scale == 0:  # y and the fit are constant, so the gap has no scale.
                continue
            if fabs(coef) > 1e-8 * unit * sqrt(gap.scale):
                coef = absorb(self, datafit, first, k, coef, intercepts + k)
            cost = 0.5 * (coef / unit) ** 2
            gap.relative += cost / gap.scale
            gap.objective += cost
        datafit.settle_intercepts(intercepts)
        if self.log_hazards is not None and gap.objective < INFINITY:
            datafit.write_log_hazards(
                point, <double*>self.log_hazards.data + self.count * datafit.n_hazards
            )
        self.ends[self.count] = self.entries
        self.gaps[self.count], self.steps[self.count] = gap.relative, max(steps, 1)
        unit *= sqrt(datafit.null_curvature)
        self.objectives[self.count] = gap.objective * unit * unit
        self.losses[self.count] = gap.loss * unit * unit
        self.root_scales[self.count] = sqrt(gap.scale) * unit
        self.count += 1
        return 0

    def arrays(self):
        """Return the solutions as a `Solved`."""
        cdef cnp.npy_intp[2] shape = [self.count, self.outputs]
        cdef cnp.ndarray intercepts = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        if self.count:
            memcpy(intercepts.data, self.intercepts, 8 * self.count * self.outputs)
        return new_tuple(Solved, (
            copy_of(self.values, self.entries, cnp.NPY_DOUBLE),
            copy_of(self.features, self.entries, cnp.NPY_INT),
            copy_of(self.ends, self.count, cnp.NPY_INTP),
            intercepts,
            copy_of(self.gaps, self.count, cnp.NPY_DOUBLE),
            copy_of(self.objectives, self.count, cnp.NPY_DOUBLE),
            copy_of(self.losses, self.count, cnp.NPY_DOUBLE),
            copy_of(self.root_scales, self.count, cnp.NPY_DOUBLE),
            copy_of(self.steps, self.count, cnp.NPY_INTP),
            work_of(self.counts),
            None,
        ))


cdef double absorb(
    Solutions s, Datafit datafit, Py_ssize_t first, Py_ssize_t output, double lost,
    double* intercept,
) noexcept nogil:
    """Move a coefficient's last digits to where the intercept fits float64 better.

    It is the one whose column's mean adds most to the intercept. Return how far the
    rounding and the move together change the predictions.
    """
    cdef Py_ssize_t entry, j, chosen = -1, p = datafit.ws.design.features
    cdef double coef, centre = 0, largest = 0, start = intercept[0], best = lost
    cdef double origin, trial, left, norm = 0
    cdef Interval bounds
    for entry in range(first, s.entries):
        j, coef = s.features[entry] % p, s.values[entry]
        bounds = datafit.penalty.weights.bounds(j)
        if (
            s.features[entry] // p == output
            and bounds.low < coef * (1 - 1e-12) < bounds.high
            and coef != bounds.low and coef != bounds.high
            and fabs(coef * datafit.ws.design.centre(j)) > largest
        ):
            chosen, centre = entry, datafit.ws.design.centre(j)
            largest, norm = fabs(coef * centre), datafit.ws.design.norm[j]
    if chosen < 0 or datafit.penalty.has_ties:
        return lost
    coef = origin = s.values[chosen]
    for _ in range(1000):
        coef, trial = nextafter(coef, 0), start
        left = add_exactly(&trial, lost + (origin - coef) * centre)
        left = hypot(left, (origin - coef) * norm)
        if left < fabs(best):
            best, intercept[0], s.values[chosen] = left, trial, coef
    return best


cdef int reserve(Solutions s, Py_ssize_t entries, Py_ssize_t count) except -1 nogil:
    s.values = s.doubles(s.values, entries)
    s.features = <int*>s.grow(s.features, entries * sizeof(int))
    s.ends, s.steps = s.indices(s.ends, count), s.indices(s.steps, count)
    s.intercepts = s.doubles(s.intercepts, count * s.outputs)
    s.gaps, s.objectives = s.doubles(s.gaps, count), s.doubles(s.objectives, count)
    s.losses = s.doubles(s.losses, count)
    s.root_scales = s.doubles(s.root_scales, count)
    return 0


def expand(
    cnp.ndarray values not None, cnp.ndarray features not None,
    cnp.ndarray deviations not None, Py_ssize_t outputs,
):
    """Return one solution as outputs·p entries, and the deviations of those in use."""
    cdef cnp.npy_intp p = deviations.shape[0], size = outputs * p
    cdef cnp.ndarray coef = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray used = cnp.PyArray_ZEROS(1, &p, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t i, j
    cdef int contiguous = cnp.NPY_ARRAY_IN_ARRAY
    values = cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, contiguous)
    deviations = cnp.PyArray_FROM_OTF(deviations, cnp.NPY_DOUBLE, contiguous)
    features = cnp.PyArray_FROM_OTF(features, cnp.NPY_INT, contiguous)
    for i in range(features.shape[0]):
        j = (<int*>features.data)[i]
        (<double*>coef.data)[j] = (<double*>values.data)[i]
        j = j if j < p else j % p
        (<double*>used.data)[j] = (<double*>deviations.data)[j]
    return coef, used
