"""Race total-variation deblurring against pyproximal, on one thread, in CPU time.

All take the same SciPy blur of a photograph. proxfast runs at its defaults, start-up
and stopping test included. pyproximal is told the norms, and is stopped for free on
reaching each objective of ours, or at the cap. Its primal-dual method runs with equal
steps, and with the primal step that did best here among 3, 10 and 30.
"""

import argparse
import time
from contextlib import suppress

import numpy as np
import pylops
import pyproximal
from pyproximal.optimization.primal import ProximalGradient
from pyproximal.optimization.primaldual import PrimalDual
from scipy.ndimage import gaussian_filter, zoom
from sklearn.datasets import load_sample_image
from threadpoolctl import threadpool_limits

import proxfast as pf

BLUR, NOISE, LAM, TUNED_STEP, FOREVER = 2.0, 0.01, 1e-3, 3.0, 10**6


def problem(side):
    """Return the blur as an operator, and a blurred, noisy photograph."""
    photograph = load_sample_image("china.jpg")[:, :427].mean(axis=2) / 255
    image = zoom(photograph, side / 427, order=1)

    def blur(x):
        return gaussian_filter(x.reshape(side, side), BLUR).ravel()

    noise = NOISE * np.random.default_rng(0).standard_normal(image.size)
    return pylops.FunctionOperator(blur, blur, image.size), blur(image) + noise


def ours(A, y, shape):
    def loss():
        return pf.LeastSquaresLoss(A, y, shape=shape)

    h, D = pf.AlongAxis(pf.NormL2(LAM)), pf.Differences(shape)
    return {
        "fista": lambda: pf.fista(loss(), pf.TotalVariation(LAM)),
        "primal_dual": lambda: pf.primal_dual(loss(), None, h, D),
    }


def theirs(A, y, shape):
    n, start = len(y), np.zeros(len(y))
    K = pylops.VStack([A, pylops.Gradient(shape, kind="forward")])
    h = pyproximal.VStack([pyproximal.L2(b=y), pyproximal.L21(2, LAM)], nn=[n, 2 * n])

    def primal_dual(step):
        return lambda watch: PrimalDual(
            pyproximal.Box(),
            h,
            K,
            start,
            step,
            1 / (8.1 * step),
            niter=FOREVER,
            callback=watch,
        )

    def fista(watch):
        f, g = pyproximal.L2(A, y), pyproximal.TV(shape, LAM, niter=20, rtol=0)
        ProximalGradient(
            f, g, start, tau=1.0, niter=FOREVER, acceleration="fista", callback=watch
        )

    return {
        "PrimalDual": primal_dual(8.1**-0.5),
        "PrimalDual, tuned": primal_dual(TUNED_STEP),
        "FISTA with TV": fista,
    }


def trace(method, objective, target, cap):
    """Return pairs of seconds and objective, without the time that watching takes."""
    points, calls, began = [], 0, time.process_time()

    def watch(x):
        nonlocal calls, began
        calls += 1
        if calls % 10 == 0:
            now = time.process_time()
            points.append((now - began, objective(x)))
            if points[-1][0] > cap or points[-1][1] <= target:
                raise TimeoutError
            began += time.process_time() - now

    with suppress(TimeoutError):
        method(watch)
    return points


def race(side, cap):
    (A, y), shape = problem(side), (side, side)
    D = pylops.Gradient(shape, kind="forward")

    def objective(x):
        variation = np.hypot(*D.matvec(x.ravel()).reshape(2, -1)).sum()
        return np.sum((A @ x.ravel() - y) ** 2) / 2 + LAM * variation

    finishes = {}
    for name, method in ours(A, y, shape).items():
        began = time.process_time()
        result = method()
        seconds, value = finishes[name] = (
            time.process_time() - began,
            objective(result.x),
        )
        print(f"{name}: {seconds:.2f} s, objective {value:.6f}, {result}", flush=True)
    target = min(value for _, value in finishes.values())
    for rival, method in theirs(A, y, shape).items():
        points = trace(method, objective, target, cap)
        for name, (seconds, value) in finishes.items():
            taken, reached = next((p for p in points if p[1] <= value), points[-1])
            short = f" and still {reached / value - 1:.0e} above" * bool(
                reached > value
            )
            print(f"{rival}: {taken / seconds:.1f}× {name}'s time{short}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=128, help="pixels along each side")
    parser.add_argument("--cap", type=float, default=15, help="seconds for each rival")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        race(arguments.side, arguments.cap)
