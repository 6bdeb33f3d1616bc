"""The interface of an inner solver, and the one for penalties that act entrywise."""

from libc.string cimport memset

from proxfast._engine._tuning cimport (
    CACHED_FACTOR,
    CHOLESKY_COST,
    COSTLY_HESSIAN,
    COSTLY_RIDGE_HESSIAN,
    DESCENT_COST,
    EXACTNESS_WORTH,
    EXPECTED_DESCENT_STEPS,
    EXPECTED_RIDGE_STEPS,
    FEW_SLOTS,
    GRAM_ROW_COST,
    GROUP_NEWTON_COST,
    GROUP_NEWTON_STEPS,
    HESSIAN_PRODUCT_COST,
    HESSIAN_ROW_COST,
    JOINING_SHARE,
    LONE_DESCENT_STEPS,
    LONGEST_DESCENT,
    PRODUCT_COST,
    RENEWALS,
    RIDGE_RENEWALS,
    ROUGH_SLACK,
    SECANT_ROW_COST,
    SMALL_WORKING_SET,
)


cdef class InnerSolver(Workspace):
    """Minimises the quadratic model plus the penalty, by moving the coefficients.

    Only `solve` and `solve_roughly` must be defined. The rest serve a solver that keeps
    something between solves.
    """

    def __init__(self, QuadraticModel model not None, Penalty penalty not None, tol):
        self.ws, self.model, self.penalty, self.tol = model.ws, model, penalty, tol

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        """Solve as well as `tol` needs, or if it is iterative, to `looseness`.

        Violations below `noise` are rounding.
        """
        with gil:
            raise NotImplementedError

    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil:
        """Take some cheap steps, and return how many."""
        with gil:
            raise NotImplementedError

    cdef void reset(self) noexcept nogil:
        """Begin a problem."""

    cdef void tighten(self) noexcept nogil:
        """Respond to a solution that the certificate refused."""

    cdef void expect_lone_alpha(self) noexcept nogil:
        """Respond to the news that no other alpha will reuse a factor."""

    cdef int observe(self, const double* move, const double* after) except -1 nogil:
        """Respond to a Newton step from the anchor, and the correlations after it."""
        return 0

    cdef bint learns_curvature(self) noexcept nogil:
        """Return whether the next solve would make little use of a new Hessian."""
        return False

    cdef void forget_factor(self) noexcept nogil:
        """Respond to a new Gram matrix."""

    cdef void scale_factor(self, double gain) noexcept nogil:
        """Respond to a Gram matrix that has been multiplied by `gain`."""

    cdef double hessian_cost(self) noexcept nogil:
        """Return what a new curvature would add to the next solve."""
        if self.model.n_gram == 0:
            return 0
        return HESSIAN_ROW_COST * self.ws.design.gram_products(self.ws.columns()) * (
            self.ws.product_cost(True) + HESSIAN_PRODUCT_COST * self.ws.design.n
        )


