"""MCP and SCAD in the place of a regression's norm."""

from functools import partial

import numpy as np

from proxfast._engine.penalties._elastic_net import FoldedConcave
from proxfast._matrix._design import Design
from proxfast._options._norms import CompiledNorm, Norm
from proxfast.functions._nonconvex import MCP, SCAD


class Concave(Norm):
    """A penalty that leaves zero like lam·|β|, and is flat from gamma·lam on."""

    def __init__(self, function: MCP | SCAD, p: int) -> None:
        name = type(function).__name__
        self.lam, self.knee, self.gamma = function.lam, function._knee, function.gamma
        if self.lam == 0:
            raise ValueError(
                f"{name}'s lam must be positive; for no penalty, use alpha=0"
            )
        lam = "" if self.lam == 1 else f"lam={self.lam:.15g}, "
        self.description = f"{name}({lam}gamma={self.gamma:.15g})"

    def compiled(self, design: Design) -> CompiledNorm:
        make = partial(FoldedConcave, self.knee, self.gamma)
        return CompiledNorm(make, np.full(design.p, self.lam))
