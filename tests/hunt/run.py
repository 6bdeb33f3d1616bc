"""Hunt for wrong answers among seeded random problems.

Prints a line for each fault, one for each fit at a documented limit, and a summary.
Exits with 1 if there was a fault.
With a COUNT of 1 the seed is replayed with details.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from hunt import concave, dense, factors, limits, quantile, regression, splitting
from hunt.worker import Worker

# Modules with `draw` and `examine`, which take the seeds in turn.
GROUNDS = [regression] * 5 + [quantile, concave, factors] + [splitting] * 2 + [dense]
FAULTS = (
    "false certificate",
    "wrong answer",
    "not converged",
    "unexpected error",
    "hang",
    "crash",
)


def search(seeds, time_cap, verbose):
    """Print the faults of the seeds, and return a count of each outcome."""
    tally = Counter()
    with Worker() as worker:
        for seed in seeds:
            ground = GROUNDS[seed % len(GROUNDS)]
            if verbose:
                print(ground.draw(seed), flush=True)
            outcomes = worker.run(ground.examine, seed, verbose, time_cap=time_cap)
            tally.update({outcome for outcome, _ in outcomes})
            for outcome, detail in outcomes:
                if outcome in FAULTS or outcome == limits.OUTCOME:
                    print(
                        f"{seed} {outcome}: {detail} | {ground.draw(seed)}", flush=True
                    )
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, metavar="FIRST", help="the first seed")
    parser.add_argument("count", type=int, metavar="COUNT", help="how many seeds")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run")
    parser.add_argument("--time-cap", type=float, default=20, help="seconds per seed")
    args = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A worker is killed when its work is done, and would lose what it had buffered.
    os.environ["PYTHONUNBUFFERED"] = "1"
    seeds, began = iter(range(args.first, args.first + args.count)), time.monotonic()
    with ThreadPoolExecutor(args.jobs) as pool:
        share = search, seeds, args.time_cap, args.count == 1
        shares = [pool.submit(*share) for _ in range(args.jobs)]
        tally = sum((share.result() for share in shares), Counter())
    names = *FAULTS, limits.OUTCOME, "refused"
    counts = ", ".join(f"{name} {tally[name]}" for name in names)
    print(f"{args.count} problems in {time.monotonic() - began:.1f} s: {counts}")
    return int(any(tally[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
