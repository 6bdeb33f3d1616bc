"""Split a matrix into a part of low rank and a few gross errors.

    minimise  the nuclear norm of L + lam·‖M − L‖₁

The second term is the L1 norm, translated to M.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf

rng = np.random.default_rng(0)
n, rank = 60, 3

low_rank = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, n))
corrupted = rng.random((n, n)) < 0.08
M = low_rank + corrupted * rng.choice([-6.0, 6.0], (n, n))

misfit = pf.Translate(pf.NormL1(1 / np.sqrt(n)), M)
result = pf.douglas_rachford(misfit, pf.NuclearNorm())

error = np.linalg.norm(result.x - low_rank) / np.linalg.norm(low_rank)
print(f"relative error {error:.1e} after {result.n_iter} iterations")

figure, axes = plt.subplots(1, 3, figsize=(9, 2.8))
pictures = {
    "Observed, M": M,
    "Low rank, L": result.x,
    "Sparse, M − L": M - result.x,
}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="RdBu_r", vmin=-6, vmax=6)
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("robust_pca.png", bbox_inches="tight")
