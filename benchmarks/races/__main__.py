"""Run the races, and print their tables in Markdown."""

import argparse

from benchmarks.races import splitting

RACES = {"splitting": splitting.race}

parser = argparse.ArgumentParser(prog="python -m benchmarks.races", description=__doc__)
parser.add_argument("races", nargs="*", help=f"any of {', '.join(RACES)}; default: all")
for name in parser.parse_args().races or RACES:
    RACES[name]()
