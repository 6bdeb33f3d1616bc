"""Denoise a signal and an image by total variation.

    minimise  ½‖x − noisy‖² + lam·TV(x)

That is the definition of a prox, so no solver is needed.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf

rng = np.random.default_rng(0)

signal = np.repeat([0.0, 2.0, 1.0, -1.0, 0.5], [80, 60, 120, 50, 90])
noisy_signal = signal + 0.3 * rng.standard_normal(signal.shape)
denoised_signal = pf.TotalVariation1D(2.0).prox(noisy_signal)

row, column = np.mgrid[:64, :64]
image = 1.0 * (np.hypot(row - 24, column - 24) < 15)
image[32:56, 30:56] = 0.5
noisy_image = image + 0.2 * rng.standard_normal(image.shape)
denoised_image = pf.TotalVariation2D(0.2).prox(noisy_image)

signal_error = np.sqrt(np.mean((denoised_signal - signal) ** 2))
image_error = np.sqrt(np.mean((denoised_image - image) ** 2))
print(f"RMS error of the signal: {signal_error:.3f}, from noise of 0.3")
print(f"RMS error of the image: {image_error:.3f}, from noise of 0.2")

figure, axes = plt.subplots(1, 3, figsize=(9, 2.8), width_ratios=[1.7, 1, 1])
axes[0].plot(noisy_signal, ".", color="0.7", markersize=3, label="noisy")
axes[0].plot(denoised_signal, label="denoised")
axes[0].set_title("Signal")
axes[0].legend()
pictures = {"Noisy image": noisy_image, "Denoised": denoised_image}
for ax, (title, picture) in zip(axes[1:], pictures.items(), strict=True):
    ax.imshow(picture, cmap="gray", vmin=-0.2, vmax=1.2, interpolation="nearest")
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("total_variation.png", bbox_inches="tight")
