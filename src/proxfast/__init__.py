"""Proximal optimisation and certified sparse regression on compiled kernels."""

from proxfast import _help, families
from proxfast._errors import ConvergenceWarning, DivergenceError, GridEdgeWarning
from proxfast._linear_maps._differences import Differences
from proxfast._native._simd import instruction_set
from proxfast.functions._affine_sets import IndAffine, IndHalfspace, IndHyperplane
from proxfast.functions._balls import (
    IndBallL0,
    IndBallL1,
    IndBallL2,
    IndBallLinf,
    IndSphere,
)
from proxfast.functions._calculus import Regularize, Scale, Sum, Tilt
from proxfast.functions._composition import Precompose, Translate
from proxfast.functions._duality import Conjugate, Distance, MoreauEnvelope
from proxfast.functions._entrywise import (
    Hinge,
    Huber,
    KLDivergence,
    NegEntropy,
    NegLog,
    Pinball,
)
from proxfast.functions._function import Function
from proxfast.functions._least_squares import LeastSquaresLoss
from proxfast.functions._nonconvex import MCP, SCAD, LogSum, NormL0
from proxfast.functions._norms import (
    NormL1,
    NormL2,
    NormLinf,
    SquaredNormL2,
    soft_threshold,
)
from proxfast.functions._quadratic import Linear, Quadratic, Zero
from proxfast.functions._separable import AlongAxis, SeparableSum
from proxfast.functions._sets import (
    IndBox,
    IndIsotonic,
    IndNonnegative,
    IndSecondOrderCone,
    IndSimplex,
)
from proxfast.functions._smooth_losses import (
    HuberLoss,
    LogisticLoss,
    PoissonLoss,
    SquaredHingeLoss,
)
from proxfast.functions._spectral import (
    EigenvalueLift,
    IndBallNuclear,
    IndBallRank,
    IndPSD,
    NegLogDet,
    NuclearNorm,
    SingularValueLift,
)
from proxfast.functions._structured import (
    SLOPE,
    ElasticNetPenalty,
    GroupNormL2,
    SparseGroupNorm,
)
from proxfast.functions._variation import (
    FusedLasso,
    TotalVariation,
    TotalVariation1D,
    TotalVariation2D,
    TrendFilter,
)
from proxfast.inference._debiased import fit_debiased
from proxfast.inference._results import Debiased, Stability
from proxfast.inference._stability import fit_stability
from proxfast.regression._batch import fit_batch
from proxfast.regression._batch_cv import fit_batch_cv
from proxfast.regression._cv import fit_cv
from proxfast.regression._fit import fit, fit_path
from proxfast.regression._io._loading import load
from proxfast.regression._results import Batch, CrossValidation, Model, Path
from proxfast.solvers._driver import Result
from proxfast.solvers._gradient_methods import fista, ista
from proxfast.solvers._optimality import gradient_mapping, kkt_violation
from proxfast.solvers._three_terms import davis_yin, primal_dual
from proxfast.solvers._two_proxes import admm, douglas_rachford

__version__ = "0.2.0"

__all__ = [
    "MCP",
    "SCAD",
    "SLOPE",
    "AlongAxis",
    "Batch",
    "Conjugate",
    "ConvergenceWarning",
    "CrossValidation",
    "Debiased",
    "Differences",
    "Distance",
    "DivergenceError",
    "EigenvalueLift",
    "ElasticNetPenalty",
    "Function",
    "FusedLasso",
    "GridEdgeWarning",
    "GroupNormL2",
    "Hinge",
    "Huber",
    "HuberLoss",
    "IndAffine",
    "IndBallL0",
    "IndBallL1",
    "IndBallL2",
    "IndBallLinf",
    "IndBallNuclear",
    "IndBallRank",
    "IndBox",
    "IndHalfspace",
    "IndHyperplane",
    "IndIsotonic",
    "IndNonnegative",
    "IndPSD",
    "IndSecondOrderCone",
    "IndSimplex",
    "IndSphere",
    "KLDivergence",
    "LeastSquaresLoss",
    "Linear",
    "LogSum",
    "LogisticLoss",
    "Model",
    "MoreauEnvelope",
    "NegEntropy",
    "NegLog",
    "NegLogDet",
    "NormL0",
    "NormL1",
    "NormL2",
    "NormLinf",
    "NuclearNorm",
    "Path",
    "Pinball",
    "PoissonLoss",
    "Precompose",
    "Quadratic",
    "Regularize",
    "Result",
    "Scale",
    "SeparableSum",
    "SingularValueLift",
    "SparseGroupNorm",
    "SquaredHingeLoss",
    "SquaredNormL2",
    "Stability",
    "Sum",
    "Tilt",
    "TotalVariation",
    "TotalVariation1D",
    "TotalVariation2D",
    "Translate",
    "TrendFilter",
    "Zero",
    "admm",
    "davis_yin",
    "douglas_rachford",
    "families",
    "fista",
    "fit",
    "fit_batch",
    "fit_batch_cv",
    "fit_cv",
    "fit_debiased",
    "fit_path",
    "fit_stability",
    "gradient_mapping",
    "instruction_set",
    "ista",
    "kkt_violation",
    "load",
    "primal_dual",
    "soft_threshold",
]

_help.hide_types(globals()[name] for name in __all__)
