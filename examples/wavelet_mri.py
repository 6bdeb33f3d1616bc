"""Reconstruct an image from 29% of its Fourier coefficients, as MRI does.

    minimise  ½‖RFx − y‖² + lam·‖Wx‖₁

F is the Fourier transform, R keeps the measured frequencies, and W is the Haar wavelet
transform. All are PyLops operators. W is orthogonal, so ‖Wx‖₁ has a prox.
"""

import matplotlib.pyplot as plt
import numpy as np
import pylops
import scipy.sparse as sp
from sklearn.datasets import load_sample_image

import proxfast as pf

rng = np.random.default_rng(0)
n, levels = 128, 4
flower = load_sample_image("flower.jpg")[20:404, 125:509, 0] / 255
image = flower.reshape(n, 3, n, 3).mean(axis=(1, 3))


def haar(side):
    """Return one level: sums and differences of pairs, in the top left corner."""
    pairs = [sp.kron(sp.eye_array(side // 2), [[1, sign]]) for sign in (1, -1)]
    line = sp.block_diag(
        [sp.vstack(pairs) / 2**0.5, sp.csr_array((n - side, n - side))]
    )
    outside = np.maximum(*np.mgrid[:n, :n]).ravel() >= side
    level = sp.kron(line, line) + sp.diags_array(1.0 * outside)
    return pylops.MatrixMult(level.tocsr())


# With PyWavelets installed, pylops.signalprocessing.DWT2D offers smoother wavelets.
W = haar(n)
for level in range(1, levels):
    W = haar(n >> level) @ W

# Low frequencies hold most of an image, so they are measured most densely.
radius = np.hypot(*np.meshgrid(np.fft.fftfreq(n), np.fft.fftfreq(n)))
measured = rng.random((n, n)) < 1 / (0.6 + (radius / 0.19) ** 2)
F = pylops.signalprocessing.FFT2D((n, n), norm="ortho", dtype=complex)
A = pylops.Restriction(n * n, np.flatnonzero(measured), dtype=complex) @ F
y = A @ image.ravel() + 0.005 * rng.standard_normal((A.shape[0], 2)) @ [1, 1j]

misfit = pf.LeastSquaresLoss(A, y, shape=(n, n), real=True, lipschitz=1.0)
result = pf.fista(misfit, pf.Precompose(pf.NormL1(0.003), W), tol=1e-6)

zero_filled = (A.H @ y).real.reshape(n, n)
pictures = {"Zero-filled": zero_filled, "Wavelet L1": result.x}
print(f"{measured.mean():.0%} of the frequencies, {result.n_iter} iterations")
for title, picture in pictures.items():
    print(f"{title}: RMS error {np.sqrt(np.mean((picture - image) ** 2)):.3f}")

figure, axes = plt.subplots(1, 4, figsize=(8, 2.2))
pictures = {"Measured": np.fft.fftshift(measured), **pictures, "Truth": image}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(
        picture, cmap=plt.get_cmap("gray", 32), vmin=0, vmax=1, interpolation="nearest"
    )
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("wavelet_mri.png", bbox_inches="tight")
