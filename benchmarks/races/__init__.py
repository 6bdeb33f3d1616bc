"""Races against other libraries. Run ``python -m benchmarks.races --help``."""
