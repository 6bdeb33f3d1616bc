"""Lasso paths of many responses on one Gram matrix, from kink to kink.

This is the homotopy of Osborne, Presnell and Turlach (2000). Only the predictions and
the gaps are kept. A gap is measured afresh from the Gram matrix, so it does not rest on
the homotopy, and the caller gives a path that misses `tol` to the engine.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from proxfast._engine._ranking cimport Ranked, keep_best
from proxfast._engine._rounding cimport GAP_FLOOR, RESIDUAL_ERROR, SCALE_MARGIN
from proxfast._engine.penalties._penalty cimport PenaltyWeights
from proxfast._matrix._design cimport Design
from proxfast._native._simd cimport blocks, by_precision, norm_of
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace

import numpy as np

cnp.import_array()

include "_tableau.pxi"

cdef enum:
    GROUP = 6  # solutions that are certified at once

# Rows are staged for the features that look set to join above this share of the level.
cdef double LOOKAHEAD = 0.8


def has_homotopy(PenaltyWeights weights not None):
    """Return whether there is a Gram matrix, and an unbounded lasso on all."""
    return weights.design.gram != NULL and weights.l1_ratio == 1 and (
        weights.lower == NULL and weights.n_always_active == 0
    )


def standardised(Design design not None, rows):
    """Return rows of X, centred and scaled as the design's columns are."""
    shift, mean = (<double[:design.p]>design.shift), (<double[:design.p]>design.mean)
    norms = design.norms()
    return np.divide(rows - shift - mean, norms, np.zeros(rows.shape), where=norms > 0)


