"""The kernel of ½‖y − Xx‖², where x and y have k columns."""

cimport numpy as cnp
from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy, memset

from proxfast._blas cimport add_gram, add_symmetric_product, matmul
from proxfast._interrupt cimport poll_signals
from proxfast._matrix._maps cimport DenseMap, LinearMap
from proxfast._tables cimport VectorOps, real
from proxfast.functions._kernel cimport Kernel

import numpy as np

cnp.import_array()

# A first defect this many times the solution's size calls for refinement.
cdef double REFINE_ABOVE = 1e4
cdef int MAX_SOLVES = 6
# Below these V stays in the cache, and above them the matrix takes too long to form.
AFFINE_SIZES = range(256, 2001)


cdef void spectral_move(
    Py_ssize_t rank, Py_ssize_t k, double step, const double* squares,
    const double* pull, real* coordinates,
) noexcept nogil:
    """Turn the coordinates Vᵀv into those of prox(v) − v."""
    cdef Py_ssize_t i, c
    cdef double gain, rho = 1 / step
    for i in range(rank):
        gain = 1 / (rho + squares[i])
        for c in range(i * k, i * k + k):
            coordinates[c] = <real>(gain * (pull[c] - squares[i] * coordinates[c]))


cdef void form_affine_map(
    Py_ssize_t p, double step, const real* V, const double* squares, const double* pull,
    real* scaled, real* matrix, real* offset,
) noexcept nogil:
    """Multiply the factors out, so that prox(v) − v = offset − matrix @ v."""
    cdef Py_ssize_t i, j
    for j in range(p):
        scaled[j] = <real>(pull[j] / (1 / step + squares[j]))
    matmul(False, p, p, V, 1, scaled, offset)
    for j in range(p):
        matrix[j] = <real>sqrt(squares[j] / (1 / step + squares[j]))
    for i in range(p):
        for j in range(p):
            scaled[i * p + j] = V[i * p + j] * matrix[j]
    memset(matrix, 0, p * p * sizeof(real))
    add_gram(False, p, p, scaled, p, matrix)


