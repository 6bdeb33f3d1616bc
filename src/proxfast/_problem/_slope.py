"""SLOPE as the norm of a regression."""

from functools import partial

import numpy as np

from proxfast._engine.penalties._slope import SortedL1
from proxfast._matrix._design import Design
from proxfast._problem._norms import CompiledNorm, Norm
from proxfast.functions._structured import SLOPE


class SortedL1Norm(Norm):
    """lam·Σ wᵢ·|β|₍ᵢ₎, from a `SLOPE` with a weight for each of p features."""

    refuses = ("bounds", "feature_groups", "multitask", 'family="multinomial"')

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
        # An intercept's column is never ranked, so its weight is only padding.
        weights = np.pad(self.weights, (0, design.p - len(self.weights)), "edge")
        return CompiledNorm(partial(SortedL1, weights), np.full(design.p, self.largest))
