"""What the races against a single peer share: columns, the clock and the report."""

import time
from functools import partial

import numpy as np

from benchmarks.races.clock import format_time


def correlated_columns(rng, n, p, correlation, order="C"):
    """Return normal columns, each with this correlation to the one before."""
    X = np.asarray(rng.standard_normal((n, p)), order=order)
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    return X


def timed(function, *arguments, repeats=1, clock=time.process_time, **keywords):
    """Return the least time of some calls, by default CPU time, and the result."""
    run, times = partial(function, *arguments, **keywords), []
    for _ in range(repeats):
        began = clock()
        result = run()
        times.append(clock() - began)
    return min(times), result


def report(case, ours, peer, theirs, *notes):
    """Print both times and their ratio, and then a line for each note."""
    print(
        f"{case}: proxfast {format_time(ours)}, {peer} {format_time(theirs)}, "
        f"{theirs / ours:.1f}×",
        *notes,
        sep="\n  ",
        flush=True,
    )


def compared(theirs, ours):
    """Return a note on how far the peer's objectives lie above proxfast's."""
    excess = np.divide(theirs, ours) - 1
    span = dict.fromkeys(f"{each:+.1e}" for each in (excess.min(), excess.max()))
    return f"its objective is {' to '.join(span)} of ours above it"
