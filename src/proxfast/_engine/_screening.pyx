"""Decide, from screened correlations, which features the working set holds.

Only `admit_doubtful` bears on correctness. The rest is guesswork, which affects speed.
A `row` is one of the sets of coefficients that the datafit last evaluated.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from proxfast._native._simd cimport blocks, vector_ops
from proxfast._engine.penalties._penalty cimport clip
from proxfast._engine._ranking cimport keep_best

# A guess admits this many features beyond the size of the support.
cdef Py_ssize_t INTAKE = 16


cdef class Screening(Workspace):
    def __init__(self, Datafit datafit):
        self.ws, self.datafit = datafit.ws, datafit
        self.flagged = self.indices(NULL, self.ws.design.padded_p + 1)
        if self.ws.penalty.next_in_group != NULL:
            self.singles = self.doubles(NULL, self.ws.design.padded_p)

    cdef int admit_doubtful(
        self, Py_ssize_t row, double alpha, double allowance, double slack, bint force
    ) except -1 nogil:
        """Admit every feature not shown to be `allowance` within its limit.

        Unless forced, admit none and return False if one is surely beyond its limit.
        """
        cdef double error = self.datafit.evidence[row].screen_error
        cdef const double* correlations = singles(self, screened(self, row))
        cdef double margin = (error + allowance) * self.ws.penalty.group_spread
        cdef Py_ssize_t i, count = find(self, correlations, alpha, margin)
        error += self.datafit.evidence[row].noise
        for i in range(0 if force else count):
            if self.outsiders[i].score > error + slack * fabs(
                correlations[self.outsiders[i].item]
            ):
                return False
        for i in range(count):
            self.ws.admit(self.outsiders[i].item)
        return True

    cdef int admit_violators(self, Py_ssize_t row, double alpha) except -1 nogil:
        """Admit the features furthest beyond their limits at alpha."""
        cdef const double* correlations = singles(self, screened(self, row))
        return admit_best(self, find(self, correlations, alpha, 0))

    cdef int admit_strongest(self, Py_ssize_t row) except -1 nogil:
        """Admit every feature that may be the first to enter as alpha falls."""
        cdef const double* correlations = singles(self, screened(self, row))
        cdef double error = (
            self.datafit.evidence[row].screen_error * self.ws.penalty.group_spread
        )
        cdef double limit, least, level = 0
        cdef Py_ssize_t j, count
        for j in range(self.ws.design.p):
            limit = self.ws.penalty.limit(j, correlations[j])
            least = fabs(correlations[j]) - error
            if least > level * limit and self.ws.slot_of[j] < 0:
                level = least / limit
        count = scan(self, correlations, level, error)
        for j in range(count):
            self.ws.admit(self.flagged[j])
        return 0

    cdef int remember(self, Py_ssize_t row, double alpha) except -1 nogil:
        """Keep a row as the earlier of the two that `anticipate` extrapolates from."""
        cdef Py_ssize_t padded_p = self.ws.design.padded_p
        self.earlier = self.doubles(self.earlier, padded_p)
        memcpy(self.earlier, screened(self, row), padded_p * sizeof(double))
        self.earlier_alpha = alpha
        return 0

    cdef int anticipate(
        self, Py_ssize_t row, double alpha, double target
    ) except -1 nogil:
        """Fit the working set to a `target` alpha, from the row solved at `alpha`."""
        cdef const double* correlations = screened(self, row)
        cdef Py_ssize_t slot, j, padded_p = self.ws.design.padded_p
        # Aiming a little below the target covers the error of the guess.
        cdef double level, reach = 0.9 * target
        if alpha < self.earlier_alpha < INFINITY:
            # Between changes of the support, correlations are linear in alpha.
            self.predicted = self.doubles(self.predicted, padded_p)
            vector_ops(False).momentum(
                padded_p, correlations,
                min((alpha - target) / (self.earlier_alpha - alpha), 16), self.earlier,
                self.predicted,
            )
            correlations = self.predicted
            reach = clip(target - 0.12 * (alpha - target), 0.8 * target, 0.99 * target)
        correlations = singles(self, correlations)
        self.wanted = self.indices(self.wanted, self.ws.size)
        level = 0.98 * level_at(self, reach)
        for slot in range(self.ws.size):
            j = self.ws.features[slot]
            self.wanted[slot] = (
                self.ws.coef[slot] != 0
                or self.ws.anchor[slot] != 0
                or fabs(correlations[j])
                > level * self.ws.penalty.limit(j, correlations[j])
                or self.ws.penalty.is_always_active(j)
            )
        keep_groups_whole(self)
        self.ws.keep_only(self.wanted)
        return admit_best(self, find(self, correlations, reach, 0))


cdef inline const double* screened(Screening s, Py_ssize_t row) noexcept nogil:
    return s.datafit.screened + row * s.ws.design.padded_p


cdef inline const double* singles(Screening s, const double* c) noexcept nogil:
    return s.ws.penalty.as_single(c, s.singles)


cdef void keep_groups_whole(Screening s) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(s.ws.size - 1, 0, -1):
        if s.ws.terms[slot].follows:
            s.wanted[slot - 1] |= s.wanted[slot]
    for slot in range(1, s.ws.size):
        if s.ws.terms[slot].follows:
            s.wanted[slot] = s.wanted[slot - 1]


cdef inline double level_at(Screening s, double alpha) noexcept nogil:
    return alpha * s.ws.penalty.l1_ratio / (s.ws.unit * s.ws.null_curvature)


cdef inline Py_ssize_t scan(
    Screening s, const double* correlations, double level, double margin
) noexcept nogil:
    return blocks.exceeding(
        s.ws.design.padded_p, correlations, margin, s.ws.penalty.up, s.ws.penalty.down,
        level, s.flagged,
    )


cdef Py_ssize_t find(
    Screening s, const double* correlations, double alpha, double margin
) except -1 nogil:
    """List the outsiders within `margin` of their limits, scored by their excess."""
    cdef double c, up, down, level = level_at(s, alpha)
    cdef Py_ssize_t i, j, count = 0, flagged = scan(s, correlations, level, margin)
    s.outsiders = <Ranked*>s.grow(s.outsiders, flagged * sizeof(Ranked))
    for i in range(flagged):
        j = s.flagged[i]
        if s.ws.slot_of[j] < 0:
            c, up, down = correlations[j], s.ws.penalty.up[j], s.ws.penalty.down[j]
            s.outsiders[count].item = j
            s.outsiders[count].score = max(
                c - level * up if up < INFINITY else -INFINITY,
                -c - level * down if down < INFINITY else -INFINITY,
            )
            count += 1
    return count


cdef int admit_best(Screening s, Py_ssize_t count) except -1 nogil:
    """Admit the best outsiders: few enough to follow the support's growth."""
    cdef Py_ssize_t i, size = s.ws.size, limit = s.ws.support_size()
    limit += <Py_ssize_t>(INTAKE * s.ws.penalty.group_spread ** 2)
    for i in range(keep_best(s.outsiders, count, limit)):
        s.ws.admit(s.outsiders[i].item)
    s.n_admitted = s.ws.size - size
    return 0
