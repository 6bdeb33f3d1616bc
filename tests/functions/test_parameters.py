"""Parameters and shapes that functions refuse."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from catalogue import ROWS

EYE, L1 = np.eye(2), pf.NormL1()
REQUIRED = {
    "function": pf.IndNonnegative(),
    "groups": [0, 0],
    "weights": [2, 1],
    "X": EYE,
    "y": [1, 1],
    "a": [1, 1],
    "c": 1,
}
NON_NEGATIVE = "lam lam_tv radius total cap delta gamma eps rho factor smoothing tol"
NUMBERS = [*NON_NEGATIVE.split(), "tau", "l1_ratio", "k", "max_iter"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in dict.fromkeys(type(row.function) for row in ROWS.values())
        for name in inspect.signature(kind).parameters
        if name in NUMBERS
    ],
)
def test_bad_numbers_are_refused_by_name(kind, name):
    others = {
        key: REQUIRED[key]
        for key, parameter in inspect.signature(kind).parameters.items()
        if parameter.default is parameter.empty and key != name
    }
    for bad in -1, np.nan, np.inf, "1", 1j, [1, 2]:
        with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
            kind(**others, **{name: bad})


# fmt: off
BAD_VALUES = [
    (pf.NegLog, [0], "lam must"), (pf.NegEntropy, [0], "lam must"),
    (pf.Huber, [1, 0], "delta must"), (pf.Pinball, [1, 1.5], "tau must"),
    (pf.MCP, [1, 0], "gamma must"), (pf.SCAD, [1, 1], "above 1"),
    (pf.LogSum, [1, 0], "eps must"), (pf.ElasticNetPenalty, [1, 2], "l1_ratio must"),
    (pf.MoreauEnvelope, [L1, 0], "smoothing must"),
    (pf.Hinge, [1, [1, 2]], "labels"), (pf.Hinge, [1, [-1, 0, 1]], "labels"),
    (pf.KLDivergence, [[1, -1]], "y must be non-negative"),
    (pf.Linear, [[1, np.nan]], "c must be finite"),
    (pf.IndBox, [1, 0], "empty"), (pf.IndBox, [np.nan], "NaN"),
    (pf.IndBox, [np.inf], "empty"), (pf.IndBox, [[0, 0], [1, 1, 1]], "upper must"),
    (pf.IndSimplex, [1, 0], "cap must"),
    (pf.IndHalfspace, [[0, 0]], "non-zero"), (pf.IndHyperplane, [2], "an array"),
    (pf.IndHyperplane, [[1], np.inf], "b must"),
    (pf.IndAffine, [EYE, [1, 2, 3]], "2 rows"),
    (pf.IndAffine, [EYE, [1, np.nan]], "b must be finite"),
    (pf.IndAffine, [[[1, np.inf]], [1]], "A must be finite"),
    (pf.SLOPE, [[1, 2]], "never rises"), (pf.SLOPE, [[1, -1]], "non-negative"),
    (pf.GroupNormL2, [[0, 1], 1, [1]], "2 groups"), (pf.GroupNormL2, [3], "per entry"),
    (pf.GroupNormL2, [[0, np.nan]], "groups"),
    (pf.TotalVariation1D, [1, EYE], "a vector"),
    (pf.TotalVariation1D, [1, [-1]], "non-negative"),
    (pf.Quadratic, [np.ones((2, 3))], "square"),
    (pf.Quadratic, [[[1, 2], [2, 1]]], "semidefinite"),
    (pf.Quadratic, [sp.csr_array(-EYE)], "semidefinite"),
    (pf.LogisticLoss, [EYE, [1, 2]], "labels"), (pf.HuberLoss, [EYE, [1]], "2 rows"),
    (pf.PoissonLoss, [EYE, [1, -1]], "non-negative"),
    (pf.Precompose, [L1, 0], "not be zero"), (pf.Precompose, [L1, [1, 2]], "matrix"),
    (pf.Precompose, [pf.Linear([1, 2, 3]), EYE], "2 rows"),
    (pf.Translate, [pf.Linear([1, 2]), [1, 2, 3]], "b must"),
    (pf.Sum, [pf.Linear([1]), pf.Linear([1, 2])], "different shapes"),
    (pf.SeparableSum, [[L1, L1], [2]], "sizes must"),
    (pf.SeparableSum, [[L1, L1], [2, -1]], "size must"),
    (pf.SeparableSum, [[pf.Linear([1]), pf.Linear([1, 2])]], "give their sizes"),
]
BAD_TYPES = [
    (pf.IndBallL0, [1.5], "integer"), (pf.IndIsotonic, ["down"], "True or False"),
    (pf.AlongAxis, [L1, 0.5], "integer"), (pf.Scale, [np.abs, 1], "Function"),
    (pf.SeparableSum, [L1], "list"), (pf.SeparableSum, [[]], "list"),
    (pf.Conjugate, [pf.MCP()], "convex"), (pf.Distance, [L1], "a set"),
    (pf.MoreauEnvelope, [L1 + L1], "needs a prox"), (pf.IndBox, [1j], "real"),
    (pf.Quadratic, [1j * EYE], "real"), (pf.HuberLoss, [1j * EYE, [1, 1]], "real"),
]
# fmt: on


@pytest.mark.parametrize(
    ("error", "kind", "arguments", "message"),
    [(ValueError, *case) for case in BAD_VALUES]
    + [(TypeError, *case) for case in BAD_TYPES],
)
def test_bad_arguments(error, kind, arguments, message):
    with pytest.raises(error, match=message):
        kind(*arguments)


@pytest.mark.parametrize(
    ("f", "shape", "message"),
    [
        (pf.IndIsotonic(), (2, 2), "AlongAxis"),
        (pf.IndSecondOrderCone(), (2, 2), "takes a vector"),
        (pf.TotalVariation1D(), (2, 2), "takes a vector"),
        (pf.FusedLasso(), (), "takes a vector"),
        (pf.TotalVariation2D(), (4,), "takes a matrix"),
        (pf.NuclearNorm(), (2, 2, 2), "takes a matrix"),
        (pf.IndPSD(), (2, 3), "square"),
        (pf.IndSimplex(1, 0.2), (4,), "empty"),
        (pf.SLOPE([2, 1]), (3,), "shape"),
        (pf.GroupNormL2([0, 1]), (3,), "do not fit"),
        (pf.AlongAxis(L1, 2), (2, 2), "axis"),
        (pf.AlongAxis(pf.SLOPE([2, 1])), (2, 3), "takes shape"),
        (pf.SeparableSum([L1, L1]), (3,), "unless sizes"),
        (pf.SeparableSum([L1, pf.SLOPE([2, 1])], [2, 1]), (3,), "takes shape"),
        (pf.Precompose(L1, EYE), (3,), "2 columns"),
    ],
)
def test_bad_shapes(f, shape, message):
    for method in f, f.prox:
        with pytest.raises(ValueError, match=message):
            method(np.ones(shape))
