"""The command line: ``python -m proxfast``."""

import argparse
import re
import sys

from proxfast import explore
from proxfast._example import report


def main(arguments: list[str] | None = None) -> None:
    """Print the bundled example, or open the explorer."""
    parser = argparse.ArgumentParser(
        prog="python -m proxfast",
        description="With no command, solve a bundled lasso by ISTA, FISTA and ADMM.",
    )
    explorer = parser.add_subparsers(dest="command", title="commands").add_parser(
        "explore",
        help="open the soft-thresholding explorer",
        description="Explore the minimiser of |x - v|^2 / 2 + penalty in the plane. "
        "Numbers such as 0.1 and 1/3 are exact.",
    )
    add = explorer.add_argument
    add("--v", nargs=2, default=(3, -1), metavar=("V1", "V2"), help="default: 3 -1")
    add("--lam", default=1, help="the weight of the penalty; default: 1")
    add(
        "--penalty",
        type=str.lower,
        choices=("l1", "l2"),
        default="l1",
        help="default: l1",
    )
    add("--save", metavar="FILE", help="write the picture, and open no window")

    arguments = sys.argv[1:] if arguments is None else arguments
    # argparse takes -1/3 and -1e3 for options, unless a space comes first.
    options = parser.parse_args([re.sub(r"^(?=-\.?\d)", " ", a) for a in arguments])
    if options.command is None:
        print(report())
        return
    problem = options.v, options.lam, options.penalty
    try:
        print(explore.solve_exact(*problem), flush=True)
        if options.save is None:
            explore.show(*problem)
        else:
            explore.save(options.save, *problem)
    except ValueError as error:
        explorer.error(str(error))
    except (ImportError, OSError, RuntimeError) as error:
        sys.exit(f"{explorer.prog}: {error}")


if __name__ == "__main__":
    main()
