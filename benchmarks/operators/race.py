"""Time and judge the contestants, and print the table."""

import math
import multiprocessing
import signal
import statistics
from functools import partial
from typing import NamedTuple

from benchmarks.operators.case import CASES, TOLERANCE
from benchmarks.races.clock import best_time, format_time

# Seconds of repeats for each contestant, and of rest before them.
CLOCKS = {
    "small": partial(best_time, budget=0.05, settle=0.01),
    "large": partial(best_time, budget=0.12, settle=0.1),
}


class Result(NamedTuple):
    name: str
    seconds: float = math.inf
    objective: float = math.inf
    failure: str = ""
    exceeded: float = 0  # The cap, if the peer ran into it.


class Outcome(NamedTuple):
    seconds: float
    peer: str = "none"
    peer_seconds: float = 0
    bound: bool = False  # No peer finished, so `peer_seconds` is the cap.
    lapack: bool = False
    accurate: bool = True
    notes: tuple = ()

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    @property
    def counts(self):
        return self.accurate and self.peer_seconds > 0 and not self.bound


def excess(objective, best):
    return (objective - best) / abs(best) if objective != best else 0.0


def run_peer(case, peer, best, clock, arm=lambda seconds: None, cap=0):
    """Time the loosest setting that counts. `arm` starts and stops a deadline."""
    for setting in peer.settings:
        try:
            run = peer.build(**setting)
            arm(cap)
            seconds, x = best_time(run, budget=1e-9, settle=0)
            arm(0)
        except ImportError:
            return Result(peer.name, failure="not installed")
        except Exception as error:
            return Result(peer.name, failure=f"raised {error!r}")
        objective = case.objective(peer.unpack(x))
        if objective < math.inf and not excess(objective, best) > TOLERANCE:
            # A slow call in a capped process is not worth repeating.
            if not (peer.capped and seconds > 1):
                seconds = min(seconds, clock(run)[0])
            label = "".join(f", {key}={value:g}" for key, value in setting.items())
            return Result(peer.name + label, seconds, objective)
    if objective == math.inf:
        violation = case.violation(peer.unpack(x).reshape(case.v.shape))
        if violation > TOLERANCE:
            return Result(
                peer.name, failure=f"inaccurate (infeasible by {violation:.1e})"
            )
    return Result(peer.name, objective=objective)


def run_capped(case, peer, best, clock, cap):
    """Do `run_peer` in a process that an alarm ends if one call outlasts the cap."""

    def work():
        arm = partial(signal.setitimer, signal.ITIMER_REAL)
        sender.send(run_peer(case, peer, best, clock, arm, cap))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=work, daemon=True)
    with receiver, sender:
        process.start()
        process.join()
        if process.exitcode == 0:
            return receiver.recv()
    if process.exitcode == -signal.SIGALRM:
        return Result(peer.name, failure=f"too slow (over {cap:.3g} s)", exceeded=cap)
    return Result(peer.name, failure=f"crashed (status {process.exitcode})")


def fault(result, best):
    """Say why a result does not count, if it does not."""
    if result.failure:
        return result.failure
    if result.objective == math.inf:
        return "inaccurate (not feasible, or not finite)"
    error = excess(result.objective, best)
    return f"inaccurate (objective off by {error:.1e})" if error > TOLERANCE else ""


def run(name, size, cap):
    case, clock = CASES[name](size), CLOCKS[size]
    seconds, x = clock(partial(case.function.prox, case.v, 1.0))
    ours = Result("proxfast", seconds, case.objective(x))
    best, results = ours.objective, []
    for peer in case.peers:
        if peer.capped:
            # Once a peer has counted, one far slower cannot change the ratio.
            fastest = min((r.seconds for r in results), default=math.inf)
            limit = min(cap, max(0.5, 2 * fastest))
            results.append(run_capped(case, peer, best, clock, limit))
        else:
            results.append(run_peer(case, peer, best, clock))
        best = min(best, results[-1].objective)
    outcome = Outcome(
        seconds,
        lapack=case.lapack,
        accurate=not fault(ours, best),
        notes=[f"{r.name}: {why}" for r in (ours, *results) if (why := fault(r, best))],
    )
    if accurate := [r for r in results if not fault(r, best)]:
        winner = min(accurate, key=lambda r: r.seconds)
        return outcome._replace(peer=winner.name, peer_seconds=winner.seconds)
    if slow := [r for r in results if r.exceeded]:
        return outcome._replace(peer=slow[0].name, peer_seconds=cap, bound=True)
    return outcome


def cells(outcome):
    ours = format_time(outcome.seconds) + (
        "" if outcome.accurate else " **INACCURATE**"
    )
    if not outcome.peer_seconds:
        return f"{ours} | none | –"
    sign = "> " if outcome.bound else ""
    peer = f"{outcome.peer}: {sign}{format_time(outcome.peer_seconds)}"
    return f"{ours} | {peer} | {sign}{outcome.ratio:.2f}×"


def print_summary(outcomes, sizes):
    counted = {key: o for key, o in outcomes.items() if o.counts}
    print()
    for lapack, title in ((False, ""), (True, ", one LAPACK call")):
        means = []
        for chosen in [[size] for size in sizes] + [sizes] * (len(sizes) > 1):
            ratios = [
                o.ratio
                for (_, size), o in counted.items()
                if size in chosen and o.lapack == lapack
            ]
            if ratios:
                mean = statistics.geometric_mean(ratios)
                means.append(f"{' and '.join(chosen)} {mean:.2f}× of {len(ratios)}")
        if means:
            print(f"Geometric mean{title}: {'; '.join(means)}.\n")
    notes = [
        f"- {name} ({size}), {note}"
        for (name, size), o in outcomes.items()
        for note in o.notes
    ]
    if notes:
        print("Not counted:\n", *notes, sep="\n")


def race(names, sizes, cap):
    """Print the race, and return whether proxfast was accurate throughout."""
    heads = (f"proxfast, {size} | fastest accurate peer | ratio" for size in sizes)
    print(f"| operator | {' | '.join(heads)} |")
    print("|---" * (1 + 3 * len(sizes)) + "|", flush=True)
    outcomes = {}
    for name in names:
        row = [run(name, size, cap) for size in sizes]
        outcomes.update({(name, size): o for size, o in zip(sizes, row, strict=True)})
        label = name + (" (LAPACK)" if row[0].lapack else "")
        print(f"| {label} | {' | '.join(map(cells, row))} |", flush=True)
    print_summary(outcomes, sizes)
    return all(outcome.accurate for outcome in outcomes.values())
