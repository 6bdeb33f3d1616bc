# Steps on an old Hessian, corrected for the columns that few rows fill.
#
# When the rows of a rare level change their curvature, its whole line of the Hessian is
# multiplied by one number. The other coefficients' steps stay right, and its own is out
# by its violation over the old diagonal entry, less that over the new. Scaling the
# Hessian itself would lose the exact dependence of a factor's levels.

from proxfast._engine.penalties._terms cimport Interval, clip, is_smooth_at, piece

# A diagonal entry is followed only as far as this factor.
cdef double WIDEST_DRIFT = 3


cdef class Drift(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef double* diagonal
    cdef bint is_entrywise, is_measured

    def __init__(self, QuadraticModel model, Penalty penalty):
        self.ws, self.model, self.penalty = model.ws, model, penalty
        self.is_entrywise = penalty.is_entrywise

    cdef int correct(self, Curvature now, const double* violations) except -1 nogil:
        """Correct the step just solved for, from an anchor with these violations."""
        cdef Py_ssize_t slot, size = self.ws.size
        cdef double b, old, new, ridge
        cdef Interval ends
        if not (
            self.is_entrywise and self.model.n_gram == size
            and self.model.finds_diagonal()
        ):
            return 0
        if not self.is_measured:
            self.diagonal = self.doubles(self.diagonal, size)
            for slot in range(size):
                self.diagonal[slot] = self.model.gram_rows[slot][slot]
            self.model.find_diagonal(now, self.diagonal)
            self.is_measured = True
        for slot in range(size):
            b, old = self.ws.coef[slot], self.model.gram_rows[slot][slot]
            if not (is_smooth_at(self.penalty.terms + slot, b) and old > 0):
                continue
            new = clip(self.diagonal[slot], old / WIDEST_DRIFT, old * WIDEST_DRIFT)
            ends = piece(self.penalty.terms + slot, b, 0)
            ridge = self.penalty.terms[slot].ridge
            b += violations[slot] * (1 / (new + ridge) - 1 / (old + ridge))
            self.ws.coef[slot] = clip(b, ends.low, ends.high)
        return 0
