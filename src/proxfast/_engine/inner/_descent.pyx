"""An iterative inner solver, for supports too large to factor.

It runs conjugate gradients (Polak–Ribière), with the KKT violations as the negated
gradient, and keeps the direction when coefficients join or leave. A step that would
take some past zero or a bound leaves them there, and is halved until the objective
falls. It takes about as many passes as coordinate descent with Anderson extrapolation,
in block products alone.

The *image* of a move d is Z·d, or G·d where the Gram matrix is at hand or one pass
gives that.
"""

from libc.string cimport memcpy, memset

from proxfast._engine._counts cimport CONJUGATE_GRADIENTS, GROUP_NEWTON
from proxfast._engine._tuning cimport FUSED_CLASS_ROWS, TRUNCATION, WIDE_RIDGE_SHARE
from proxfast._engine.penalties._terms cimport Interval, clip, is_smooth_at, piece
from proxfast._native._simd cimport blocks, by_precision, norm_of


cdef class Preconditioner(Workspace):
    """Improves on a diagonal estimate of the Hessian. This one never does."""

    cdef void forget_curvature(self) noexcept nogil:
        """Respond to a new Hessian."""

    cdef void begin_solve(self) noexcept nogil:
        """Respond to a model whose slots may be new."""

    cdef bint pays(self) noexcept nogil:
        """Return whether to call `improve`."""
        return False

    cdef int improve(
        self, const double* violation, const double* smooth, const double* diagonal,
        const double* stiffness, double* step,
    ) except -1 nogil:
        """Overwrite some of a step, which is violation / (diagonal + stiffness).

        Those are the diagonal curvatures of the loss and of the penalty.
        """
        return 0

    cdef const double* make_up_for(
        self, const double* cut, const double* smooth, double gain
    ) noexcept nogil:
        """Return what to add to a step that was `cut`, or NULL if it does well."""
        return NULL


