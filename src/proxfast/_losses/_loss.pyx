"""The interface of a loss: half the weighted mean deviance, so never negative.

Arrays run over n rows, one output after another. A method that a subclass leaves out
raises or returns NaN, with which no fit is ever certified.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN

from proxfast._native._simd cimport blocks, by_precision

import numpy as np

cnp.import_array()


cdef class Loss(Workspace):
    """`predictor_unit` is a change of η over which the curvature changes markedly.

    `fenchel_gap` must hold for moves of η up to `largest_safe_move`.
    """

    def __init__(self, double predictor_unit, double largest_safe_move):
        self.predictor_unit, self.largest_safe_move = predictor_unit, largest_safe_move
        self.outputs = self.response_rows = self.state_size = 1
        self.unit = 1
        self.tail_length = 1

    cdef tuple take_rows(self, y, weights):
        """`bind` arrays, and return the weights' shares and their roots."""
        cdef cnp.ndarray response = np.ascontiguousarray(y, float)
        cdef cnp.ndarray shares = weights / weights.sum(), roots = np.sqrt(shares)
        self.held = response, shares, roots
        with nogil:
            self.bind(
                shares.shape[0], <double*>response.data, <double*>shares.data,
                <double*>roots.data,
            )
        return shares, roots

    def values(self, y, weights, eta, cnp.ndarray details=None):
        """Return the loss of each linear predictor along the first axis of eta.

        A C-ordered `details` gets each one's residuals and then its state.
        """
        self.take_rows(y, weights)
        cdef cnp.ndarray predictors = np.ascontiguousarray(eta, float)
        cdef cnp.ndarray values = np.empty(len(eta))
        cdef Py_ssize_t i, n = len(weights), size = n * self.outputs
        cdef Py_ssize_t length = size + n * self.state_size
        cdef cnp.ndarray work = np.empty(length) if details is None else details
        cdef Py_ssize_t stride = 0 if details is None else length
        cdef double* own = <double*>work.data
        with nogil:
            for i in range(values.shape[0]):
                (<double*>values.data)[i] = self.evaluate(
                    <double*>predictors.data + i * size, own, own + size
                )
                own += stride
        return values

    def curvatures_for_model(self, cnp.ndarray state not None, double damping):
        """Return the second derivatives to step by, at a state from `values`."""
        cdef cnp.ndarray out = state.copy()
        cdef double* own = <double*>out.data
        if self.has_flats:
            self.model_curvature(own, own, damping, own)
        return out[0]

    def recession_tests(self, y, moves):
        """Return the `recession_test` of each row of `moves`, for one output."""
        cdef cnp.ndarray response = np.ascontiguousarray(y, float), move
        self.n, self.y = len(y), <double*>response.data
        return [
            self.recession_test(<double*>move.data)
            for move in np.ascontiguousarray(moves, float)
        ]

    def dual_point(self, y, weights, eta, move, double s):
        """Return θ = s·(r − H·move), per unit of weight, and `fenchel_gap` there."""
        shares, roots = self.take_rows(y, weights)
        cdef cnp.ndarray predictor = np.ascontiguousarray(eta, float)
        cdef cnp.ndarray product = np.ascontiguousarray(move * roots)
        cdef cnp.ndarray residual = np.empty((self.outputs, len(shares)))
        cdef cnp.ndarray state = np.empty((self.state_size, len(shares)))
        cdef double value = self.evaluate(
            <double*>predictor.data, <double*>residual.data, <double*>state.data
        )
        cdef double pearson = self.pearson(
            <double*>residual.data, <double*>state.data, 0, self.n
        )
        self.hessian_product(<double*>state.data, <double*>product.data, 0, self.n)
        product *= self.null_curvature / np.where(roots > 0, roots, 1)
        length = np.sqrt(max(np.vdot(shares * move, product), 0))
        return s * (residual - product), self.fenchel_gap(value, pearson, s, length)

    def ratio_between(self, y, weights, earlier, eta):
        """Return the `largest_ratio` of the Hessian at an earlier η to that at η."""
        self.take_rows(y, weights)
        cdef cnp.ndarray details = np.empty((2, self.outputs + self.state_size, self.n))
        self.values(y, weights, np.array([earlier, eta]), details)
        cdef const double* state = <double*>details.data + self.outputs * self.n
        return self.largest_ratio(state, state + <Py_ssize_t>details.size // 2)

    cdef int bind(
        self, Py_ssize_t n, const double* y, const double* weights, const double* roots
    ) except -1 nogil:
        """Take `response_rows` rows of y, weights that sum to one, and their roots."""
        self.n, self.y, self.weights, self.roots = n, y, weights, roots
        self.scratch = self.doubles(self.scratch, 2 * n)
        return self.initialise()

    cdef double typical_offset(self, const double* offset) noexcept nogil:
        """Return the mean, leaving out offsets so large that they stand for log 0."""
        cdef double total = 0
        cdef Py_ssize_t i
        if blocks.largest_magnitude(self.n, offset) < 1e4:
            return blocks.dot(self.n, self.weights, offset)
        for i in range(self.n):
            if -1e4 < offset[i] < 1e4:
                total += self.weights[i] * offset[i]
        return total

    cdef void standardise(
        self, Py_ssize_t n, double* y, const double* weights, bint centred
    ) noexcept nogil:
        """If only y − η matters, choose `level` and `unit`, and convert y to them."""

    cdef void model_curvature(
        self, const double* state, const double* earlier, double damping, double* out
    ) noexcept nogil:
        """If it `has_flats`, write a state with a definite Hessian, to step by.

        `earlier` is the last one written, or else `state`; either may be `out`. At a
        `damping` of 1 the model lies above the loss, and towards 0 it is Newton's.
        """

    cdef Py_ssize_t used_length(self, const double* state) noexcept nogil:
        """Return how many of a state's leading numbers a copy needs."""
        return self.state_size * self.n

    cdef void write_diagonal(self, const double* state, double* out) noexcept nogil:
        """If it `has_diagonal`, write D, in the units of `hessian_product`.

        With several outputs, write the Hessian's own diagonal.
        """

    cdef void write_coupling(
        self, const double* state, double gain, double* out
    ) noexcept nogil:
        """If it `has_coupling`, write gain·u in the same units."""

    cdef void project(
        self, const double* state, double** vectors, Py_ssize_t start, Py_ssize_t stop,
        double gain, double** out, double* room,
    ) noexcept nogil:
        """If it has a `rank`, do `Curvature.project` for gain·R, in any thread."""

    cdef double largest_ratio(
        self, const double* earlier, const double* state
    ) noexcept nogil:
        """Return a κ for which `fenchel_gap` holds of θ = s·(r − H₀·m), or infinity.

        H₀ is the earlier Hessian. Then κ·m must be safe, and the length is √(κ·mᵀH₀m).
        """
        return INFINITY

    cdef void write_log_hazards(
        self, const double* state, double level, double* out
    ) noexcept nogil:
        """Write the logs of its `n_hazards` steps, for the state's η plus a level."""

    cdef double rise(self, const double* before, const double* after) noexcept nogil:
        """If it `has_flats`, return its change between two η, with no cancellation."""
        return NAN

    cdef int initialise(self) except -1 nogil:
        """Set `null_curvature` and `magnitude` from y.

        The first is the null model's typical second derivative. The second bounds the
        norm of √w times the second derivatives, as a multiple of the first.
        """
        with gil:
            raise NotImplementedError

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        """Return the null model's intercept for an output, or something near it."""
        return NAN

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        """Return the loss, and write the negated derivative r, per unit of weight.

        `state`, of `state_size` rows, is what the methods below need to know.
        """
        if self.by_rows:
            return self.evaluate_rows(0, self.n, eta, residual, state)
        self.begin_rows(0, self.n, eta, state)
        cdef double value = self.join_rows(eta, state)
        self.finish_rows(0, self.n, residual, state)
        return value

    cdef void begin_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* state
    ) noexcept nogil:
        """Unless `by_rows`, do the first of three stages, for any rows and thread.

        Unlike those of `evaluate_rows`, the arrays hold all the rows.
        """

    cdef double join_rows(self, const double* eta, double* state) noexcept nogil:
        """Do the stage that needs all the rows, and return the loss."""
        return NAN

    cdef void finish_rows(
        self, Py_ssize_t start, Py_ssize_t stop, double* residual, double* state
    ) noexcept nogil:
        """Do the last stage, for any rows, in any thread."""

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        """If `by_rows`, do `evaluate` for some rows, at which the arrays begin."""
        return NAN

    cdef void hessian_product(
        self, const double* state, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """v = W^(−1/2)·H·W^(−1/2)·v / null_curvature, for Hessian H and weights W.

        It is for some of the rows if `by_rows`, and otherwise for all.
        """
        v[start] = NAN

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        """Return the mean diagonal entry of what `hessian_product` applies."""
        return NAN

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        """Return Pearson's χ² per unit of weight, rᵀH⁻¹r, or a bound on it.

        It is for some of the rows if `by_rows`, and otherwise for all, from the state.
        """
        return NAN

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        """Return a bound on F(η) + F*(−θ) + θ·η, the loss's half of the duality gap.

        θ is s·(r − H·m), for s in [0, 1] and a safe move m with √(mᵀHm) ≤ `length`. The
        bound may use only sums over the rows, so that Dask can gather them, and must
        scale as the loss does.
        """
        return NAN

    cdef double recession_test(self, const double* move) noexcept nogil:
        """Return the most that a move of η goes against any row.

        Against a row is a direction in which its loss grows without bound. If the
        result is zero, the loss never rises along the move, however far it goes.
        """
        return NAN


cdef class RowLoss(Loss):
    """A sum over rows with one output. The state begins with each row's curvature.

    `evaluate_rows` leaves each row's own loss in `scratch`.
    """

    def __init__(self, predictor_unit, largest_safe_move):
        super().__init__(predictor_unit, largest_safe_move)
        self.by_rows = self.has_diagonal = True

    def hold(self, y, weights, offsets):
        """Keep the y of many problems, one to a row, and guess their intercepts.

        The weights sum to one.
        """
        cdef cnp.ndarray response = np.ascontiguousarray(y, float)
        cdef cnp.ndarray shifts = np.ascontiguousarray(offsets, float)
        cdef cnp.ndarray shares = np.tile(weights, len(y)), roots = np.sqrt(shares)
        cdef Py_ssize_t i, n = len(weights)
        cdef double* first = <double*>response.data
        self.held, guesses = (response, shares, roots), np.empty(len(y))
        for i in range(len(y)):
            self.bind(n, first + i * n, <double*>shares.data, <double*>roots.data)
            guesses[i] = self.guess_intercept(0, <double*>shifts.data + i * n)
        self.bind(response.size, first, <double*>shares.data, <double*>roots.data)
        return guesses

    def derivatives(self, cnp.ndarray eta not None):
        """Return the residuals and curvatures of the y held, at C-ordered η."""
        cdef cnp.ndarray out = np.empty((1 + self.state_size, *np.shape(eta)))
        cdef double* residual = <double*>out.data
        cdef Py_ssize_t start
        with nogil:
            for start from 0 <= start < self.n by 1024:  # so as to stay in the cache
                self.evaluate_rows(
                    start, min(start + 1024, self.n), <double*>eta.data + start,
                    residual + start, residual + self.n + start,
                )
        return out[:2]

    cdef void hessian_product(
        self, const double* state, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        blocks.standardise(
            stop - start, v + start, 0, state + start, 1 / self.null_curvature
        )

    cdef void write_diagonal(self, const double* state, double* out) noexcept nogil:
        by_precision.scale(self.n, 1 / self.null_curvature, state, out)

    cdef double largest_ratio(
        self, const double* earlier, const double* state
    ) noexcept nogil:
        return blocks.largest_ratio(self.n, earlier, state)

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        return blocks.dot(self.n, self.weights, state) / self.null_curvature

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* terms = self.scratch
        cdef const double* weights = self.weights
        for i in range(start, stop):
            terms[i] = weights[i] * residual[i] / state[i]
        return blocks.dot(stop - start, terms + start, residual + start)
