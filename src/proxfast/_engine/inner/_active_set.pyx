"""An exact inner solver: a primal active-set method on an updated Cholesky factor.

The *members* are the coefficients on a smooth piece of their penalty. A Newton step
minimises over them, stopping short if one reaches the end of its piece, which then
leaves. Otherwise those with the largest violations join. (For the lasso this is the
method of Osborne, Presnell and Turlach, 2000.) Conditioning does not affect its speed.

A column that depends on the members joins with a pivot the size of rounding. The Newton
step is then a huge move along the null direction, which stops where another member
leaves: the swap that a support as large as n needs, with no code of its own.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite
from libc.string cimport memset

from proxfast._engine._counts cimport ACTIVE_SET
from proxfast._engine._factor cimport MAX_STAGED
from proxfast._engine._ranking cimport keep_best, sort_few
from proxfast._engine.penalties._terms cimport (
    Term,
    is_smooth_at,
    is_unpenalised,
    piece,
    violation,
)
from proxfast._native._simd cimport blocks

cdef enum Role:
    OUTSIDE
    MEMBER
    REDUNDANT  # its violation is only the members' rounding

# Below this squared pivot a column joins alone, as rounding would spoil those after it.
cdef double WEAK_PIVOT = 1e-7


cdef class ActiveSet(Workspace):
    def __init__(self, QuadraticModel model, Penalty penalty):
        self.ws, self.model, self.penalty = model.ws, model, penalty
        self.factor = Factor(model.least_diagonal)
        self.intake = 4

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Minimise the working set's model, and return the steps taken.

        It is `finished` when no violation is above slack·lam + noise.
        """
        cdef Py_ssize_t position, steps = 0
        self.slack, self.noise, self.finished = slack, noise, False
        prepare(self)
        cdef bint at_minimum = self.factor.size == 0, up_to_date = True
        while True:
            if at_minimum:
                if not up_to_date:
                    update_correlations(self, False)
                if not take_in(self):
                    self.finished = True
                    break
            if steps == max_steps:
                break
            self.ws.team.poll()
            steps += 1
            self.ws.counts.route |= ACTIVE_SET
            at_minimum, up_to_date = newton_step(self), False
        for position in range(self.factor.size):
            self.members[position] = self.ws.features[self.factor.keys[position]]
        return steps


cdef int prepare(ActiveSet s) except -1 nogil:
    """Make the factor and its right-hand side match the current coefficients."""
    cdef Py_ssize_t position, slot, size = s.ws.size
    cdef Term* h
    s.model.complete_gram()
    s.factor.attach(s.model.gram, s.model.gram_stride, size)
    s.members = s.indices(s.members, size)
    s.role = <char*>s.grow(s.role, size)
    s.pieces = <Interval*>s.grow(s.pieces, size * sizeof(Interval))
    s.correlation = s.doubles(s.correlation, 3 * size)
    s.moved, s.products = s.correlation + size, s.correlation + 2 * size
    s.rows = s.pointers(s.rows, size)
    s.ranked = <Ranked*>s.grow(s.ranked, size * sizeof(Ranked))

    if s.penalty.has_ridge() and s.penalty.alpha != s.factor_alpha:
        s.factor.clear()
    s.factor_alpha = s.penalty.alpha
    memset(s.role, OUTSIDE, size)
    for position in range(s.factor.size - 1, -1, -1):
        slot = s.factor.keys[position] = s.ws.slot_of[s.members[position]]
        if slot >= 0 and is_smooth_at(s.penalty.terms + slot, s.ws.coef[slot]):
            s.role[slot] = MEMBER
        else:
            s.factor.remove(position)
    enlist_support(s)

    update_correlations(s, True)
    for position in range(s.factor.size):
        slot = s.factor.keys[position]
        h = s.penalty.terms + slot
        s.pieces[slot] = piece(h, s.ws.coef[slot], 0)
        s.factor.u[position] = violation(h, s.ws.coef[slot], s.correlation[slot])
    s.factor.solve_forward()
    return 0


cdef int enlist_support(ActiveSet s) except -1 nogil:
    """Make members of the other non-zeros. A dependent one waits until violated."""
    cdef Py_ssize_t index, count, key, slot = 0
    cdef double pivot
    while slot < s.ws.size:
        s.ws.team.poll()
        count = 0
        while slot < s.ws.size and count < MAX_STAGED:
            if s.role[slot] == OUTSIDE and s.ws.coef[slot] != 0:
                s.factor.staged_keys[count] = slot
                count += is_smooth_at(s.penalty.terms + slot, s.ws.coef[slot])
            slot += 1
        if count:
            s.factor.stage(count)
        for index in range(count):
            key = s.factor.staged_keys[index]
            pivot = s.factor.squared_pivot(index, s.penalty.terms[key].ridge)
            if pivot > WEAK_PIVOT * s.factor.diagonal or pivot > (
                4 * DBL_EPSILON * s.factor.diagonal * s.factor.amplification(index) ** 2
            ):
                s.factor.append(index, pivot, 0)
                s.role[key] = MEMBER
    return 0