cdef class Descent(Workspace):
    """The methods from `mark_smooth` on are all that depends on the penalty."""

    def __init__(self, QuadraticModel model, Penalty penalty):
        self.ws, self.model, self.penalty = model.ws, model, penalty
        if self.ws.design.outputs > 1:
            self.preconditioner = Kronecker(model, penalty)
        elif penalty.is_entrywise:
            self.preconditioner = Means(model)
        else:
            self.preconditioner = Preconditioner()

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Minimise the working set's model, and return the steps taken.

        It is `finished` when the penalty finds no excess violation.
        """
        cdef Py_ssize_t slot, steps = 0, size = self.ws.size
        cdef double length, square = 0, enough = 0
        cdef bint follows_path
        self.prepare(True)
        find_correlations(self)
        while True:
            self.ws.team.poll()
            self.violation, self.last_violation = self.last_violation, self.violation
            self.penalty.violations(self.ws.coef, self.correlation, self.violation)
            length = norm_of(size, self.violation)
            if steps == 0 and not (self.model.is_exact() or self.by_gram):
                enough = TRUNCATION * length  # A new model costs no more than a step.
            # The test of the length is quick, and fails until near the end.
            self.finished = length <= enough or (
                length <= 2 * slack * norm_of(size, self.correlation) + size * noise
                and self.penalty.excess(self.violation, slack, noise) <= 1
            )
            if self.finished or steps == max_steps:
                return steps
            self.mark_smooth()
            follows_path = False
            if steps == 0:
                # The first step follows the last solve's move, as a path is smooth.
                for slot in range(size):
                    self.direction[slot] = self.model.last_move[slot]
                    self.direction[slot] *= self.smooth[slot]
                    self.model.last_move[slot] = 0
                follows_path = blocks.dot(size, self.violation, self.direction) > 0
            if not follows_path:
                square = aim(self, square)
            steps += 1
            self.ws.counts.route |= (
                GROUP_NEWTON if self.by_factor else CONJUGATE_GRADIENTS
            )
            if not (advance(self) or follows_path):
                self.finished = True  # as far as rounding allows
                return steps

    cdef int prepare(self, bint is_new) except -1 nogil:
        """Make room for the slots. Unless the model `is_new`, keep its old diagonal."""
        cdef Py_ssize_t size = self.ws.size
        cdef double* room = self.doubles(self.correlation, 9 * size)
        self.correlation, self.violation = room, room + size
        self.last_violation, self.smooth = room + 2 * size, room + 3 * size
        self.direction, self.move = room + 4 * size, room + 5 * size
        self.proposal, self.scratch = room + 6 * size, room + 7 * size
        self.diagonal = room + 8 * size
        if is_new:
            self.model.estimate_diagonal(self.diagonal)
            self.preconditioner.begin_solve()
        return 0

    cdef const double* preconditioned(self, const double* v) except NULL nogil:
        """Return v over an estimate of the Hessian, in scratch."""
        memcpy(self.violation, v, self.ws.size * sizeof(double))
        self.mark_smooth()
        self.precondition()
        return self.scratch

    cdef int mark_smooth(self) except -1 nogil:
        """Set `smooth` to 1 where the penalty has no kink, and to 0 elsewhere."""
        cdef Py_ssize_t i
        for i in range(self.ws.size):
            self.smooth[i] = is_smooth_at(self.penalty.terms + i, self.ws.coef[i])
        return 0

    cdef int precondition(self) except -1 nogil:
        """Write to `scratch` the violations over an estimate of their curvature.

        `move` and `proposal` are free to use.
        """
        cdef double ridge, share = 1, width = <double>self.ws.size / self.ws.design.n
        cdef double* diagonal = self.proposal
        cdef Py_ssize_t slot
        if self.penalty.weights.l1_ratio == 0 and width > 1:
            # Most directions are curved by the ridge alone.
            share = WIDE_RIDGE_SHARE / width ** 2
        for slot in range(self.ws.size):
            ridge = self.move[slot] = self.penalty.terms[slot].ridge
            diagonal[slot] = self.diagonal[slot] * (share if ridge > 0 else 1)
            self.scratch[slot] = self.violation[slot] / (diagonal[slot] + ridge)
        if self.preconditioner.pays():
            self.preconditioner.improve(
                self.violation, self.smooth, diagonal, self.move, self.scratch
            )
        return 0

    cdef double penalty_curvature(self) noexcept nogil:
        """Return the penalty's curvature along the direction, the ridge aside."""
        return 0

    cdef double propose(self, double length, double* retreat) noexcept nogil:
        """Write the `proposal` and `move` of a step, and to `scratch` what was cut.

        Return the fall in the objective but for its quadratic terms, and store the
        length to try next.
        """
        cdef double gain = cut_step(self, length, NULL)
        cdef const double* remedy = self.preconditioner.make_up_for(
            self.scratch, self.smooth, gain
        )
        retreat[0] = length / 2
        return gain if remedy == NULL else cut_step(self, length, remedy)


cdef double cut_step(Descent s, double length, const double* remedy) noexcept nogil:
    """Do `Descent.propose` for a step with any `remedy` added."""
    cdef Py_ssize_t slot
    cdef double move, b, target
    cdef Interval ends
    for slot in range(s.ws.size):
        b, move = s.ws.coef[slot], length * s.direction[slot]
        ends = piece(s.penalty.terms + slot, b, s.violation[slot])
        target = b + move if remedy == NULL else b + move + remedy[slot]
        s.proposal[slot] = clip(target, ends.low, ends.high)
        s.scratch[slot] = s.proposal[slot] - (b + move)
        s.move[slot] = move + s.scratch[slot]
    return blocks.dot(s.ws.size, s.violation, s.move)


cdef int find_correlations(Descent s) except -1 nogil:
    """Make room for images, and write the model's correlations at the coefficients."""
    cdef Py_ssize_t slot, size = s.ws.size
    s.by_gram = s.by_factor or s.ws.design.works_by_gram
    s.by_slot = s.by_gram or (seldom_cuts(s) and s.model.fuses())
    s.image_size = size if s.by_slot else s.ws.design.n
    s.image = s.doubles(s.image, 3 * s.image_size)
    s.trial_image, s.curved = s.image + s.image_size, s.image + 2 * s.image_size
    if s.by_gram:
        s.model.complete_gram()
    for slot in range(size):
        s.move[slot] = s.ws.coef[slot] - s.model.anchor[slot]
        s.correlation[slot] = s.model.anchor_correlation[slot]
    if blocks.dot(size, s.move, s.move) > 0:
        memset(s.image, 0, s.image_size * sizeof(double))
        add_image(s, s.move, s.image)
        lower_correlations(s, hessian_product(s, s.image))
    return 0


