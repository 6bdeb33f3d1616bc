# Coordinate ascent on a ridge's dual, over the rows of a CSR matrix in place.
#
# This is the method of Hsieh and others (2008), and of Shalev-Shwartz and Zhang (2013).
# The coefficients are kept at step·Xᵀ(w∘θ), and each row in turn makes its θ equal to
# its own residual. An intercept is one more column, whose ridge is centred anew after
# each epoch: the method of multipliers for Σ w·θ = 0.

from libc.math cimport NAN, fabs

from proxfast._losses._loss cimport Loss
from proxfast._native._reductions cimport gathered_dot, scatter_add
from proxfast._native._simd cimport blocks
from proxfast._runtime._team cimport Team

cdef extern from "_native/_platform.h" nogil:
    void prefetch(const void* address)

cdef enum:
    MAX_EPOCHS = 100
    MAX_NEWTON_STEPS = 30

# Of the mean squared row, the intercept's column takes this share.
cdef double INTERCEPT_SHARE = 0.1


cdef struct Row:
    Py_ssize_t size
    const int* columns
    const double* values


# What an epoch gained, roughly, and the loss that it met.
cdef struct Progress:
    double gain, loss


cdef class RowDescent:
    """A subclass has the dual's `theta`, a `point` that goes with it, and an `epoch`.

    X has float64 values and 32-bit columns, and the weights sum to one. It takes an
    alpha before it runs.
    """

    cdef readonly object theta
    cdef readonly int epochs
    cdef readonly double next_gain  # as a share of the loss
    cdef const double[::1] values, weights
    cdef const int[::1] columns
    cdef const Py_ssize_t[::1] starts
    cdef double[::1] squares
    cdef double step, last_gain
    # The intercept's step, which is `step` times its squared column, or else the least.
    cdef double lift, intercept_square, least_lift
    cdef int max_epochs
    cdef object order, shuffle

    def __init__(self, X, weights, bint has_intercept):
        cdef Py_ssize_t i, n = X.shape[0]
        cdef Row row
        self.values, self.columns = X.data, X.indices
        self.starts, self.step = X.indptr.astype(np.intp), 1
        self.weights, self.squares = weights, np.zeros(n)
        self.order = np.flatnonzero(weights)
        self.shuffle = np.random.default_rng(0).shuffle
        with nogil:
            for i in range(n):
                row = self.row(i)
                if self.weights[i]:
                    self.squares[i] = blocks.dot(row.size, row.values, row.values)
            self.intercept_square = blocks.dot(n, &self.weights[0], &self.squares[0])
        self.intercept_square *= has_intercept * INTERCEPT_SHARE
        self.max_epochs = MAX_EPOCHS

    def take_alpha(self, double alpha):
        """Go on at another ridge, from the same coefficients."""
        self.theta *= alpha * self.step
        self.step = 1 / alpha
        self.lift = max(self.step * self.intercept_square, self.least_lift)
        self.epochs, self.next_gain, self.last_gain = 0, np.inf, 1e-300

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t e = self.starts[i]
        return Row(self.starts[i + 1] - e, &self.columns[0] + e, &self.values[0] + e)

    cdef inline Row next_row(
        self, const Py_ssize_t[::1] order, Py_ssize_t k
    ) noexcept nogil:
        """Return row order[k], and ask early for a later one, as they lie apart."""
        cdef Row ahead = self.row(order[min(k + 2, order.shape[0] - 1)])
        cdef Py_ssize_t line
        for line in range(0, 128, 8):
            prefetch(ahead.values + line)
            prefetch(ahead.columns + line)
        return self.row(order[k])

    def run(self, double gain, Team team not None):
        """Go on until the next epoch should gain less than this share of the loss."""
        cdef const Py_ssize_t[::1] order = self.order
        cdef Progress made
        while self.next_gain > gain and self.epochs < self.max_epochs:
            self.shuffle(self.order)
            with nogil:
                team.poll()
                made = self.epoch(order)
            self.next_gain = made.gain / made.loss
            self.next_gain *= min(2 * made.gain / self.last_gain, 1)
            self.epochs, self.last_gain = self.epochs + 1, made.gain

    cdef Progress epoch(self, const Py_ssize_t[::1] order) noexcept nogil:
        return Progress(NAN, NAN)


