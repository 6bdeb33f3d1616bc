"""Choose, by counted work, between the exact inner solver and the iterative one."""

from libc.string cimport memset

cdef Py_ssize_t ROUGH_STEPS = 8
# Up to this many slots, factoring is always cheap.
cdef Py_ssize_t SMALL = 256


cdef class InnerSolver:
    """After a solve, no violation is above `slack` times the feature's L1 slope.

    An iterative solve may stop at `looseness` instead, if that is larger.
    """

    def __init__(self, WorkingSet ws, double tol):
        self.ws, self.tol = ws, tol
        self.active_set, self.descent = ActiveSet(ws), Descent(ws)
        if ws.penalty.next_in_group != NULL:
            self.group_descent = GroupDescent(ws)

    cdef void reset(self) noexcept nogil:
        self.forget_factor()
        self.noise_share = 1
        self.descent_slack = 0.5 * min(self.tol, 1e-3)
        self.descent_steps, self.overspent, self.insist_on_exact = 30, 0, False

    cdef void forget_factor(self) noexcept nogil:
        self.active_set.factor.clear()

    cdef void scale_factor(self, double gain) noexcept nogil:
        """Follow a Gram matrix that has been multiplied by `gain`."""
        if self.ws.penalty.l1_ratio < 1:
            self.forget_factor()
        self.active_set.factor.scale(gain)

    cdef double cost_of_hessian(self) noexcept nogil:
        """Return what a new curvature would cost the solver that ran last."""
        cdef double k = self.active_set.factor.size
        if self.ws.n_gram == 0:
            return 0
        return 0.3 * k ** 3 + 0.8 * self.ws.size * (
            self.ws.design.cost(self.ws.columns(), True) + 30 * self.ws.design.n
        )

    cdef void tighten(self) noexcept nogil:
        """Respond to a solution that the certificate refused."""
        self.forget_factor()
        self.insist_on_exact = self.descent_slack < 1e-2 * self.tol
        self.descent_slack /= 8
        # The noise is a worst case, and a faint penalty may hide beneath it.
        self.noise_share = max(self.noise_share / 3, 0.003)

    cdef bint gains_by_rough_solve(
        self, Py_ssize_t n_admitted, bint under_way
    ) noexcept nogil:
        """Return whether so many newcomers call for `solve_roughly` first."""
        return (
            not self.ws.design.works_by_gram()
            and self.ws.curvature is None
            and n_admitted > (50 if under_way else 100)
            and 12 * n_admitted > self.ws.size
        )

    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil:
        """Take a few steps of descent, and return how many."""
        memset(self.ws.trend, 0, self.ws.size * sizeof(double))
        if self.ws.grouped:
            self.group_descent.by_factor = False
            return self.group_descent.solve(1e-2, 0, min(ROUGH_STEPS, max_steps))
        return self.descent.solve(1e-2, 0, min(ROUGH_STEPS, max_steps))

    cdef Py_ssize_t solve(self, double noise, Py_ssize_t max_steps) except -1 nogil:
        """Minimise the working set's model, and return the steps taken."""
        cdef double step, slack = max(self.descent_slack, self.looseness)
        noise *= self.noise_share
        if self.ws.grouped:
            return solve_groups(self, slack, noise, max_steps)
        cdef Py_ssize_t steps = 0, allowed = steps_for_descent(self, max_steps)
        self.work = 0
        if allowed:
            step = cost_of_descent(self)
            steps = self.descent.solve(slack, noise, allowed)
            self.slack, self.finished = self.descent_slack, self.descent.finished
            self.work = steps * step
            count_steps(self, steps)
            if self.finished or steps == max_steps:
                return steps
        self.slack = 1e-3 * min(self.tol, 1e-6)
        # The cap ends cycling on rounding, and lets the engine refine from the data.
        cdef Py_ssize_t exact_steps = self.active_set.solve(
            self.slack, noise, min(max_steps - steps, 200 + 20 * self.ws.size)
        )
        step = 4.0 * self.ws.size * (self.active_set.factor.size + 50)
        self.work += (exact_steps + 1) * step
        self.finished = self.active_set.finished
        return steps + exact_steps


