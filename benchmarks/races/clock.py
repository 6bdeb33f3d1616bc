"""How every contestant is timed."""

import math
import time

# Idle BLAS threads spin for a while, and would slow whoever runs next.
SETTLE_SECONDS = 0.25


def best_time(run, budget=1.5, settle=SETTLE_SECONDS):
    """Return the least time of three or more calls (fewer if slow), and the result."""
    time.sleep(settle)
    least, spent, calls = math.inf, 0, 0
    while spent < budget or (calls < 3 and spent < 4 * budget):
        start = time.perf_counter()
        result = run()
        elapsed = time.perf_counter() - start
        least, spent, calls = min(least, elapsed), spent + elapsed, calls + 1
    return least, result


def format_time(seconds):
    for unit, factor in (("s", 1), ("ms", 1e3)):
        if seconds * factor >= 0.9995:
            return f"{seconds * factor:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"
