"""Splitting methods that minimise f(x) + g(x)."""
