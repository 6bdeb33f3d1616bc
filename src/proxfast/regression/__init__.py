"""Sparse regression: design × family × penalty, under one path engine."""
