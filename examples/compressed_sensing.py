"""Recover a sparse complex signal from a fifth of its Fourier coefficients.

    minimise  ‖x‖₁  subject to  Ax = y

A is a PyLops operator, so no matrix is ever formed.
"""

import matplotlib.pyplot as plt
import numpy as np
import pylops

import proxfast as pf

rng = np.random.default_rng(0)
n, measured, spikes = 500, 100, 15

signal = np.zeros(n, complex)
phases = np.exp(2j * np.pi * rng.random(spikes))
signal[rng.choice(n, spikes, replace=False)] = rng.uniform(0.5, 2, spikes) * phases

frequencies = np.sort(rng.choice(n, measured, replace=False))
fourier = pylops.signalprocessing.FFT(n, dtype=complex)
A = pylops.Restriction(n, frequencies, dtype=complex) @ fourier
y = A @ signal

result = pf.douglas_rachford(pf.IndAffine(A, y), pf.NormL1())

error = np.linalg.norm(result.x - signal) / np.linalg.norm(signal)
print(f"relative error {error:.1e} after {result.n_iter} iterations")

figure, axes = plt.subplots(1, 2, figsize=(9, 2.8), sharey=True)
support = np.flatnonzero(signal)
estimates = {"Least L2 norm": A.H @ y, "Least L1 norm": result.x}
for ax, (title, estimate) in zip(axes, estimates.items(), strict=True):
    ax.plot(abs(estimate), linewidth=1, label="estimate")
    ax.plot(support, abs(signal[support]), "o", fillstyle="none", label="truth")
    ax.set(title=title, xlabel="sample", ylim=(0, 2.5))
axes[0].set_ylabel("magnitude")
axes[0].legend(loc="upper center", ncols=2)
figure.savefig("compressed_sensing.png", bbox_inches="tight")
