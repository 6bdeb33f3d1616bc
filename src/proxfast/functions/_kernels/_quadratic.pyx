"""The kernels of ½·xᵀQx − cᵀx and of ½‖y − Xx‖², where x has k columns."""

from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport INFINITY, ilogb, isfinite, ldexp, sqrt
from libc.string cimport memcpy, memset

from proxfast._linear_maps._maps cimport DenseMap, LinearMap
from proxfast._native._blas cimport add_gram, add_symmetric_product, matmul
from proxfast._native._tables cimport VectorOps, real
from proxfast._runtime._interrupt cimport poll_signals
from proxfast.functions._kernels._kernel cimport Kernel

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


cdef class QuadraticKernel(Kernel):
    """½·xᵀQx − cᵀx, for a Q with `columns` columns.

    `spectrum` is called at the first prox. It returns V, s² and Vᵀc, where
    Q = V·diag(s²)·Vᵀ and V spans c, or None to have conjugate gradients solve the prox.
    """

    cdef LinearMap Q
    cdef DenseMap V
    cdef object spectrum
    cdef Py_ssize_t k, max_rank
    cdef const void* c
    cdef const double* squares
    cdef const double* pull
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

    def __init__(self, shape, dtype, Py_ssize_t columns, spectrum, LinearMap Q, c):
        super().__init__(shape, dtype)
        self.Q, self.c, self.spectrum = Q, self.hold(c), spectrum
        self.k, self.max_rank = self.size // columns, columns
        self.image = self.allocate(self.size)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        self.Q.apply(False, self.k, x, self.image)
        self.ops.gradient_step(self.size, self.image, 2, self.c, self.image)
        value[0] = 0.5 * self.ops.dot(self.size, x, self.image)
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if value != NULL:
            self.value(x, value)
        self.Q.apply(False, self.k, x, self.image)
        self.ops.gradient_step(self.size, self.image, 1, self.c, out)
        return 0

    cdef double curvature(self) except? -1 nogil:
        """Store Q·d in `image`, for d the `direction`, and return dᵀQd."""
        self.Q.apply(False, self.k, self.direction, self.image)
        return self.ops.dot(self.size, self.direction, self.image)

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
        self.V, squares, pull = factors
        self.squares = <double*>self.hold(squares)
        self.pull = <double*>self.hold(pull)
        self.coordinates = self.allocate(self.V.columns * self.k)
        if self.k == 1 and self.V.rows == self.V.columns and self.size in AFFINE_SIZES:
            self.room = <char*>self.grow(
                NULL, self.size * (2 * self.size + 1) * self.ops.itemsize
            )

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
        # out = v + V @ ((Vᵀc − s²·Vᵀv) / (1/step + s²)), so the part of v outside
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
        """Solve (I + step·Q) x = v + step·c to rounding."""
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
            # null space of Q until a solve from a smaller defect takes it out.
            if first <= REFINE_ABOVE * max(size, ops.distance(n, self.solution, NULL)):
                break
        memcpy(out, self.solution if isfinite(left) else self.defect, n * ops.itemsize)
        return 0

    cdef double remove_defect(self, double step, double size) except? -1 nogil:
        """Improve `solution` by conjugate gradients, and return the defect's norm."""
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size, steps_left = 1000 + 100 * self.max_rank
        cdef double move, length, last_norm = INFINITY, unit = 1, next_poll = 0
        cdef double norm = ops.distance(n, self.defect, NULL)
        memset(self.direction, 0, n * ops.itemsize)
        # The matrix is at least I, so the defect bounds the error.
        while norm > 4 * ops.eps * max(size, ops.distance(n, self.solution, NULL)):
            poll_signals(&next_poll)
            steps_left -= 1
            ops.gradient_step(
                n, self.defect, -unit * (norm / last_norm) ** 2, self.direction,
                self.direction,
            )
            # Q times a defect has the square of Q's size, which overflows float32.
            # So the direction is held in a unit near the defect's norm.
            unit = ldexp(1, ilogb(max(norm, FLT_MIN if ops.single else DBL_MIN)))
            ops.scale(n, 1 / unit, self.direction, self.direction)
            length = ops.distance(n, self.direction, NULL)
            move = norm * (norm / unit) / (length ** 2 + step * self.curvature())
            if steps_left < 0 or move < 0:
                with gil:
                    raise ValueError(
                        f"the prox of a quadratic at step {step:g} did not converge: "
                        "its matrix is too ill-conditioned for conjugate gradients, is "
                        "not semidefinite, or has an rmatvec that is not its transpose"
                    )
            ops.gradient_step(n, self.solution, -move, self.direction, self.solution)
            ops.gradient_step(n, self.defect, move, self.direction, self.defect)
            ops.gradient_step(n, self.defect, move * step, self.image, self.defect)
            last_norm, norm = norm, ops.distance(n, self.defect, NULL)
        return norm


cdef class LeastSquaresKernel(QuadraticKernel):
    """½‖y − Xx‖², so Q = XᵀX and c = Xᵀy. Gradients use those if it is given them."""

    cdef LinearMap X
    cdef const void* y
    cdef void* residual

    def __init__(
        self, shape, dtype, LinearMap X not None, y, spectrum, LinearMap gram, Xty
    ):
        super().__init__(shape, dtype, X.columns, spectrum, gram, Xty)
        self.X, self.y = X, self.hold(y)
        self.max_rank = min(X.rows, X.columns)
        self.residual = self.allocate(X.rows * self.k)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        # Leaves Xx − y in `residual`.
        cdef Py_ssize_t length = self.X.rows * self.k
        self.X.apply(False, self.k, x, self.residual)
        self.ops.gradient_step(length, self.residual, 1, self.y, self.residual)
        if value != NULL:
            value[0] = 0.5 * self.ops.distance(length, self.residual, NULL) ** 2
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if self.Q is not None and value == NULL:
            return QuadraticKernel.gradient(self, x, out, NULL)
        self.value(x, value)
        return self.X.apply(True, self.k, self.residual, out)

    cdef double curvature(self) except? -1 nogil:
        cdef Py_ssize_t length = self.X.rows * self.k
        self.X.apply(False, self.k, self.direction, self.residual)
        self.X.apply(True, self.k, self.residual, self.image)
        return self.ops.distance(length, self.residual, NULL) ** 2
