from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._losses._loss cimport Loss


cdef enum:
    # From so far out, in the loss's `predictor_unit`, a step may be lost in rounding.
    SATURATING = 25
    MODERATE = 8  # and from this far it is not

# The state of Newton's method at one alpha.
cdef struct Search:
    Py_ssize_t iteration
    # The largest violation over what is allowed, now and one step earlier.
    double excess, last_excess
    # Of the last step: how far it moved a predictor, and what the objective gained.
    double change, gain
    bint shortened, gained_nothing
    bint unpenalised  # whether hardly any of it was held back by a penalty or a bound
    bint fresh  # whether its Hessian was that of its starting point
    bint forecast  # whether it began where the path's trend led

cdef enum Plan:
    DONE
    KEEP_HESSIAN
    RENEW_HESSIAN

cdef enum Verdict:
    ACCEPTED
    SHORTENED  # the trial has been moved back, and must be evaluated again
    STUCK  # the same, all the way to the anchor


cdef class NewtonDatafit(Datafit):
    cdef Loss loss
    cdef double tol, largest_offset, slack, null_loss
    cdef double flat_damping  # for `Loss.model_curvature`
    cdef double* violations
    cdef bint floats  # as the penalty does
    cdef bint is_probing  # whether its offsets are those of `moderate_predictors`

    cdef void take_scales(self, double largest_offset) noexcept nogil
    cdef double noise_at(self, const double* coef) noexcept nogil
    cdef double slack_at(self, double loss) except -1 nogil
    cdef double largest_safe_move(self) noexcept nogil
    cdef double largest_predictor(self) noexcept nogil

    cdef int measure(self, Search* search, double slack, double error) except -1 nogil
    cdef Plan plan(self, Search* search, bint hessian_pays) noexcept nogil
    cdef void undo_common_shift(self) noexcept nogil
    cdef int judge(
        self, Search* search, const double* anchor, double* trial, double anchor_loss,
        double trial_loss,
    ) except -1 nogil
    cdef bint may_separate(self, const Search* search) noexcept nogil
    cdef bint may_have_separated(
        self, const Search* search, double loss
    ) noexcept nogil
    cdef void test_separation(self, const Search* search, double setback) noexcept nogil


cdef inline Search new_search() noexcept nogil:
    return Search(0, 1e300, 1e300, 0, 0, False, False, False, False, False)
