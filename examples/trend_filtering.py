"""Find the trend of a noisy signal, and its knots.

    minimise  ½‖x − noisy‖² + lam·‖diff(x, order + 1)‖₁

The L1 norm leaves few of those differences non-zero, so x is a piecewise polynomial.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf

time = np.linspace(0, 1, 2000)
noise = 0.2 * np.random.default_rng(0).standard_normal((2, len(time)))

ramps = np.interp(time, [0, 0.2, 0.45, 0.7, 1], [0, 1.5, 1, -1, 0.5])
linear = pf.TrendFilter(100.0, order=1).prox(ramps + noise[0])

chirp = np.sin(2.5 / (time + 0.1))
cubic = pf.TrendFilter(5000.0, order=3).prox(chirp + noise[1])

figure, axes = plt.subplots(1, 2, figsize=(9, 2.8), sharey=True)
fits = [("Piecewise linear", 1, ramps, linear), ("Piecewise cubic", 3, chirp, cubic)]
for ax, errors, (title, order, truth, trend) in zip(axes, noise, fits, strict=True):
    knots = np.flatnonzero(abs(np.diff(trend, order + 1)) > 1e-12) + (order + 1) // 2
    error = np.sqrt(np.mean((trend - truth) ** 2))
    print(f"{title}: {len(knots)} knots, RMS error {error:.3f} from noise of 0.2")
    ax.plot(time, truth + errors, ".", color="0.8", markersize=2, label="noisy")
    ax.plot(time, trend, label="trend")
    ax.plot(time[knots], trend[knots], "o", markersize=3.5, label="knots")
    ax.set(title=title, xlabel="time")
axes[0].legend()
figure.savefig("trend_filtering.png", bbox_inches="tight")
