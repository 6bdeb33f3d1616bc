"""Sharpen a blurred, noisy photograph by total variation.

    minimise  ½‖Ax − blurred‖² + lam·TV(x)  subject to  0 ≤ x ≤ 1

A is a SciPy operator around a Gaussian filter, which is its own transpose.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_sample_image

import proxfast as pf

photograph = load_sample_image("china.jpg")[60:252, 100:292].mean(axis=2) / 255
shape, size = photograph.shape, photograph.size


def blur(x):
    """Blur a flattened image."""
    return gaussian_filter(x.reshape(shape), 1.5).ravel()


A = LinearOperator((size, size), blur, blur, dtype=float)
blurred = blur(photograph) + 0.005 * np.random.default_rng(0).standard_normal(size)

# An average lengthens no vector, so ‖A‖² is at most 1.
misfit = pf.LeastSquaresLoss(A, blurred, shape=shape, lipschitz=1.0)
variation = pf.AlongAxis(pf.NormL2(2e-4))
result = pf.primal_dual(misfit, pf.IndBox(0, 1), variation, pf.Differences(shape))

pictures = {"Blurred": blurred.reshape(shape), "Deblurred": result.x}
print(f"{result.n_iter} iterations")
for title, picture in pictures.items():
    print(f"{title}: RMS error {np.sqrt(np.mean((picture - photograph) ** 2)):.3f}")

figure, axes = plt.subplots(1, 3, figsize=(7, 2.5))
pictures["Photograph"] = photograph
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(
        picture, cmap=plt.get_cmap("gray", 32), vmin=0, vmax=1, interpolation="nearest"
    )
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("deblurring.png", bbox_inches="tight")
