"""Proximal optimisation and certified sparse regression on compiled kernels."""

from proxfast._errors import ConvergenceWarning, DivergenceError, GridEdgeWarning
from proxfast._simd import instruction_set
from proxfast.functions._function import Function
from proxfast.functions._least_squares import LeastSquaresLoss
from proxfast.functions._norms import NormL1, SquaredNormL2, soft_threshold
from proxfast.regression._batch import fit_batch
from proxfast.regression._cv import fit_cv
from proxfast.regression._fit import fit, fit_path
from proxfast.regression._loading import load
from proxfast.regression._results import Batch, CrossValidation, Model, Path
from proxfast.solvers._driver import Result
from proxfast.solvers._methods import admm, fista, ista
from proxfast.solvers._optimality import gradient_mapping, kkt_violation

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "ConvergenceWarning",
    "CrossValidation",
    "DivergenceError",
    "Function",
    "GridEdgeWarning",
    "LeastSquaresLoss",
    "Model",
    "NormL1",
    "Path",
    "Result",
    "SquaredNormL2",
    "admm",
    "fista",
    "fit",
    "fit_batch",
    "fit_cv",
    "fit_path",
    "gradient_mapping",
    "instruction_set",
    "ista",
    "kkt_violation",
    "load",
    "soft_threshold",
]