cdef class EntrywiseSolver(InnerSolver):
    """Chooses, by counted work, between `ActiveSet` and `Descent`."""

    def __init__(self, model, penalty, tol):
        super().__init__(model, penalty, tol)
        self.active_set = ActiveSet(model, penalty)
        self.descent = Descent(model, penalty)

    cdef void reset(self) noexcept nogil:
        self.forget_factor()
        self.slack, self.noise_share = 0.5 * min(self.tol, 1e-3), 1
        cdef double share = self.penalty.weights.l1_ratio ** 2
        self.descent_steps = (
            share * EXPECTED_DESCENT_STEPS + (1 - share) * EXPECTED_RIDGE_STEPS
        )
        self.overspent, self.insist_on_exact = 0, False

    cdef void tighten(self) noexcept nogil:
        self.forget_factor()
        self.insist_on_exact = self.slack < 1e-2 * self.tol
        self.slack /= 8
        # `noise` is a worst case, and a faint penalty's violations may be smaller.
        self.noise_share = max(self.noise_share / 3, 0.003)

    cdef void expect_lone_alpha(self) noexcept nogil:
        if favours_descent(self):
            self.descent_steps = LONE_DESCENT_STEPS

    cdef void forget_factor(self) noexcept nogil:
        self.active_set.factor.clear()
        self.descent.preconditioner.forget_curvature()

    cdef void scale_factor(self, double gain) noexcept nogil:
        if self.penalty.has_ridge():
            self.forget_factor()
        self.active_set.factor.scale(gain)

    cdef double hessian_cost(self) noexcept nogil:
        cdef double size = self.active_set.factor.size
        return InnerSolver.hessian_cost(self) + CHOLESKY_COST * size ** 3

    cdef Py_ssize_t solve_roughly(self, Py_ssize_t max_steps) except -1 nogil:
        memset(self.model.last_move, 0, self.ws.size * sizeof(double))
        return self.descend(ROUGH_SLACK, 0, max_steps)

    cdef Py_ssize_t descend(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Run the iterative method, and return its steps."""
        return self.descent.solve(slack, noise, max_steps)

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        cdef Py_ssize_t allowed = steps_for_descent(self, max_steps)
        cdef double step
        noise *= self.noise_share
        out[0] = Outcome(0, False, self.slack, 0)
        if allowed:
            self.iterate(max(self.slack, looseness), noise, allowed, out)
            if out.finished or out.steps == max_steps:
                return 0
        out.slack = 1e-3 * min(self.tol, 1e-6)
        # The cap ends cycling on rounding, and lets the engine refine from the data.
        cdef Py_ssize_t steps = self.active_set.solve(
            out.slack, noise, min(max_steps - out.steps, 200 + 20 * self.ws.size)
        )
        step = PRODUCT_COST * self.active_set.factor.size + DESCENT_COST
        step *= self.ws.size
        out.steps, out.cost = out.steps + steps, out.cost + (steps + 1) * step
        out.finished = self.active_set.finished
        return 0

    cdef int iterate(
        self, double slack, double noise, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        """Do `solve` without a factor."""
        cdef double step = self.descent_cost()
        out.steps = self.descent.solve(slack, noise, max_steps)
        out.finished, out.cost = self.descent.finished, out.steps * step
        self.count_steps(out.steps, out.finished)
        return 0

    cdef void count_steps(self, Py_ssize_t steps, bint finished) noexcept nogil:
        """Update the number of steps that descent is expected to need."""
        if not finished:
            self.descent_steps = max(3 * steps, self.descent_steps)
        elif steps > 2:
            self.descent_steps = 0.5 * (steps + self.descent_steps)

    cdef double descent_cost(self) noexcept nogil:
        """Return the cost of one step."""
        cdef double size = self.ws.size
        if self.ws.design.works_by_gram:
            return (DESCENT_COST + PRODUCT_COST * self.ws.support_size()) * size + 1
        return DESCENT_COST * size + 2 * self.ws.product_cost(False) + 1

    cdef double newton_cost(self) noexcept nogil:
        """Return the cost of a solve that factors the support afresh at each step."""
        cdef double size = self.ws.size, support = self.ws.support_size() + 10
        cdef double cost = GROUP_NEWTON_STEPS * (
            CHOLESKY_COST * support ** 3 + GROUP_NEWTON_COST * size * size
        )
        if self.ws.design.works_by_gram:
            return cost
        return cost + 0.5 * (size - self.model.n_gram) * self.ws.product_cost(True)

    cdef bint affords_newton(self) noexcept nogil:
        """Return whether a Gram matrix, a Hessian and its factor fit the budget."""
        return 30.0 * self.ws.size * self.ws.size < self.ws.budget


cdef bint favours_descent(EntrywiseSolver s) noexcept nogil:
    """Return whether each Newton step wants a Hessian, and a ridge helps descent."""
    return not s.model.is_exact() and s.penalty.weights.l1_ratio < 1


cdef bint is_smooth(EntrywiseSolver s) noexcept nogil:
    """Return whether the penalty is a ridge without bounds, so that L-BFGS applies."""
    return s.penalty.weights.l1_ratio == 0 and s.penalty.weights.lower == NULL


cdef bint has_costly_hessians(EntrywiseSolver s) noexcept nogil:
    """Return whether Newton's method would sum the Gram matrix over many rows anew."""
    if not favours_descent(s) or s.ws.design.works_by_gram or s.ws.size <= FEW_SLOTS:
        return False
    cdef double cost = s.ws.size * s.ws.product_cost(True)
    cdef double most = COSTLY_RIDGE_HESSIAN if is_smooth(s) else COSTLY_HESSIAN
    return s.model.curvature.thinning <= 1 and cost > most


cdef Py_ssize_t steps_for_descent(
    EntrywiseSolver s, Py_ssize_t max_steps
) noexcept nogil:
    """Return how long descent may run before factoring takes over."""
    cdef double size = s.ws.size
    if size <= SMALL_WORKING_SET and not has_costly_hessians(s):
        return 0
    # The Gram matrix has a little room to grow, and there may be two factors.
    cdef double side = size if s.penalty.has_ridge() else min(size, s.ws.design.n)
    cdef double memory = 10 * size * size + 8 * side * side
    if memory > 4 * s.ws.budget:
        return max_steps
    if memory > s.ws.budget:  # Beyond the budget only for the sake of an answer.
        return min(max_steps, LONGEST_DESCENT)
    if s.insist_on_exact:
        return 0

    # Factoring has a cost for each alpha, and a set-up cost for what descent skipped.
    cdef double support = s.ws.support_size(), step = s.descent_cost()
    cdef bint by_gram = s.ws.design.works_by_gram
    if is_smooth(s) and not s.model.is_exact():
        step += SECANT_ROW_COST * s.ws.design.n
    cdef double gram_row = size if by_gram else s.ws.product_cost(True)
    cdef double rows = 0.5 * size
    if not by_gram:
        rows = min(rows, s.ws.design.gram_products(s.ws.columns()))
    cdef double whole = gram_row * rows
    cdef double changes = 2 + JOINING_SHARE * (size - support)
    cdef double rank = support + changes / 2, cholesky = CHOLESKY_COST * rank ** 3
    cdef double update = (2 + rank / CACHED_FACTOR) * rank * rank
    cdef double per_alpha = changes * (update + GRAM_ROW_COST * gram_row)
    cdef double set_up = whole * (1 - s.model.n_gram / size)
    if not s.model.is_exact():
        per_alpha += (RIDGE_RENEWALS if is_smooth(s) else RENEWALS) * (cholesky + whole)
    if s.penalty.has_ridge():
        per_alpha += cholesky
    elif 2 * s.active_set.factor.size < support:
        set_up += cholesky

    # Pay for the set-up once descent has wasted as much: at worst that doubles it.
    cdef double waste = EXACTNESS_WORTH * s.descent_steps * step - per_alpha
    s.overspent = s.overspent + waste if waste > 0 else 0
    if s.overspent > set_up:
        return 0
    cdef double affordable = 10 + EXACTNESS_WORTH * (per_alpha + set_up) / step
    return <Py_ssize_t>min(<double>max_steps, affordable)
