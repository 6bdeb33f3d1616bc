# BFGS updates of an old Hessian, from the last few steps.
#
# A Hessian drifts mostly along a few directions, those of the rows with most leverage,
# and the steps find them. The updates are made afresh on the true G for each solve, so
# that a slot which joins later gets a row that agrees with the others.

from libc.math cimport NAN, isnan

from proxfast._engine._tuning cimport CHOLESKY_COST, SECANT_SHARE
from proxfast._engine._working_set cimport SlotData, survivors

cdef enum:
    SECANTS = 8  # that are remembered

# A secant is believed if its curvature is within this factor of the Hessian's.
cdef double WIDEST_SECANT = 10


cdef class Secants(SlotData):
    cdef QuadraticModel model
    # The latest first. A slot that joined since has not moved, and its rise is NaN.
    cdef double* moves[SECANTS]
    cdef double* rises[SECANTS]
    cdef Py_ssize_t count, size
    cdef double* saved

    def __init__(self, QuadraticModel model):
        self.model = model
        super().__init__(model.ws)

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        return 0

    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        """Keep the secants that have moved no slot which leaves."""
        cdef Py_ssize_t age, slot, moved
        size = survivors(kept, size, self.size)
        for age in range(self.count):
            moved = 0
            for slot in range(self.size):
                moved += self.moves[age][slot] != 0
            for slot in range(size):
                self.moves[age][slot] = self.moves[age][kept[slot]]
                self.rises[age][slot] = self.rises[age][kept[slot]]
                moved -= self.moves[age][slot] != 0
            if moved:
                self.count = age
                break
        self.size = size

    cdef bint pay(self) noexcept nogil:
        """Return whether updating and factoring G costs little beside a pass."""
        cdef double size = self.ws.size
        cdef double cost = (CHOLESKY_COST * size + 12 * SECANTS) * size * size
        return self.model.n_gram and cost < SECANT_SHARE * self.ws.product_cost(False)

    cdef int take_new_slots(self) except -1 nogil:
        cdef Py_ssize_t age, slot, size = self.ws.size
        for age in range(SECANTS):
            self.moves[age] = self.doubles(self.moves[age], size)
            self.rises[age] = self.doubles(self.rises[age], size)
            for slot in range(self.size, size):
                self.moves[age][slot], self.rises[age][slot] = 0, NAN
        self.size = size
        return 0

    cdef int observe(self, const double* move, const double* after) except -1 nogil:
        """Take a step from the anchor, and the correlations after it."""
        cdef Py_ssize_t age, slot
        if not self.pay():
            self.count = 0
            return 0
        self.take_new_slots()
        cdef double* own = self.moves[SECANTS - 1]
        cdef double* rise = self.rises[SECANTS - 1]
        for age in range(SECANTS - 1, 0, -1):
            self.moves[age], self.rises[age] = self.moves[age - 1], self.rises[age - 1]
        self.moves[0], self.rises[0] = own, rise
        for slot in range(self.size):
            own[slot] = move[slot]
            rise[slot] = self.model.anchor_correlation[slot] - after[slot]
        self.count = min(self.count + 1, SECANTS)
        return 0

    cdef int update(self, double noise) except -1 nogil:
        """Update G, and return whether it was. It must then be restored."""
        cdef Py_ssize_t age, slot, size = self.ws.size
        if not (self.count and self.pay()):
            return False
        self.take_new_slots()
        self.model.complete_gram()
        self.saved = self.doubles(self.saved, size * (size + 2))
        for slot in range(size):
            memcpy(self.saved + slot * size, self.model.gram_rows[slot], 8 * size)
        for age in range(self.count - 1, -1, -1):
            self.update_by(self.moves[age], self.rises[age], noise)
        return True

    cdef int update_by(
        self, const double* move, const double* known, double noise
    ) except -1 nogil:
        """G += rise·riseᵀ/(move·rise) − G·move·moveᵀ·G/(move·G·move)."""
        cdef Py_ssize_t slot, size = self.size
        cdef double* expected = self.saved + size * size
        cdef double* rise = expected + size
        cdef double* both[2]
        cdef double[2] weights
        self.model.multiply(move, True, expected)
        for slot in range(size):
            rise[slot] = expected[slot] if isnan(known[slot]) else known[slot]
        cdef double old = blocks.dot(size, move, expected)
        cdef double new = blocks.dot(size, move, rise)
        if not (
            old / WIDEST_SECANT < new < old * WIDEST_SECANT
            and new > 1e4 * noise * norm_of(size, move)
        ):
            return 0
        both[0], both[1] = rise, expected
        for slot in range(size):
            weights[0], weights[1] = rise[slot] / new, -expected[slot] / old
            blocks.add_combination(size, 2, both, weights, self.model.gram_rows[slot])
        return 0

    cdef void restore(self) noexcept nogil:
        cdef Py_ssize_t slot, size = self.size
        for slot in range(size):
            memcpy(self.model.gram_rows[slot], self.saved + slot * size, 8 * size)
