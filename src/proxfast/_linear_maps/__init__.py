"""X for the splitting solvers: any precision, complex, or an operator."""
