"""The one path loop.

A *round* solves a block of alphas on the working set, evaluates them all in one pass
over the data, and accepts those, from the first on, that are certified. A refusal
either brings in the features that were missing, or makes the next round a step of
refinement. A single fit is a path of one alpha, and a batch is many of those.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.string cimport memcpy, memset

from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._certificate cimport Certificate
from proxfast._engine._counts cimport ROUGH
from proxfast._engine.datafits._datafit cimport MAX_BLOCK, Block, Datafit
from proxfast._engine.inner._solver cimport InnerSolver
from proxfast._engine.penalties._penalty cimport Penalty, Term, clip
from proxfast._engine._screening cimport Screening
from proxfast._engine._solutions cimport Solutions
from proxfast._engine._working_set cimport WorkingSet

cnp.import_array()

# Refinements of one alpha, after which rounding is taken to have had the last word.
cdef int MAX_REFINEMENTS = 12
cdef int MAX_ROUGH_ROUNDS = 16


cdef inline const double* data(cnp.ndarray array) noexcept:
    return NULL if array is None else <double*>array.data


cdef class Engine(Workspace):
    """Solves problems on one design and penalty, in one thread and its team.

    `max_iter` bounds the inner steps for one alpha, and `sharers` engines split what
    the design leaves of its budget. Each solution is one unit of the team's progress.
    """

    cdef WorkingSet ws
    cdef Datafit datafit
    cdef InnerSolver inner
    cdef Screening screening
    cdef Certificate certificate
    cdef double tol
    cdef Py_ssize_t max_iter, sharers, max_block
    # The rows that were last evaluated. The last of them is the anchor.
    cdef Py_ssize_t n_rows, row_size
    cdef Py_ssize_t row_steps[MAX_BLOCK]
    cdef double anchor_alpha
    cdef double* coefs
    cdef double* correlations
    cdef double* candidate
    cdef Py_ssize_t* wanted
    # Whether the working set is the whole problem, so that nothing is screened.
    cdef bint closed
    # The work on the first alpha that is not yet accepted.
    cdef Py_ssize_t steps, refinements
    # The features that separated y in the last problem without a solution, or None.
    cdef readonly object separating

    def __init__(
        self, datafit, Penalty penalty not None, Team team not None, double tol,
        Py_ssize_t max_iter, Py_ssize_t sharers,
    ):
        self.ws = WorkingSet(penalty, team)
        self.datafit = datafit(self.ws)
        self.inner = InnerSolver(self.ws, tol)
        self.screening = Screening(self.datafit)
        self.certificate = Certificate(self.ws, tol)
        self.tol, self.max_iter, self.sharers = tol, max_iter, sharers

    def set_response(self, cnp.ndarray y not None, cnp.ndarray products):
        """Begin a problem. `products` is Zᵀy, or None."""
        cdef const double* known = data(products)
        with nogil:
            self.begin(<double*>y.data, known)

    def largest_alpha(self, double l1_ratio):
        """Return the least alpha that leaves every penalised coefficient at rest."""
        cdef double level
        with nogil:
            level = self.entry_level()
        return level * self.ws.unit * self.ws.null_curvature / l1_ratio

    def path(self, cnp.ndarray alphas not None, cnp.ndarray start):
        """Return the solutions at descending alphas, from coefficients or None."""
        cdef Solutions solutions = Solutions(self.ws.design.outputs)
        cdef const double* coef = data(start)
        with nogil:
            self.start_from(coef, (<double*>alphas.data)[0])
            self.follow(<double*>alphas.data, alphas.shape[0], solutions)
        return solutions.arrays()

    def refit(self, cnp.ndarray features not None, cnp.ndarray ends not None):
        """Return the unpenalised fit on each support, given as by `path`."""
        cdef Solutions solutions = Solutions(self.ws.design.outputs)
        cdef Py_ssize_t i, j, feature, start = 0, stop
        cdef double alpha = 0
        with nogil:
            self.closed = True
            for i in range(ends.shape[0]):
                self.pin_all()
                stop = (<Py_ssize_t*>ends.data)[i]
                for j in range(start, stop):
                    feature = (<int*>features.data)[j]
                    self.unpin(self.column_of(feature))
                self.unpin_intercepts()
                self.anchor_here()
                self.follow(&alpha, 1, solutions)
                start = stop
        return solutions.arrays()

    cdef int begin(self, const double* y, const double* products) except -1 nogil:
        cdef Py_ssize_t i
        self.ws.penalty.bind(self.ws.team)
        self.ws.budget = self.ws.design.budget // self.sharers
        cdef Py_ssize_t row_bytes = 8 * (self.ws.design.n + self.ws.design.p)
        self.max_block = min(max(self.ws.budget // (4 * row_bytes), 1), MAX_BLOCK)
        self.datafit.set_response(y, products)
        self.ws.clear(self.datafit.unit, self.datafit.null_curvature)
        self.inner.reset()
        self.closed = False
        for i in range(self.ws.penalty.n_always_active):
            self.ws.admit(self.ws.penalty.always_active[i])
        self.rest()
        self.certificate.reset(self.datafit.null_objective())
        return 0

    cdef int rest(self) except -1 nogil:
        """Go to the null model."""
        cdef Py_ssize_t slot, j, block = self.ws.design.block
        cdef Term* h
        for slot in range(self.ws.size):
            h, j = self.ws.terms + slot, self.ws.features[slot]
            self.ws.coef[slot] = clip(0, h.lower, h.upper)
            if j % block == self.ws.design.features:
                self.ws.coef[slot] = self.datafit.guess_intercept(j // block)
        return self.anchor_here()

    cdef Py_ssize_t column_of(self, Py_ssize_t position) noexcept nogil:
        """Return the design's column for a position in the user's coefficients."""
        cdef Py_ssize_t p = self.ws.design.features
        return position // p * self.ws.design.block + position % p

    cdef Py_ssize_t intercept_slot(self, Py_ssize_t output) noexcept nogil:
        """Return −1 if the intercept is not among the coefficients."""
        cdef Py_ssize_t j = output * self.ws.design.block + self.ws.design.features
        return self.ws.slot_of[j] if j < self.ws.design.p else -1

    cdef int start_from(self, const double* coef, double alpha) except -1 nogil:
        """Go to some coefficients, which are followed by the intercepts, or stay."""
        cdef Py_ssize_t i, j, k, slot, p = self.ws.design.features
        cdef double b, intercept, null_loss = self.datafit.evidence[0].loss
        cdef Term* h
        if coef == NULL:
            return 0
        for k in range(self.ws.design.outputs):
            intercept = coef[self.ws.design.outputs * p + k]
            for i in range(k * p, k * p + p):
                j = self.column_of(i)
                b = self.ws.penalty.to_internal(j, coef[i], self.ws.unit)
                # A start this small is no help, and its square could underflow.
                if fabs(b) > DBL_EPSILON and self.ws.penalty.limit(j, b) < INFINITY:
                    slot = self.ws.admit(j)
                    h = self.ws.terms + slot
                    self.ws.coef[slot] = clip(b, h.lower, h.upper)
                    intercept += coef[i] * self.ws.design.centre(j)
            if self.intercept_slot(k) >= 0:
                self.ws.coef[self.intercept_slot(k)] = intercept
        self.anchor_here()
        # A start far worse than none would only cost digits and steps.
        self.ws.set_alpha(alpha)
        cdef double penalty = self.ws.penalty_at(self.ws.size, self.ws.coef)
        if self.datafit.evidence[0].loss + penalty <= 10 * null_loss:
            return 0
        return self.rest()

    cdef int anchor_here(self) except -1 nogil:
        """Evaluate coefficients that solve no known alpha."""
        self.n_rows = 0
        self.add_row()
        self.datafit.evaluate(1, self.coefs, not self.closed)
        memcpy(self.ws.anchor, self.ws.coef, self.ws.size * sizeof(double))
        self.ws.n_anchored = 0
        self.anchor_alpha = self.screening.earlier_alpha = INFINITY
        return 0

    cdef int add_row(self) except -1 nogil:
        cdef Py_ssize_t size = self.ws.size
        self.coefs = self.doubles(self.coefs, (self.n_rows + 1) * size)
        memcpy(self.coefs + self.n_rows * size, self.ws.coef, size * sizeof(double))
        self.n_rows, self.row_size = self.n_rows + 1, size
        return 0

    cdef int extend_anchor(self) except -1 nogil:
        """Give newly admitted features their correlation at the anchor."""
        if self.ws.n_anchored < self.ws.size:
            self.datafit.correlate(
                self.ws.n_anchored, self.n_rows - 1, 1, self.ws.anchor_correlation, 0
            )
            self.ws.n_anchored = self.ws.size
        return 0

    cdef int pin_all(self) except -1 nogil:
        """Fix every coefficient at rest, and drop the slots that were there already."""
        cdef Py_ssize_t slot
        cdef Term* h
        self.wanted = self.indices(self.wanted, self.ws.size)
        for slot in range(self.ws.size):
            h = self.ws.terms + slot
            h.lower = h.upper = self.ws.coef[slot] = clip(0, h.lower, h.upper)
            self.wanted[slot] = self.ws.anchor[slot] != 0 or h.lower != 0 or (
                self.ws.penalty.is_always_active(self.ws.features[slot])
            )
        self.ws.keep_only(self.wanted)
        return 0

    cdef int unpin(self, Py_ssize_t feature) except -1 nogil:
        """Free a feature, which goes on from where it was at the anchor."""
        cdef Py_ssize_t slot = self.ws.admit(feature)
        cdef Term* h = self.ws.terms + slot
        cdef Term free = self.ws.penalty.term(feature, self.ws.unit)
        h.lower, h.upper = free.lower, free.upper
        self.ws.coef[slot] = clip(self.ws.anchor[slot], h.lower, h.upper)
        return 0

    cdef int unpin_intercepts(self) except -1 nogil:
        cdef Py_ssize_t output
        for output in range(self.ws.design.outputs):
            if self.intercept_slot(output) >= 0:
                self.unpin(self.ws.features[self.intercept_slot(output)])
        return 0

    cdef double entry_level(self) except -1 nogil:
        cdef Py_ssize_t slot, stop
        cdef double c, limit, norm, alpha = 0, level = 0
        cdef bint any_free = False
        for slot in range(self.ws.size):
            any_free |= self.ws.penalty.is_free(self.ws.features[slot])
        if any_free:
            self.pin_all()
            for slot in range(self.ws.size):
                if self.ws.penalty.is_free(self.ws.features[slot]):
                    self.unpin(self.ws.features[slot])
            self.closed = True
            self.anchor_here()
            self.follow(&alpha, 1, None)
            self.closed = False
            for slot in range(self.ws.size):
                self.unpin(self.ws.features[slot])
            self.anchor_here()
        self.screening.admit_strongest(0)
        self.extend_anchor()
        slot = 0
        while slot < self.ws.size:
            stop, norm = self.ws.run_end(slot), 0
            for slot in range(slot, stop):
                c = self.ws.anchor_correlation[slot]
                limit = self.ws.penalty.limit(self.ws.features[slot], c)
                if limit > 0 and fabs(c) > 100 * self.datafit.evidence[0].noise:
                    norm = hypot(norm, c / limit)
            level, slot = max(level, norm), stop
        return level

    cdef int follow(
        self, const double* alphas, Py_ssize_t count, Solutions out
    ) except -1 nogil:
        cdef Py_ssize_t m, accepted = 1, width = self.max_block
        cdef bint approached = False
        self.steps = self.refinements = 0
        while count:
            m = min(width, count)
            # Past half of the first alpha, a guessed working set is worth little.
            while alphas[m - 1] < 0.5 * alphas[0]:
                m -= 1
            if accepted and not self.closed:
                self.screening.anticipate(
                    self.n_rows - 1, self.anchor_alpha, alphas[m - 1]
                )
                if m == 1:
                    self.screening.remember(self.n_rows - 1, self.anchor_alpha)
            if not (accepted or self.closed or approached):
                approached = self.coarse_solve(alphas[0])
            self.solve_block(alphas, m)
            if self.datafit.separated:
                return self.abandon(count, out)
            accepted = self.certify_block(alphas, out)
            approached &= accepted == 0
            alphas, count = alphas + accepted, count - accepted
            width = min(4 * width, self.best_width()) if accepted else 1
        return 0

    cdef int abandon(self, Py_ssize_t count, Solutions out) except -1 nogil:
        """Record that the remaining alphas have no solution, and start afresh."""
        with gil:
            self.separating = self.receding_features()
        self.candidate = self.doubles(self.candidate, self.ws.size)
        memcpy(self.candidate, self.ws.coef, self.ws.size * sizeof(double))
        for _ in range(0 if out is None else count):
            self.record(INFINITY, 0, out)
        return self.rest()

    cdef list receding_features(self):
        """Return the features that the separating step moved. The rest have settled."""
        cdef Py_ssize_t slot, block = self.ws.design.block
        moves = [
            (self.ws.features[slot] % block, fabs(self.datafit.step[slot]))
            for slot in range(self.ws.size)
        ]
        least = 1e-4 * max([move for _, move in moves])
        p = self.ws.design.features
        return sorted({j for j, move in moves if j < p and move > least})

    cdef Py_ssize_t best_width(self) noexcept nogil:
        """Weigh the pass that a block shares against the solves a refusal wastes."""
        cdef double ratio = self.ws.design.screen_cost / (self.inner.work + 1)
        return <Py_ssize_t>clip(3 * sqrt(ratio) + 0.5, 1, self.max_block)

    cdef int coarse_solve(self, double alpha) except -1 nogil:
        """Find roughly which features a distant alpha needs, if that is worth it.

        While features pour in, exact solves are wasted on sets that soon change.
        """
        cdef Py_ssize_t steps, rounds = 0
        while rounds < MAX_ROUGH_ROUNDS and self.steps < self.max_iter and (
            self.inner.gains_by_rough_solve(self.screening.n_admitted, rounds > 0)
        ):
            self.extend_anchor()
            self.ws.set_alpha(alpha)
            steps = self.inner.solve_roughly(self.max_iter - self.steps)
            self.steps += steps
            self.ws.counts.steps += steps
            self.ws.counts.route |= ROUGH
            self.anchor_here()
            self.screening.anticipate(0, alpha, alpha)
            rounds += 1
        return rounds > 0

    cdef int solve_block(self, const double* alphas, Py_ssize_t m) except -1 nogil:
        """Solve and evaluate m alphas, or up to the first that runs out of steps."""
        cdef double noise = self.datafit.evidence[self.n_rows - 1].noise
        cdef Py_ssize_t row, steps
        self.extend_anchor()
        self.n_rows = 0
        for row in range(m):
            self.ws.set_alpha(alphas[row])
            steps = self.datafit.minimise(
                self.inner, row, noise, self.max_iter - (0 if row else self.steps)
            )
            self.row_steps[row] = steps + (0 if row else self.steps)
            self.add_row()
            if not self.inner.finished:
                break
        self.datafit.polish(
            self.inner,
            Block(
                self.n_rows, self.max_iter, alphas, self.coefs, &self.row_steps[0],
                not self.closed,
            ),
        )
        for row in range(self.n_rows):
            self.ws.counts.steps += self.row_steps[row] - (0 if row else self.steps)
        self.steps = self.row_steps[0]
        self.datafit.evaluate(self.n_rows, self.coefs, not self.closed)
        self.anchor_alpha = alphas[self.n_rows - 1]
        if self.n_rows > 1:
            row = (self.n_rows - 1) // 2
            self.screening.remember(row, alphas[row])
        return 0

    cdef Py_ssize_t certify_block(self, const double* alphas, Solutions out) except -1 nogil:
        """Record the leading rows that are certified or given up on, and count them."""
        cdef bint give_up = (
            self.steps >= self.max_iter or self.refinements >= MAX_REFINEMENTS
        )
        cdef Py_ssize_t row, complete = self.admit_missing(alphas, give_up)
        cdef Py_ssize_t size = self.ws.size, m = self.n_rows
        cdef double gap, allowance = self.certificate.allowance
        cdef double* correlation

        self.correlations = self.doubles(self.correlations, m * size)
        self.datafit.correlate(0, 0, m, self.correlations, size)
        memcpy(self.ws.anchor, self.ws.coef, size * sizeof(double))
        memcpy(
            self.ws.anchor_correlation, self.correlations + (m - 1) * size,
            size * sizeof(double),
        )
        self.ws.n_anchored = size

        self.candidate = self.doubles(self.candidate, 2 * size)
        memset(self.candidate, 0, size * sizeof(double))
        for row in range(complete):
            correlation = self.correlations + row * size
            memcpy(
                self.candidate, self.coefs + row * self.row_size,
                self.row_size * sizeof(double),
            )
            self.ws.set_alpha(alphas[row])
            if not give_up and self.admitted_violates(correlation, row):
                return row
            gap = self.certificate.gap(
                self.candidate, correlation, self.datafit.evidence[row]
            )
            if not (gap <= self.tol or give_up):
                self.refinements += 1
                if self.certificate.allowance == allowance:
                    self.datafit.tighten()
                    self.inner.tighten()
                return row
            if out is not None:
                self.record(gap, row, out)
            self.steps = self.refinements = 0
            if self.certificate.allowance != allowance:
                return row + 1
            give_up = False
        return complete

    cdef Py_ssize_t admit_missing(
        self, const double* alphas, bint give_up
    ) except -1 nogil:
        """Return how many leading rows now have every doubtful feature admitted."""
        cdef Py_ssize_t row, complete = 0
        if self.closed:
            return self.n_rows
        for row in range(self.n_rows):
            self.ws.set_alpha(alphas[row])
            if complete == row and (
                self.certificate.is_exact_fit(
                    self.row_size, self.coefs + row * self.row_size,
                    self.datafit.evidence[row],
                )
                or self.screening.admit_doubtful(
                    row, alphas[row], self.certificate.allowance, self.inner.slack,
                    give_up and row == 0,
                )
            ):
                complete += 1
            else:
                # A lone alpha looks a little further, to save rounds.
                self.screening.admit_violators(
                    row, alphas[row] * (0.9 if self.n_rows == 1 else 1)
                )
        return complete

    cdef bint admitted_violates(
        self, const double* correlation, Py_ssize_t row
    ) noexcept nogil:
        """Return whether a feature admitted since the solve belongs in the support.

        The gap alone could pass without it, and give the wrong features.
        """
        cdef Py_ssize_t slot
        cdef double* violations = self.candidate + self.ws.size
        if self.row_size < self.ws.size:
            self.ws.find_violations(self.candidate, correlation, violations)
        for slot in range(self.row_size, self.ws.size):
            if fabs(violations[slot]) > self.datafit.evidence[row].noise + (
                self.inner.slack * self.ws.terms[slot].lam
            ):
                return True
        return False

    cdef int record(self, double gap, Py_ssize_t row, Solutions out) except -1 nogil:
        if row == 0:
            out.sort_slots(self.ws)
        out.add(
            self.datafit, self.candidate, gap, self.certificate.scale,
            self.row_steps[row],
        )
        out.take_counts(&self.ws.counts)
        self.ws.team.advance(1)
        return 0


def solve_each(
    list engines, cnp.ndarray responses not None, cnp.ndarray products,
    cnp.ndarray alphas not None, cnp.ndarray start,
):
    """Solve a problem for each row of `responses`, with its engine and its alpha.

    `products` has the row's Zᵀy, or is None. The GIL is released once for them all.
    """
    cdef Solutions solutions = Solutions((<Engine?>engines[0]).ws.design.outputs)
    cdef Py_ssize_t i, count = len(engines), n = responses.shape[1]
    cdef void** solvers = <void**>solutions.pointers(NULL, count)
    cdef const double* known = data(products)
    cdef const double* coef = data(start)
    for i in range(count):
        solvers[i] = <void*>(<Engine?>engines[i])
    with nogil:
        for i in range(count):
            (<Engine>solvers[i]).begin(<double*>responses.data + i * n, known)
            (<Engine>solvers[i]).start_from(coef, (<double*>alphas.data)[i])
            (<Engine>solvers[i]).follow(<double*>alphas.data + i, 1, solutions)
            if known != NULL:
                known += products.shape[1]
    return solutions.arrays()
