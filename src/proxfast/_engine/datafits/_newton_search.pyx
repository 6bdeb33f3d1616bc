"""The decisions of proximal Newton: when to stop, backtrack, or renew the Hessian.

They are the same wherever the rows lie. Only the schedule differs: in memory one search
runs at a time, and on Dask those of a block share each pass. A search goes

    measure → plan → (solve the model, evaluate) → judge → test_separation → measure …
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt

from proxfast._engine._counts cimport NEWTON, ROWS
from proxfast._engine._rounding cimport SAFE_MOVE_SHARE
from proxfast._engine._tuning cimport (
    BACKTRACK,
    CHEAP_PASS,
    COSTLY_LEEWAY,
    FAR_FROM_DONE,
    LEEWAY,
    SLOW_PROGRESS,
    TINY_PROBLEM,
    TINY_RIDGE,
)
from proxfast._engine.datafits._datafit cimport Evaluation
from proxfast._engine.penalties._terms cimport Term, clip, is_unpenalised
from proxfast._native._simd cimport blocks

# The next seven are in units of the loss's `predictor_unit`.
# Past this offset a row is saturated, and its rounding no longer matters.
cdef double SATURATED = 40
# Rows whose predictors are all within this leave a separating step enough to gain.
cdef double PLAIN_SIGHT = 20
# Without an offset the null objective is below this. With one it can be astronomical.
cdef double LARGEST_NULL_OBJECTIVE = 100
# After a step this long the Hessian is out of date, and a search is not done until its
# steps are short, since on the way to separation the gradient is small too.
cdef double LONG_STEP = 0.5
cdef double SHORT_STEP = 0.1
# A forecast step that went well may be longer, as only a few outlying rows moved far.
cdef double LONG_FORECAST_STEP = 1
# A receding step may take some rows this much further than the ones that still count.
cdef double FAR_MOVE = 30

# The slack of a probe for separation, whatever `tol` is. A few moderated rows among
# many have so little slope that a fit's own slack would end it before any step.
cdef double PROBE_SLACK = 1e-10

# The damping of a loss that `has_flats`: where it starts, what a full step divides it
# by, and its least value.
cdef double FIRST_FLAT_DAMPING = 0.1
cdef double FLAT_DAMPING_DECAY = 4
cdef double LEAST_FLAT_DAMPING = 1e-9


cdef inline bint runs_free(const Term* h, double move) noexcept nogil:
    """Return whether neither a penalty nor a bound limits such a move."""
    return is_unpenalised(h) and not isfinite(h.upper if move > 0 else h.lower)


cdef class NewtonDatafit(Datafit):
    """A loss whose Hessian changes with the coefficients."""

    def __init__(self, Loss loss not None, model, penalty, double tol):
        super().__init__(model, penalty)
        self.loss, self.tol, self.floats = loss, tol, penalty.floats

    cdef void take_scales(self, double largest_offset) noexcept nogil:
        """Begin a problem, whose response the loss has been bound to."""
        self.ws.counts.route |= NEWTON | ROWS
        self.unit, self.null_curvature = self.loss.unit, self.loss.null_curvature
        self.slack, self.flat_damping, self.is_probing = 0.45, FIRST_FLAT_DAMPING, False
        self.largest_offset = min(largest_offset, SATURATED * self.loss.predictor_unit)

    cdef double null_objective(self) noexcept nogil:
        cdef double cap = LARGEST_NULL_OBJECTIVE * self.loss.predictor_unit ** 2
        self.null_loss = min(self.evaluations[0].loss, cap)
        return self.null_loss

    cdef double noise_at(self, const double* coef) noexcept nogil:
        """Return the rounding in a correlation that comes from the predictor's."""
        cdef double mass = self.loss.predictor_unit + self.largest_offset
        cdef Py_ssize_t slot
        for slot in range(self.ws.size):
            mass += fabs(coef[slot])
        return DBL_EPSILON * mass * self.loss.magnitude

    cdef double slack_at(self, double loss) except -1 nogil:
        """Return the relative violation at which the gap should be within tolerance.

        It may be larger than the gap: rescaling the dual point costs a share of the
        penalty, and only under a large Pearson statistic a share of the loss too.
        """
        if self.is_probing:
            return PROBE_SLACK
        cdef double penalty = self.penalty.value(self.ws.size, self.ws.coef), leeway = 1
        if self.penalty.weights.l1_ratio == 0 and penalty > 0 and (
            self.ws.product_cost(False) > CHEAP_PASS
        ):
            # A ridge needs no rescaling, and its gap is the squared violations. Only a
            # factor settles the directions that the ridge alone holds.
            leeway = 2 * sqrt(self.tol * (1 + loss / penalty))
            return self.slack * min(leeway, 0.1 if self.model.n_gram else 2e-2)
        cdef Py_ssize_t entries = self.ws.design.height * self.ws.design.features
        if (self.penalty.weights.l1_ratio == 0 and entries < TINY_RIDGE) or (
            entries < TINY_PROBLEM and not self.ws.design.works_by_gram
        ):
            return self.slack * min(self.tol, 1e-4) / 100
        cdef double tol = min(self.tol, 1e-4), allowed = tol * (loss + penalty)
        cdef double most = LEEWAY
        if penalty > 0:
            leeway = sqrt(allowed / self.evaluations[0].pearson) / tol
            leeway = min(1 + loss / penalty, leeway if leeway > 1 else 1)
        if self.ws.product_cost(False) > CHEAP_PASS:
            most = COSTLY_LEEWAY
            leeway = max(leeway, self.penalty.slack_for_ridge(allowed) / tol)
        return self.slack * tol * min(leeway, most)

    cdef double largest_safe_move(self) noexcept nogil:
        """Return how far the certificate's projection may move a predictor."""
        return SAFE_MOVE_SHARE * self.loss.largest_safe_move

    cdef double largest_predictor(self) noexcept nogil:
        """Return the largest |η|, with its offset, at the last point evaluated."""
        return INFINITY

    cdef Py_ssize_t count_suspects(self) noexcept nogil:
        cdef Py_ssize_t slot, count = self.floats
        cdef const Term* h
        if self.loss.has_flats or self.separated or self.paused:
            return 0
        for slot in range(self.ws.size):
            h = self.penalty.terms + slot
            if runs_free(h, 1) or runs_free(h, -1):
                count += (
                    self.ws.features[slot] % self.ws.design.block
                    < self.ws.design.features
                )
        cdef double sight = PLAIN_SIGHT * self.loss.predictor_unit
        if self.loss.ignores_shift:  # It is differences that saturate.
            sight /= 2
        return count if count and self.largest_predictor() > sight else 0

    cdef double fenchel_gap(
        self, const Evaluation* evaluation, double s, double length
    ) except? -1 nogil:
        # √2 of the length's margin is enough for its rounding.
        return self.loss.fenchel_gap(
            evaluation.loss, evaluation.pearson, s, length / sqrt(2)
        )

    cdef double intercept(self, Py_ssize_t output, double* rest) noexcept nogil:
        return self.loss.level

    cdef void tighten(self) noexcept nogil:
        self.slack /= 10

    cdef int measure(self, Search* search, double slack, double error) except -1 nogil:
        """Set `search.excess` from the violations at the anchor."""
        self.violations = self.doubles(self.violations, self.ws.size)
        self.penalty.violations(
            self.ws.coef, self.model.anchor_correlation, self.violations
        )
        search.last_excess = search.excess
        search.excess = self.penalty.excess(self.violations, slack, error)
        return 0

    cdef Plan plan(self, Search* search, bint hessian_pays) noexcept nogil:
        """Decide on the next step. The caller says if a new Hessian would pay."""
        cdef double change = search.change / self.loss.predictor_unit
        cdef double progress = search.excess / search.last_excess
        cdef bint stalled = search.gained_nothing and progress > 0.9
        # A step on a fresh Hessian that gained nothing is limited by rounding.
        if (search.excess <= 1 and change < SHORT_STEP) or (stalled and search.fresh):
            return DONE
        cdef Py_ssize_t patience = 1 if search.excess > FAR_FROM_DONE else 4
        cdef bint slow = search.iteration > patience and progress > SLOW_PROGRESS
        cdef bint went_well = search.forecast and progress < SLOW_PROGRESS
        cdef bint renew = hessian_pays or stalled or slow or search.shortened
        renew |= change > (LONG_FORECAST_STEP if went_well else LONG_STEP)
        search.iteration, search.shortened = search.iteration + 1, False
        return RENEW_HESSIAN if renew else KEEP_HESSIAN

    cdef void undo_common_shift(self) noexcept nogil:
        """Take from the classes' intercepts the move that they share.

        Nothing resists it, so rounding can make it large enough to drown the rest.
        """
        cdef Py_ssize_t k, slot, outputs = self.loss.outputs
        cdef Py_ssize_t block = self.ws.design.block, p = self.ws.design.features
        cdef double* coef = self.ws.coef
        cdef double shift = 0
        if outputs == 1 or not self.loss.ignores_shift:
            return
        for k in range(outputs):
            slot = self.ws.slot_of[k * block + p]
            if slot < 0 or isfinite(self.penalty.terms[slot].upper):
                return
            shift += (coef[slot] - self.model.anchor[slot]) / outputs
        for k in range(outputs):
            coef[self.ws.slot_of[k * block + p]] -= shift

    cdef int judge(
        self, Search* search, const double* anchor, double* trial, double anchor_loss,
        double trial_loss,
    ) except -1 nogil:
        """Return the `Verdict` on a trial. If it is accepted, `step` is its move."""
        cdef Py_ssize_t slot, size = self.ws.size
        cdef double old_penalty = self.penalty.value(size, anchor)
        cdef double new_penalty = self.penalty.value(size, trial)
        cdef double before = anchor_loss + old_penalty, after = trial_loss + new_penalty
        cdef double rounding = 1000 * (self.noise_at(anchor) + DBL_EPSILON * before)
        cdef double held, free
        self.step = self.doubles(self.step, 2 * size)
        for slot in range(size):
            self.step[slot] = trial[slot] - anchor[slot]
        held, free = split_move(self, self.step)
        # A rising penalty will stop the step, which may separate only with its help.
        search.unpenalised = held < (1e-6 if new_penalty > old_penalty else 1e-3) * free
        search.gain = before - after
        search.gained_nothing = not search.gain > rounding
        if after <= before + rounding or held + free == 0:
            if not search.shortened:
                self.flat_damping /= FLAT_DAMPING_DECAY
                self.flat_damping = max(self.flat_damping, LEAST_FLAT_DAMPING)
            return ACCEPTED
        # A wild step is cut harder, since each try reads the data.
        cdef double share = BACKTRACK if after < 100 * before else BACKTRACK / 10
        cdef bint stuck = not (isfinite(held + free) and held + free > DBL_EPSILON)
        for slot in range(size):
            trial[slot] = anchor[slot] + (0 if stuck else share * self.step[slot])
        search.shortened, search.change = True, 0
        self.flat_damping = min(self.flat_damping / share, 1)
        return STUCK if stuck else SHORTENED

    cdef bint may_separate(self, const Search* search) noexcept nogil:
        """Return whether a long, full step on free features gained almost nothing."""
        # Along a long tail, the curvature is lost to rounding while the gain is larger.
        cdef double reach = clip(search.change, 1, max(self.loss.tail_length, FAR_MOVE))
        return (
            search.unpenalised and not search.shortened
            and search.gain < 1e-9 * reach ** 2
            and search.change > LONG_STEP * self.loss.predictor_unit
        )

    cdef bint may_have_separated(
        self, const Search* search, double loss
    ) noexcept nogil:
        """Return whether the coefficients could themselves be a direction of recession.

        Where y is wholly separated they are so long before any step is.
        """
        cdef double held, free
        if search.gained_nothing or not loss < self.null_loss / 2:
            return False
        held, free = split_move(self, self.ws.coef)
        if held > 16 * DBL_EPSILON * free:
            return False
        return search.change > LONG_STEP * self.loss.predictor_unit

    cdef void test_separation(
        self, const Search* search, double setback
    ) noexcept nogil:
        """Set `separated` if a step that `may_separate` went against no row."""
        self.separated |= setback < 1e-8 * search.change


cdef (double, double) split_move(
    NewtonDatafit datafit, const double* move
) noexcept nogil:
    """Return the L1 norms of the parts of a move that are limited, and that are not."""
    cdef Py_ssize_t slot, size = datafit.ws.size
    cdef double* mix = datafit.step + size
    cdef double own, along = 0, held = 0
    if not datafit.penalty.has_ridge() and datafit.penalty.free_direction(mix):
        along = blocks.dot(size, mix, move) / blocks.dot(size, mix, mix)
    cdef double free = fabs(along)
    for slot in range(size):
        own = move[slot] - along * mix[slot] if along else move[slot]
        if runs_free(datafit.penalty.terms + slot, own):
            free += fabs(own)
        else:
            held += fabs(own)
    return held, free