cdef void update_correlations(ActiveSet s, bint of_members_too) noexcept nogil:
    cdef Py_ssize_t slot, size = s.ws.size, n_moved = 0, count = 0
    for slot in range(size):
        s.moved[slot] = s.model.anchor[slot] - s.ws.coef[slot]
        n_moved += s.moved[slot] != 0
    if of_members_too or n_moved < size - s.factor.size:
        for slot in range(size):
            s.correlation[slot] = s.model.anchor_correlation[slot]
        blocks.add_combination(size, size, s.model.gram_rows, s.moved, s.correlation)
        return
    for slot in range(size):
        s.rows[count], s.products[count] = s.model.gram_rows[slot], 0
        count += s.role[slot] == OUTSIDE
    blocks.add_dots(size, count, s.rows, 1, &s.moved, s.products, 0)
    count = 0
    for slot in range(size):
        if s.role[slot] == OUTSIDE:
            s.correlation[slot] = s.model.anchor_correlation[slot] + s.products[count]
            count += 1


cdef Py_ssize_t put_free_first(ActiveSet s, Py_ssize_t count) noexcept nogil:
    """Keep only the unpenalised candidates, if there are any, and return the count.

    Where those can fit y exactly, a penalty below the noise could never push out a
    feature that had joined before them.
    """
    cdef Py_ssize_t index, free = 0
    cdef Term* h
    for index in range(count):
        h = s.penalty.terms + s.ranked[index].item
        if is_unpenalised(h):
            s.ranked[free] = s.ranked[index]
            free += 1
    return free or count


cdef int take_in(ActiveSet s) except -1 nogil:
    """Let those with the largest violations join, and return whether there were any."""
    cdef Py_ssize_t slot, index, count = 0, joined = 0
    cdef double size, residual, pivot, remaining, amplification, noise = 0
    cdef bint weak
    cdef Term* h
    for slot in range(s.ws.size):
        noise += fabs(s.moved[slot])
    noise = s.noise + 4 * DBL_EPSILON * noise * s.model.typical_curvature()
    for slot in range(s.ws.size):
        if s.role[slot] == OUTSIDE:
            h = s.penalty.terms + slot
            size = fabs(violation(h, s.ws.coef[slot], s.correlation[slot]))
            s.ranked[count] = Ranked(size, slot)
            count += size > s.slack * h.lam + noise
    if count == 0:
        return False
    if s.penalty.weights.n_always_active:
        count = put_free_first(s, count)
    count = keep_best(s.ranked, count, s.intake)
    sort_few(s.ranked, count)
    for index in range(count):
        s.factor.staged_keys[index] = s.ranked[index].item
    s.factor.stage(count)

    for index in range(count):
        slot = s.factor.staged_keys[index]
        h = s.penalty.terms + slot
        residual = violation(h, s.ws.coef[slot], s.correlation[slot])
        pivot = s.factor.squared_pivot(index, h.ridge)
        weak = not pivot > WEAK_PIVOT * s.factor.diagonal
        remaining = s.factor.unexplained(index, residual)
        if joined and (weak or (remaining > 0) != (residual > 0)):
            continue
        if weak:
            amplification = s.factor.amplification(index)
            if fabs(residual) <= noise * s.factor.spread:
                s.role[slot] = REDUNDANT
                continue
            pivot = max(
                fabs(pivot), DBL_EPSILON * s.factor.diagonal * amplification, 1e-300
            )
        s.factor.append(index, pivot, remaining)
        s.role[slot], s.pieces[slot] = MEMBER, piece(h, s.ws.coef[slot], residual)
        joined += 1
        if weak:
            break
    # Among near copies few candidates can join, so try twice as many as just did.
    if count == s.intake:
        s.intake = min(max(2 * joined, 2), MAX_STAGED)
    return True


cdef inline double end_ahead(Interval interval, double move) noexcept nogil:
    # A table, since a branch on the sign would be mispredicted half the time.
    cdef double[2] ends
    ends[0], ends[1] = interval.low, interval.high
    return ends[move > 0]


cdef bint newton_step(ActiveSet s) noexcept nogil:
    """Move the members towards their minimum, and return whether they reached it."""
    cdef const double* direction = s.factor.solution()
    cdef const Py_ssize_t* slots = s.factor.keys
    cdef double* coef = s.ws.coef
    cdef double* u = s.factor.u
    cdef Py_ssize_t position, slot, blocker = -1, leaving = 0, size = s.factor.size
    cdef double end, move, length = 1, total = 0
    for position in range(size):
        slot, move = slots[position], direction[position]
        end = end_ahead(s.pieces[slot], move)
        total += move
        if length * fabs(move) > fabs(end - coef[slot]):
            length, blocker = fabs((end - coef[slot]) / move), position
    if not isfinite(total):
        s.factor.clear()
        memset(s.role, REDUNDANT, s.ws.size)
        return True
    for position in range(size):
        slot, move = slots[position], direction[position]
        end = end_ahead(s.pieces[slot], move)
        coef[slot] += length * move
        u[position] *= 1 - length
        if position == blocker or (move != 0 and (coef[slot] - end) * move >= 0):
            coef[slot], s.role[slot] = end, OUTSIDE
            s.ranked[leaving].item = position
            leaving += 1
    for position in range(leaving - 1, -1, -1):
        s.factor.remove(s.ranked[position].item)
    if length == 0:
        s.intake = max(s.intake - leaving, 1)
    return blocker < 0
