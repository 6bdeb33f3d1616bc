"""Find which Gaussian variables depend directly on which, by the graphical lasso.

    minimise  −log det P + trace(SP) + lam·Σ |Pᵢⱼ| over i ≠ j

S is the sample covariance, and P estimates its inverse. Adding a linear term to a
function keeps its prox.
"""

import matplotlib.pyplot as plt
import numpy as np

import proxfast as pf

rng = np.random.default_rng(0)
samples, p = 3000, 30

ring = np.roll(np.eye(p), 7, axis=1)
precision = np.eye(p) + 0.3 * (ring + ring.T)
data = rng.multivariate_normal(
    np.zeros(p), np.linalg.inv(precision), samples, method="cholesky"
)
S = np.cov(data, rowvar=False)

likelihood = pf.NegLogDet() + pf.Linear(S)
penalty = pf.NormL1(0.15, weights=1 - np.eye(p))
result = pf.douglas_rachford(likelihood, penalty)

edges, found = np.triu(precision, 1) != 0, np.triu(result.x, 1) != 0
missed, spurious = np.sum(edges & ~found), np.sum(found & ~edges)
print(f"of {edges.sum()} edges, {missed} missed and {spurious} spurious", end=" ")
print(f"after {result.n_iter} iterations")

figure, axes = plt.subplots(1, 3, figsize=(9, 2.8))
pictures = {
    "Inverse of S": np.linalg.inv(S),
    "Graphical lasso": result.x,
    "True precision": precision,
}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="RdBu_r", vmin=-0.4, vmax=0.4)
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("graphical_lasso.png", bbox_inches="tight")