cdef class Homotopy(Workspace):
    """One thread's paths, for weights that `has_homotopy` accepts.

    `columns` holds each feature's standardised values in the rows to be predicted.
    """

    cdef PenaltyWeights weights
    cdef Design design
    cdef Team team
    cdef Tableau tableau
    cdef const double[:, ::1] columns
    cdef Py_ssize_t steps, max_steps
    cdef double tol
    cdef double* finite_limits  # zero for a feature that is excluded
    # One response: Zᵀy for a y of unit norm, and that norm.
    cdef double* products
    cdef double unit
    cdef double* values  # by position
    cdef Py_ssize_t* flagged
    cdef Ranked* ranked
    # A group of solutions, by feature: their coefficients, and their correlations.
    cdef double* coefs
    cdef double* correlations
    cdef double* packed  # the coefficients that some solution uses
    cdef double** sources

    def __init__(
        self, PenaltyWeights weights not None, columns, Team team not None, double tol,
        Py_ssize_t max_iter,
    ):
        self.weights, self.design, self.tol = weights, weights.design, tol
        self.max_steps = min(max_iter, 100 + 10 * self.design.p)
        self.columns, self.team, self.tableau = columns, team, Tableau()
        cdef Py_ssize_t j, width = self.design.padded_p
        self.finite_limits = self.doubles(NULL, width)
        for j in range(width):
            self.finite_limits[j] = weights.up[j] if weights.up[j] < INFINITY else 0
        self.tableau.attach(self.design, weights.up)
        self.products = self.doubles(NULL, (2 + 3 * GROUP) * width + self.design.n)
        self.values, self.coefs = self.products + width, self.products + 2 * width
        self.correlations = self.coefs + GROUP * width
        self.packed = self.correlations + GROUP * width
        self.flagged = self.indices(NULL, width + 1)
        self.ranked = <Ranked*>self.grow(NULL, width * sizeof(Ranked))
        self.sources = self.pointers(NULL, 2 * width)

    def follow(
        self, const double[:, ::1] Y, const double[:, ::1] products,
        const double[:, ::1] alphas,
    ):
        """Return the predictions less the mean of y, that mean, the gaps and steps.

        Each response has a row of Y, of Zᵀy and of falling alphas. Its mean is two
        terms, and its gap the largest of its path.
        """
        cdef Py_ssize_t i, count = Y.shape[0], m = alphas.shape[1], steps = 0
        found = np.zeros((count, m, self.columns.shape[1])), np.empty((count, 2))
        cdef double[:, :, ::1] predictions = found[0]
        cdef double[:, ::1] means = found[1]
        cdef double[::1] gaps = np.full(count, INFINITY)
        with nogil:
            for i in range(count):
                if self.begin(&Y[i, 0], &products[i, 0], &means[i, 0]):
                    gaps[i] = self.path(&alphas[i, 0], m, &predictions[i, 0, 0])
                    steps += self.steps
        return *found, gaps.base, steps

    cdef bint begin(
        self, const double* y, const double* products, double* means
    ) noexcept nogil:
        """Take a response, and return whether its scale is an ordinary one."""
        cdef double* viewed = self.packed + GROUP * self.design.padded_p
        self.design.view_response(y, viewed, means)
        self.unit, self.steps = norm_of(self.design.n, viewed), 0
        if not 1e-100 < self.unit < 1e100:
            return False
        by_precision.scale(self.design.p, 1 / self.unit, products, self.products)
        self.tableau.reset(self.products)
        return True

    cdef double path(
        self, const double* alphas, Py_ssize_t m, double* predictions
    ) except -1 nogil:
        """Add the predictions at each alpha, and return the largest gap."""
        cdef Py_ssize_t first, v, i, size, width = self.design.padded_p
        cdef double[GROUP] levels
        cdef double gap, largest = 0
        for first from 0 <= first < m by GROUP:
            size = min(GROUP, m - first)
            memset(self.coefs, 0, size * width * sizeof(double))
            for v in range(size):
                levels[v] = alphas[first + v] / self.unit
                if not self.descend(levels[v]):
                    return INFINITY
                for i in range(self.tableau.size):
                    self.coefs[v * width + self.tableau.features[i]] = self.values[i]
            self.multiply(size, predictions + first * self.columns.shape[1])
            for v in range(size):
                gap = self.gap(v, levels[v])
                if not gap < INFINITY:
                    return INFINITY
                largest = max(largest, gap)
        return largest

    cdef int descend(self, double level) except -1 nogil:
        """Pass every kink above a level, set `values`, and return whether it could."""
        cdef Py_ssize_t i, count
        cdef double sign
        while level > 0 and self.steps < self.max_steps:
            count = self.find_kinks(level, 0)
            if count == 0:
                return True
            self.team.poll()
            self.steps += 1
            keep_best(self.ranked, count, 1)
            i = self.ranked[0].item
            if i < self.tableau.size:
                self.tableau.leave(i)
                continue
            sign = 1 if self.values[i] > 0 else -1
            if self.tableau.staged_at(i) < 0:
                self.stage_with(i, level)
            self.tableau.join(self.tableau.staged_at(i), sign)
        return False

    cdef Py_ssize_t find_kinks(self, double level, Py_ssize_t first) noexcept nogil:
        """Rank the positions from `first` on that pass a limit above a level."""
        cdef Py_ssize_t i, k, count = 0, width = self.design.padded_p
        by_precision.gradient_step(
            width, self.tableau.base, -level, self.tableau.slope, self.values
        )
        for k in range(
            blocks.exceeding(
                width, self.values, -1e-14, self.tableau.up, self.tableau.down, level,
                self.flagged,
            )
        ):
            i = self.flagged[k]
            self.ranked[count] = Ranked(self.tableau.crossing(i, self.values[i]), i)
            count += i >= first
        return count

    cdef int stage_with(self, Py_ssize_t position, double level) except -1 nogil:
        """Stage an outsider, and those that look set to join next."""
        cdef Py_ssize_t k, count = self.find_kinks(LOOKAHEAD * level, self.tableau.size)
        count = max(keep_best(self.ranked, count, STAGED), 1)
        for k in range(count):
            if self.ranked[k].item == position:
                self.ranked[k].item = self.ranked[0].item
        self.ranked[0].item = position
        return self.tableau.stage(self.ranked, count)

    cdef void multiply(self, Py_ssize_t size, double* predictions) noexcept nogil:
        """Find the group's correlations, Zᵀy − G·b, and its predictions."""
        cdef Py_ssize_t j, v, count = 0, p = self.design.p, width = self.design.padded_p
        cdef Py_ssize_t height = self.columns.shape[1]
        cdef double* targets[GROUP]
        cdef double** held = self.sources + width
        cdef bint is_used
        for j in range(p):
            is_used = False
            for v in range(size):
                self.packed[v * width + count] = -self.coefs[v * width + j]
                is_used |= self.coefs[v * width + j] != 0
            self.sources[count] = self.design.gram + j * p
            held[count] = <double*>&self.columns[j, 0]
            count += is_used
        for v in range(size):
            targets[v] = self.correlations + v * width
            memcpy(targets[v], self.products, p * sizeof(double))
        blocks.add_combinations(
            p, count, self.sources, size, self.packed, width, targets
        )
        for v in range(size):
            targets[v] = predictions + v * height
        blocks.add_combinations(height, count, held, size, self.packed, width, targets)
        by_precision.scale(size * height, -self.unit, predictions, predictions)

    cdef double gap(self, Py_ssize_t v, double level) noexcept nogil:
        """Return a solution's relative gap, at its residual scaled by s ≤ 1.

        That is (1 − s)²·loss + penalty − s·b·c, with the engine's bounds on rounding.
        """
        cdef Py_ssize_t j, k, p = self.design.p, width = self.design.padded_p
        cdef const double* b = self.coefs + v * width
        cdef double* c = self.correlations + v * width
        cdef const double* limits = self.weights.up
        cdef double mass = by_precision.norm_l1(p, b, NULL)
        cdef double error = (self.design.gram_error + p * DBL_EPSILON) * (1 + mass)
        cdef double fit = blocks.dot(p, b, c), doubt = error * (1 + mass)
        cdef double loss = max((1 - blocks.dot(p, b, self.products) - fit) / 2, 0)
        cdef double penalty = level * by_precision.norm_l1(p, b, self.finite_limits)
        memset(c + p, 0, (width - p) * sizeof(double))
        # A first scaling that costs little of `tol` leaves few correlations to look at.
        cdef double s = 1 / (1 + self.tol / 100)
        for k in range(
            blocks.exceeding(width, c, error, limits, limits, level / s, self.flagged)
        ):
            j = self.flagged[k]
            s = min(s, level * limits[j] / (fabs(c[j]) + error))
        s *= SCALE_MARGIN ** 2
        cdef double root = (1 - s) * sqrt(2 * (loss + doubt))
        root += RESIDUAL_ERROR * (1 + mass)
        cdef double gap = root * root / 2 + penalty - s * fit + 2 * doubt
        return max(gap, doubt) / max(loss + penalty - doubt, GAP_FLOOR / 2)