cdef Py_ssize_t solve_groups(
    InnerSolver s, double slack, double noise, Py_ssize_t max_steps
) except -1 nogil:
    """Use conjugate gradients until they have cost what Newton's method would."""
    cdef double size = s.ws.size, k = s.ws.support_size(), step = cost_of_descent(s)
    cdef double newton = 8 * (0.3 * (k + 10) ** 3 + 10 * size * size)
    cdef Py_ssize_t steps = 0, allowed = max_steps
    if not s.ws.design.works_by_gram():
        newton += 0.5 * (size - s.ws.n_gram) * s.ws.design.cost(s.ws.columns(), True)
    if 30 * size * size < s.ws.budget:
        allowed = <Py_ssize_t>min(<double>max_steps, 2 * newton / step)
        if s.insist_on_exact or newton < s.descent_steps * step:
            allowed = 0
    s.slack, s.work = s.descent_slack, 0
    if allowed:
        s.group_descent.by_factor = False
        steps = s.group_descent.solve(slack, noise, allowed)
        s.finished, s.work = s.group_descent.finished, steps * step
        count_steps(s, steps)
        if s.finished or steps == max_steps:
            return steps
    s.group_descent.by_factor = True
    steps += s.group_descent.solve(
        max(0.01 * s.descent_slack, 0.1 * s.looseness), noise,
        min(max_steps - steps, 200 + 10 * s.ws.size),
    )
    s.finished, s.work = s.group_descent.finished, s.work + newton
    return steps


cdef void count_steps(InnerSolver s, Py_ssize_t steps) noexcept nogil:
    """Update the number of steps that descent is expected to need."""
    if not s.finished:
        s.descent_steps = max(3 * steps, s.descent_steps)
    elif steps > 2:
        s.descent_steps = 0.5 * (steps + s.descent_steps)


cdef double cost_of_descent(InnerSolver s) noexcept nogil:
    """Return the cost of a step. Costs are in multiply-adds at the speed of gemm."""
    if s.ws.design.works_by_gram():
        return (200.0 + 4 * s.ws.support_size()) * s.ws.size + 1
    return 200.0 * s.ws.size + 2 * s.ws.design.cost(s.ws.columns(), False) + 1


cdef Py_ssize_t steps_for_descent(InnerSolver s, Py_ssize_t max_steps) noexcept nogil:
    """Return how long descent may run before factoring takes over."""
    if s.ws.size <= SMALL:
        return 0
    cdef double size = s.ws.size, k = s.ws.support_size()
    cdef double gram_row = size, step = cost_of_descent(s)
    if not s.ws.design.works_by_gram():
        gram_row = s.ws.design.cost(s.ws.columns(), True)
    cdef double changes = 2 + (size - k) / 8, reach = k + changes / 2
    cdef double factoring = 0.3 * reach ** 3
    # A large factor falls out of the cache.
    cdef double per_change = (2 + reach / 250) * reach * reach + 1.5 * gram_row
    cdef double per_alpha = changes * per_change
    cdef double catching_up = 0.5 * (size - s.ws.n_gram) * gram_row
    if s.ws.curvature is not None:
        per_alpha += 0.3 * (factoring + 0.5 * size * gram_row)
    if s.ws.penalty.l1_ratio < 1:
        per_alpha += factoring
    elif 2 * s.active_set.factor.size < k:
        catching_up += factoring

    # The Gram matrix has room to grow, and there may be two factors.
    cdef double memory = 26 * size * size
    if memory > 4 * s.ws.budget:
        return max_steps
    if memory > s.ws.budget:
        # Beyond the budget only for the sake of an answer.
        return min(max_steps, 5000)
    if s.insist_on_exact:
        return 0
    # An exact answer is worth twice the time. Catching up is paid for once descent
    # has lost as much.
    cdef double loss = 2 * s.descent_steps * step - per_alpha
    if loss > 0:
        s.overspent += loss
        if s.overspent > catching_up:
            return 0
    else:
        s.overspent = 0
    return <Py_ssize_t>min(<double>max_steps, 10 + 2 * (per_alpha + catching_up) / step)
