# A preconditioner for columns that are not centred, such as counts of words.
#
# Their means m give the Hessian one eigenvalue far above the rest. Conjugate gradients
# would be rid of it in a step, but each step that is cut brings it back. So the Hessian
# is estimated as D + m·mᵀ, for a diagonal D, and a cut is made in that metric too.

from libc.math cimport fabs, sqrt

from proxfast._engine._counts cimport MEANS
from proxfast._engine._tuning cimport HARMFUL_CUT, OUTLYING_EIGENVALUE


cdef class Means(Preconditioner):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef bint stands_out, is_measured
    # Per slot.
    cdef double* means
    cdef double* solved  # D⁻¹·m on the slots that move
    cdef double* remedy

    def __init__(self, QuadraticModel model):
        self.ws, self.model = model.ws, model

    cdef void begin_solve(self) noexcept nogil:
        cdef Py_ssize_t slot, j, size = self.ws.size
        cdef double eigenvalue = 0
        self.stands_out = self.is_measured = False
        if self.ws.design.centred or self.ws.design.works_by_gram:
            return
        for slot in range(size):
            j = self.ws.features[slot]
            if self.ws.design.norm[j] > 0:
                eigenvalue += 1 - (
                    self.ws.design.deviation[j] / self.ws.design.norm[j]
                ) ** 2
        self.stands_out = eigenvalue > OUTLYING_EIGENVALUE * max(
            1, <double>size / self.ws.design.n
        )

    cdef bint pays(self) noexcept nogil:
        return self.stands_out

    cdef int measure(self) except -1 nogil:
        """Find m = ZᵀH·1 / √(1ᵀH·1), the means under the model's curvature."""
        cdef Py_ssize_t n = self.ws.design.n, size = self.ws.size
        self.means = self.doubles(self.means, 3 * size + n)
        self.solved, self.remedy = self.means + size, self.means + 2 * size
        cdef double* curved = self.means + 3 * size
        memcpy(curved, self.ws.design.roots, n * sizeof(double))
        if not self.model.is_exact():
            self.model.curvature.apply(curved)
        cdef double total = blocks.dot(n, self.ws.design.roots, curved)
        self.ws.correlate(0, 1, &curved, self.means, 0)
        by_precision.scale(
            size, 1 / sqrt(total) if total > 0 else 0, self.means, self.means
        )
        self.is_measured = True
        self.ws.counts.route |= MEANS
        return 0

    cdef int improve(
        self, const double* violation, const double* smooth, const double* diagonal,
        const double* stiffness, double* step,
    ) except -1 nogil:
        """Apply the formula of Sherman and Morrison."""
        cdef Py_ssize_t slot, size = self.ws.size
        cdef bint moves
        if not self.is_measured:
            self.measure()
        for slot in range(size):
            moves = (smooth[slot] != 0) | (violation[slot] != 0)
            self.solved[slot] = (
                moves * self.means[slot] / (diagonal[slot] + stiffness[slot])
            )
        cdef double share = blocks.dot(size, self.solved, violation) / (
            1 + blocks.dot(size, self.solved, self.means)
        )
        by_precision.gradient_step(size, step, share, self.solved, step)
        return 0

    cdef const double* make_up_for(
        self, const double* cut, const double* smooth, double gain
    ) noexcept nogil:
        cdef Py_ssize_t slot, size = self.ws.size
        if not self.is_measured:
            return NULL
        cdef double error = blocks.dot(size, self.means, cut)
        if not error * error > HARMFUL_CUT * fabs(gain):
            return NULL
        for slot in range(size):
            self.remedy[slot] = self.solved[slot] * smooth[slot] * (cut[slot] == 0)
        error /= 1 + blocks.dot(size, self.remedy, self.means)
        by_precision.scale(size, -error, self.remedy, self.remedy)
        return self.remedy
