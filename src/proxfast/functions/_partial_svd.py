"""The prox and the value of a function of the singular values, from the leading ones.

Let f ignore order and signs, and let its prox send (s, b, …, b) to (x, 0, …, 0). It
then does so for every tail below b, since lowering the tail raises the cost of each
rival point and not that of this one. So the leading values s are enough, with a proof
that the rest of the matrix has a norm below b. Without that proof, nothing is returned.
"""

import math
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from proxfast._inputs._arrays import COMPLEX64, FLOAT32, Array, DType
from proxfast._native._simd import euclidean_norm
from proxfast.functions._kernels._kernel import Kernel

EPS = float(np.finfo(np.float64).eps)
# Below this side, a few steps of the iteration cost as much as factoring the matrix.
LEAST_SIDE = 256
# Vectors that are iterated beyond those kept, to see the next values coming.
GUARDS = 6
# The widest block, as a share of the shorter side.
WIDEST = 1 / 8


def product(A: Array, B: Array, *, left: int = 0, right: int = 0) -> Array:
    """Return A·B by SciPy's BLAS. A 2 takes the adjoint of that factor."""
    result: Array = get_blas_funcs("gemm", (A, B))(1, A, B, trans_a=left, trans_b=right)
    return result


def orthonormal(A: Array) -> Array:
    """Return orthonormal columns, of which the first j span the first j of A."""
    Q: Array = scipy.linalg.qr(A, mode="economic", check_finite=False)[0]
    return Q


def frobenius(A: Array) -> float:
    """Return the Frobenius norm of a matrix that lies by columns."""
    return euclidean_norm(A.T)


def deflated(A: Array, U: Array, V: Array) -> Array:
    """Return A − U·Vᴴ."""
    if not U.size:
        return A.copy("F")
    rest: Array = get_blas_funcs("gemm", (A,))(-1, U, V, 1, A, trans_b=2)
    return rest


