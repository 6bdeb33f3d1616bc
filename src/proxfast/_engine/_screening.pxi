# Decide, from screened correlations, which features the working set holds.
#
# Only `count_doubtful` and `admit_doubtful` bear on correctness. The rest is
# guesswork, for speed. A `point` is one of the sets of coefficients that the datafit
# last evaluated.

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._ranking cimport Ranked, keep_best
from proxfast._engine._tuning cimport (
    AIM,
    AIM_PER_STEP,
    CORRECTED_SHIFT,
    CORRECTED_SUPPORT,
    FREE_FEATURES,
    HIGHEST_AIM,
    INTAKE,
    LONGEST_EXTRAPOLATION,
    LOWEST_AIM,
    NEARLY_ALL,
    RETENTION,
)
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._engine.penalties._penalty cimport Penalty, PenaltyWeights, ScreeningTest
from proxfast._engine.penalties._terms cimport clip
from proxfast._native._simd cimport blocks, by_precision
from proxfast._runtime._workspace cimport Workspace


cdef class Screening(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef PenaltyWeights weights
    cdef Datafit datafit
    cdef ScreeningTest test
    cdef Py_ssize_t* flagged
    cdef Ranked* outsiders
    cdef Py_ssize_t* wanted
    cdef double* predicted
    cdef double* earlier
    cdef double earlier_alpha
    cdef Py_ssize_t n_admitted  # by the last guess
    cdef Py_ssize_t backlog  # the features that failed its test, but were left out

    def __init__(self, Datafit datafit):
        self.ws, self.model, self.penalty = datafit.ws, datafit.model, datafit.penalty
        self.datafit, self.weights = datafit, self.penalty.weights
        self.flagged = self.indices(NULL, self.ws.design.padded_p + 1)

    cdef Py_ssize_t count_doubtful(
        self, Py_ssize_t point, double alpha, double allowance
    ) except -1 nogil:
        """List and count the outsiders not shown to be `allowance` within limits."""
        self.prepare_test(
            self.datafit.screened_at(point), self.penalty.level_at(alpha),
            self.datafit.evaluations[point].screen_error + allowance,
        )
        return self.find_outsiders()

    cdef int admit_doubtful(
        self, Py_ssize_t point, double alpha, double allowance, double slack, bint force
    ) except -1 nogil:
        """Admit every feature not shown to be `allowance` within its limit.

        Unless forced, admit none and return False if one is surely beyond its limit.
        """
        cdef Py_ssize_t i, j, count = self.count_doubtful(point, alpha, allowance)
        cdef double error = self.datafit.evaluations[point].screen_error
        error += self.datafit.evaluations[point].noise
        if not force:
            for i in range(count):
                j = self.outsiders[i].item
                if self.outsiders[i].score > error + slack * fabs(self.test.scores[j]):
                    return False
        for i in range(count):
            self.penalty.admit(self.outsiders[i].item)
        return True

    cdef int admit_violators(self, Py_ssize_t point, double alpha) except -1 nogil:
        """Admit the features furthest beyond their limits, and return whether any."""
        self.prepare_test(
            self.datafit.screened_at(point), self.penalty.level_at(alpha), 0
        )
        self.admit_best()
        return self.n_admitted > 0

    cdef double strongest_level(self, Py_ssize_t point) except -1 nogil:
        """Return a level at which some outsider surely reaches its limit, or zero."""
        cdef double error = self.datafit.evaluations[point].screen_error
        cdef double limit, least, level = 0
        cdef Py_ssize_t j
        self.prepare_test(self.datafit.screened_at(point), INFINITY, error)
        for j in range(self.ws.design.p):
            limit = self.weights.limit(j, self.test.scores[j])
            least = fabs(self.test.scores[j]) - self.test.margin
            if least > level * limit and self.ws.slot_of[j] < 0:
                level = least / limit
        return level

    cdef int admit_strongest(self, Py_ssize_t point) except -1 nogil:
        """Admit every feature that may be the first to enter as alpha falls."""
        cdef double error = self.datafit.evaluations[point].screen_error
        cdef double level = self.strongest_level(point)
        self.prepare_test(self.datafit.screened_at(point), level, error)
        for j in range(self.find_outsiders()):
            self.penalty.admit(self.outsiders[j].item)
        return 0

    cdef int admit_all(self) except -1 nogil:
        """Admit every feature that can move."""
        cdef Py_ssize_t j
        for j in range(self.ws.design.p):
            if min(self.weights.up[j], self.weights.down[j]) < INFINITY:
                self.penalty.admit(j)
        return 0

    cdef int remember(self, Py_ssize_t point, double alpha) except -1 nogil:
        """Keep a point as the earlier of the two that `anticipate` extrapolates."""
        cdef Py_ssize_t padded_p = self.ws.design.padded_p
        self.earlier = self.doubles(self.earlier, padded_p)
        memcpy(self.earlier, self.datafit.screened_at(point), padded_p * sizeof(double))
        self.earlier_alpha = alpha
        return 0

    cdef int anticipate(
        self, Py_ssize_t point, double alpha, double target
    ) except -1 nogil:
        """Fit the working set to a `target` alpha, from the point solved at `alpha`."""
        cdef const double* correlations = self.datafit.screened_at(point)
        cdef Py_ssize_t slot, j, padded_p = self.ws.design.padded_p
        cdef Py_ssize_t p = self.ws.design.features
        cdef bint corrects = self.model.n_gram and target < alpha < INFINITY
        cdef double enough = p * (
            CORRECTED_SUPPORT if self.datafit.doubts_outsiders else NEARLY_ALL
        )
        cdef bint may_take_all = corrects and self.datafit.takes_corrections(p)
        if may_take_all and self.ws.size > enough:
            self.n_admitted = self.backlog = 0
            return self.admit_all()
        # Aiming a little below the target covers the error of the guess.
        cdef double score, level, ratio, aim = AIM * target
        if alpha < self.earlier_alpha < INFINITY:
            # Between changes of the support, correlations are linear in alpha.
            self.predicted = self.doubles(self.predicted, padded_p)
            ratio = (alpha - target) / (self.earlier_alpha - alpha)
            by_precision.momentum(
                padded_p, correlations, min(ratio, LONGEST_EXTRAPOLATION), self.earlier,
                self.predicted,
            )
            correlations = self.predicted
            aim = clip(
                target - AIM_PER_STEP * (alpha - target), LOWEST_AIM * target,
                HIGHEST_AIM * target,
            )
        if corrects and self.datafit.takes_corrections(self.ws.size):
            aim *= 1 - CORRECTED_SHIFT
        self.prepare_test(correlations, self.penalty.level_at(aim), 0)
        self.wanted = self.indices(self.wanted, self.ws.size)
        level = RETENTION * self.test.level
        for slot in range(self.ws.size):
            j = self.ws.features[slot]
            score = self.test.scores[j]
            self.wanted[slot] = (
                self.ws.coef[slot] != 0
                or self.model.anchor[slot] != 0
                or fabs(score) > level * self.weights.limit(j, score)
                or self.weights.is_always_active(j)
            )
        self.penalty.keep_whole(self.wanted)
        self.ws.keep_only(self.wanted)
        self.admit_best()
        if may_take_all and p <= FREE_FEATURES and self.ws.reads_all_of_x():
            return self.admit_all()
        return 0

    cdef inline int prepare_test(
        self, const double* correlations, double level, double margin
    ) except -1 nogil:
        self.test = ScreeningTest(correlations, level, margin)
        return self.penalty.screening_test(&self.test)

    cdef Py_ssize_t find_outsiders(self) except -1 nogil:
        """List the features without a slot that fail the test, scored by excess."""
        cdef double c, up, down, level = self.test.level
        cdef Py_ssize_t i, j, count = 0
        cdef Py_ssize_t flagged = blocks.exceeding(
            self.ws.design.padded_p, self.test.scores, self.test.margin,
            self.weights.up, self.weights.down, level, self.flagged,
        )
        self.outsiders = <Ranked*>self.grow(self.outsiders, flagged * sizeof(Ranked))
        for i in range(flagged):
            j = self.flagged[i]
            if self.ws.slot_of[j] < 0:
                c = self.test.scores[j]
                up, down = self.weights.up[j], self.weights.down[j]
                self.outsiders[count].item = j
                self.outsiders[count].score = max(
                    c - level * up if up < INFINITY else -INFINITY,
                    -c - level * down if down < INFINITY else -INFINITY,
                )
                count += 1
        return count

    cdef int admit_best(self) except -1 nogil:
        """Admit the test's worst failures: at most a few more than the support has."""
        cdef Py_ssize_t i, size = self.ws.size, count = self.find_outsiders()
        cdef Py_ssize_t limit = self.ws.support_size()
        limit += <Py_ssize_t>(INTAKE * self.penalty.block_size)
        for i in range(keep_best(self.outsiders, count, limit)):
            self.penalty.admit(self.outsiders[i].item)
        self.n_admitted, self.backlog = self.ws.size - size, max(count - limit, 0)
        return 0