cdef class DualDescent(RowDescent):
    """For one output. A `loss` of None is least squares."""

    cdef readonly object point  # a row of the coefficients, followed by the intercept
    cdef Loss loss
    cdef const double[::1] y, offset, roots
    cdef double[::1] coef, thetas

    def __init__(self, X, Loss loss, y, offset, weights, bint has_intercept):
        super().__init__(X, weights, has_intercept)
        self.loss, self.y, self.offset, self.roots = loss, y, offset, np.sqrt(weights)
        self.point, self.theta = np.zeros((1, X.shape[1] + 1)), np.zeros((len(y), 1))
        self.coef, self.thetas = self.point[0], self.theta.ravel()
        if loss is not None:
            loss.bind(len(y), &self.y[0], &self.weights[0], &self.roots[0])

    cdef Progress epoch(self, const Py_ssize_t[::1] order) noexcept nogil:
        cdef double* coef = &self.coef[0]
        cdef double* intercept = coef + self.coef.shape[0] - 1
        cdef double* theta = &self.thetas[0]
        cdef Py_ssize_t i, k
        cdef double eta, change, weight, gain = 0, value = 0, total = 0
        cdef Update update
        cdef Row row
        for k in range(order.shape[0]):
            i, row = order[k], self.next_row(order, k)
            weight = self.weights[i]
            eta = gathered_dot(row.size, row.columns, row.values, coef)
            update = settle(
                self.loss, i, self.y[i], eta + intercept[0] + self.offset[i], theta[i],
                weight * (self.step * self.squares[i] + self.lift),
            )
            change, theta[i] = weight * (update.theta - theta[i]), update.theta
            scatter_add(row.size, row.columns, change * self.step, row.values, coef)
            intercept[0] += change * self.lift
            gain += weight * update.gain
            value += update.loss * (weight if self.loss is None else 1)
            total += weight * theta[i]
        intercept[0] += total * self.lift
        return Progress(gain + self.lift * total * total, value)


def column_moments(X, const double[::1] weights, Team team not None):
    """Return the weighted sums of each column and of its squares, as p × 2.

    They are NaN if a row stores a column twice, since its squares would be wrong.
    """
    cdef const double[::1] values = X.data
    cdef const int[::1] columns = X.indices
    cdef const Py_ssize_t[::1] starts = X.indptr.astype(np.intp)
    cdef double[:, ::1] sums = np.zeros((X.shape[1], 2))
    cdef int[::1] last_rows = np.full(X.shape[1], -1, np.intc)
    cdef Py_ssize_t i, e, j
    cdef double term
    cdef bint repeats = False
    with nogil:
        for i in range(weights.shape[0]):
            if i % 1024 == 0:
                team.poll()
            for e in range(starts[i], starts[i + 1] if weights[i] else 0):
                j, term = columns[e], weights[i] * values[e]
                repeats |= last_rows[j] == i
                last_rows[j] = i
                sums[j, 0] += term
                sums[j, 1] += term * values[e]
    return np.full_like(sums, np.nan) if repeats else np.asarray(sums)


cdef struct Update:
    double theta, gain, loss


cdef Update settle(
    Loss loss, Py_ssize_t i, double y, double eta, double theta, double q
) noexcept nogil:
    """Solve θ' = r(η + q·(θ' − θ)) for a row, by Newton's method on the predictor."""
    cdef double moved = eta, residual = y - eta, curvature = 1, value = 0, step
    cdef double reach = 2, last = 0
    for _ in range(MAX_NEWTON_STEPS):
        if loss is not None:
            value = loss.evaluate_rows(i, i + 1, &moved, &residual, &curvature)
        step = (eta - moved + q * (residual - theta)) / (1 + q * curvature)
        if loss is None or fabs(step) < 0.01:
            break
        reach *= 0.5 if step * last < 0 else 1
        last = max(-reach, min(step, reach))
        moved, step = moved + last, 0
    residual -= curvature * step
    if loss is None:
        value = 0.5 * residual * residual
    step = residual - theta
    return Update(residual, step * step * (q + 1 / max(curvature, 1e-3)), value)
