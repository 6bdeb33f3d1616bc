"""Write a loss in plain Python, and use it with a built-in constraint.

    minimise  Σ log cosh((xᵢ − yᵢ)/width)  subject to  x₁ ≤ x₂ ≤ … ≤ xₙ

The loss grows only linearly, so outliers pull the fit less than under least squares.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf


class LogCosh(pf.Function):
    """The robust loss, Σ log cosh((xᵢ − yᵢ)/width)."""

    def __init__(self, y, width):
        self.y, self.width = y, width
        self.shape = y.shape  # Solvers then need no x0.

    def value(self, x):
        """Return the loss, without overflow."""
        residual = (x - self.y) / self.width
        return np.sum(np.logaddexp(residual, -residual) - np.log(2))

    def gradient(self, x):
        """Return the gradient."""
        return np.tanh((x - self.y) / self.width) / self.width

    def lipschitz(self):
        """Return the largest curvature. Without this method, solvers backtrack."""
        return 1 / self.width**2


rng = np.random.default_rng(0)
t = np.linspace(-3, 3, 300)
truth = np.tanh(t)
y = truth + 0.1 * rng.standard_normal(t.size)
y[10::20] += rng.choice([-3.0, 3.0], 15)

result = pf.fista(LogCosh(y, width=0.1), pf.IndIsotonic())
least_squares = pf.IndIsotonic().prox(y)

error = np.sqrt(np.mean((result.x - truth) ** 2))
least_squares_error = np.sqrt(np.mean((least_squares - truth) ** 2))
print(f"RMS error {error:.3f} after {result.n_iter} iterations")
print(f"RMS error {least_squares_error:.3f} by least squares")

figure, ax = plt.subplots(figsize=(9, 2.8))
ax.plot(t, y, ".", color="0.7", markersize=4, label="data")
ax.plot(t, least_squares, color="C1", label="least squares")
ax.plot(t, result.x, color="C0", label="log cosh")
ax.set_title("Monotone fits to data with outliers")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
figure.savefig("own_function.png", bbox_inches="tight")
