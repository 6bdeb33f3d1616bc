"""Race the proximal operators against pyproximal, SPAMS and SciPy, in Markdown.

Small and large are 1,000 and 1,000,000 entries, matrices of 50 and 500 a side, and
images of 32 and 1000. The exit status is 1 if proxfast is inaccurate.
"""

import argparse
import contextlib
import sys

import numpy as np

# The modules of cases register them when imported.
from benchmarks.operators import matrices, penalties, race, rules, sets, worst  # noqa: F401
from benchmarks.operators.case import CASES, ENTRIES


def parse():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.operators", description=__doc__
    )
    add = parser.add_argument
    add("names", nargs="*", help=f"any of {', '.join(CASES)}; default: all")
    add("--sizes", nargs="+", choices=list(ENTRIES), default=list(ENTRIES))
    add("--cap", type=float, default=10, help="seconds allowed for a slow peer's call")
    add(
        "--worst-cases",
        action="store_true",
        help=f"time hard inputs instead, for {', '.join(worst.ALGORITHMS)}; "
        "small is 1e4 entries, and large 1e5 and 1e6",
    )
    options = parser.parse_args()
    known = worst.ALGORITHMS if options.worst_cases else CASES
    if unknown := set(options.names) - set(known):
        parser.error(f"no such operator: {', '.join(sorted(unknown))}")
    if not options.cap > 0:
        parser.error("--cap must be positive")
    options.names = options.names or list(known)
    return options


def main():
    options = parse()
    if options.worst_cases:
        lengths = [n for size in options.sizes for n in worst.LENGTHS[size]]
        worst.report(options.names, lengths)
        return 0
    # Import once, and not in each capped process.
    for module in ("pyproximal", "spams"):
        with contextlib.suppress(ImportError):
            __import__(module)
    with np.errstate(all="ignore"):  # pyproximal divides by the norm of a zero group.
        return int(not race.race(options.names, options.sizes, options.cap))


sys.exit(main())
