"""Solvers of the quadratic model on a working set."""
