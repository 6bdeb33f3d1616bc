"""The engine's design and families for rows that it sees only through a `View`.

Screening, the inner solvers, the path loop and the certificate are the engine's own.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._matrix._design cimport Columns, Design
from proxfast._native._tables cimport PANEL
from proxfast._runtime._team cimport Team
from proxfast._engine._certificate cimport Evidence
from proxfast._matrix._curvature cimport Curvature
from proxfast._engine.datafits._newton_search cimport NewtonDatafit, Step
from proxfast._engine.datafits._datafit cimport Block, Datafit
from proxfast._engine.datafits._least_squares cimport LeastSquares
from proxfast._engine.inner._solver cimport InnerSolver
from proxfast._engine._working_set cimport WorkingSet

from functools import partial

import numpy as np

cnp.import_array()

# Passes in one round, after which the engine looks at the gap.
cdef int MAX_PASSES = 60


cdef cnp.ndarray borrow(const double* data, cnp.npy_intp rows, cnp.npy_intp size):
    cdef cnp.npy_intp[2] shape = [rows, size]
    if size == 0:
        return np.empty((rows, 0))
    return cnp.PyArray_SimpleNewFromData(2, shape, cnp.NPY_DOUBLE, <void*>data)


cdef cnp.ndarray features_of(Columns columns):
    return np.array([columns.features[c] for c in range(columns.count)], np.intp)


cdef int set_evidence(Datafit datafit, Py_ssize_t row, reading) except -1:
    """Make a reading the evidence of a row, whose correlations are all exact."""
    cdef Py_ssize_t padded_p = datafit.ws.design.padded_p
    cdef Py_ssize_t known = min(datafit.ws.design.p, len(reading.correlations))
    cdef Evidence* evidence = datafit.evidence + row
    datafit.screened = datafit.doubles(datafit.screened, (row + 1) * padded_p)
    screened = borrow(datafit.screened + row * padded_p, 1, padded_p)[0]
    screened[:known], screened[known:] = reading.correlations[:known], 0
    evidence.loss, evidence.loss_error = reading.loss, 0
    evidence.error = evidence.screen_error = reading.error
    evidence.from_rows = True
    return 0


cdef class SummedDesign(Design):
    """Columns known by their statistics. `stacked` adds one for the intercept."""

    cdef object view

    def __init__(
        self, view, statistics, Py_ssize_t count, centred, stacked, holds_all, budget,
        resolution,
    ):
        cdef Py_ssize_t j, p = view.p
        width = (p + PANEL) // PANEL * PANEL if stacked else p
        Design.__init__(self, (1, width), None, None, centred, budget)
        self.view, self.features, self.n_weighted = view, p, count
        self.summed = self.prepared = True
        self.holds_all, self.resolution = holds_all, resolution
        # A pass costs more than any number of solves that it is shared between.
        self.screen_cost = 1e30
        memset(self.shift, 0, 4 * self.p * sizeof(double))
        for j, (shift, mean, deviation) in enumerate(statistics.T[:p].tolist()):
            self.record(j, shift, mean, deviation)
        if stacked:
            self.norm[p] = centred

    cdef int fetch_gram(
        self, Columns columns, object curvature, Py_ssize_t start, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        with gil:
            features = features_of(columns)
            if curvature is None:
                gram = self.view.model(features, 0, None)
            else:
                gram = (<Hessian>curvature).on(features)
            borrow(out, columns.count, stride)[start:, : columns.count] = gram[start:]
        return 0


cdef class SummedLeastSquares(LeastSquares):
    """Least squares. The response is just the mean that centring takes from y."""

    cdef object view

    def __init__(self, view, WorkingSet ws):
        super().__init__(ws)
        self.view = view

    cdef double take_response(self, const double* y) except -1 nogil:
        self.means[0], self.target[0] = y[0], 0
        with gil:
            self.view.set_units(self.view.y_norm or 1, 1, True)
            return self.view.y_norm

    cdef int evaluate_by_rows(self, Py_ssize_t m, bint screen) except -1 nogil:
        with gil:
            coefs = -borrow(self.weights, m, self.ws.size)
            evaluations = self.view.read(features_of(self.ws.columns()), coefs)
            for row, reading in enumerate(evaluations):
                set_evidence(self, row, reading)
                self.evidence[<Py_ssize_t>row].reach = reading.norm
        return 0


cdef class Hessian(Curvature):
    """`on` gives its block for some columns. Only at a `reading` is that exact."""

    cdef object on, reading

    cdef double bound_shift(
        self, Design design, Team team, Columns columns, const double* d, double energy
    ) except -1 nogil:
        cdef double change = 0
        with gil:
            for c in range(columns.count):
                change += fabs(d[c]) * self.reading.heights[columns.features[c]]
            return sqrt(self.reading.stiffest) * energy if change <= 0.25 else INFINITY


cdef class Row:
    """The search for one alpha's solution, between passes."""

    cdef Py_ssize_t index
    cdef cnp.ndarray anchor
    cdef object reading  # at the anchor
    cdef double excess
    cdef bint shortened, fresh, wants_hessian

    def __init__(self, index, anchor, reading):
        self.index, self.anchor, self.reading = index, anchor.copy(), reading
        self.excess, self.wants_hessian = INFINITY, True


