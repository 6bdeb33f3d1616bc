"""The bundled example: one lasso, solved by ISTA, FISTA and ADMM."""

from importlib.resources import files

import numpy as np

import proxfast as pf
from proxfast._inputs._arrays import Array

LAM = 20.0


def load_data() -> tuple[Array, Array]:
    """Return X, 200 × 50 and Gaussian, and y = X·(3, −2, 1.5, 0, …) + 0.5·noise."""
    with files("proxfast").joinpath("data/lasso_three_ways.csv").open() as file:
        table = np.loadtxt(file, delimiter=",", skiprows=1)
    return table[:, 1:], table[:, 0]


def report() -> str:
    """Solve the example three ways and return the table of results."""
    X, y = load_data()
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(LAM)
    ista = pf.ista(f, g, tol=0, max_iter=2000, history=True)
    fista = pf.fista(f, g, tol=0, max_iter=500, restart=False)
    admm = pf.admm(f, g, tol=0, max_iter=1000, rho=200)
    assert ista.history is not None
    lines = [
        f"The lasso three ways: X is {X.shape[0]} x {X.shape[1]}, lam = {LAM:g}",
        f"L = {f.lipschitz():.10f} by Lanczos",
        "",
        "method  iterations   objective  non-zeros      first four coefficients"
        "  KKT violation",
    ]
    for name, result in {"ISTA": ista, "FISTA": fista, "ADMM": admm}.items():
        leading = "".join(f"{value:7.3f}" for value in result.x[:4])
        lines.append(
            f"{name:6}{result.n_iter:12}{result.objective:12.6f}"
            f"{np.count_nonzero(result.x):11} {leading}"
            f"{pf.kkt_violation(f, g, result.x):15.1e}"
        )
    mapping = pf.gradient_mapping(f, g, fista.x, 1 / f.lipschitz())
    checks = {
        "largest rise of ISTA's objective": np.diff(ista.history).max(initial=0),
        "distance from ISTA to FISTA": np.linalg.norm(ista.x - fista.x),
        "distance from ADMM to FISTA": np.linalg.norm(admm.x - fista.x),
        "gradient mapping at FISTA": np.linalg.norm(mapping),
    }
    lines += ["", *(f"{name:34}{value:.1e}" for name, value in checks.items())]
    return "\n".join(lines)
