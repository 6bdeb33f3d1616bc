"""Hunt for wrong answers among seeded random problems.

Prints a line for each fault and a summary, and exits with 1 if there was a fault.
With a COUNT of 1 the seed is replayed in this process, with details.
"""

import argparse
import faulthandler
import multiprocessing
import os
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import proxfast as pf

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from hunt.judge import Judge, is_refuted
from hunt.problems import draw

FAULTS = ("false certificate", "not converged", "unexpected error", "hang", "crash")


def fit_both_ways(problem):
    """Return a single fit, and a path that ends at its alpha."""
    X, y, options = problem.stored(), problem.y, problem.options
    largest = pf.fit_path(X, y, 1, **options).alphas[0]
    lowest = max(2 * problem.depth, 1e-4 if "family" in options else 1e-5)
    alphas = largest * np.r_[np.geomspace(1, lowest, 15), problem.depth]
    path = pf.fit_path(X, y, alphas, **options)
    start = path[4] if problem.warm else None
    return pf.fit(X, y, alphas[-1], start=start, **options), path


def is_documented(error, problem):
    """Return whether the docs let this problem be refused in these words."""
    options = problem.options
    rows = problem.X[options.get("sample_weight", np.ones(len(problem.y))) > 0]
    constant = options.get("standardize") and (rows == rows[0]).all(axis=0).any()
    constant = constant and not options.get("fit_intercept", True)
    if "separate" in str(error):
        free = problem.depth == 0 or 0 in options.get("penalty_factor", ())
        return options.get("family", "gaussian") != "gaussian" and (free or constant)
    grouped = "feature_groups" in options or "multitask" in options
    return "constant" in str(error) and constant and grouped


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed, of which a sound fit has none."""
    problem = draw(seed)
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", pf.ConvergenceWarning)
            model, path = fit_both_ways(problem)
    except Exception as error:
        if verbose:
            traceback.print_exc()
        refused = isinstance(error, ValueError) and is_documented(error, problem)
        return [("refused" if refused else "unexpected error", repr(error))]

    # Judging costs more than fitting, so the other alphas of the path take turns.
    inner = seed // 2 % (len(path) - 1)
    fits = {"fit": model, "path[-1]": path[-1], f"path[{inner}]": path[inner]}
    judge = Judge(problem)
    errors = judge.errors([model, path[-1]])
    errors += judge.errors([path[inner]], use_clarabel=False)
    outcomes, tol = [], problem.options.get("tol", 1e-6)
    for (name, fit), error in zip(fits.items(), errors, strict=True):
        detail = f"{name} has gap {fit.gap:.2e} and is off by {error:.2e}"
        if verbose:
            print(f"{detail}, after {fit.n_iter} steps at alpha {fit.alpha!r}")
        if is_refuted(fit, error) or fit.converged != (fit.gap <= tol):
            outcomes.append(("false certificate", detail))
    missed = np.count_nonzero(~path.converged)
    if "max_iter" not in problem.options and (missed or not model.converged):
        detail = f"fit gap {model.gap:.0e}, {missed} of path to {path.gap.max():.0e}"
        outcomes.append(("not converged", detail))
    return outcomes


def serve(pipe, task):
    faulthandler.enable()
    pipe.send("ready")
    while True:
        pipe.send(task(pipe.recv()))


def supervise(seeds, time_cap, task=examine):
    """Yield each seed with its outcomes, from a process that is replaced at need."""
    context, worker = multiprocessing.get_context("spawn"), None
    try:
        for seed in seeds:
            if worker is None:
                pipe, far_end = context.Pipe()
                worker = context.Process(
                    target=serve, args=(far_end, task), daemon=True
                )
                worker.start()
                far_end.close()
                pipe.recv()
            pipe.send(seed)
            try:
                if pipe.poll(time_cap):
                    yield seed, pipe.recv()
                    continue
                fault = "hang", f"no answer in {time_cap:g} s"
            except (EOFError, ConnectionError):
                worker.join()
                fault = "crash", f"exit code {worker.exitcode}"
            worker.kill()
            worker.join()
            worker = None
            yield seed, [fault]
    finally:
        if worker is not None:
            worker.kill()
            worker.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, metavar="FIRST", help="the first seed")
    parser.add_argument("count", type=int, metavar="COUNT", help="how many seeds")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run")
    parser.add_argument("--time-cap", type=float, default=20, help="seconds per seed")
    args = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    seeds, began = iter(range(args.first, args.first + args.count)), time.monotonic()

    def report(results):
        tally = Counter()
        for seed, outcomes in results:
            tally.update({outcome for outcome, _ in outcomes})
            for outcome, detail in outcomes:
                if outcome in FAULTS:
                    print(f"{seed} {outcome}: {detail} | {draw(seed)}", flush=True)
        return tally

    if args.count == 1:
        faulthandler.enable()
        print(draw(args.first), flush=True)
        tally = report([(args.first, examine(args.first, verbose=True))])
    else:
        with ThreadPoolExecutor(args.jobs) as pool:
            shares = [supervise(seeds, args.time_cap) for _ in range(args.jobs)]
            tally = sum(pool.map(report, shares), Counter())
    counts = ", ".join(f"{name} {tally[name]}" for name in (*FAULTS, "refused"))
    print(f"{args.count} problems in {time.monotonic() - began:.1f} s: {counts}")
    return int(any(tally[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
