"""Fill in a matrix of low rank from 40% of its entries.

    minimise  the nuclear norm of X  subject to  Xᵢⱼ = Mᵢⱼ where observed

The constraint is a box: its bounds meet at an observed entry, and are infinite at
the others.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf

rng = np.random.default_rng(0)
n, rank = 60, 3

M = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, n))
observed = rng.random(M.shape) < 0.4

agrees = pf.IndBox(np.where(observed, M, -np.inf), np.where(observed, M, np.inf))
result = pf.douglas_rachford(agrees, pf.NuclearNorm())

error = np.linalg.norm(result.x - M) / np.linalg.norm(M)
print(f"relative error {error:.1e} after {result.n_iter} iterations")

figure, axes = plt.subplots(1, 3, figsize=(9, 2.8))
pictures = {
    "Observed": np.where(observed, M, np.nan),
    "Completed": result.x,
    "Truth": M,
}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="RdBu_r", vmin=-4, vmax=4)
    ax.set(title=title, xticks=[], yticks=[], facecolor="0.6")
figure.savefig("matrix_completion.png", bbox_inches="tight")
