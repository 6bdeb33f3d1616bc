"""The race of proximal operators. Run ``python -m benchmarks.operators --help``."""
