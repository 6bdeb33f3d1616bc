# The inner solver for the group lasso.
#
# `GroupDescent` is `Descent` with a group's penalty in place of a coefficient's. That
# is smooth away from zero, and its curvature joins the preconditioner. A step that
# would turn a group around leaves it at zero. With `by_factor`, the directions are
# Newton's, from a Cholesky factor, so that conditioning does not matter.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from proxfast._engine._factor cimport MAX_STAGED, Factor
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._rounding cimport CLEAR_PIVOT, DEPENDENT_PIVOT
from proxfast._engine._tuning cimport EXACTNESS_WORTH, FORCING
from proxfast._engine.inner._descent cimport Descent
from proxfast._engine.inner._solver cimport EntrywiseSolver, Outcome


cdef class GroupSolver(EntrywiseSolver):
    """Runs conjugate gradients until they have cost what Newton's method would."""

    cdef GroupLasso groups
    cdef GroupDescent group_descent

    def __init__(self, model, GroupLasso groups, double tol, GroupDescent descent):
        super().__init__(model, groups, tol)
        self.groups, self.group_descent = groups, descent

    cdef void forget_factor(self) noexcept nogil:
        EntrywiseSolver.forget_factor(self)
        self.group_descent.preconditioner.forget_curvature()

    cdef Py_ssize_t descend(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        if not self.groups.has_norm:
            return EntrywiseSolver.descend(self, slack, noise, max_steps)
        self.group_descent.by_factor = False
        return self.group_descent.solve(slack, noise, max_steps)

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        if not self.groups.has_norm:
            return EntrywiseSolver.solve(self, noise, looseness, max_steps, out)
        cdef double step = self.descent_cost(), newton = self.newton_cost()
        cdef Py_ssize_t allowed = max_steps
        noise *= self.noise_share
        if self.affords_newton():
            allowed = <Py_ssize_t>min(<double>allowed, EXACTNESS_WORTH * newton / step)
            if self.insist_on_exact or newton < self.descent_steps * step:
                allowed = 0
        out[0] = Outcome(0, False, self.slack, 0)
        if allowed:
            out.steps = self.descend(max(self.slack, looseness), noise, allowed)
            out.finished, out.cost = self.group_descent.finished, out.steps * step
            self.count_steps(out.steps, out.finished)
            if out.finished or out.steps == max_steps:
                return 0
        self.group_descent.by_factor = True
        out.steps += self.group_descent.solve(
            max(FORCING * self.slack, 0.1 * looseness), noise,
            min(max_steps - out.steps, 200 + 10 * self.ws.size),
        )
        out.finished, out.cost = self.group_descent.finished, out.cost + newton
        return 0


# With x = lam∘b and d = lam∘direction over a group: x·x, x·d and d·d.
cdef struct Line:
    double here, across, ahead


cdef class GroupDescent(Descent):
    cdef GroupLasso groups
    cdef Factor factor
    cdef Line* lines  # by a group's first slot, from `penalty_curvature` for `propose`
    cdef double* hessian
    cdef Py_ssize_t* members

    def __init__(self, QuadraticModel model, GroupLasso groups):
        super().__init__(model, groups)
        self.groups, self.factor = groups, Factor(model.least_diagonal)

    cdef int mark_smooth(self) except -1 nogil:
        cdef Py_ssize_t slot, stop, start = 0
        cdef bint smooth
        self.lines = <Line*>self.grow(self.lines, self.ws.size * sizeof(Line))
        while start < self.ws.size:
            stop = self.groups.ends[start]
            smooth = self.groups.lam[start] == 0
            for slot in range(start, stop):
                smooth |= self.ws.coef[slot] != 0
            for slot in range(start, stop):
                self.smooth[slot] = smooth
            start = stop
        return 0

    cdef int precondition(self) except -1 nogil:
        cdef Py_ssize_t stop, start = 0
        cdef double typical = self.model.typical_curvature()
        while start < self.ws.size:
            stop = self.groups.ends[start]
            precondition_group(
                stop - start, self.groups.lam + start, self.groups.ridge + start,
                self.ws.coef + start, self.violation + start, self.smooth + start,
                typical, self.scratch + start,
            )
            start = stop
        if self.by_factor:
            return self.newton_direction()
        return self.couple_groups() if self.preconditioner.pays() else 0

    cdef int couple_groups(self) except -1 nogil:
        """Improve the diagonal part of each group's step, and keep the radial part."""
        cdef Py_ssize_t slot, stop, start = 0
        cdef double norm, diagonal, typical = self.model.typical_curvature()
        cdef double* stiffness = self.move
        cdef double* radial = self.proposal
        cdef const double* lam = self.groups.lam
        while start < self.ws.size:
            stop = self.groups.ends[start]
            norm = group_norm(stop - start, lam + start, self.ws.coef + start)
            for slot in range(start, stop):
                stiffness[slot] = self.groups.ridge[slot]
                stiffness[slot] += lam[slot] * lam[slot] / norm if norm > 0 else 0
                diagonal = self.violation[slot] / (typical + stiffness[slot])
                radial[slot] = self.scratch[slot] - diagonal
                self.scratch[slot] = diagonal
            start = stop
        self.preconditioner.improve(
            self.violation, self.smooth, self.diagonal, stiffness, self.scratch
        )
        for slot in range(self.ws.size):
            self.scratch[slot] += radial[slot]
        return 0

    cdef int newton_direction(self) except -1 nogil:
        """Move the smooth slots, or only the others if those violate more."""
        cdef Py_ssize_t slot, i, index, staged, count = 0, size = self.ws.size
        cdef double inside = 0, outside = 0, pivot, least, left
        cdef bint has_group = False
        self.members = self.indices(self.members, size)
        for slot in range(size):
            if self.smooth[slot]:
                inside += self.violation[slot] * self.scratch[slot]
                self.members[count] = slot
                count += 1
            else:
                outside += self.violation[slot] * self.scratch[slot]
        cdef bint entering = outside > 100 * inside
        for slot in range(size):
            if entering == <bint>self.smooth[slot]:
                self.scratch[slot] = 0
        if entering or count == 0:
            return 0
        self.hessian = self.doubles(self.hessian, count * count)
        fill_hessian(self, count)
        self.factor.clear()
        self.factor.attach(self.hessian, count, count)
        for i from 0 <= i < count by MAX_STAGED:
            self.ws.team.poll()
            staged = min(count - i, MAX_STAGED)
            for index in range(staged):
                self.factor.staged_keys[index] = i + index
            self.factor.stage(staged)
            for index in range(staged):
                pivot = self.factor.squared_pivot(index, 0)
                slot, least = self.members[i + index], 1e-13 * self.factor.diagonal
                left = self.factor.unexplained(index, self.violation[slot])
                # Free columns that depend on others would only drift, unless they
                # can take over from a group that pays a penalty.
                has_group |= self.penalty.terms[slot].lam > 0
                if self.penalty.terms[slot].lam == 0 and (
                    pivot < least or is_rounding(self.factor, index, pivot)
                ) and not (has_group and fabs(left) > 1e-12):
                    self.scratch[slot] = 0
                    continue
                self.factor.append(index, max(fabs(pivot), least, 1e-300), left)
        cdef const double* solution = self.factor.solution()
        for i in range(self.factor.size):
            self.scratch[self.members[self.factor.keys[i]]] = solution[i]
        return 0

    cdef double penalty_curvature(self) noexcept nogil:
        cdef Py_ssize_t stop, start = 0
        cdef double sideways, total = 0
        cdef Line line
        while start < self.ws.size:
            stop = self.groups.ends[start]
            line = self.lines[start] = line_of(self, start, stop)
            if line.here > 0:
                sideways = line.ahead - line.across ** 2 / line.here
                total += max(0, sideways) / sqrt(line.here)
            start = stop
        return total

    cdef double propose(self, double length, double* retreat) noexcept nogil:
        cdef Py_ssize_t slot, stop, start = 0
        cdef double gain = 0, first_stop = INFINITY, b, move, there
        cdef bint stops
        cdef Line line
        while start < self.ws.size:
            stop = self.groups.ends[start]
            line = self.lines[start]
            stops = line.here > 0 and line.here + length * line.across <= 0
            if stops:
                first_stop = min(first_stop, line.here / -line.across)
                gain += sqrt(line.here)
            elif line.ahead > 0:
                # The change in the norm, without subtracting one norm from another.
                there = length * (2 * line.across + length * line.ahead)
                gain -= there / (sqrt(line.here) + sqrt(max(0, line.here + there)))
            for slot in range(start, stop):
                b, move = self.ws.coef[slot], length * self.direction[slot]
                self.move[slot] = -b if stops else move
                self.proposal[slot] = b + self.move[slot]
                self.scratch[slot] = self.move[slot] - move
                gain += self.move[slot] * (
                    self.correlation[slot] - self.groups.ridge[slot] * b
                )
            start = stop
        retreat[0] = shorter(length, first_stop)
        return gain


cdef inline bint is_rounding(
    Factor factor, Py_ssize_t index, double pivot
) noexcept nogil:
    """Return whether an exactly dependent column could have given a squared pivot."""
    return pivot < CLEAR_PIVOT * factor.diagonal and pivot < (
        DEPENDENT_PIVOT * DBL_EPSILON * factor.diagonal
        * factor.amplification(index) ** 2
    )


cdef inline double shorter(double length, double first_stop) noexcept nogil:
    """Return half a length, unless that would fall short of the first kink on it."""
    first_stop *= 1 + 1e-12
    if first_stop < 1e-15 * length:  # Halving would run out of tries on the way.
        return first_stop
    return max(first_stop, length / 2) if first_stop < length else length / 2


cdef inline Line line_of(
    GroupDescent s, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Line line = Line(0, 0, 0)
    cdef double x, d
    cdef Py_ssize_t slot
    for slot in range(start, stop):
        x = s.groups.lam[slot] * s.ws.coef[slot]
        d = s.groups.lam[slot] * s.direction[slot]
        line.here += x * x
        line.across += x * d
        line.ahead += d * d
    return line


cdef void precondition_group(
    Py_ssize_t size, const double* lam, const double* ridge, const double* b,
    const double* violation, const double* smooth, double typical, double* out,
) noexcept nogil:
    """Write the group's own Newton step, as if the loss's Hessian were `typical`·I."""
    cdef double norm = group_norm(size, lam, b), top = 0, bottom = 0
    cdef double stiff, bent, slope, diagonal = 0, reciprocal = 0, inverse = 1 / norm
    cdef Py_ssize_t j
    if lam[0] == 0:
        for j in range(size):
            out[j] = violation[j] / (typical + ridge[j])
    elif norm == 0:
        # From zero, the best direction for a given norm is violation / lam².
        for j in range(size):
            out[j] = violation[j] * (lam[0] / lam[j]) ** 2 if violation[j] else 0
            top += out[j] * violation[j]
            bottom += out[j] * out[j] * (typical + ridge[j])
        for j in range(size if top > 0 else 0):
            out[j] *= top / bottom
    else:
        # The Hessian is diag(stiff + bent) − slope·slopeᵀ/norm (Sherman and Morrison).
        for j in range(size):
            stiff, bent = typical + ridge[j], lam[j] * lam[j] * inverse
            # Most groups have one scale, and a division is slow.
            if stiff + bent != diagonal:
                diagonal = stiff + bent
                reciprocal = 1 / diagonal
            out[j] = reciprocal
            # A member on a bound is left out of the second term.
            top += smooth[j] * bent * b[j] * out[j] * violation[j]
            bottom += bent * b[j] * b[j] * (stiff * out[j] if smooth[j] else 1)
        slope = top / bottom
        for j in range(size):
            out[j] *= violation[j] + smooth[j] * lam[j] ** 2 * inverse * b[j] * slope


cdef void fill_hessian(GroupDescent s, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j, slot, other, first, stop, start = 0
    cdef const double* b = s.ws.coef
    cdef const double* lam = s.groups.lam
    cdef double* row
    cdef double norm, along
    for i in range(count):
        for j in range(i + 1):
            s.hessian[i * count + j] = s.model.gram_rows[s.members[i]][s.members[j]]
    i = 0
    while i < count:
        first, stop = i, s.groups.ends[start]
        norm = group_norm(stop - start, lam + start, b + start)
        while i < count and s.members[i] < stop:
            slot, row = s.members[i], s.hessian + i * count
            row[i] += s.groups.ridge[slot]
            for j in range(first, i + 1 if norm > 0 else first):
                other = s.members[j]
                along = (lam[slot] * b[slot] / norm) * (lam[other] * b[other] / norm)
                row[j] += lam[slot] * lam[other] / norm * ((i == j) - along)
            i += 1
        start = stop
