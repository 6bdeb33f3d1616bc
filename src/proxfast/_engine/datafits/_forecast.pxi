# A better anchor for the first Newton step at a new alpha, from the last solutions.
#
# Correlations are a smooth function of the coefficients, even where the path has kinks.
# So extrapolating both in log alpha gives a point near the next solution together with
# nearly its true correlations, at no pass over the data. That saves one iteration.

from libc.math cimport log
from libc.string cimport memcpy, memset

from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.penalties._penalty cimport Penalty
from proxfast._runtime._workspace cimport Workspace

cdef enum:
    DEPTH = 3  # solutions remembered, the latest first


cdef class Forecast(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef Py_ssize_t count
    cdef Py_ssize_t n_residuals  # of the latest solutions, which have theirs
    cdef double log_alphas[DEPTH]
    cdef double* residuals[DEPTH]
    # By feature, so that the working set may change meanwhile.
    cdef double* coefs[DEPTH]
    cdef double* correlations[DEPTH]
    cdef Py_ssize_t* stamps
    cdef Py_ssize_t clock
    cdef double* saved

    def __init__(self, QuadraticModel model, Penalty penalty):
        self.ws, self.model, self.penalty = model.ws, model, penalty

    cdef int remember(self, const double* residual) except -1 nogil:
        """Add the anchor, which solves the current alpha and has this residual.

        The residual serves features that join later. It is NULL if none is expected.
        """
        cdef Py_ssize_t age, slot, j, p = self.ws.design.p, n = self.ws.design.n
        cdef double log_alpha = log(self.penalty.alpha)
        if self.penalty.alpha == 0:
            self.count = 0
            return 0
        if self.stamps == NULL:
            self.stamps = self.indices(NULL, p)
            memset(self.stamps, -1, p * sizeof(Py_ssize_t))
            for age in range(DEPTH):
                self.residuals[age] = self.doubles(NULL, n)
                self.coefs[age] = self.doubles(NULL, p)
                self.correlations[age] = self.doubles(NULL, p)
        self.count = self.count if log_alpha <= self.log_alphas[0] else 0
        self.clock += 1
        if self.count == 0 or log_alpha < self.log_alphas[0]:
            self.count = min(self.count + 1, DEPTH)
            self.n_residuals += 1
            rotate(self.residuals)
            rotate(self.coefs)
            rotate(self.correlations)
            for age in range(DEPTH - 1, 0, -1):
                self.log_alphas[age] = self.log_alphas[age - 1]
        self.log_alphas[0] = log_alpha
        if residual == NULL:
            self.n_residuals = 0
        else:
            memcpy(self.residuals[0], residual, n * sizeof(double))
        for slot in range(self.ws.size):
            j = self.ws.features[slot]
            self.coefs[0][j] = self.model.anchor[slot]
            self.correlations[0][j] = self.model.anchor_correlation[slot]
            # A stamp says that the feature has all its history.
            if self.count == 1 or self.stamps[j] == self.clock - 1:
                self.stamps[j] = self.clock
        return 0

    cdef int move_anchor(self) except -1 nogil:
        """Extrapolate to the penalty's alpha, and return whether that was done."""
        cdef Py_ssize_t age, other, slot, j, size = self.ws.size
        cdef double log_alpha = log(self.penalty.alpha), weight
        if self.count < 2 or not (
            0 < self.log_alphas[0] - log_alpha
            < min(0.5, 2 * (self.log_alphas[1] - self.log_alphas[0]))
        ):
            return False
        self.saved = self.doubles(self.saved, DEPTH * size)
        if not recall_admitted(self):
            return False
        memcpy(self.saved, self.model.anchor, size * sizeof(double))
        memcpy(self.saved + size, self.model.anchor_correlation, size * sizeof(double))
        cdef double* anchor = self.model.anchor
        cdef double* correlation = self.model.anchor_correlation
        for age in range(1, self.count):
            weight = 1  # Lagrange's
            for other in range(self.count):
                if other != age:
                    weight *= log_alpha - self.log_alphas[other]
                    weight /= self.log_alphas[age] - self.log_alphas[other]
            for slot in range(size):
                j = self.ws.features[slot]
                anchor[slot] += weight * (self.coefs[age][j] - self.coefs[0][j])
                correlation[slot] += weight * (
                    self.correlations[age][j] - self.correlations[0][j]
                )
        return True

    cdef void restore_anchor(self) noexcept nogil:
        cdef Py_ssize_t size = self.ws.size
        memcpy(self.model.anchor, self.saved, size * sizeof(double))
        memcpy(self.model.anchor_correlation, self.saved + size, size * sizeof(double))


cdef void rotate(double** by_age) noexcept nogil:
    cdef double* oldest = by_age[DEPTH - 1]
    cdef Py_ssize_t age
    for age in range(DEPTH - 1, 0, -1):
        by_age[age] = by_age[age - 1]
    by_age[0] = oldest


cdef int recall_admitted(Forecast f) except -1 nogil:
    """Work out the history of the slots that lack one, and return whether it could.

    They were at zero.
    """
    cdef Py_ssize_t age, slot, j, first = 0, size = f.ws.size
    while first < size and f.stamps[f.ws.features[first]] == f.clock:
        first += 1
    if first == size or f.n_residuals < f.count:
        return first == size
    f.ws.correlate(first, f.count, f.residuals, f.saved, size)
    for slot in range(first, size):
        j = f.ws.features[slot]
        if f.stamps[j] != f.clock:
            f.stamps[j] = f.clock
            for age in range(f.count):
                f.coefs[age][j] = 0 if age else f.model.anchor[slot]
                f.correlations[age][j] = f.saved[age * size + slot]
    return True