cdef class SummedNewton(NewtonDatafit):
    """Proximal Newton for a block of alphas at once, so that they share each pass.

    A pass also takes Hessians at the first and last alpha, which the others blend. The
    response is the mean of y, a typical offset, and the largest offset.
    """

    cdef object view
    cdef list evaluations, hessians
    cdef object anchored  # the last of the evaluations
    cdef Hessian model
    cdef double[3] response
    cdef double one
    cdef bint polished

    def __init__(self, make_loss, view, WorkingSet ws):
        super().__init__(make_loss(), ws)
        self.view, self.one = view, 1
        ws.curvature = self.model = Hessian()
        self.model.typical = 1

    cdef int set_response(self, const double* y, const double* products) except -1 nogil:
        # One row that stands for all has their null model.
        memcpy(self.response, y, sizeof(self.response))
        self.loss.bind(1, self.response, &self.one, &self.one)
        self.take_scales(self.response[2])
        with gil:
            self.view.set_units(1, self.null_curvature, False)
        return 0

    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil:
        return self.loss.guess_intercept(output, &self.response[1])

    cdef Py_ssize_t minimise(
        self, InnerSolver inner, Py_ssize_t row, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Take one step from the block's anchor, and leave the rest to `polish`."""
        with gil:
            return self.first_step(inner, row, max_steps)

    cdef Py_ssize_t first_step(
        self, InnerSolver inner, Py_ssize_t row, Py_ssize_t max_steps
    ) except -1:
        inner.finished, inner.slack = True, self.slack_at(inner, self.ws.coef, 0)
        if row == 0 and self.excess_at(inner, self.anchored) <= 1:
            return 0
        return self.solve_model(inner, 0, self.anchored, max_steps)

    cdef double excess_at(self, InnerSolver inner, reading) except -1:
        """Return how far the working set's coefficients are from good enough."""
        cdef cnp.ndarray violations = np.empty(self.ws.size)
        cdef const double* coef = self.ws.coef
        self.ws.find_violations(coef, self.ws.anchor_correlation, <double*>violations.data)
        return self.ws.excess(
            <double*>violations.data, self.slack_at(inner, coef, reading.loss),
            self.noise_at(coef) + reading.error,
        )

    cdef Py_ssize_t solve_model(
        self, InnerSolver inner, Py_ssize_t row, reading, Py_ssize_t max_steps
    ) except -1:
        cdef Py_ssize_t steps
        self.model.on = partial(self.view.model, row=row, anchor=reading)
        self.model.typical = min(reading.stiffest, 1)
        self.ws.n_gram = 0
        inner.forget_factor()
        with nogil:
            steps = inner.solve(self.noise_at(self.ws.coef), max_steps)
        return max(1, steps)

    cdef free_columns(self):
        return np.array(
            [
                self.ws.features[slot]
                for slot in range(self.ws.size)
                if self.ws.terms[slot].lam + self.ws.terms[slot].ridge == 0
            ],
            np.intp,
        )

    cdef int polish(self, InnerSolver inner, Block block) except -1 nogil:
        with gil:
            self.polish_rows(inner, block)
        return 0

    cdef polish_rows(self, InnerSolver inner, Block block):
        cdef Py_ssize_t size = self.ws.size
        cdef Row row
        coefs, columns = borrow(block.coefs, block.rows, size), self.columns()
        free = self.free_columns()
        anchor = borrow(self.ws.anchor, 1, size)[0]
        rows = [Row(index, anchor, self.anchored) for index in range(block.rows)]
        active = rows
        for _ in range(MAX_PASSES):
            indices = [row.index for row in active]
            renew = any([row.wants_hessian for row in active])
            knots = sorted({0, len(active) - 1}) if renew else []
            starts = np.array([row.anchor for row in active])
            evaluations = self.view.read(
                columns, coefs[indices],
                starts if (free < self.view.p).any() else None, free, knots,
            )
            moved = [
                self.accept(block, row, reading)
                for row, reading in zip(active, evaluations)
            ]
            fresh = self.view.adopt(
                [(indices[k], evaluations[k]) for k in knots if moved[k]]
            )
            active = [
                row for row, has_moved in zip(active, moved)
                if not has_moved or self.next_step(inner, block, row, fresh)
            ]
            if self.separated or not active:
                break
        for row in rows:
            coefs[row.index] = row.anchor
        self.evaluations, self.polished = [row.reading for row in rows], True
        self.ws.set_alpha(block.alphas[block.rows - 1])
        memcpy(self.ws.coef, row.anchor.data, size * sizeof(double))

    cdef columns(self):
        return features_of(self.ws.columns())

    cdef bint accept(self, Block block, Row row, reading) except -1:
        """Move a row's anchor to its trial if that is no worse, or shorten the step."""
        cdef Py_ssize_t size = self.ws.size
        cdef double* anchor = <double*>row.anchor.data
        cdef double* trial = block.coefs + row.index * size
        self.ws.set_alpha(block.alphas[row.index])
        cdef double before = row.reading.loss + self.ws.penalty_at(size, anchor)
        cdef double after = reading.loss + self.ws.penalty_at(size, trial)
        cdef double noise = self.noise_at(anchor)
        cdef Step step = self.describe_step(anchor, trial, before, noise)
        coef = borrow(trial, 1, size)[0]
        if after <= step.ceiling:
            if (
                not row.shortened
                and self.may_separate(step, reading.change, before - after)
                and reading.setback < 1e-8 * reading.change
            ):
                self.separated, self.step = True, self.doubles(self.step, size)
                borrow(self.step, 1, size)[0] = coef - row.anchor
            row.anchor[:], row.reading, row.shortened = coef, reading, False
            row.fresh &= before - after <= step.ceiling - before
            return True
        # Each try costs a pass, so a wild step is cut hard.
        share = 0.3 if after < 100 * before else 0.03
        coef[:] = row.anchor + (share if step.size > DBL_EPSILON else 0) * (
            coef - row.anchor
        )
        row.shortened = row.wants_hessian = True
        return False

    cdef bint next_step(
        self, InnerSolver inner, Block block, Row row, bint fresh
    ) except -1:
        """Write a row's next trial, or return False if it needs none."""
        cdef Py_ssize_t size = self.ws.size, index = row.index
        cdef double last_excess = row.excess
        self.ws.set_alpha(block.alphas[index])
        memcpy(self.ws.anchor, row.anchor.data, size * sizeof(double))
        memcpy(self.ws.coef, self.ws.anchor, size * sizeof(double))
        correlations = borrow(self.ws.anchor_correlation, 1, size)[0]
        correlations[:] = row.reading.correlations[self.columns()]
        row.excess = self.excess_at(inner, row.reading)
        # A step on a fresh Hessian that gained nothing has met the rounding.
        if (
            (row.excess <= 1 and row.reading.change < 0.1)
            or (row.fresh and row.excess > 0.9 * last_excess)
            or block.steps[index] >= block.max_steps
            or (block.screened and self.lacks_a_feature(row.reading))
        ):
            return False
        row.fresh = fresh
        row.wants_hessian = row.excess > max(30, 0.01 * last_excess) or (
            row.excess > 0.3 * last_excess or row.reading.change > 0.5
        )
        block.steps[index] += self.solve_model(
            inner, index, row.reading, block.max_steps - block.steps[index]
        )
        memcpy(block.coefs + index * size, self.ws.coef, size * sizeof(double))
        return True

    cdef bint lacks_a_feature(self, reading) except -1:
        """Return whether one outside the working set violations harder than any inside."""
        cdef Py_ssize_t j, padded_p = self.ws.design.padded_p
        cdef cnp.ndarray room = np.zeros(2 * padded_p + self.ws.size)
        cdef double* data = <double*>room.data
        cdef double* violations = data + 2 * padded_p
        self.ws.find_violations(self.ws.coef, self.ws.anchor_correlation, violations)
        room[: len(reading.correlations)] = reading.correlations
        cdef const double* c = self.ws.penalty.as_single(data, data + padded_p)
        cdef double level = 1.01 * self.ws.alpha * self.ws.penalty.l1_ratio
        cdef double margin = 2 * np.abs(room[2 * padded_p :]).max(initial=0)
        margin += 100 * (reading.error + self.noise_at(self.ws.coef))
        for j in range(self.ws.design.features):
            if self.ws.slot_of[j] < 0 and fabs(c[j]) > margin + (
                level / self.null_curvature * self.ws.penalty.limit(j, c[j])
            ):
                return True
        return False

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        with gil:
            self.publish(m, coefs)
        return 0

    cdef publish(self, Py_ssize_t m, const double* coefs):
        cdef Py_ssize_t row, size = self.ws.size
        cdef Hessian hessian
        if not self.polished:
            self.separated = False
            columns = self.columns()
            free = [j for j in columns if self.ws.penalty.is_free(j)]
            self.evaluations = self.view.read(
                columns, borrow(coefs, m, size), None, np.array(free, np.intp),
                [0] if self.ws.design.holds_all else [],
            )
            if self.ws.design.holds_all:
                self.view.adopt([(0, self.evaluations[0])])
        self.view.close_block()
        self.polished, self.hessians = False, []
        for row, reading in enumerate(self.evaluations):
            hessian = Hessian()
            hessian.on = partial(self.view.exact, reading=reading)
            hessian.reading = reading
            self.hessians.append(hessian)
            self.anchored = reading
            set_evidence(self, row, reading)
            self.evidence[row].noise = self.noise_at(coefs + row * size)
            self.evidence[row].reach = reading.reach
            self.evidence[row].curvature = <void*>hessian
