"""Race seeded random problems against the best everyday tool for each."""

import argparse
import signal
import sys
from contextlib import ExitStack, closing
from statistics import geometric_mean

from threadpoolctl import threadpool_limits

from benchmarks.map.contest import Server, contest
from benchmarks.map.draws import draw
from benchmarks.races.clock import format_time
from benchmarks.races.contestants import EVERYDAY_PEERS
from benchmarks.races.launch import Failed, NotRun


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks.map", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--count", type=int, default=150, help="how many problems to draw")
    add("--only", type=int, nargs="+", metavar="I", help="replay these problems")
    add("--size", type=float, default=1, help="scales the largest problem allowed")
    add("--cap", type=float, help="seconds for a peer's solve; ours has four times it")
    add("--adelie-python", metavar="PATH", help="an interpreter that has adelie")
    add("--proxfast-python", metavar="PATH", help="an interpreter that has proxfast")
    add("--verbose", action="store_true", help="print every trial")
    options = parser.parse_args()
    options.cap = options.cap or 4 * options.size**0.5
    return options


def start_servers(stack, options):
    pythons = {"adelie": options.adelie_python, "proxfast": options.proxfast_python}
    entries = dict.fromkeys(["proxfast", *(peer.entry for peer in EVERYDAY_PEERS)])
    servers = {
        entry: stack.enter_context(closing(Server(entry, pythons.get(entry))))
        for entry in entries
    }
    for entry in entries:
        try:
            servers[entry].reply()
        except (Failed, NotRun) as error:
            if entry == "proxfast":
                sys.exit(f"proxfast: {error}")
            print(f"{entry}: not run: {error}")
            del servers[entry]
    return servers


def timing(trial):
    return ("" if trial.score else "over ") + format_time(trial.seconds)


def describe(number, description, outcome):
    ours, rival = outcome.ours, outcome.rival
    parts = [f"{number:3} {description}"]
    if ours:
        parts.append(f"ours {timing(ours)}")
        parts.append(f"{rival.name} {timing(rival)}" if rival else "no peer counts")
    if outcome.ratio:
        bound = "<" if not ours.score else "" if rival.score else ">"
        parts.append(f"{bound}{outcome.ratio:.2f}×")
    if ours and ours.work:
        parts.append(
            f"{'+'.join(ours.work['route'])}, {ours.work['passes']:.1f} passes"
        )
    if outcome.fault:
        parts.append(f"!!! {outcome.fault} !!!")
    return " | ".join(parts)


def summarise(outcomes):
    """Print the summary of {line: outcome}."""
    ratios = {line: o.ratio for line, o in outcomes.items() if o.ratio}
    if ratios:
        mean = geometric_mean(ratios.values())
        print(f"\nGeometric mean {mean:.2f}×, on {len(ratios)} of {len(outcomes)}.")
        print("\nThe worst:", *sorted(ratios, key=ratios.get)[:10], sep="\n")
    if rest := [line for line in outcomes if line not in ratios]:
        print("\nWithout a ratio:", *rest, sep="\n")


def main():
    options, outcomes = parse(), {}
    # Unwind, so that no server outlives this process.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # The judge's idle BLAS threads would slow the next trial.
    with threadpool_limits(1), ExitStack() as stack:
        servers = start_servers(stack, options)
        for number in options.only or range(options.count):
            drawn = draw(options.seed, number, options.size)
            outcome = contest(drawn.problem, servers, options.cap)
            line = describe(number, drawn.description, outcome)
            outcomes[line] = outcome
            notes = outcome.failures + (outcome.log if options.verbose else [])
            print(line, *notes, sep="\n      ", flush=True)
    summarise(outcomes)
    if faults := sum(bool(outcome.fault) for outcome in outcomes.values()):
        sys.exit(f"\n!!! {faults} of our answers are wrong or missing !!!")


main()
