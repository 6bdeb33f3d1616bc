"""Ridge for more rows than columns: (AᵀA + alpha·I)·b = Aᵀz."""

import numpy as np

from proxfast._inputs._arrays import EPS, Array
from proxfast._matrix._matrix import Matrix
from proxfast._matrix._moments import Moments
from proxfast._ridge._kernels import weighted_rows
from proxfast._ridge._shifted import Shifted
from proxfast._ridge._system import (
    Fits,
    Norms,
    Scaling,
    System,
    dots,
    intercept_errors,
)


class Primal(System):
    """From the moments of X. They are also those of `response`, unless that is None."""

    route = "spectral"

    def __init__(
        self,
        X: Matrix,
        weights: Array,
        scaling: Scaling,
        moments: Moments,
        response: Array | None,
    ) -> None:
        self.X, self.weights, self.centred = X, weights, scaling.centred
        shifts, means, deviations = moments.statistics()
        centres, self.deviations = shifts + means, deviations[:-1]
        second, self.rounding = moments.covariances()
        if not self.centred:
            second += np.outer(centres, centres)
        self.inverse_scales = scaling.inverse_scales(centres[:-1], deviations[:-1])
        scales = np.append(self.inverse_scales, 1)
        self.matrix = second[:-1, :-1] * self.inverse_scales
        self.matrix *= self.inverse_scales[:, None]
        self.curvatures, self.centres = self.matrix.diagonal(), centres * self.centred
        self.response, self.of_response = response, second[-1:] * scales

    def sides(self, Y: Array) -> tuple[Array, Array, Array, float]:
        if Y is self.response:
            own = self.of_response
            return own[:, :-1], own[:, -1], self.centres[-1:], self.rounding
        Y, centres = np.ascontiguousarray(Y), self.centres[:-1]
        weighted, (means, squares, totals) = weighted_rows(
            Y, self.weights, self.centred
        )
        # Small centres are taken from the products, which saves a copy of X. That
        # multiplies their rounding by up to 1 + 2·|centre|/deviation.
        is_light = centres.any() and (np.abs(centres) <= self.deviations / 4).all()
        products = -np.outer(totals * is_light, centres)
        for rows, tile in self.X.tiles(centres * (not is_light)):
            products += weighted[:, rows] @ tile
        rounding = max(self.rounding, (Y.shape[1] + 16) * EPS * (1 + is_light / 2))
        return products * self.inverse_scales, squares, means, rounding

    def fit(self, Y: Array, alphas: Array, shifted: Shifted) -> Fits:
        products, squares, means, rounding = self.sides(Y)
        b, repeats = shifted.solve(products, alphas), len(alphas) // len(Y)
        if repeats > 1:
            products, squares = (
                np.tile(products, (repeats, 1)),
                np.tile(squares, repeats),
            )
        # No term of z − A·b is longer than this.
        reach = np.sqrt(squares) + np.abs(b) @ np.sqrt(self.curvatures)
        rounding += len(self.matrix) * EPS
        objectives, trace = (squares - dots(b, products)) / 2, self.curvatures.sum()
        slopes, errors = rounding * reach * np.sqrt(trace), rounding * reach**2
        if shifted.backward_error is None:
            gradients = b @ self.matrix + alphas[:, None] * b - products
            slopes += np.sqrt(dots(gradients, gradients))
            objectives += dots(b, gradients) / 2
        else:
            reach += np.sqrt(alphas * b.shape[1] * dots(b, b))
            size = np.sqrt(trace + alphas * b.shape[1])
            slopes += shifted.backward_error * reach * size
            errors += shifted.backward_error * reach**2
        coef = b * self.inverse_scales
        intercepts = np.tile(means, repeats) - coef @ self.centres[:-1]
        lost = intercept_errors(coef, self.centres[:-1], intercepts)
        return Fits(
            coef,
            intercepts,
            objectives,
            objectives - alphas * dots(b, b) / 2,
            errors,
            slopes**2 / (2 * alphas) + lost,
            squares / 2,
        )

    def predicting(self, rows: Array) -> Array:
        centred = self.X.toarray(rows) - self.centres[:-1]
        return np.asarray(centred * self.inverse_scales)

    def bounds(self, norms: Norms, alphas: Array) -> tuple[Array, Array]:
        squares, products, lengths, residuals, rounding = norms
        rounding += len(self.matrix) * EPS
        size = np.sqrt(self.curvatures.sum())
        reach = np.sqrt(squares) + lengths * size
        gaps = (residuals + rounding * reach * size) ** 2 / (2 * alphas)
        errors = rounding * reach**2 + lengths * residuals
        return gaps, (squares - products) / 2 - errors