cdef bint seldom_cuts(Descent s) noexcept nogil:
    """Return whether to find G·d at once, though a cut step then repeats that."""
    if s.penalty.weights.l1_ratio == 0 and s.penalty.weights.lower == NULL:
        return True
    return s.ws.design.outputs > 1 and s.ws.design.height > FUSED_CLASS_ROWS


cdef int add_image(Descent s, const double* move, double* image) except -1 nogil:
    if not s.by_slot:
        return s.ws.accumulate(1, move, &image)
    s.model.multiply(move, s.by_gram, s.curved)
    by_precision.gradient_step(s.ws.size, image, -1, s.curved, image)
    return 0


cdef double* hessian_product(Descent s, double* image) except NULL nogil:
    """Return the image times the loss's Hessian, which G already holds."""
    if s.by_slot or s.model.is_exact():
        return image
    memcpy(s.curved, image, s.image_size * sizeof(double))
    s.model.curvature.apply(s.curved)
    return s.curved


cdef int lower_correlations(Descent s, double* curved) except -1 nogil:
    cdef Py_ssize_t slot
    cdef double* change = curved
    if not s.by_slot:
        change = s.scratch
        s.ws.correlate(0, 1, &curved, change, 0)
    for slot in range(s.ws.size):
        s.correlation[slot] -= change[slot]
    return 0


cdef double quadratic(
    Descent s, const double* move, const double* image, const double* curved
) noexcept nogil:
    cdef double total = blocks.dot(s.image_size, move if s.by_slot else image, curved)
    cdef Py_ssize_t slot
    if s.penalty.has_ridge():
        for slot in range(s.ws.size):
            total += s.penalty.terms[slot].ridge * move[slot] * move[slot]
    return total


cdef double aim(Descent s, double last_square) except? -1 nogil:
    """Update the direction, and return the violations' preconditioned square.

    A `last_square` of zero forgets the old direction.
    """
    cdef Py_ssize_t slot, size = s.ws.size
    s.precondition()
    cdef double memory, square = blocks.dot(size, s.scratch, s.violation)
    if last_square > 0 and not s.by_factor:
        memory = square - blocks.dot(size, s.scratch, s.last_violation)
        memory = max(0, memory) / last_square
        for slot in range(size):
            s.direction[slot] = (
                s.scratch[slot] + memory * s.direction[slot] * s.smooth[slot]
            )
        if blocks.dot(size, s.violation, s.direction) > 0:
            return square
    memcpy(s.direction, s.scratch, size * sizeof(double))
    return square


cdef int advance(Descent s) except -1 nogil:
    """Step along the direction, and return whether the objective fell."""
    cdef Py_ssize_t slot, i, size = s.ws.size
    cdef double* last_move = s.model.last_move
    cdef double* curved
    cdef double length, gain, retreat
    cdef int attempt
    cdef bint is_cut
    memset(s.image, 0, s.image_size * sizeof(double))
    add_image(s, s.direction, s.image)
    curved = hessian_product(s, s.image)
    cdef double curvature = quadratic(s, s.direction, s.image, curved)
    cdef double square = blocks.dot(size, s.direction, s.direction)
    # Along a null direction only the ends of the pieces stop the step.
    length = blocks.dot(size, s.violation, s.direction) / max(
        curvature + s.penalty_curvature(), 1e-16 * s.model.typical_curvature() * square
    )
    for attempt in range(100):
        gain = s.propose(length, &retreat)
        is_cut = blocks.dot(size, s.scratch, s.scratch) > 0
        for i in range(s.image_size):
            s.trial_image[i] = length * s.image[i]
        if is_cut:
            add_image(s, s.scratch, s.trial_image)
        if is_cut or attempt or curved != s.curved:
            curved = hessian_product(s, s.trial_image)
        else:
            by_precision.scale(s.image_size, length, curved, curved)
        if 2 * gain > quadratic(s, s.move, s.trial_image, curved):
            memcpy(s.ws.coef, s.proposal, size * sizeof(double))
            for slot in range(size):
                last_move[slot] += s.move[slot]
            lower_correlations(s, curved)
            return True
        length = retreat
    return False


include "_kronecker.pxi"
include "_means.pxi"
