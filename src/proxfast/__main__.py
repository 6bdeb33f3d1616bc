"""The command line: ``python -m proxfast``."""

import argparse

from proxfast._example import report


def main() -> None:
    """Print the bundled example."""
    parser = argparse.ArgumentParser(
        prog="python -m proxfast",
        description="Solve a bundled lasso by ISTA, FISTA and ADMM.",
    )
    parser.parse_args()
    print(report())


if __name__ == "__main__":
    main()
