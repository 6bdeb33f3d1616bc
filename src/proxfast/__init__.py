"""Proximal optimisation and certified sparse regression on compiled kernels."""

from proxfast._errors import ConvergenceWarning, DivergenceError
from proxfast._simd import instruction_set
from proxfast.functions._function import Function
from proxfast.functions._least_squares import LeastSquaresLoss
from proxfast.functions._norms import NormL1, SquaredNormL2, soft_threshold
from proxfast.solvers._driver import Result
from proxfast.solvers._methods import admm, fista, ista
from proxfast.solvers._optimality import gradient_mapping, kkt_violation

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "DivergenceError",
    "Function",
    "LeastSquaresLoss",
    "NormL1",
    "Result",
    "SquaredNormL2",
    "admm",
    "fista",
    "gradient_mapping",
    "instruction_set",
    "ista",
    "kkt_violation",
    "soft_threshold",
]
