"""Run the races, and print their tables in Markdown."""

import argparse
import signal
import sys

from benchmarks.races import regression, report
from benchmarks.races.contestants import EVERYDAY_PEERS, PEERS
from benchmarks.races.problems import EVERYDAY, LASSO, PROBLEMS

RACES = ["splitting", *PROBLEMS]
SETS = {"lasso": LASSO, "everyday": EVERYDAY}


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks.races", description=__doc__)
    add, flag = parser.add_argument, {"action": "store_true"}
    entries = sorted({peer.entry for peer in [*PEERS.values(), *EVERYDAY_PEERS]})
    add("races", nargs="*", help=f"any of {', '.join([*SETS, *RACES])}; default: all")
    add("--data", metavar="DIR", help="holds cookie, mice, imdb and riboflavin.npz")
    add("--seed", type=int, default=0, help="for the synthetic problems")
    add("--adelie-python", metavar="PATH", help="an interpreter that has adelie")
    add("--proxfast-python", metavar="PATH", help="an interpreter that has proxfast")
    add("--versus", metavar="PATH", help="race only this interpreter's proxfast")
    add("--rscript", metavar="PATH", default="Rscript", help="of an R that has glmnet")
    add("--cap", type=float, default=60, help="seconds allowed for one solve")
    add("--skip", action="append", default=[], choices=entries, help="leave out a peer")
    add("--calibrate", **flag, help="find the tolerances that are not yet stored")
    add("--defaults", **flag, help="also run each peer at its own defaults")
    add("--fastest-only", **flag, help="race only the stored fastest peer or two")
    add("--own-reference", **flag, help="skip the peers' slow, tight reference runs")
    options = parser.parse_args()
    options.races = [race for name in options.races for race in SETS.get(name, [name])]
    if unknown := set(options.races) - set(RACES):
        parser.error(f"no such race: {', '.join(sorted(unknown))}")
    if options.calibrate and options.seed:
        parser.error("the stored tolerances are those of seed 0")
    return options


def main():
    options = parse()
    # Unwind, so that a contestant's process does not outlive this one.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    names = options.races or RACES
    if "splitting" in names and not options.calibrate:
        try:
            from benchmarks.races import splitting  # Imports proxfast.
        except ImportError as error:
            print(f"splitting: not run: {error}")
        else:
            splitting.race()
        print()
    races = []
    for name in filter(PROBLEMS.__contains__, names):
        races.append(race := regression.run(name, options))
        if not options.calibrate:
            report.print_detail(race)
        elif race.note:
            print(f"- {name}: {race.note}", flush=True)
    if races and not options.calibrate:
        report.print_summary(races)


main()
