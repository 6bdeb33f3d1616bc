"""SLOPE and the fused lasso as the norms of a regression."""

from functools import partial

import numpy as np

from proxfast._engine.penalties._clustered import Fusion, SortedL1
from proxfast._engine.penalties._elastic_net import ElasticNet
from proxfast._matrix._design import Design
from proxfast._options._norms import CompiledNorm, Norm
from proxfast.functions._structured import SLOPE
from proxfast.functions._variation import FusedLasso


class SortedL1Norm(Norm):
    """lam·Σ wᵢ·|β|₍ᵢ₎, from a `SLOPE` with a weight for each of p features.

    The coefficients of k classes are ranked together, and each weight serves k ranks.
    """

    def __init__(self, slope: SLOPE, p: int) -> None:
        if len(slope.weights) != p:
            raise ValueError(
                f"SLOPE must have a weight for each of the {p} features, but has "
                f"{len(slope.weights)}"
            )
        self.largest = slope.lam * float(slope.weights[0])
        if not 0 < self.largest < np.inf:
            raise ValueError(
                "SLOPE's lam times its first weight must be positive and finite; for "
                "no penalty, use alpha=0"
            )
        self.weights = slope.weights / slope.weights[0]

    def compiled(self, design: Design) -> CompiledNorm:
        weights = np.repeat(self.weights, design.outputs)
        # An intercept's column is never ranked, so its weight is only padding.
        weights = np.pad(weights, (0, design.p - len(weights)), "edge")
        return CompiledNorm(partial(SortedL1, weights), np.full(design.p, self.largest))


class FusedNorm(Norm):
    """lam·‖β‖₁ + lam_tv·Σ |βⱼ₊₁ − βⱼ|, from a `FusedLasso`."""

    def __init__(self, fused: FusedLasso, p: int) -> None:
        self.largest = max(fused.lam, fused.lam_tv)
        if self.largest == 0:
            raise ValueError(
                "FusedLasso's lam or lam_tv must be positive; for no penalty, use "
                "alpha=0"
            )
        self.lam, self.lam_tv = fused.lam / self.largest, fused.lam_tv / self.largest

    def compiled(self, design: Design) -> CompiledNorm:
        make = partial(Fusion, self.lam, self.lam_tv) if self.lam_tv else ElasticNet
        return CompiledNorm(make, np.full(design.p, self.largest))
