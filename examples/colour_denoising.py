"""Denoise a colour photograph by total variation.

    minimise  ½‖x − noisy‖² + Σ lam·TV(each channel of x)

The channels are brightness and two colour differences. A photograph has little detail
in the last two, so they take a larger lam.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data

import proxfast as pf

photograph = plt.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))
image = photograph[40:424:2, 70:454:2].astype(np.float32) / 255
noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
noisy = image + 0.15 * noise

# The basis is orthonormal, so the noise is the same in it.
basis = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32)
basis /= np.linalg.norm(basis, axis=1, keepdims=True)
channels = noisy @ basis.T
channels[..., 0] = pf.TotalVariation(0.11).prox(channels[..., 0])
channels[..., 1:] = pf.TotalVariation(0.25, axes=(0, 1)).prox(channels[..., 1:])
denoised = channels @ basis

error = np.sqrt(np.mean((denoised - image) ** 2))
print(f"RMS error: {error:.3f}, from noise of 0.15")

figure, axes = plt.subplots(1, 3, figsize=(7.5, 2.8), layout="constrained")
pictures = {"Photograph": image, "Noisy": noisy, "Denoised": denoised}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture.clip(0, 1))
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("colour_denoising.png", dpi=80, bbox_inches="tight")
