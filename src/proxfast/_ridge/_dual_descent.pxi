# Coordinate ascent on a ridge's dual, over the rows of a CSR matrix in place.
#
# This is the method of Hsieh and others (2008), and of Shalev-Shwartz and Zhang (2013).
# The coefficients are kept at step·Xᵀ(w∘θ), and each row in turn makes its θ equal to
# its own residual. An intercept is one more column, whose ridge is centred anew after
# each epoch: the method of multipliers for Σ w·θ = 0.

from libc.math cimport fabs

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


def dual_descent(
    X, Loss loss, const double[::1] y, const double[::1] offset,
    const double[::1] weights, double step, bint has_intercept, double tol,
    Team team not None,
):
    """Return the coefficients followed by the intercept.

    A `loss` of None is least squares. `step` is one over the ridge, and the weights
    sum to one. It stops when an epoch gains `tol` of the loss.
    """
    cdef const double[::1] values = np.ascontiguousarray(X.data, float)
    cdef const int[::1] columns = np.ascontiguousarray(X.indices, np.intc)
    cdef const Py_ssize_t[::1] starts = np.ascontiguousarray(X.indptr, np.intp)
    cdef const double[::1] roots = np.sqrt(weights)
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1], i, k, e, line, epoch = 0
    result, order_array = np.zeros(p + 1), np.flatnonzero(weights)
    cdef double[::1] coef = result, theta = np.zeros(n), squares = np.zeros(n)
    cdef Py_ssize_t[::1] order = order_array
    cdef double eta, change, gain, value, total, lift = 0
    cdef Update update
    cdef Row row
    shuffle = np.random.default_rng(0).shuffle
    with nogil:
        if loss is not None:
            loss.bind(n, &y[0], &weights[0], &roots[0])
        for i in range(n):
            e, total = starts[i], 0
            if weights[i]:
                total = step * blocks.dot(
                    starts[i + 1] - e, &values[0] + e, &values[0] + e
                )
            squares[i] = total
            lift += has_intercept * INTERCEPT_SHARE * weights[i] * total
    while epoch < MAX_EPOCHS:
        shuffle(order_array)
        epoch += 1
        with nogil:
            team.poll()
            gain = value = total = 0
            for k in range(order.shape[0]):
                i = order[k]
                e = starts[order[min(k + 2, order.shape[0] - 1)]]
                for line in range(0, 128, 8):  # The rows come in no order.
                    prefetch(&values[0] + e + line)
                    prefetch(&columns[0] + e + line)
                e = starts[i]
                row = Row(starts[i + 1] - e, &columns[0] + e, &values[0] + e)
                eta = gathered_dot(row.size, row.columns, row.values, &coef[0])
                eta += coef[p] + offset[i]
                update = settle(
                    loss, i, y[i], eta, theta[i], weights[i] * (squares[i] + lift)
                )
                change, theta[i] = weights[i] * (update.theta - theta[i]), update.theta
                scatter_add(row.size, row.columns, change * step, row.values, &coef[0])
                coef[p] += change * lift
                gain += weights[i] * update.gain
                value += update.loss if loss is not None else weights[i] * update.loss
                total += weights[i] * theta[i]
            coef[p] += total * lift
        if not gain + lift * total * total > tol * value:
            break
    return result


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