cdef class LeastSquaresKernel(Kernel):
    """Takes gradients from the Gram matrix XᵀX and from Xᵀy, if it is given them.

    `spectrum` is called at the first prox. It returns V, s² and s·Uᵀy from the thin
    SVD of X, or None to have the prox solved by conjugate gradients.
    """

    cdef LinearMap X, gram
    cdef DenseMap V
    cdef object spectrum
    cdef Py_ssize_t k
    cdef const void* y
    cdef const void* Xty
    cdef const double* squares
    cdef const double* pull
    cdef void* residual
    cdef void* image
    cdef void* coordinates
    # A step that keeps coming back earns an explicit symmetric matrix, of which a
    # product reads half as much as of V. The room holds it, V scaled, and an offset.
    cdef char* room
    cdef double last_step
    cdef Py_ssize_t repeats
    # Conjugate gradients: the last solution starts the next solve.
    cdef void* solution
    cdef void* defect
    cdef void* direction

    def __init__(
        self, tuple shape, LinearMap X not None, cnp.ndarray y not None, spectrum,
        LinearMap gram=None, cnp.ndarray Xty=None,
    ):
        super().__init__(shape, X.dtype)
        self.X, self.gram, self.spectrum = X, gram, spectrum
        self.owned += [y, Xty]
        self.k = self.size // X.columns
        self.y = cnp.PyArray_DATA(y)
        if gram is not None:
            self.Xty = cnp.PyArray_DATA(Xty)
        self.residual = self.allocate(X.rows * self.k)
        self.image = self.allocate(self.size)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        # Leaves Xx − y in `residual`.
        cdef Py_ssize_t length = self.X.rows * self.k
        self.X.apply(False, self.k, x, self.residual)
        self.ops.gradient_step(length, self.residual, 1, self.y, self.residual)
        if value != NULL:
            value[0] = 0.5 * self.ops.distance(length, self.residual, NULL) ** 2
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if self.gram is None or value != NULL:
            self.value(x, value)
            return self.X.apply(True, self.k, self.residual, out)
        self.gram.apply(False, self.k, x, self.image)
        self.ops.gradient_step(self.size, self.image, 1, self.Xty, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        if self.spectrum is not None:
            with gil:
                self.prepare_prox()
        if self.V is None:
            self.iterative_prox(v, step, out)
        elif not self.repeated_prox(v, step, out):
            self.V.apply(True, self.k, v, self.coordinates)
            self.spectral_prox(v, step, out)
        if value != NULL:
            self.value(out, value)
        return 0

    cdef int next_prox(
        self, const void* v, const void* shift, double step, void* out
    ) except -1 nogil:
        if self.V is None:
            return self.prox(v, step, out, NULL)
        if self.repeated_prox(v, step, out):
            return 0
        # Vᵀv = Vᵀshift − the last move, and a sparse shift reads few rows of V.
        self.V.apply(True, self.k, shift, self.image)
        self.ops.gradient_step(
            self.V.columns * self.k, self.image, 1, self.coordinates, self.coordinates
        )
        return self.spectral_prox(v, step, out)

    cdef prepare_prox(self):
        factors = self.spectrum()
        self.spectrum = None
        if factors is None:
            self.solution = self.allocate(self.size)
            self.defect = self.allocate(self.size)
            self.direction = self.allocate(self.size)
            return
        self.owned.append(factors)
        self.V, squares, pull = factors
        self.squares = <double*>cnp.PyArray_DATA(squares)
        self.pull = <double*>cnp.PyArray_DATA(pull)
        self.coordinates = self.allocate(self.V.columns * self.k)
        if self.k == 1 and self.V.rows == self.V.columns and self.size in AFFINE_SIZES:
            self.owned.append(np.empty(self.size * (2 * self.size + 1), self.dtype))
            self.room = <char*>cnp.PyArray_DATA(self.owned[len(self.owned) - 1])

    cdef bint repeated_prox(self, const void* v, double step, void* out) noexcept nogil:
        """Write the prox, and return True, if the step has earned its matrix."""
        cdef Py_ssize_t p = self.size, due = p // 8
        self.repeats = self.repeats + 1 if step == self.last_step else 0
        self.last_step = step
        if self.room == NULL or self.repeats < due:
            return False
        cdef void* scaled = self.room + p * p * self.ops.itemsize
        cdef void* offset = self.room + 2 * p * p * self.ops.itemsize
        if self.repeats == due and self.ops.single:
            form_affine_map(
                p, step, <float*>self.V.data, self.squares, self.pull, <float*>scaled,
                <float*>self.room, <float*>offset,
            )
        elif self.repeats == due:
            form_affine_map(
                p, step, <double*>self.V.data, self.squares, self.pull, <double*>scaled,
                <double*>self.room, <double*>offset,
            )
        memcpy(self.image, offset, p * self.ops.itemsize)
        if self.ops.single:
            add_symmetric_product(
                p, <float>-1, <float*>self.room, <float*>v, <float*>self.image
            )
        else:
            add_symmetric_product(
                p, -1.0, <double*>self.room, <double*>v, <double*>self.image
            )
        self.ops.gradient_step(p, v, -1, self.image, out)
        return True

    cdef int spectral_prox(self, const void* v, double step, void* out) except -1 nogil:
        # out = v + V @ ((s·Uᵀy − s²·Vᵀv) / (1/step + s²)), so the part of v outside
        # the range of V stays as it is. `coordinates` holds Vᵀv.
        if self.ops.single:
            spectral_move(
                self.V.columns, self.k, step, self.squares, self.pull,
                <float*>self.coordinates,
            )
        else:
            spectral_move(
                self.V.columns, self.k, step, self.squares, self.pull,
                <double*>self.coordinates,
            )
        self.V.apply(False, self.k, self.coordinates, self.image)
        self.ops.gradient_step(self.size, v, -1, self.image, out)
        return 0

    cdef int iterative_prox(
        self, const void* v, double step, void* out
    ) except -1 nogil:
        """Solve (I + step·XᵀX) x = v + step·Xᵀy to rounding."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double first, left = 0, size = ops.distance(n, v, NULL)
        for _ in range(MAX_SOLVES):
            self.gradient(self.solution, self.image, NULL)
            ops.gradient_step(n, v, 1, self.solution, self.defect)
            ops.gradient_step(n, self.defect, step, self.image, self.defect)
            first = ops.distance(n, self.defect, NULL)
            left = self.remove_defect(step, size)
            # A long step makes the first defect large, and its rounding stays in the
            # null space of X until a solve from a smaller defect takes it out.
            if first <= REFINE_ABOVE * max(size, ops.distance(n, self.solution, NULL)):
                break
        memcpy(out, self.solution if isfinite(left) else self.defect, n * ops.itemsize)
        return 0

    cdef double remove_defect(self, double step, double size) except? -1 nogil:
        """Improve `solution` by conjugate gradients, and return the defect's norm."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size, length = self.X.rows * self.k
        cdef Py_ssize_t steps_left = 1000 + 100 * min(self.X.rows, self.X.columns)
        cdef double last_norm, move, next_poll = 0
        cdef double norm = ops.distance(n, self.defect, NULL)
        memcpy(self.direction, self.defect, n * ops.itemsize)
        # The matrix is at least I, so the defect bounds the error.
        while norm > 4 * ops.eps * max(size, ops.distance(n, self.solution, NULL)):
            poll_signals(&next_poll)
            steps_left -= 1
            if steps_left < 0:
                with gil:
                    raise ValueError(
                        f"the prox of the least-squares loss at step {step:g} did not "
                        "converge: X is too ill-conditioned for conjugate gradients, "
                        "or is an operator whose rmatvec is not its transpose"
                    )
            self.X.apply(False, self.k, self.direction, self.residual)
            self.X.apply(True, self.k, self.residual, self.image)
            move = 1 / (
                (ops.distance(n, self.direction, NULL) / norm) ** 2
                + step * (ops.distance(length, self.residual, NULL) / norm) ** 2
            )
            ops.gradient_step(n, self.solution, -move, self.direction, self.solution)
            ops.gradient_step(n, self.defect, move, self.direction, self.defect)
            ops.gradient_step(n, self.defect, move * step, self.image, self.defect)
            last_norm, norm = norm, ops.distance(n, self.defect, NULL)
            ops.gradient_step(
                n, self.defect, -(norm / last_norm) ** 2, self.direction, self.direction
            )
        return norm