class PartialSvd:
    """What one kernel keeps between calls. Matrices are double, and lie by columns.

    `inner` is the kernel of f, and `dtype` the precision that the results are for.
    """

    def __init__(self, inner: Kernel, dtype: DType) -> None:
        self.inner, self.side = inner, inner.shape[0]
        self.widest = int(WIDEST * self.side)
        # A result is exact for a matrix this near, relative to its norm.
        self.noise = max(64 * EPS, float(np.finfo(dtype).eps))
        self.rng = np.random.default_rng(0)
        self.start: Array | None = None
        self.rank = 0  # of the last prox, whichever way it was found
        self.failures = self.pause = 0
        # An earlier remainder, and a proven bound on its spectral norm.
        self.anchor: tuple[Array, float] | None = None
        self.steps = self.grams = 0

    def prox(self, A: Array, norm: float, step: float, out: Array) -> Array | None:
        """Write the prox and return its singular values, or decline with None."""
        if self.pause or self.rank + GUARDS > self.widest:
            self.pause = max(self.pause - 1, 0)
            return None
        found = self._leading(A, norm, step)
        if found is None:
            # Ever longer pauses keep the waste small where the spectrum has no gap.
            self.start, self.pause = None, min(2**self.failures - 1, 15)
            self.failures += 1
            return None
        self.failures = 0
        U, changed, V = found
        if U.size:
            gemm = get_blas_funcs("gemm", (A,))
            gemm(1, U * changed[: U.shape[1]], V, 0, out, trans_b=2, overwrite_c=True)
        else:
            out.fill(0)
        return changed

    def values(self, A: Array, norm: float) -> Array | None:
        """Return the singular values if all but a few are rounding, and else None."""
        width = GUARDS + (self.rank if self.rank + GUARDS <= self.widest else 0)
        while width <= self.widest:
            sketch = product(A, self._random(A, width))
            sizes = scipy.linalg.svdvals(sketch, check_finite=False)
            if sizes[-1] <= self.noise * frobenius(sketch):
                V = orthonormal(product(A, orthonormal(sketch), left=2))
                image = product(A, V)
                if frobenius(deflated(A, image, V)) <= self.noise * norm:
                    return self._padded(scipy.linalg.svdvals(image, check_finite=False))
            width *= 2
        return None

    def _random(self, A: Array, width: int) -> Array:
        return self.rng.standard_normal((width, A.shape[1])).T.astype(A.dtype)

    def _padded(self, head: Array, tail: float = 0) -> Array:
        spectrum = np.full(self.side, tail, np.float64)
        spectrum[: len(head)] = head
        return spectrum

    def _changed(self, head: Array, tail: float, step: float) -> Array:
        spectrum = self._padded(head, tail)
        self.inner.prox_into(spectrum, step, spectrum)
        return spectrum

    def _level(self, head: Array, norm: float, step: float) -> float:
        """Return how large the values after `head` may be, and still go to zero."""
        low, high = 0.0, float(head[-1]) if head.size else 2 * norm
        for _ in range(40):
            middle = (low + high) / 2
            survives = self._changed(head, middle, step)[len(head) :].any()
            low, high = (low, middle) if survives else (middle, high)
        return low

    def _leading(
        self, A: Array, norm: float, step: float
    ) -> tuple[Array, Array, Array] | None:
        """Return U, the new values and V, by Knyazev's (2001) LOBPCG on AᴴA.

        The Ritz vectors come from an SVD of A·basis, which squares nothing.
        """
        basis = self.start
        if basis is None:
            basis = orthonormal(self._random(A, self.rank + 2 * GUARDS))
        image, width = product(A, basis), basis.shape[1]
        # The budget is in products with a vector, and is about one factorisation.
        budget, allowed = 1.5 * self.side, self.noise * norm
        errors: list[float] = []
        while True:
            self.steps += 1
            U, s, Wh = scipy.linalg.svd(image, full_matrices=False, check_finite=False)
            s[s <= allowed / math.sqrt(len(s))] = 0
            kept = len(np.trim_zeros(self._changed(s, 0, step), "b"))
            if kept + GUARDS > self.widest:
                return None
            before, width = width, min(kept + GUARDS, len(s))
            V = product(basis, Wh[:width], right=2)
            pulled = product(A, U[:, :width], left=2)
            residual = pulled - V * s[:width]
            error = frobenius(residual[:, :kept]) if kept else 0.0
            if kept < width and error <= allowed:
                level = self._level(s[:kept], norm, step)
                guess = s[kept] + frobenius(residual[:, kept : kept + 1])
                # Random vectors say little of the next value before a few steps.
                settled = self.start is not None or len(errors) > 2 or not s[kept]
                if settled and guess <= level + allowed:
                    rest = deflated(A, U[:, :kept], pulled[:, :kept])
                    if not self._is_below(rest, level, guess, allowed):
                        return None
                    self.start = orthonormal(V)  # or rounding would pile up
                    return U[:, :kept], self._changed(s[:kept], 0, step), V[:, :kept]
            errors.append(error)
            cost = width * (1 + 16 * width / self.side)
            budget -= cost
            if budget < cost * steps_left(errors, allowed):
                return None
            # The last move is the part of the old vectors that lies outside the new.
            turn = Wh[:width].conj().T
            if len(s) > width:
                move = orthonormal(Wh[width:, : min(before, width)])
                turn = np.hstack([turn, product(Wh[width:], move, left=2)])
            basis, image = product(basis, turn), product(image, turn)
            fresh = self._random(A, kept + GUARDS - width)
            new = orthonormal(np.hstack([basis, residual, fresh]))[:, turn.shape[1] :]
            basis, image = np.hstack([basis, new]), np.hstack([image, product(A, new)])

    def _is_below(self, rest: Array, level: float, guess: float, noise: float) -> bool:
        """Return whether ‖rest‖₂ ≤ level is proven, by the cheapest test that can."""
        size = frobenius(rest)
        if size <= max(level, noise):
            return True
        if not size < self.side * level:  # Its spectral norm cannot be below.
            return False
        if self.anchor is not None:
            earlier, bound = self.anchor
            if bound < level and bound + frobenius(rest - earlier) <= level:
                return True
        # A bound with room to spare serves the next calls too.
        roomy, tight = (min(level + k * (guess - level), level) for k in (0.75, 0.125))
        attempts = [(roomy, rest.dtype), (level, rest.dtype)]
        # Single precision takes half the time, and its rounding takes up some room.
        single = COMPLEX64 if rest.dtype.kind == "c" else FLOAT32
        bound = tight if self.start is None else roomy
        if (1.05 * guess / bound) ** 2 + rounding(rest, size / bound, single) < 1:
            attempts.insert(0, (bound, single))
        for bound, dtype in attempts:
            self.grams += 1
            if has_norm_below(rest, size, bound, dtype):
                self.anchor = rest, bound
                return True
        return False


def rounding(R: Array, size: float, dtype: DType) -> float:
    """Bound the error of forming and factoring I − RᴴR, for R of this Frobenius norm.

    In units of eps/2, a sum of n terms errs by n times their magnitudes, and a Cholesky
    factor of side m by m + 1 times the trace (Rump, 2006). A complex sum is twice as
    long, and the other terms cover the casts.
    """
    terms = 2 * (max(R.shape) + 8) if dtype.kind == "c" else max(R.shape) + 8
    unit = terms * float(np.finfo(dtype).eps) / 2
    return 1.5 * unit * (size**2 + min(R.shape)) if unit < 0.01 else math.inf


def has_norm_below(R: Array, size: float, bound: float, dtype: DType) -> bool:
    """Return whether I − RᴴR/bound² has a Cholesky factor, so that ‖R‖₂ < bound."""
    scaled = np.empty(R.shape, dtype, "F")
    np.divide(R, bound, out=scaled, casting="same_kind")
    gram = get_blas_funcs("herk" if dtype.kind == "c" else "syrk", (scaled,))
    shifted = gram(-1, scaled, trans=2 * (R.shape[0] > R.shape[1]), lower=True)
    shifted[np.diag_indices(len(shifted))] += 1 - rounding(R, size / bound, dtype)
    factor: Any = get_lapack_funcs("potrf", (shifted,))
    return bool(factor(shifted, lower=True, clean=False, overwrite_a=True)[1] == 0)


def steps_left(errors: list[float], target: float) -> float:
    """Return a hopeful forecast, from the last three steps, once there are enough."""
    if len(errors) < 6 or not errors[-4] > errors[-1] > target > 0:
        return 1
    return 2 * math.log(errors[-1] / target) / math.log(errors[-4] / errors[-1])
