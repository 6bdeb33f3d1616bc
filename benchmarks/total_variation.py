"""Race total-variation denoising against NumPy, and on a line against Condat's codes.

The peer on images and volumes is the fast gradient projection of Beck and Teboulle
(2009), in place, and told in advance how many steps bring its objective within 1e-6 of
the best known. proxfast runs at its defaults, and has to find out when to stop.

Run ``python -m benchmarks.total_variation``. The lines need ``tvdcondat2013``.
"""

from functools import partial
from importlib.util import find_spec
from itertools import islice

import numpy as np
from matplotlib.cbook import get_sample_data
from matplotlib.image import imread
from threadpoolctl import threadpool_limits

import proxfast as pf

from .races.clock import best_time, format_time

ACCURACY = 1e-6


def photograph():
    path = get_sample_data("grace_hopper.jpg", asfileobj=False)
    grey = imread(path)[:512].mean(axis=2) / 255
    return noisy(grey.reshape(256, 2, 256, 2).mean(axis=(1, 3)))


def volume():
    i, j, k = np.indices((64, 64, 64)) / 64
    ball = (i - 0.4) ** 2 + (j - 0.4) ** 2 + (k - 0.5) ** 2 < 0.09
    return noisy(0.6 * ball + 0.4 * ((i > 0.5) & (j > 0.3)) + 0.2 * k)


def noisy(x):
    return x + 0.1 * np.random.default_rng(0).standard_normal(x.shape)


def objective(x, v, lam):
    x = x.astype(float)
    squares = sum(
        np.diff(x, axis=a, append=x.take([-1], a)) ** 2 for a in range(x.ndim)
    )
    return lam * np.sqrt(squares).sum() + ((x - v) ** 2).sum() / 2


def gradient_projection(v, lam):
    """Yield, after each step, a function that returns the primal point."""
    flows, ahead, new = np.zeros((3, v.ndim, *v.shape))
    x, lengths, t = np.empty_like(v), np.empty_like(v), 1.0

    def primal(p):
        np.add(v, p[0], out=x)
        for a in range(v.ndim):
            if a:
                np.add(x, p[a], out=x)
            x.swapaxes(0, a)[1:] -= p[a].swapaxes(0, a)[:-1]
        return x

    while True:
        np.multiply(primal(ahead), 1 / (4 * v.ndim), out=x)
        for a in range(v.ndim):
            along = x.swapaxes(0, a)
            np.subtract(along[1:], along[:-1], out=new[a].swapaxes(0, a)[:-1])
        new += ahead
        np.sqrt(np.einsum("a...,a...->...", new, new, out=lengths), out=lengths)
        new *= np.divide(lam, np.maximum(lengths, lam, out=lengths), out=lengths)
        last, t = t, (1 + (1 + 4 * t * t) ** 0.5) / 2
        np.subtract(new, flows, out=ahead)
        ahead *= (last - 1) / t
        ahead += new
        flows, new = new, flows
        yield partial(primal, flows)


def by_numpy(v, lam, steps):
    return next(islice(gradient_projection(v, lam), steps - 1, None))()


def race_on_a_grid(name, v, lam):
    best = objective(pf.TotalVariation(lam, tol=ACCURACY / 100).prox(v), v, lam)
    for steps, primal in enumerate(gradient_projection(v, lam), 1):
        if steps % 10 == 0 and objective(primal(), v, lam) <= best * (1 + ACCURACY):
            break
    peer, _ = best_time(partial(by_numpy, v, lam, steps), 1)
    print(f"{name}: NumPy takes {steps} steps, {format_time(peer)}")
    for dtype in np.float64, np.float32:
        for threads in 1, None:
            prox = partial(pf.TotalVariation(lam).prox, v.astype(dtype))
            with threadpool_limits(threads):
                seconds, x = best_time(prox, 0.4)
            print(
                f"  {dtype.__name__}, {'one thread ' if threads else 'all threads'}"
                f"{format_time(seconds):>9} {peer / seconds:5.1f}×"
                f"  objective {objective(x, v, lam) / best - 1:+.1e}"
            )


def race_on_lines(n=1_000_000):
    import TVDCondat2013 as condat

    rng = np.random.default_rng(0)
    noise = rng.standard_normal(n)
    signals = {
        "noise, lam 0.1": (noise, 0.1),
        "noise, lam 1": (noise, 1.0),
        "noise, lam 100": (noise, 100.0),
        "steps": (noise + np.repeat(4 * rng.standard_normal(n // 500), 500), 10.0),
        "random walk": (noise.cumsum(), 10.0),
        "slow wave": (np.sin(np.arange(n // 10) / 3000), 100.0),
    }
    peers = condat.tvd_2013, condat.tvd_2017
    for name, (v, lam) in signals.items():
        seconds, x = best_time(partial(pf.TotalVariation(lam).prox, v), 0.15, 0)
        line = f"{name:15}{format_time(seconds):>9}"
        for peer in peers:
            theirs, expected = best_time(partial(peer, v, lam), 0.15, 0)
            np.testing.assert_allclose(x, expected, atol=1e-6)
            line += f"  {peer.__name__} {theirs / seconds:5.2f}×"
        print(line)


if __name__ == "__main__":
    race_on_a_grid("denoise, 256², lam 0.1", photograph(), 0.1)
    race_on_a_grid("denoise-3d, 64³, lam 0.05", volume(), 0.05)
    if find_spec("TVDCondat2013"):
        race_on_lines()
    else:
        print("lines: not run, for want of tvdcondat2013")
