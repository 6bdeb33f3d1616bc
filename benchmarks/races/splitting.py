"""ISTA, FISTA and ADMM against a NumPy loop and pyproximal, iteration for iteration.

The rivals are handed L. Our time includes building f and g, Lanczos and the SVD.
"""

import importlib.util
from functools import partial

import numpy as np
import scipy.linalg

import proxfast as pf
from benchmarks.races.clock import best_time, format_time

# Shape: method: iterations.
RACES = {
    (200, 50): {"ista": 2000, "fista": 500, "admm": 1000},
    (10_000, 500): {"ista": 500, "fista": 500, "admm": 500},
    (500, 10_000): {"ista": 500, "fista": 500, "admm": 200},
}


def make_problem(n, p):
    """Return X, y and lam."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, X[:, :3] @ [3, -2, 1.5] + 0.5 * rng.standard_normal(n), 0.1 * n


def run_proxfast(method, X, y, lam, iterations):
    options = {"ista": {}, "fista": {"restart": False}, "admm": {"rho": len(y)}}[method]
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(lam)
    return getattr(pf, method)(f, g, tol=0, max_iter=iterations, **options).x


def shrink(v, t):
    return np.sign(v) * np.maximum(np.abs(v) - t, 0)


def run_numpy(method, X, y, lam, iterations, L):
    if method == "admm":
        return numpy_admm(X, y, lam, iterations)
    x = z = np.zeros(X.shape[1])
    t = 1.0
    for _ in range(iterations):
        previous, x = x, shrink(z - X.T @ (X @ z - y) / L, lam / L)
        z = x
        if method == "fista":
            last_t, t = t, (1 + (1 + 4 * t * t) ** 0.5) / 2
            z = x + (last_t - 1) / t * (x - previous)
    return x


def numpy_admm(X, y, lam, iterations):
    """Factor the smaller Gram matrix once, as Boyd et al. (2011) do."""
    n, p = X.shape
    rho, Xty = n, X.T @ y
    gram = X.T @ X if n >= p else X @ X.T
    factor = scipy.linalg.cho_factor(gram + rho * np.eye(len(gram)))
    solve = partial(scipy.linalg.cho_solve, factor, check_finite=False)
    z = u = np.zeros(p)
    for _ in range(iterations):
        b = Xty + rho * (z - u)
        x = solve(b) if n >= p else (b - X.T @ solve(X @ b)) / rho
        z = shrink(x + u, lam / rho)
        u = u + x - z
    return z


def run_pyproximal(method, X, y, lam, iterations, L):
    import pylops
    import pyproximal
    from pyproximal.optimization.primal import ADMM, ProximalGradient

    dense = "factorize" if method == "admm" else None
    f = pyproximal.L2(Op=pylops.MatrixMult(X), b=y, densesolver=dense)
    g, x0 = pyproximal.L1(sigma=lam), np.zeros(X.shape[1])
    if method == "admm":
        return ADMM(f, g, x0, tau=1 / len(y), niter=iterations)[1]
    acceleration = "fista" if method == "fista" else None
    return ProximalGradient(
        f, g, x0, tau=1 / L, niter=iterations, acceleration=acceleration
    )


def race_solvers():
    rivals = {"NumPy loop": run_numpy, "pyproximal": run_pyproximal}
    print("| n × p | method | proxfast | NumPy loop | pyproximal | ratio |")
    print("|---|---|---|---|---|---|")
    for (n, p), methods in RACES.items():
        X, y, lam = make_problem(n, p)
        L = np.linalg.norm(X, 2) ** 2
        for method, iterations in methods.items():
            ours = partial(run_proxfast, method, X, y, lam, iterations)
            our_time, our_x = best_time(ours)
            times = {}
            for name, rival in rivals.items():
                if name == "pyproximal" and not importlib.util.find_spec(name):
                    continue
                run = partial(rival, method, X, y, lam, iterations, L)
                times[name], x = best_time(run)
                np.testing.assert_allclose(x, our_x, atol=1e-6, err_msg=name)
            cells = [format_time(times[r]) if r in times else "not run" for r in rivals]
            print(
                f"| {n:,} × {p:,} | {method.upper()} × {iterations} "
                f"| {format_time(our_time)} | {' | '.join(cells)} "
                f"| {min(times.values()) / our_time:.1f}× |",
                flush=True,
            )


def race_soft_threshold():
    v = np.random.default_rng(0).standard_normal(1_000_000)
    out = np.empty_like(v)
    copy, _ = best_time(lambda: np.copyto(out, v))
    ours, _ = best_time(lambda: pf.soft_threshold(v, 0.5, out=out))
    print(
        f"soft_threshold on a million doubles: {format_time(ours)}, "
        f"{ours / copy:.2f}× the time of np.copyto"
    )


def race():
    race_solvers()
    print()
    race_soft_threshold()
