"""BLAS conventions, vector kernels and formulas that both layers use."""
