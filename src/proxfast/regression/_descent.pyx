"""An iterative inner solver, for supports too large to factor.

It runs conjugate gradients (Polak–Ribière) on the pull, and keeps the direction when
coefficients join or leave. A step that would take some past the ends of their pieces
leaves them there, and is halved until the objective falls. It takes about as many
passes as coordinate descent with Anderson extrapolation, but needs only block products.

The *image* of a move d is Z·d, or G·d where the design has its Gram matrix.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._simd cimport blocks
from proxfast.regression._penalty cimport Term, clip, is_smooth_at, piece, pull


cdef class Descent(Workspace):
    def __init__(self, WorkingSet ws):
        self.ws = ws

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Minimise the working set's model, and return the steps taken.

        It is `finished` when no pull exceeds slack·(the penalty's slope) + noise.
        """
        cdef Py_ssize_t slot, steps = 0, size = self.ws.size
        cdef double energy = 0
        prepare(self)
        # The first step follows the last solve's whole move, as a path is smooth.
        for slot in range(size):
            self.direction[slot] = self.ws.trend[slot] * is_smooth_at(
                self.ws.terms + slot, self.ws.coef[slot]
            )
            self.ws.trend[slot] = 0
        while True:
            self.ws.team.poll()
            energy = aim(self, energy, steps == 0)
            self.finished = is_settled(self, slack, noise)
            if self.finished or steps == max_steps:
                return steps
            steps += 1
            if not advance(self) and steps > 1:
                self.finished = True  # as far as rounding allows
                return steps


cdef int prepare(Descent s) except -1 nogil:
    cdef Py_ssize_t slot, size = s.ws.size
    s.by_gram = s.ws.design.gram != NULL
    s.image_size = size if s.by_gram else s.ws.design.n
    s.image = s.doubles(s.image, 2 * s.image_size)
    s.trial_image = s.image + s.image_size
    s.correlation = s.doubles(s.correlation, 5 * size)
    s.force, s.direction = s.correlation + size, s.correlation + 2 * size
    s.move, s.scratch = s.correlation + 3 * size, s.correlation + 4 * size
    if s.by_gram:
        s.ws.complete_gram()
        s.rows = s.pointers(s.rows, size)
        for slot in range(size):
            s.rows[slot] = s.ws.gram + slot * s.ws.gram_stride
    else:
        s.ws.load_columns()
    for slot in range(size):
        s.move[slot] = s.ws.coef[slot] - s.ws.anchor[slot]
        s.correlation[slot], s.force[slot] = s.ws.anchor_correlation[slot], 0
    if blocks.dot(size, s.move, s.move) > 0:
        memset(s.image, 0, s.image_size * sizeof(double))
        add_image(s, s.move, s.image)
        lower_correlations(s, s.image)
    return 0


cdef int add_image(Descent s, const double* move, double* image) except -1 nogil:
    if s.by_gram:
        blocks.add_combination(s.ws.size, s.ws.size, s.rows, move, image)
        return 0
    return s.ws.design.accumulate(s.ws.team, s.ws.columns(), 1, move, 0, &image)


cdef int lower_correlations(Descent s, double* image) except -1 nogil:
    cdef Py_ssize_t slot
    cdef double* change = image
    if not s.by_gram:
        change = s.scratch
        s.ws.design.correlate(s.ws.team, s.ws.columns(), 1, &image, change, 0)
    for slot in range(s.ws.size):
        s.correlation[slot] -= change[slot]
    return 0


cdef double curvature(Descent s, const double* move, double* image) noexcept nogil:
    cdef double total = blocks.dot(s.image_size, move if s.by_gram else image, image)
    cdef Py_ssize_t slot
    if s.ws.penalty.l1_ratio < 1:
        for slot in range(s.ws.size):
            total += s.ws.terms[slot].ridge * move[slot] * move[slot]
    return total


cdef double aim(Descent s, double last_energy, bint keep_direction) noexcept nogil:
    """Update the pulls and the direction. Return the pulls' preconditioned square.

    A `last_energy` of zero forgets the old direction.
    """
    cdef Py_ssize_t slot, size = s.ws.size
    cdef double force, energy = 0, overlap = 0, memory = 0
    cdef Term* h
    for slot in range(size):
        h = s.ws.terms + slot
        force = pull(h, s.ws.coef[slot], s.correlation[slot])
        s.scratch[slot] = force / (1 + h.ridge)
        energy += s.scratch[slot] * force
        overlap += s.scratch[slot] * s.force[slot]
        s.force[slot] = force
    if keep_direction and blocks.dot(size, s.force, s.direction) > 0:
        return 0
    if last_energy > 0:
        memory = max(0, (energy - overlap) / last_energy)
    for slot in range(size):
        s.direction[slot] = s.scratch[slot] + memory * s.direction[slot] * is_smooth_at(
            s.ws.terms + slot, s.ws.coef[slot]
        )
    if not blocks.dot(size, s.force, s.direction) > 0:
        memcpy(s.direction, s.scratch, size * sizeof(double))
    return energy


cdef bint is_settled(Descent s, double slack, double noise) noexcept nogil:
    cdef Py_ssize_t slot, size = s.ws.size
    cdef double ridge_slope = 0, least_lam = INFINITY
    cdef Term* h
    for slot in range(size):
        h = s.ws.terms + slot
        ridge_slope += (h.ridge * s.ws.coef[slot]) ** 2
        if h.lam > 0:
            least_lam = min(least_lam, h.lam)
    ridge_slope = sqrt(ridge_slope / max(size, 1))
    # What a free feature still pulls, the certificate charges to all the others.
    least_lam = 0.01 * least_lam if least_lam < INFINITY else 0
    for slot in range(size):
        h = s.ws.terms + slot
        if fabs(s.force[slot]) > slack * (max(h.lam, least_lam) + ridge_slope) + noise:
            return False
    return True


cdef int advance(Descent s) except -1 nogil:
    """Step along the direction, and return whether the objective fell."""
    cdef Py_ssize_t slot, i, clipped, size = s.ws.size
    cdef double* coef = s.ws.coef
    cdef double* trend = s.ws.trend
    cdef double length, target
    cdef Interval ends
    memset(s.image, 0, s.image_size * sizeof(double))
    add_image(s, s.direction, s.image)
    # Along a null direction only the ends of the pieces stop the step.
    length = blocks.dot(size, s.force, s.direction) / max(
        curvature(s, s.direction, s.image),
        1e-16 * blocks.dot(size, s.direction, s.direction),
    )
    for _ in range(100):
        clipped = 0
        for slot in range(size):
            ends = piece(s.ws.terms + slot, coef[slot], s.force[slot])
            target = coef[slot] + length * s.direction[slot]
            s.move[slot] = length * s.direction[slot]
            s.scratch[slot] = clip(target, ends.low, ends.high) - target
            clipped += s.scratch[slot] != 0
            s.move[slot] += s.scratch[slot]
        for i in range(s.image_size):
            s.trial_image[i] = length * s.image[i]
        if clipped:
            add_image(s, s.scratch, s.trial_image)
        if 2 * blocks.dot(size, s.force, s.move) > curvature(s, s.move, s.trial_image):
            for slot in range(size):
                ends = piece(s.ws.terms + slot, coef[slot], s.force[slot])
                target = coef[slot] + length * s.direction[slot]
                coef[slot] = clip(target, ends.low, ends.high)
                trend[slot] += s.move[slot]
            lower_correlations(s, s.trial_image)
            return True
        length /= 2
    return False
